"""End-to-end validation: one cohort's images through the workflow, scored from its outputs."""

from pathlib import Path

import numpy as np
import pandas as pd

from putamen.pipeline.io.images import read_image
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import read_output_table
from putamen.pipeline.report.scorecard import ScoreRow
from putamen.simulate.bids import SPACE
from putamen.workflows.analysis.commands import run
from putamen.workflows.evaluation.power.findings import MEDIATION, ThresholdedMap, is_mediated
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.simulation.dataset import simulate
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import SimulationPlan, create_simulation_plan

SLAB = (-60.0, 60.0, -45.0, 30.0, -20.0, 70.0)
"""A field of view that holds the striatum, thalamus, SMA and sensorimotor cortex."""


def read_findings(output_directory: Path, plan: SimulationPlan) -> dict[str, bool]:
    """Return, by name, whether the learners' results in ``output_directory`` detect a finding."""
    layout = SensorLayout(plan.phantom, plan.create_study())
    outputs = OutputPaths(output_directory, plan.paradigm.name, SPACE)
    detections = {}
    for finding, true_region in layout.true_regions.items():
        t_path = outputs.get_group_map_path("learners", finding.contrast, "t")
        if not t_path.exists():
            detections[finding.name] = False
            continue
        significance_path = outputs.get_group_map_path("learners", finding.contrast, "significant")
        t_values = read_image(t_path)[0].ravel()
        is_significant = read_image(significance_path)[0].ravel() != 0
        # The population's other voxels carry the signal too, so the peak criterion ignores them.
        is_significant &= (true_region | ~finding.build_population_mask(plan.phantom)).ravel()
        group_map = ThresholdedMap(t_values * is_significant, is_significant, true_region.ravel())
        detections[finding.name] = group_map.detects_finding(finding)
    paths = read_output_table(outputs.get_group_table_path("mediation"))
    indirect = paths[(paths["group"] == "learners") & (paths["path"] == "ab")]
    detections[MEDIATION] = any(map(is_mediated, indirect["estimate"], indirect["p"], strict=True))
    return detections


def score_workflow(
    design: StudyDesign, directory: Path, *, seed: int, scored_findings: list[str]
) -> list[ScoreRow]:
    """Simulate and analyse a cohort in ``directory``. Only ``scored_findings`` pass or fail."""
    bids = directory / "bids"
    output_directory = directory / "analysis"
    plan = create_simulation_plan(design, seed)
    simulate(bids, design=design, seed=seed, nprocs=1)
    run(bids, output_directory, seed=seed, nprocs=1)
    outputs = OutputPaths(output_directory, design.task, SPACE)
    participants = read_output_table(outputs.get_group_table_path("participants"))
    is_learner = {participant.label: participant.traits.learner for participant in plan.cohort}
    expected = pd.Series(is_learner)[participants["participant_id"]].to_numpy()
    is_correct = participants["learner"].to_numpy(bool) == expected
    section = f"One cohort of {design.subjects} as images, through the Nipype workflow"
    rows = [
        ScoreRow(
            "Whole workflow: learner classification accuracy",
            f"{is_correct.sum()} of {len(is_correct)}",
            "At least 80%",
            bool(np.mean(is_correct) >= 0.8),
            section=section,
        )
    ]
    for name, is_detected in read_findings(output_directory, plan).items():
        is_scored = name in scored_findings
        rows.append(
            ScoreRow(
                f"Whole workflow: {name.lower()}",
                "found" if is_detected else "not found",
                "Found in its true region" if is_scored else "Reported only",
                is_detected if is_scored else None,
                section=section,
            )
        )
    return rows
