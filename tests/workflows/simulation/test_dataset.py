import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from dataclasses import replace
from inspect import signature
from pathlib import Path
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.file_hashes import hash_files

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.bids.scans import find_scans
from putamen.pipeline.config.study_file import read_study
from putamen.pipeline.errors import InputError
from putamen.simulate.circuits.paradigms import BANDIT
from putamen.simulate.session import POPULATIONS
from putamen.simulate.tasks.interface import Trial
from putamen.workflows.simulation.anatomy import POPULATION_REGIONS, create_phantom
from putamen.workflows.simulation.dataset import simulate
from putamen.workflows.simulation.designs import DESIGNS, StudyDesign
from putamen.workflows.simulation.options import add_simulate_arguments
from putamen.workflows.simulation.plan import PARADIGMS, create_simulation_plan
from putamen.workflows.simulation.regional import create_regional_sensor, play_study

SMALL = {"subjects": 2, "voxel_size": 6, "field_of_view": (-36, 36, -24, 24, -12, 18)}


def read_simulated_dataset(bids):
    return read_dataset(bids, read_study(bids / "code" / "study.toml"))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("example"), design="example")


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("pilot"), task="bandit", runs=2, trials=12, **SMALL)


@pytest.mark.slow
@pytest.mark.parametrize("subdirectory", [".", "derivatives/fmriprep"])
def test_simulate_passes_bids_validator(example, subdirectory):
    bin_directory = Path(sys.executable).parent
    result = subprocess.run(
        [bin_directory / "bids-validator-deno", example / subdirectory, "--format", "json"],
        capture_output=True,
        env=os.environ | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"},
    )
    report = json.loads(result.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert len(report["summary"]["subjects"]) == DESIGNS["example"].subjects


@pytest.mark.slow
def test_simulate_example_design_is_under_five_megabytes(example):
    assert sum(path.stat().st_size for path in example.rglob("*") if path.is_file()) < 5e6


@pytest.mark.slow
def test_simulate_omits_analyses_outside_field_of_view(example):
    study = read_study(example / "code" / "study.toml")
    assert study.connectivity.seed == "posterior putamen"
    assert study.mediation is None
    assert create_simulation_plan(DESIGNS["demo"], 0).create_study().mediation.path[-1] == "sma"


def test_simulate_depends_on_seed_and_not_on_nprocs(tmp_path):
    serial, parallel, other_seed = (
        hash_files(simulate(tmp_path / f"{seed}{nprocs}", seed=seed, nprocs=nprocs, **SMALL))
        for seed, nprocs in ((0, 1), (0, 3), (1, 1))
    )
    assert serial == parallel
    assert all(serial[path] != other_seed[path] for path in serial if "bold.nii" in path.name)


def test_simulate_writes_population_signal_at_its_coordinates(tmp_path):
    bids = simulate(tmp_path, noise=0, motion=0, tr=1, learners=1, **SMALL)
    scan = find_scans(bids / "derivatives/fmriprep", read_simulated_dataset(bids)).scans[0]
    image = nib.load(scan.bold)
    truth = pd.read_csv(bids / f"sourcedata/truth/sub-01/{scan.run}_timeseries.tsv", sep="\t")
    assert image.get_data_dtype() == np.int16
    assert scan.tr == 1
    for population, coordinates in {"putamen": (30, -6, 0), "critic": (-12, 12, -6)}.items():
        voxel = (
            nib.affines.apply_affine(np.linalg.inv(image.affine), coordinates).round().astype(int)
        )
        percent = image.get_fdata()[tuple(voxel)] / 10 - 100
        np.testing.assert_allclose(percent, truth[population], atol=0.02)
        assert percent.max() > 0.5


def test_create_phantom_labels_every_population_at_default_voxel_size():
    phantom = create_phantom(StudyDesign().voxel_size, StudyDesign().field_of_view)
    assert POPULATION_REGIONS.keys() == set(POPULATIONS)
    assert set(np.unique(phantom.labels)) == set(range(len(POPULATIONS) + 1))


@pytest.mark.slow
@pytest.mark.parametrize("task", PARADIGMS)
def test_simulate_writes_readable_dataset_for_every_task(tmp_path, task):
    bids = simulate(tmp_path, task=task, **SMALL | {"subjects": 1})
    dataset = read_simulated_dataset(bids)
    assert len(find_scans(bids / "derivatives/fmriprep", dataset).scans) == 1
    assert dataset.study.fits_models == (task in ("maze", "selection", "bandit"))
    assert all(dataset.decisions[name].nunique() > 1 for name in dataset.study.signals)


def test_play_study_matches_written_dataset(pilot):
    plan = create_simulation_plan(StudyDesign(task="bandit", runs=2, trials=12, **SMALL), 0)
    simulated = play_study(plan)
    dataset = read_simulated_dataset(pilot)
    pd.testing.assert_frame_equal(simulated.decisions, dataset.decisions)
    assert len(simulated.tabulate_true_signals()) == len(dataset.decisions)
    participant, _ = next(
        simulated.scan_participants(
            create_regional_sensor(plan, {"a": "putamen"}), simulated.decisions
        )
    )
    expected_scan = find_scans(pilot / "derivatives/fmriprep", dataset).scans[1]
    np.testing.assert_allclose(participant.scans[1].times, expected_scan.times)
    np.testing.assert_allclose(
        np.sort(participant.scans[1].confounds, axis=1),
        np.sort(expected_scan.confounds, axis=1),
        atol=1e-6,
    )


@pytest.mark.parametrize("task", [None, "flanker"])
def test_simulate_like_replays_events(tmp_path, pilot, task):
    copy = read_simulated_dataset(
        simulate(tmp_path, like=pilot, task=task, seed=1, **SMALL)
    ).decisions
    original = read_simulated_dataset(pilot).decisions
    columns = ["choice_onset", "choice_duration", "outcome_onset"]
    if task is None:
        columns += ["state", "reset"]
    pd.testing.assert_frame_equal(copy[columns], original[columns])
    assert not copy["choice"].equals(original["choice"])


def test_simulate_learns_custom_task(tmp_path):
    def generate_trials(rng, run, n_trials):
        for _ in range(n_trials):
            yield Trial("start", ("a", "b", "c"), (0.0, 0.0, 1.0))

    paradigm = replace(BANDIT, name="threeArms", task=generate_trials, n_trials=30, learners=1)
    decisions = read_simulated_dataset(simulate(tmp_path, task=paradigm, **SMALL)).decisions
    assert (decisions.groupby("participant_id").tail(10)["choice"] == "c").mean() > 0.8


def test_simulate_groups_by_dopamine_state(tmp_path):
    dataset = read_simulated_dataset(
        simulate(tmp_path, task="Maze", dopamine=["OFF", "on"], **SMALL)
    )
    assert dataset.study.group.by == "dopamine"
    assert dataset.participants["dopamine"].tolist() == ["off", "on"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "chess"}, "Choose from maze"),
        ({"design": "huge"}, "Choose from reference"),
        ({"subjects": 0}, "subjects = 0"),
        ({"learners": 28}, "It is a proportion"),
        ({"tr": 2800}, "in seconds"),
        ({"noise": float("nan")}, "noise"),
        ({"delay": [4, 1]}, "lower limit"),
        ({"window": 1500}, "It is in seconds"),
        ({"voxel_size": [3, 3]}, "one number or three"),
        ({"field_of_view": (110, 130, 110, 130, 110, 130)}, "no brain"),
        ({"lesions": ["pfc"]}, "plays maze has no 'pfc'"),
        ({"task": "sir", "null": "direct-link"}, "Omit it"),
        ({"task": "sir", "rule": "additive"}, "Omit it"),
        ({"dopamine": "high"}, "intact, off, on"),
        ({"seed": -1}, "seed"),
        ({"like": "pilot", "runs": 2}, "determine this"),
        ({"like_study": "study.toml"}, "name that with like"),
        ({"task": "bandit", "trials": 1000, "interval": 60}, "4 hours"),
        ({"task": replace(BANDIT, name="my task")}, "letters and digits"),
    ],
)
def test_simulate_rejects_invalid_settings_before_writing(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path, **SMALL | settings)
    assert not any(tmp_path.iterdir())


def test_simulate_rejects_unknown_keyword_before_writing(tmp_path):
    with pytest.raises(TypeError, match="unexpected keyword argument 'people'"):
        simulate(tmp_path, people=3, **SMALL)
    assert not any(tmp_path.iterdir())


def test_simulate_rejects_study_larger_than_free_disk_space(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1e8))
    with pytest.raises(InputError, match=r"0\.1 GB are free"):
        simulate(tmp_path, **SMALL | {"subjects": 5000, "runs": 3})


def test_simulate_preserves_nonempty_directory(tmp_path):
    (tmp_path / "README").write_text("mine")
    with pytest.raises(InputError, match="not an empty directory"):
        simulate(tmp_path, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_add_simulate_arguments_covers_every_setting_and_task():
    parser = ArgumentParser()
    add_simulate_arguments(parser)
    options = vars(parser.parse_args([])).keys()
    assert options <= signature(simulate).parameters.keys()
    assert StudyDesign.model_fields.keys() <= options
    assert all(name in parser.format_help() for name in [*PARADIGMS, *DESIGNS])
