"""The power that ``putamen power`` predicts, against whole runs on simulated images.

    python -m validation.power_against_images [--cohorts 40] [--subjects 20] [--runs 2]

Each cohort is written as BIDS and goes through the workflow. The default design is small, and
gives some findings an intermediate power, at which a wrong prediction is detectable.
"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
from scipy.stats import binom

from putamen.workflows.api import init_putamen_wf, simulate
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.evaluation.power.curves import compute_power_curves
from putamen.workflows.evaluation.power.scenario import PowerScenario
from putamen.workflows.evaluation.validation.images import SLAB, read_findings
from putamen.workflows.resources import Resources
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import create_simulation_plan


def run_image_cohort(design: StudyDesign, seed: int, nprocs: int | None) -> dict[str, bool]:
    # The reports would take most of the time, and nothing here reads them.
    page_patch = patch("putamen.workflows.analysis.participant.write_person_page")
    with page_patch, TemporaryDirectory() as directory:
        bids = Path(directory, "bids")
        output_directory = Path(directory, "out")
        simulate(bids, design=design, seed=seed, nprocs=nprocs)
        workflow = init_putamen_wf(bids, output_directory, seed=seed)
        workflow.remove_nodes([workflow.get_node("step_report")])
        execute_workflow(workflow, Resources(nprocs))
        return read_findings(output_directory, create_simulation_plan(design, seed))


def compare_power(predicted: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """Compare counts with the central 95% binomial range over the predicted power interval."""
    table = predicted.set_index("finding").loc[list(findings), ["power", "lower", "upper"]]
    detection_counts = findings.sum()
    cohort_count = len(findings)
    min_counts = binom.ppf(0.025, cohort_count, table["lower"])
    max_counts = binom.ppf(0.975, cohort_count, table["upper"])
    return table.assign(
        images=[f"{detection_count} of {cohort_count}" for detection_count in detection_counts],
        inside=(detection_counts / cohort_count).between(
            table["lower"].round(3), table["upper"].round(3)
        ),
        agree=detection_counts.between(min_counts, max_counts),
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name, default in (("cohorts", 40), ("subjects", 20), ("runs", 2), ("trials", 80)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--nprocs", type=int)
    options = parser.parse_args()
    sizes = {name: getattr(options, name) for name in ("subjects", "runs", "trials")}
    design = StudyDesign(task="bandit", voxel_size=(5, 5, 5), field_of_view=SLAB, **sizes)
    predicted = compute_power_curves(
        PowerScenario(design),
        [design.runs],
        [design.subjects],
        Resources(options.nprocs),
        cohorts=400,
        seed=0,
        pool=400,
    )
    print(predicted.round(3).to_string(index=False), flush=True)
    findings = []
    for seed in range(1, options.cohorts + 1):
        findings.append(run_image_cohort(design, seed, options.nprocs))
        print(
            seed,
            *(name for name, is_detected in findings[-1].items() if is_detected),
            sep="; ",
            flush=True,
        )
    table = compare_power(predicted, pd.DataFrame(findings))
    print(table.round(3).to_string())
    raise SystemExit(0 if table["agree"].all() else 1)


if __name__ == "__main__":
    main()
