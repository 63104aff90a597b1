"""A whole study through the command line and the API, beside the script in peer_study.py.

    python -m speed.whole_study [--participants 24] [--voxel-size 3.75] [--in-full]

Times are CPU seconds of all processes. Unless --in-full, the script is timed on the quicker of two
participants, a fifth of the permutations, a fortieth of the simulated agents and the quickest of a
few figures, and scaled up. That takes a few minutes, and five times as long with --voxel-size 2.
"""

import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from putamen.pipeline.connectivity.seeds import build_region_masks
from putamen.pipeline.first_level.single_run import FirstLevel
from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.group.regional import build_study_regions
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import create_nifti, read_output_table
from putamen.workflows.analysis.inputs import (
    AnalysisInputs,
    get_default_derivatives_path,
    read_inputs,
)
from speed import peer_figures
from speed import peer_study as peer
from speed.timing import PUTAMEN, measure_command, measure_cpu_time

_TRIAL_COUNT = 80
_CHECKED_BETA_COUNT = 10
_TIMED_CASE_COUNT = 2
_PERMUTATION_DIVISOR = 5
_AGENT_DIVISOR = 40


def _load_participants(
    inputs: AnalysisInputs, outputs: OutputPaths
) -> list[tuple[Any, pd.DataFrame]]:
    scans = inputs.scans.scans
    return [
        (scan, read_output_table(outputs.get_trials_path(scan.participant_id))) for scan in scans
    ]


def _correlate_images(actual_image: Any, expected_image: Any) -> float:
    actual = np.asarray(actual_image.dataobj)
    expected = np.asarray(expected_image.dataobj)
    return np.corrcoef(actual[actual != 0], expected[actual != 0])[0, 1]


def _check_agreement(scan: Any, trials: pd.DataFrame) -> None:
    """Compare beta series without whitening, as nilearn's AR estimate is biased."""
    settings = {"tr": scan.tr, "start_time": scan.times[0], "noise": "ols"}
    model = FirstLevel(scan.bold, trials, mask=scan.mask, confounds=scan.confounds, **settings)
    betas = model.beta_series()["choice"].effect.slicer[..., :_CHECKED_BETA_COUNT]
    correlation = _correlate_images(
        betas, peer.estimate_unwhitened_betas(scan, trials, _CHECKED_BETA_COUNT)
    )
    print(f"Unwhitened betas: r = {correlation:.4f} with the script's")
    assert correlation > 0.99


def _check_maps(scan: Any, trials: pd.DataFrame, outputs: OutputPaths) -> None:
    """Fit our task regressors with nilearn. Value is estimated without its own derivative."""
    design = read_output_table(outputs.get_run_table_path(scan.run, "joint", "design"))
    task = design.filter(regex="^(?!nuisance_)|^nuisance_event_")
    for name, dropped in {"value": ["value_derivative"], "outcome": [], "expectation": []}.items():
        actual = nib.load(
            outputs.get_participant_map_path(scan.participant_id, name, "own", "effect")
        )
        expected = peer.estimate_effect(scan, trials, task.drop(columns=dropped), name)
        correlation = _correlate_images(actual, expected)
        print(f"{name}: r = {correlation:.3f} with nilearn's")
        assert correlation > 0.9


def _measure_cases(
    function: Callable[..., Any], cases: Sequence[tuple[Any, ...]], in_full: bool
) -> float:
    seconds = [
        measure_cpu_time(function, *case)[1]
        for case in cases[: None if in_full else _TIMED_CASE_COUNT]
    ]
    return sum(seconds) if in_full else min(seconds) * len(cases)


def _measure_first_level(
    inputs: AnalysisInputs, outputs: OutputPaths, temporary_directory: Path, in_full: bool
) -> float:
    """Time the peer's GLM, which uses putamen's trial-wise signals but has fewer terms."""
    regions = build_region_masks(inputs.study, inputs.scans.grid).get_masks_by_column()
    cases = [
        (*participant, regions, temporary_directory)
        for participant in _load_participants(inputs, outputs)
    ]
    _check_agreement(*cases[0][:2])
    _check_maps(*cases[0][:2], outputs)
    return _measure_cases(peer.analyse_participant, cases, in_full)


def _measure_second_level(
    inputs: AnalysisInputs, outputs: OutputPaths, temporary_directory: Path, in_full: bool
) -> float:
    """Time the peer's group tests on putamen's participant maps, paths and learner classes."""
    study = inputs.study
    grid = inputs.scans.grid
    scale = 1 if in_full else _PERMUTATION_DIVISOR
    participants = read_output_table(outputs.get_group_table_path("participants")).query(
        "~excluded"
    )
    learners = participants["learner"].to_numpy(bool)
    names = participants["participant_id"]
    search = build_region_mask(study.group.search, grid, study.imaging.space)
    regions = list(build_study_regions(study, grid).values())
    paths = read_output_table(outputs.get_group_table_path("mediation_people")).set_index(
        "participant_id"
    )
    indirect = paths.loc[names, "ab"].to_numpy()
    seconds = measure_cpu_time(
        peer.bootstrap_mediation, indirect, learners, study.mediation.resamples
    )[1]
    for contrast in peer.CONTRASTS:
        maps = {
            series: [
                outputs.get_participant_map_path(name, contrast, series, "effect") for name in names
            ]
            for series in peer.SERIES
        }
        whole_brain = contrast in peer.SEEDS
        mask = (
            inputs.scans.scans[0].mask
            if whole_brain
            else create_nifti(search.astype(np.uint8), grid)
        )
        group, read_seconds = measure_cpu_time(peer.GroupMaps, maps, mask, regions)
        tests, test_seconds = measure_cpu_time(
            group.run_tests, learners, study.group.permutations // scale
        )
        seconds += (
            read_seconds
            + scale * test_seconds
            + measure_cpu_time(group.write, tests, temporary_directory / contrast)[1]
        )
    return seconds


def _measure_model_checks(inputs: AnalysisInputs, outputs: OutputPaths, in_full: bool) -> float:
    """Time the peer on as many agents as putamen's learner rule and model recovery use."""
    scale = 1 if in_full else _AGENT_DIVISOR
    guesser_count = inputs.study.learners.simulations // scale
    confusion = read_output_table(outputs.get_group_table_path("confusion"))
    agent_count = confusion.groupby("simulated")["n_agents"].first().sum() // scale
    return scale * (
        measure_cpu_time(peer.fit_agents, guesser_count, _TRIAL_COUNT, 0, ("double",))[1]
        + measure_cpu_time(peer.fit_agents, agent_count, _TRIAL_COUNT, 4, peer.MODELS)[1]
    )


def _measure_figures(
    inputs: AnalysisInputs, outputs: OutputPaths, temporary_directory: Path, in_full: bool
) -> float:
    participants = [
        (*participant, temporary_directory) for participant in _load_participants(inputs, outputs)
    ]
    maps = [(path,) for path in sorted(temporary_directory.glob("*_t.nii.gz"))]
    return _measure_cases(peer_figures.plot_participant, participants, in_full) + _measure_cases(
        peer_figures.plot_group_map, maps, in_full
    )


def measure_peer_stages(
    bids: Path, output_directory: Path, in_full: bool = False
) -> dict[str, float]:
    inputs = read_inputs(bids, None, get_default_derivatives_path(bids))
    outputs = OutputPaths(output_directory, inputs.study.task, inputs.study.imaging.space)
    with tempfile.TemporaryDirectory() as temporary_directory:
        return {
            "fits": measure_cpu_time(peer.fit_choices, inputs.dataset.decisions)[1],
            "participants": _measure_first_level(
                inputs, outputs, Path(temporary_directory), in_full
            ),
            "group": _measure_second_level(inputs, outputs, Path(temporary_directory), in_full),
            "model checks": _measure_model_checks(inputs, outputs, in_full),
            "figures": _measure_figures(inputs, outputs, Path(temporary_directory), in_full),
        }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=24)
    parser.add_argument("--voxel-size", type=float, default=3.75)
    parser.add_argument("--in-full", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        bids = Path(directory, "bids")
        output_directory = Path(directory, "out")
        size = ["--subjects", options.participants, "--voxel-size", options.voxel_size]
        design = ["--task", "bandit", "--learners", 0.7, "--tr", 2, "--trials", _TRIAL_COUNT]
        measure_command(PUTAMEN, "simulate", bids, *size, *design)
        script = "import sys; from putamen.workflows.api import run; run(*sys.argv[1:])"
        costs = {
            "putamen --help": measure_command(PUTAMEN, "--help"),
            "API": measure_command(sys.executable, "-c", script, bids, Path(directory, "api")),
            "command line": measure_command(PUTAMEN, "run", bids, output_directory),
            "rerun": measure_command(PUTAMEN, "run", bids, output_directory),
        }
        print(pd.DataFrame(costs.values(), costs)[["wall", "cpu"]].round(2))
        seconds = pd.Series(measure_peer_stages(bids, output_directory, options.in_full))
    ratios = seconds.cumsum() / costs["command line"].cpu
    table = {"script": seconds, "cumulative": seconds.cumsum(), "times the whole command": ratios}
    print(pd.DataFrame(table).round(1))


if __name__ == "__main__":
    main()
