"""The win-stay radial maze of Horga et al. 2015."""

from math import nan

import numpy as np

from putamen.simulate.tasks.interface import Trial, Trials

_ARM_COUNT = 8
_TIMEOUT_PER_REWARD = 300 / 8


def generate_maze_trials(rng: np.random.Generator, run: int, n_trials: int) -> Trials:
    """Generate a run in which half of the arms hold ``n_trials`` rewards between them.

    An arm is lit until its rewards are collected. Each search starts at the centre with a random
    heading and turning direction, and each arm faced is a decision to enter or pass. The run ends
    with the last reward, or after a timeout of 300 s per eight rewards.
    """
    remaining_rewards = np.zeros(_ARM_COUNT, int)
    lit_arms = rng.permutation(_ARM_COUNT)[: _ARM_COUNT // 2]
    np.add.at(remaining_rewards, np.resize(lit_arms, n_trials), 1)
    search_count = 0
    clock = 0.0
    while remaining_rewards.any():
        arm = int(rng.integers(_ARM_COUNT))
        direction = 2 * int(rng.integers(2)) - 1
        search_count += 1
        choice = "pass"
        while choice == "pass":
            if clock >= _TIMEOUT_PER_REWARD * n_trials:
                return
            arm = (arm + direction) % _ARM_COUNT
            is_lit = remaining_rewards[arm] > 0
            choice, _, clock = yield Trial(
                "lit" if is_lit else "unlit",
                ("enter", "pass"),
                (float(is_lit), nan),
                target="enter" if is_lit else "pass",
                columns={"trial": search_count, "arm": arm + 1},
                deferral="pass",
            )
        remaining_rewards[arm] = max(remaining_rewards[arm] - 1, 0)
