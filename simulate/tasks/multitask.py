"""Interleaved Stroop, AX-CPT and 1-2-AX in the shared display of Hazy et al. (2007).

An object with a size and a colour appears at one of three locations, with the task's instruction.
All 25 responses are always available. The display has no C or Z, so 1-2-AX omits them.
"""

from itertools import product

import numpy as np

from putamen.simulate.tasks.interface import Trial
from putamen.simulate.tasks.memory import KEYS, PAIRS
from putamen.simulate.tasks.repertoire import Epochs, Repertoire, question

LOCATIONS = ("west", "centre", "east")
SIZES = ("small", "medium", "large", "extra-large")
COLOURS = ("black", "white", "red", "green")
SHAPES = ("circle", "square", "triangle", "diamond")
WORDS = ("RED", "GREEN")
OBJECTS = (*SHAPES, *WORDS, *"12ABXY")
RESPONSES = (
    *(f"say {feature}" for feature in (*SIZES, *COLOURS, *OBJECTS)),
    *KEYS,
    *(f"point {location}" for location in LOCATIONS),
)
TASKS = ("Stroop", "AX-CPT", "1-2-AX")


def _build_variants(
    task: str, instruction: str, item: str, colours: tuple[str, ...], answer: str
) -> list[Trial]:
    """Return a trial for every location, size and colour; all have the same ``answer``."""
    return [
        question(
            f"{instruction} {item}",
            (instruction, *(f"{location} {feature}" for feature in (size, colour, item))),
            item,
            RESPONSES,
            answer,
            rewarded=item not in ("1", "2", "A", "B"),
            columns={"task": task},
        )
        for location, size, colour in product(LOCATIONS, SIZES, colours)
    ]


def _build_conditions() -> dict[tuple[str, str, str], list[Trial]]:
    """Return the trial variants of each condition, keyed by instruction, object and answer."""
    conditions = {}
    for word in WORDS:
        answer = f"say {word.lower()}"
        conditions["read", word, answer] = _build_variants("Stroop", "read", word, COLOURS, answer)
    for item, ink in product((*WORDS, SHAPES[0]), ("red", "green")):
        answer = f"say {ink}"
        conditions["name", item, answer] = _build_variants("Stroop", "name", item, (ink,), answer)
    for task, symbols, targets in (("AX-CPT", "ABXY", "X"), ("1-2-AX", "12ABXY", "XY")):
        for symbol, key in (*product(symbols, KEYS[:1]), *product(targets, KEYS[1:])):
            conditions[task, symbol, key] = _build_variants(task, task, symbol, COLOURS, key)
    return conditions


_CONDITIONS = _build_conditions()
_CONDITION_INDICES = {key: index for index, key in enumerate(_CONDITIONS)}
_VARIANT_COUNTS = np.array([len(variants) for variants in _CONDITIONS.values()])
_TRIAL_OFFSETS = np.cumsum(_VARIANT_COUNTS) - _VARIANT_COUNTS
_STROOP_CONDITIONS = [
    index for key, index in _CONDITION_INDICES.items() if key[0] in ("read", "name")
]


def _build_pair_block(task: str, digit: str, pair_indices: list[int]) -> list[int]:
    """Return the condition indices of a block of pairs, preceded by ``digit`` unless empty."""
    target_pair = "BY" if digit == "2" else "AX"
    symbols_and_keys = [(digit, KEYS[0])] if digit else []
    for pair in (PAIRS[index] for index in pair_indices):
        symbols_and_keys += ((pair[0], KEYS[0]), (pair[1], KEYS[pair == target_pair]))
    return [_CONDITION_INDICES[task, symbol, key] for symbol, key in symbols_and_keys]


def _generate_epochs(rng: np.random.Generator) -> Epochs:
    while True:
        stroop_conditions = rng.choice(_STROOP_CONDITIONS, (10, 4)).tolist()
        ax_cpt_pairs = rng.choice(4, (10, 4), p=(0.7, 0.1, 0.1, 0.1)).tolist()
        one_two_ax_pairs = rng.choice(4, (10, 4), p=(0.375, 0.125, 0.125, 0.375)).tolist()
        digits = rng.choice(("1", "2"), 10).tolist()
        blocks: list[list[int]] = []
        for index, length in enumerate(rng.integers(1, 5, 10).tolist()):
            blocks += (
                stroop_conditions[index][:length],
                _build_pair_block("AX-CPT", "", ax_cpt_pairs[index][:length]),
                _build_pair_block("1-2-AX", digits[index], one_two_ax_pairs[index][:length]),
            )
        block_order = rng.permutation(len(blocks))
        conditions = [condition for index in block_order for condition in blocks[index]]
        yield (_TRIAL_OFFSETS[conditions] + rng.integers(_VARIANT_COUNTS[conditions])).tolist()


MULTITASK = Repertoire(
    tuple(trial for variants in _CONDITIONS.values() for trial in variants), _generate_epochs
)
"""Ten blocks of each task per epoch, shuffled. A block has one to four items or pairs."""
