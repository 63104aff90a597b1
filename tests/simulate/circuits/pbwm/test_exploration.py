import numpy as np
import pytest

from putamen.simulate.circuits.pbwm.exploration import (
    compute_go_probability,
    create_exploration_state,
    force_gates,
    force_update,
    record_outcome,
)
from putamen.simulate.circuits.pbwm.settings import Settings


def build_state(rewards, n_gates):
    state = create_exploration_state(n_gates)
    for reward in rewards:
        record_outcome(state, np.zeros(n_gates, bool), float(reward), 0.0)
    return state


@pytest.mark.parametrize(
    ("rewards", "error_rate"),
    [([np.nan] * 20, 0.5), ([1] * 20, 0.5 * 0.95**20), ([0] * 20, 1 - 0.5 * 0.95**20)],
)
def test_force_gates_opens_in_proportion_to_error_rate(rewards, error_rate):
    opened = np.zeros(400_000, bool)
    force_gates(build_state(rewards, len(opened)), opened, Settings(), np.random.default_rng(0))
    assert opened.mean() == pytest.approx(0.02 * error_rate, rel=0.1)


@pytest.mark.parametrize(
    ("gate_mean", "other_mean", "idle_trials", "expected"),
    [
        (-0.01, 0.0, 10, 0.1),
        (-0.01, 0.0, 9, 0.0001),
        (0.05, 0.2, 0, 0.1),
        (0.05, 0.08, 50, 0.0001),
        (0.15, 0.5, 50, 0.0001),
    ],
)
def test_compute_go_probability_follows_published_rule(
    gate_mean, other_mean, idle_trials, expected
):
    assert (
        compute_go_probability(
            np.array([gate_mean, other_mean, other_mean]), np.full(3, idle_trials), 0
        )
        == expected
    )


@pytest.mark.parametrize(
    ("rewards", "output_opened", "streak_go", "expected"),
    [
        ([1] * 5, True, 0.3, 0.3),
        ([1] * 5, False, 0.0, 1.0),
        ([1, 1, 1, 1, 0, 1], False, 1.0, 0.0),
        ([1] * 5, False, -1.0, 0.0),
    ],
)
def test_force_update_requires_five_successes(rewards, output_opened, streak_go, expected):
    state = build_state(rewards, 2)
    rng = np.random.default_rng(0)
    trials = np.tile([False, output_opened], (1000, 1))
    for opened in trials:
        force_update(state, opened, Settings(stripes=1, streak_go=streak_go), rng)
    assert trials[:, 0].mean() == pytest.approx(expected, abs=0.05)
    assert (trials[:, 1] == output_opened).all()
