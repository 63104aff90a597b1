"""Two-alternative tasks for the action-selection loop."""

from itertools import combinations
from math import ceil, nan

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.tasks.interface import Trial, Trials

SIDES = ("left", "right")
REWARD_RATES = {"A": 0.8, "B": 0.2, "C": 0.7, "D": 0.3, "E": 0.6, "F": 0.4}

_TRAINING_PAIRS = ("AB", "CD", "EF")
_TRANSFER_PAIRS = tuple(
    pair for pair in map("".join, combinations(REWARD_RATES, 2)) if pair not in _TRAINING_PAIRS
)
_ARROWS = {"left": "<", "right": ">"}


def _draw_balanced_order(
    rng: np.random.Generator, condition_count: int, n_trials: int
) -> list[int]:
    """Draw condition indices in blocks, each a permutation of all the conditions."""
    blocks = np.tile(np.arange(condition_count), (ceil(n_trials / condition_count), 1))
    return rng.permuted(blocks, axis=1).ravel()[:n_trials].tolist()


def _encode_one_hot(options: tuple[str, ...], selected: str) -> tuple[float, ...]:
    return tuple(float(option == selected) for option in options)


def _draw_selection_trial(rng: np.random.Generator, pair: str, phase: str) -> Trial:
    options = tuple(pair if rng.random() < 0.5 else pair[::-1])
    better, worse = sorted(pair, key=REWARD_RATES.__getitem__, reverse=True)
    rewarded = better if rng.random() < REWARD_RATES[better] else worse
    outcomes = _encode_one_hot(options, rewarded) if phase == "training" else (nan, nan)
    # A single context unit makes a symbol's weights independent of its position and pairing.
    return Trial(pair, options, outcomes, ("stimulus",), better, {"phase": phase})


def generate_selection_trials(rng: np.random.Generator, run: int, n_trials: int) -> Trials:
    """Generate probabilistic selection (Frank et al. 2004): three pairs, then all other pairings.

    ``n_trials`` counts the training trials. The test phase has no feedback and shows each new
    pairing once per 45 training trials.
    """
    for index in _draw_balanced_order(rng, len(_TRAINING_PAIRS), n_trials):
        yield _draw_selection_trial(rng, _TRAINING_PAIRS[index], "training")
    test_trial_count = len(_TRANSFER_PAIRS) * ceil(n_trials / 45)
    for index in _draw_balanced_order(rng, len(_TRANSFER_PAIRS), test_trial_count):
        yield _draw_selection_trial(rng, _TRANSFER_PAIRS[index], "test")


def generate_bandit_trials(rng: np.random.Generator, run: int, n_trials: int) -> Trials:
    """Generate a bandit whose reward probabilities, 0.8 and 0.2, reverse every 15 to 25 trials."""
    better_side = int(rng.integers(2))
    next_reversal = int(rng.integers(15, 26))
    for trial_index in range(n_trials):
        if trial_index == next_reversal:
            better_side = 1 - better_side
            next_reversal = trial_index + int(rng.integers(15, 26))
        outcomes = tuple(
            float(rng.random() < (0.8 if side == better_side else 0.2)) for side in (0, 1)
        )
        yield Trial("bandit", SIDES, outcomes, target=SIDES[better_side])


def generate_saccade_trials(rng: np.random.Generator, run: int, n_trials: int) -> Trials:
    """Generate cued saccades. One direction is rewarded, and it reverses every 60 trials."""
    first_rewarded_side = int(rng.integers(2))
    for trial_index, side in enumerate(_draw_balanced_order(rng, 2, n_trials)):
        target = SIDES[side]
        rewarded_side = SIDES[(first_rewarded_side + trial_index // 60) % 2]
        outcomes = _encode_one_hot(SIDES, target) if target == rewarded_side else (0.0, 0.0)
        columns = {"rewarded_side": rewarded_side}
        yield Trial(target, SIDES, outcomes, target=target, columns=columns)


def compute_saccade_priming(trial: Trial) -> tuple[Floats, Floats]:
    """Return early and late cortical input per option: both favour the target's direction."""
    target_input = 0.05 * np.array(_encode_one_hot(trial.options, trial.state))
    return target_input, target_input


def generate_flanker_trials(rng: np.random.Generator, run: int, n_trials: int) -> Trials:
    """Generate flanker trials: report the central arrow. Half of the trials are incongruent."""
    for condition in _draw_balanced_order(rng, 4, n_trials):
        target = SIDES[condition % 2]
        flankers = SIDES[condition // 2]
        state = "congruent" if target == flankers else "incongruent"
        stimulus = _ARROWS[flankers] + _ARROWS[target] + _ARROWS[flankers]
        columns = {"stimulus": stimulus, "flankers": flankers}
        yield Trial(state, SIDES, _encode_one_hot(SIDES, target), target=target, columns=columns)


def compute_flanker_priming(trial: Trial) -> tuple[Floats, Floats]:
    """Return early and late cortical input per option, from the flankers and from the target."""
    flankers = np.array(_encode_one_hot(trial.options, str(trial.columns["flankers"])))
    return 0.1 * flankers, 0.025 * np.array(trial.outcomes)
