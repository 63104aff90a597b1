"""Wisconsin card sorting: name a card's value on a dimension that changes without notice."""

from functools import cache
from itertools import product

import numpy as np

from putamen.simulate.tasks.interface import Trial, Trials
from putamen.simulate.tasks.repertoire import Epochs, Repertoire, build_instruction_trial, question

DIMENSIONS = {
    "colour": ("red", "green", "blue", "yellow"),
    "shape": ("circle", "triangle", "star", "cross"),
    "number": ("one", "two", "three", "four"),
}
RULE_SWITCH_STREAK = 10

_RULES = tuple(DIMENSIONS)
_RESPONSES = tuple(value for values in DIMENSIONS.values() for value in values)
_CARDS = tuple(product(*DIMENSIONS.values()))
# A stimulus is a card together with its salient dimension.
_STIMULI = tuple(product(_CARDS, _RULES))


@cache
def _build_sorting_trials(taught: bool) -> tuple[Trial, ...]:
    """Return a trial for each rule and stimulus; the stimulus varies fastest."""
    return tuple(
        question(
            "card",
            card,
            salient_dimension,
            _RESPONSES,
            card[rule_index],
            rewarded=True,
            taught=taught,
            columns={"rule": rule},
        )
        for rule_index, rule in enumerate(_RULES)
        for card, salient_dimension in _STIMULI
    )


def _generate_instructed_epochs(rng: np.random.Generator) -> Epochs:
    while True:
        epoch: list[int] = []
        for rule_index, card_count in rng.integers((0, 1), (len(_RULES), 8), size=(20, 2)).tolist():
            offset = len(_RULES) + rule_index * len(_STIMULI)
            epoch.append(rule_index)
            epoch += rng.integers(offset, offset + len(_STIMULI), size=card_count).tolist()
        yield epoch


INSTRUCTED_SORTING = Repertoire(
    (
        *(build_instruction_trial(rule, {"rule": rule}) for rule in _RULES),
        *_build_sorting_trials(taught=True),
        *_build_sorting_trials(taught=False),
    ),
    _generate_instructed_epochs,
)
"""Pretraining: a dimension is named, then up to seven cards are sorted with the answer revealed.
20 instructions per epoch. The test trials are listed, so that they are encoded, but never drawn."""


def generate_wcst_trials(rng: np.random.Generator, run: int, n_trials: int) -> Trials:
    """Generate test trials with binary feedback. Ten consecutive correct sorts switch the rule."""
    rule_index = int(rng.integers(len(_RULES)))
    streak = 0
    for stimulus in rng.integers(len(_STIMULI), size=n_trials):
        response = yield _build_sorting_trials(taught=False)[rule_index * len(_STIMULI) + stimulus]
        streak = streak + 1 if response.outcome else 0
        if streak == RULE_SWITCH_STREAK:
            rule_index = (rule_index + int(rng.integers(1, len(_RULES)))) % len(_RULES)
            streak = 0
