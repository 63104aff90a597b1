from math import nan

import numpy as np
import pandas as pd

from putamen.simulate.tasks.replay import replay_trials


def replay_choices(choices, outcomes):
    onsets = 10.0 * np.arange(len(choices))
    run = pd.DataFrame(
        {"choice": list(choices), "outcome": outcomes, "choice_onset": onsets}
    ).assign(choice_duration=1, outcome_onset=onsets + 3, outcome_duration=0, state="s", epoch=1)
    run["options"] = [("a", "b")] * len(run)
    return list(replay_trials([run], np.random.default_rng(0), 0, 0))


def test_replay_trials_unchosen_outcomes_follow_reversal():
    trials = replay_choices("ab" * 30, [1.0, 0.0] * 15 + [0.0, 1.0] * 15)
    assert {trial.outcomes for trial in trials[:20]} == {(1, 0)}
    assert {trial.outcomes for trial in trials[40:]} == {(0, 1)}
    assert trials[2].periods == (20, 1, 23, 0)


def test_replay_trials_preserves_missing_feedback():
    outcomes = [trial.outcomes for trial in replay_choices("aba", [2.0, nan, nan])]
    np.testing.assert_array_equal(outcomes, [(2, nan), (2, nan), (nan, nan)])
