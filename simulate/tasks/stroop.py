"""The cued Stroop task: an instruction to read or to name, then a word, an ink colour or both."""

from itertools import product

import numpy as np

from putamen.simulate.tasks.interface import Trial
from putamen.simulate.tasks.repertoire import Epochs, Repertoire, build_instruction_trial, question

COLOURS = ("red", "green")
DEMANDS = ("read", "name")
CONDITIONS = ("neutral", "conflict", "congruent")
ITEMS = tuple(product(DEMANDS, CONDITIONS, COLOURS))


def _build_cue_trial(demand: str) -> Trial:
    return build_instruction_trial(demand, {"demand": demand, "condition": "instruction"})


def _build_stimulus_trial(demand: str, condition: str, colour: str) -> Trial:
    relevant_dimension = "word" if demand == "read" else "ink"
    distractor_dimension = "ink" if demand == "read" else "word"
    features = [f"{relevant_dimension} {colour}"]
    if condition == "congruent":
        features.append(f"{distractor_dimension} {colour}")
    elif condition == "conflict":
        features.append(f"{distractor_dimension} {COLOURS[1 - COLOURS.index(colour)]}")
    columns = {"demand": demand, "condition": condition}
    return question(
        "stimulus", tuple(features), "", COLOURS, colour, rewarded=True, columns=columns
    )


_TRIALS = (*map(_build_cue_trial, DEMANDS), *(_build_stimulus_trial(*item) for item in ITEMS))


def get_trial_indices(demand: str, condition: str, colour: str) -> tuple[int, int]:
    """Return the repertoire indices of an item's instruction trial and stimulus trial."""
    return DEMANDS.index(demand), len(DEMANDS) + ITEMS.index((demand, condition, colour))


def _generate_shuffled_epochs(pairs: list[tuple[int, int]], rng: np.random.Generator) -> Epochs:
    while True:
        yield rng.permutation(pairs).ravel().tolist()


def _generate_training_epochs(rng: np.random.Generator) -> Epochs:
    demands = ("read", "read", "read", "name") * 2
    pairs = [
        get_trial_indices(demand, "neutral", colour) for demand, colour in product(demands, COLOURS)
    ]
    return _generate_shuffled_epochs(pairs, rng)


def _generate_test_epochs(rng: np.random.Generator) -> Epochs:
    return _generate_shuffled_epochs([get_trial_indices(*item) for item in ITEMS], rng)


STROOP_TRAINING = Repertoire(_TRIALS, _generate_training_epochs)
"""Neutral items only, with three reading items per naming item. 16 items per epoch."""

STROOP = Repertoire(_TRIALS, _generate_test_epochs)
"""Each of the twelve neutral, conflicting and congruent items, once per epoch."""
