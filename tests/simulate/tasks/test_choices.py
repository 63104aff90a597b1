from collections import Counter

import numpy as np
import pytest

from putamen.simulate.tasks import choices


def draw_trials(task, n_trials):
    return list(task(np.random.default_rng(0), 0, n_trials))


def get_outcome(trial, option):
    return trial.outcomes[trial.options.index(option)]


def test_generate_selection_trials_trains_three_pairs_and_tests_without_feedback():
    trials = draw_trials(choices.generate_selection_trials, 3000)
    training = trials[:3000]
    test = trials[3000:]
    assert Counter(trial.state for trial in training) == {"AB": 1000, "CD": 1000, "EF": 1000}
    for symbol, rate in zip("ABCDEF", (0.8, 0.2, 0.7, 0.3, 0.6, 0.4), strict=True):
        rewards = [get_outcome(trial, symbol) for trial in training if symbol in trial.options]
        assert np.mean(rewards) == pytest.approx(rate, abs=0.05)
    assert len({trial.state for trial in test} - {"AB", "CD", "EF"}) == 12
    assert np.isnan([trial.outcomes for trial in test]).all()


def test_generate_bandit_trials_reverses_every_15_to_25_trials():
    trials = draw_trials(choices.generate_bandit_trials, 1000)
    targets = np.array([trial.target for trial in trials])
    assert set(np.diff(np.flatnonzero(targets[1:] != targets[:-1]))) <= set(range(15, 26))
    assert np.mean([get_outcome(trial, trial.target) for trial in trials]) == pytest.approx(
        0.8, abs=0.04
    )


def test_generate_saccade_trials_rewards_one_side_per_block():
    trials = draw_trials(choices.generate_saccade_trials, 120)
    first, second = (
        {trial.target for trial in block if any(trial.outcomes)}
        for block in (trials[:60], trials[60:])
    )
    assert len(first) == 1
    assert len(second) == 1
    assert first != second


def test_compute_flanker_priming_favours_flankers_early_and_target_late():
    trials = draw_trials(choices.generate_flanker_trials, 8)
    assert Counter(trial.columns["stimulus"] for trial in trials) == dict.fromkeys(
        ("<<<", "><>", "<><", ">>>"), 2
    )
    for trial in trials:
        early, late = choices.compute_flanker_priming(trial)
        assert trial.options[late.argmax()] == trial.target
        assert (early.argmax() == late.argmax()) == (trial.state == "congruent")
