"""From events to group maps, for a task with two stages and for one with no response."""

import numpy as np
import pandas as pd
import pytest
from support.bids import create_confounds_table, write_events, write_scan
from support.imaging import read_group_map
from support.reference_tasks import generate_task

from putamen.pipeline.first_level.hrf import compute_event_regressors, compute_peak_response
from putamen.workflows.cli import main

pytestmark = pytest.mark.slow

TRIAL_COUNT = 40
TIMES = np.arange(0, 12 * TRIAL_COUNT + 20, 2.0)
SETTINGS = "\n[imaging]\nsmoothing = 0\n[learners]\nsimulations = 100\n"
TWO_STAGES = """
task = "x"
periods = { second_stage.onset = "middle", outcome.onset = "feedback" }
signals.modelFreeError.model = "modelFreeError"
models = { compare = ["none", "two_step"], simulations = 0 }

[decisions]
choice = "choice"
outcome = "outcome"
second_stage = { state = "second_state", choice = "second_choice" }
"""
CONDITIONING = """
task = "x"
periods.outcome.onset = "feedback"
decisions = { state = "state", outcome = "outcome" }
models = { compare = ["pavlovian"], parameters = { alpha = 0.3 } }
"""


def write_dataset(root, model, text, rng):
    """Write eight participants' events; return them by participant."""
    tables = {}
    trials = generate_task(model, 8, TRIAL_COUNT).drop(columns="reset")
    for index, (_, table) in enumerate(trials.groupby("participant_id")):
        onsets = 2 + 12.0 * np.arange(len(table))
        tables[f"sub-{index}"] = table.drop(columns="participant_id").assign(
            onset=onsets,
            duration=0,
            middle=onsets + rng.uniform(1.5, 4, len(table)),
            feedback=onsets + rng.uniform(6, 9, len(table)),
        )
        write_events(root, f"sub-{index}_task-x", tables[f"sub-{index}"])
    (root / "code").mkdir()
    (root / "code" / "study.toml").write_text(text + SETTINGS)
    return tables


@pytest.mark.parametrize(
    ("model", "text", "signal", "onset"),
    [
        ("two_step", TWO_STAGES, "modelFreeError", "middle"),
        ("pavlovian", CONDITIONING, "value", "onset"),
    ],
    ids=["two_stages", "conditioning"],
)
def test_run_recovers_a_planted_signal_in_the_group_map(
    model, text, signal, onset, tmp_path, skip_page_rendering
):
    bids = tmp_path / "bids"
    rng = np.random.default_rng(0)
    tables = write_dataset(bids, model, text, rng)
    assert main(["fit", str(bids), str(tmp_path / "fit")]) == 0
    for participant, table in tables.items():
        path = next((tmp_path / "fit").rglob(f"{participant}*trials.tsv"))
        values = pd.read_csv(path, sep="\t")[signal]
        scores = ((values - values.mean()) / values.std(ddof=0)).fillna(0).to_numpy()
        events = compute_event_regressors(TIMES, table[onset].to_numpy(), np.zeros(len(table)))
        bold = 1000 + rng.normal(size=(6, 6, 6, len(TIMES)))
        bold[:2] += 10 * (events @ scores) / compute_peak_response(0.0, 1.0)
        write_scan(
            bids / "derivatives/fmriprep",
            f"{participant}_task-x",
            np.float32(bold),
            confounds=create_confounds_table(rng, len(TIMES)),
        )
    assert main(["run", str(bids), str(tmp_path / "out")]) == 0
    effects = read_group_map(tmp_path / "out", "all", signal, "effect").get_fdata()
    assert effects[:2].mean() == pytest.approx(1, abs=0.05)
    assert effects[2:].mean() == pytest.approx(0, abs=0.05)
    outcome_effects = read_group_map(tmp_path / "out", "all", "outcome", "effect").get_fdata()
    assert outcome_effects.mean() == pytest.approx(0, abs=0.05)
