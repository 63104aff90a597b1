from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from putamen.simulate.tasks.interface import Response
from putamen.simulate.tasks.maze import generate_maze_trials


@given(st.integers(0, 999))
def test_generate_maze_trials_rewards_four_arms_twice(seed):
    rng = np.random.default_rng(seed)
    reward_counts = Counter()
    trials = generate_maze_trials(rng, 0, 8)
    trial = next(trials)
    with pytest.raises(StopIteration):
        while True:
            arm = trial.columns["arm"]
            enters = rng.random() < 0.5
            assert trial.outcomes[0] == (trial.state == "lit")
            assert reward_counts[arm] < 2 or trial.state == "unlit"
            reward_counts[arm] += enters and trial.state == "lit"
            trial = trials.send(Response("enter" if enters else "pass", 0, 0))
            assert enters or (trial.columns["arm"] - arm) % 8 in (1, 7)
    assert sorted((+reward_counts).values()) == [2, 2, 2, 2]


def test_generate_maze_trials_times_out_at_300_seconds():
    trials = generate_maze_trials(np.random.default_rng(0), 0, 8)
    next(trials)
    trials.send(Response("pass", 0, 299))
    with pytest.raises(StopIteration):
        trials.send(Response("pass", 0, 300))
