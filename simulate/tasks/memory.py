"""Working-memory tasks: store-ignore-recall (SIR), AX-CPT and 1-2-AX."""

from functools import partial
from itertools import product

import numpy as np

from putamen.simulate.tasks.interface import Trial
from putamen.simulate.tasks.repertoire import Epochs, Repertoire, question

LETTERS = ("A", "B", "C", "D")
KEYS = ("left", "right")
PAIRS = ("AX", "AY", "BX", "BY")

_ONE_TWO_AX_SYMBOLS = "12ABCXYZ"
# Half of the 1-2-AX pairs are AX or BY; the rest are uniform over all nine pairs.
_PAIR_PROBABILITIES = (np.full(9, 1 / 9) + np.bincount((0, 4), minlength=9) / 2) / 2


def _build_sir_trials(slots: tuple[str, ...]) -> tuple[Trial, ...]:
    """Return one trial per letter for Ignore, then for each slot's Store and Recall."""
    cues = ["ignore", *(operation + slot for slot in slots for operation in ("store", "recall"))]
    return tuple(
        question(cue, (), "", LETTERS, letter, rewarded=True)
        if cue.startswith("recall")
        else question(cue, (letter,), letter, LETTERS, letter, rewarded=False)
        for cue, letter in product(cues, LETTERS)
    )


def _generate_sir_epochs(slot_count: int, rng: np.random.Generator) -> Epochs:
    # A slot always has exactly one valid cue: Store while it is empty, Recall while it is full.
    stored_letters: dict[int, int] = {}
    while True:
        epoch = []
        for slot, letter in rng.integers((slot_count + 1, len(LETTERS)), size=(100, 2)).tolist():
            if slot == 0:
                cue = 0
            elif slot in stored_letters:
                cue = 2 * slot
                letter = stored_letters.pop(slot)
            else:
                cue = 2 * slot - 1
                stored_letters[slot] = letter
            epoch.append(cue * len(LETTERS) + letter)
        yield epoch


def _build_key_press_trial(symbol: str, is_target: bool, **columns: str) -> Trial:
    is_probe = symbol in "XYZ"
    return question(
        symbol, (symbol,), symbol, KEYS, KEYS[is_target], rewarded=is_probe, columns=columns
    )


def _generate_ax_cpt_epochs(rng: np.random.Generator) -> Epochs:
    while True:
        pairs = rng.choice(len(PAIRS), 50, p=(0.7, 0.1, 0.1, 0.1)).tolist()
        yield [2 * pair + position for pair in pairs for position in (0, 1)]


def _generate_one_two_ax_epochs(rng: np.random.Generator) -> Epochs:
    # Trial indices: digits from 0, ABC from 2, non-target XYZ from 5 and target XY from 8.
    while True:
        pairs = iter(rng.choice(9, 100, p=_PAIR_PROBABILITIES).tolist())
        epoch = []
        for digit, extra_pair_count in rng.integers((2, 4), size=(25, 2)).tolist():
            epoch.append(digit)
            for _ in range(1 + extra_pair_count):
                cue, probe = divmod(next(pairs), 3)
                epoch += (2 + cue, (8 if cue == probe == digit else 5) + probe)
        yield epoch


SIR = Repertoire(_build_sir_trials(("",)), partial(_generate_sir_epochs, 1))
"""Repeat each letter; on Recall, report the letter shown with Store. 100 trials per epoch."""

SIR2 = Repertoire(_build_sir_trials(("1", "2")), partial(_generate_sir_epochs, 2))
"""SIR with two independent memory slots."""

AX_CPT = Repertoire(
    tuple(
        _build_key_press_trial(symbol, pair == "AX" and symbol == "X", pair=pair)
        for pair in PAIRS
        for symbol in pair
    ),
    _generate_ax_cpt_epochs,
)
"""Press right for an X that directly follows an A. 50 pairs per epoch."""

ONE_TWO_AX = Repertoire(
    (
        *(_build_key_press_trial(symbol, False) for symbol in _ONE_TWO_AX_SYMBOLS),
        *(_build_key_press_trial(symbol, True) for symbol in "XY"),
    ),
    _generate_one_two_ax_epochs,
)
"""Press right for AX if the last digit was 1, or for BY if it was 2. 25 digits per epoch."""
