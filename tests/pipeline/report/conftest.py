"""Fixtures for the report's tests: small real analyses, each run once."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support.bids import SPACE, create_dataset
from support.imaging import SECTIONS, create_bandit_dataset
from support.report import HOSTILE, write_guessers_table

from putamen.workflows.api import fit, run

GROUP = """search = true

[group]
regions = ["value.nii.gz", "error.nii.gz"]
permutations = 200
"""


@pytest.fixture(scope="session")
def imaging_output(tmp_path_factory):
    """An analysis with planted effects, markup in the participants table, and one exclusion."""
    root = tmp_path_factory.mktemp("study")
    bids = create_bandit_dataset(
        root / "bids", participant_count=9, n_trials=60, extra=SECTIONS + GROUP
    )
    participants = pd.read_csv(bids / "participants.tsv", sep="\t")
    participants[HOSTILE] = np.resize([HOSTILE, "=1+1"], len(participants))
    participants.to_csv(bids / "participants.tsv", sep="\t", index=False)
    (path,) = bids.glob("derivatives/fmriprep/sub-09/func/*_timeseries.tsv")
    confounds = pd.read_csv(path, sep="\t").assign(framewise_displacement=0.9)
    confounds.to_csv(path, sep="\t", index=False)
    return run(bids, root / "out", nprocs=1).parent


@pytest.fixture(scope="session")
def native_output(tmp_path_factory):
    """An analysis of three participants' own signals in one slice, outside MNI space."""
    root = tmp_path_factory.mktemp("native")
    extra = '[imaging]\nspace = "T1w"\n[signals]\nvalue = "q"\n'
    bids = create_dataset(
        root / "bids", participant_count=3, runs=1, n_trials=20, shape=(3, 2, 1), extra=extra
    )
    for path in list(bids.rglob(f"*{SPACE}*")):
        path.rename(str(path).replace(SPACE, "T1w"))
    return run(bids, root / "out", nprocs=1).parent


@pytest.fixture(scope="session")
def behaviour_output(tmp_path_factory):
    """A fit of behaviour alone, for one participant who does not learn."""
    root = tmp_path_factory.mktemp("alone")
    return fit(write_guessers_table(root / "choices.csv", 1, 30), root / "out", nprocs=1).parent


@pytest.fixture
def output_copy(imaging_output, tmp_path):
    return shutil.copytree(imaging_output, tmp_path / "out", ignore=shutil.ignore_patterns("work"))
