"""Drafts of study files, checked by reading the data with them."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from support.bids import parse_test_study, simulate_bandit_events, write_events, write_scan

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.drafts.draft import draft_study
from putamen.pipeline.errors import InputError

RUN = "sub-01_task-bandit"


@pytest.fixture
def events():
    return simulate_bandit_events(np.random.default_rng(1), 60)


def read_drafted_decisions(root, table):
    write_events(root, RUN, table)
    return read_dataset(root, parse_test_study(draft_study(root))).decisions


def test_draft_study_marks_guesses_and_comments_out_supplied_signals(events, tmp_path):
    write_events(tmp_path, RUN, events)
    text = draft_study(tmp_path)
    active_lines = [line for line in text.splitlines() if "=" in line and not line.startswith("#")]
    assert all("# GUESS" in line for line in active_lines[1:])
    assert '# value = "q"' in text
    assert parse_test_study(text).fits_models


def test_draft_study_infers_feedback_rows_and_outcome_map(events, tmp_path):
    choices = events[["onset", "duration"]].assign(trial_type="decision", key=events["choice"])
    feedback_labels = events["reward"].map({1: "Win", 0: "no reward"})
    feedback = pd.DataFrame(
        {"onset": events["outcome_onset"], "duration": 0.5, "result": feedback_labels}
    )
    decisions = read_drafted_decisions(
        tmp_path, pd.concat([choices, feedback.assign(trial_type="feedback")])
    )
    assert decisions["choice"].tolist() == events["choice"].tolist()
    assert decisions["outcome"].tolist() == events["reward"].tolist()
    assert decisions["outcome_onset"].tolist() == events["outcome_onset"].tolist()


@pytest.mark.parametrize("by_side", [True, False])
def test_draft_study_infers_option_columns(events, by_side, tmp_path):
    left = np.random.default_rng(2).choice(["A", "B"], len(events))
    table = events.assign(stim_left=left, stim_right=np.where(left == "A", "B", "A"))
    if by_side:
        table["choice"] = np.where(left == events["choice"], "left", "right")
    decisions = read_drafted_decisions(tmp_path, table)
    assert [options[0] for options in decisions["options"]] == left.tolist()
    assert decisions["choice"].tolist() == events["choice"].tolist()


def test_draft_study_uses_supplied_signals_without_choices(events, tmp_path):
    decisions = read_drafted_decisions(
        tmp_path, events[["onset", "duration", "error"]].rename(columns={"error": "RPE"})
    )
    assert decisions["predictionError"].tolist() == events["error"].tolist()


def test_draft_study_escapes_labels(events, tmp_path):
    injected_label = 'x"\n[imaging]\nsmoothing = 1 #'
    write_events(tmp_path, RUN, events.assign(choice=events["choice"].replace("A", injected_label)))
    assert "imaging" not in tomllib.loads(draft_study(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task", "counts"),
    [
        ("ds002543-pst", None, (13174, 98, 0)),
        ("ds004647-gonogo", "gng", (5280, 0, 0)),
        ("ds005364-reversal", None, (11968, 105, 118)),
        ("ds000002-weather", "probabilisticclassification", (1700, 106, 0)),
    ],
)
def test_draft_study_reads_every_decision_of_real_datasets(real_data, name, task, counts):
    facts = read_dataset(
        real_data / name, parse_test_study(draft_study(real_data / name, task))
    ).record.facts
    assert (facts.n_decisions, facts.n_missed, facts.n_without_outcome) == counts


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ds004455-twostep-no-choices", "no column .* seems to hold choices.*first_stage"),
        ("fmriprep-ds004283", "no column .* seems to hold choices.*t_1"),
        ("ds007474-empty-events", "a header and no rows"),
    ],
)
def test_draft_study_rejects_real_datasets_without_choices(real_data, name, reason):
    with pytest.raises(InputError, match=reason):
        draft_study(real_data / name)


@pytest.mark.slow
def test_draft_study_infers_change_point_model(real_data):
    study = parse_test_study(draft_study(real_data / "ds003772-changepoint"))
    assert study.decisions.response.column == "current prediction"
    assert study.decisions.outcome.column == "current outcome"
    assert study.models.inputs == {"outcome_sd": "outcome noise"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ds000005-gambles", {"1": "gain", "0": 0}),
        ("ds001734-narps", {"accept": "gain", "reject": 0}),
    ],
)
def test_draft_study_infers_prospect_model(real_data, name, expected):
    models = parse_test_study(draft_study(real_data / name)).models
    assert "prospect" in models.compare
    assert models.inputs["gain"] == expected


@pytest.mark.slow
def test_draft_study_infers_second_stage(real_data):
    decisions = parse_test_study(
        draft_study(real_data / "twostep-magic-carpet" / "beh_noslow.csv")
    ).decisions
    assert decisions.choice.column == "choice1"
    assert decisions.state is None
    assert decisions.second_stage.columns == ["final_state", "choice2"]


def test_draft_study_infers_accept_label_from_gamble_values(events, tmp_path):
    gain, loss = np.random.default_rng(0).integers(1, 9, (2, len(events)))
    table = events[["onset", "duration"]].assign(
        gain=gain, loss=-loss, key=np.where(gain > loss, "f", "j")
    )
    write_events(tmp_path, RUN, table)
    assert parse_test_study(draft_study(tmp_path)).models.inputs["loss"] == {"f": "loss", "j": 0}


def test_draft_study_maps_late_feedback_to_no_outcome(events, tmp_path):
    feedback = events["reward"].map({1: "win", 0: "nothing"}).mask(events.index == 3, "Too slow")
    table = events[["onset", "duration"]].assign(deck=events["choice"], feedback=feedback)
    decisions = read_drafted_decisions(tmp_path, table)
    assert decisions["choice"].tolist() == events["choice"].tolist()
    np.testing.assert_array_equal(decisions["outcome"], events["reward"].mask(events.index == 3))


def draft_and_read(root, runs):
    """Write the runs; return the draft's [decisions] and the dataset that it reads."""
    for run, table in runs.items():
        write_events(root, run, table)
    text = draft_study(root)
    return tomllib.loads(text)["decisions"], read_dataset(root, parse_test_study(text))


def create_events(seed):
    return simulate_bandit_events(np.random.default_rng(seed), 60)


@pytest.mark.parametrize("labels", [("correct", "incorrect"), ("x", "y")])
def test_draft_study_excludes_choice_dependent_column_from_state(labels, tmp_path):
    runs = {}
    for number, better_option in enumerate("ABA"):
        table = create_events(number)
        accuracy = np.where(table["choice"] == better_option, *labels)
        runs[f"sub-{number}_task-bandit"] = table.assign(trial_type=accuracy)
    config, _ = draft_and_read(tmp_path, runs)
    assert "state" not in config


def test_draft_study_infers_offer_signals_and_missed_flag(events, tmp_path):
    gain, loss = np.random.default_rng(0).integers(1, 9, (2, len(events)))
    is_missed = events.index % 10 == 9
    table = events[["onset", "duration"]].assign(
        offer=gain, cost=loss, response=((gain > loss) & ~is_missed) * 1, missed=is_missed * 1
    )
    config, dataset = draft_and_read(tmp_path, {RUN: table})
    assert "outcome" not in config
    assert "No outcome was found" in draft_study(tmp_path)
    assert dataset.decisions["offer"].tolist() == gain[~is_missed].tolist()
    assert dataset.nuisance_events["onset"].tolist() == table["onset"][is_missed].tolist()


def test_draft_study_sums_received_gains_and_losses(events, tmp_path):
    table = events[["onset", "duration", "choice"]].assign(gain=50, loss=-100 * events["reward"])
    table.loc[table["choice"] == "A", "gain"] = 100
    assert (
        read_drafted_decisions(tmp_path, table)["outcome"].tolist()
        == (table["gain"] + table["loss"]).tolist()
    )


@pytest.mark.parametrize(
    ("column", "scale", "expected"),
    [
        ("RT", 1, "RT"),
        ("rt", 1000, {"column": "rt", "scale": 0.001}),
        ("response_time", 1000, {"column": "response_time", "scale": 0.001}),
        ("key_resp.rt", 1, "key_resp.rt"),
    ],
)
def test_draft_study_infers_response_time_scale(events, column, scale, expected, tmp_path):
    seconds = np.linspace(0.3, 0.9, len(events))
    config, dataset = draft_and_read(tmp_path, {RUN: events.assign(**{column: seconds * scale})})
    assert config["response_time"] == expected
    np.testing.assert_allclose(dataset.decisions["response_time"], seconds)


@pytest.mark.parametrize(
    ("dropped", "decision_count", "outcome_count"),
    [
        (["reward", "outcome_onset"], 120, 60),
        (["choice", "reward", "outcome_onset"], 60, 60),
        (["cue"], 120, 120),
        (["outcome_onset"], 120, 120),
        (["rt"], 120, 120),
    ],
)
def test_draft_study_reads_runs_with_missing_columns(
    dropped, decision_count, outcome_count, tmp_path
):
    columns = {"cue": ["red", "blue"] * 30, "rt": np.linspace(0.3, 0.9, 60)}
    runs = {
        f"{RUN}_run-1": create_events(1).assign(**columns),
        f"{RUN}_run-2": create_events(2).assign(**columns).drop(columns=dropped),
    }
    _, dataset = draft_and_read(tmp_path, runs)
    assert len(dataset.decisions) == decision_count
    assert dataset.decisions["outcome"].count() == outcome_count
    assert dataset.imaging_problems == []


def test_draft_study_resolves_missing_codes_blocks_and_session_order(events, tmp_path):
    table = events.assign(block=events.index // 20, trial=events.index % 20)
    table.loc[5, "reward"] = -99
    config, dataset = draft_and_read(tmp_path / "blocks", {RUN: table})
    assert config["reset"] == "block"
    assert np.flatnonzero(dataset.decisions["outcome"].isna()).tolist() == [5]
    sessions = {"sub-01_ses-drug_task-x": events, "sub-01_ses-placebo_task-x": create_events(2)}
    config, _ = draft_and_read(tmp_path / "sessions", sessions)
    assert config["reset"] == "session"


def test_draft_study_infers_outcome_in_decision_row(events, tmp_path):
    choices = events[["onset", "duration", "choice", "reward"]].assign(trial_type="choice")
    feedback = pd.DataFrame({"onset": events["outcome_onset"], "duration": 1})
    decisions = read_drafted_decisions(
        tmp_path, pd.concat([choices, feedback.assign(trial_type="feedback")])
    )
    assert decisions["outcome"].tolist() == events["reward"].tolist()
    assert decisions["outcome_onset"].tolist() == events["outcome_onset"].tolist()


def test_draft_study_infers_space_from_images(events, tmp_path):
    write_events(tmp_path, RUN, events)
    image = np.zeros((2, 2, 2, 3), np.float32)
    write_scan(tmp_path / "derivatives/fmriprep", RUN, image, space="_space-MNI152NLin6Asym_res-2")
    assert parse_test_study(draft_study(tmp_path)).imaging.space == "MNI152NLin6Asym"


@pytest.mark.slow
def test_draft_study_infers_missed_code_from_response_times(real_data):
    assert parse_test_study(draft_study(real_data / "ds000005-gambles")).decisions.missed == ["-1"]
