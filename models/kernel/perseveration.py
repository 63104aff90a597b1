"""The feature that marks the option taken when it was last offered in the same state."""

import numpy as np

from putamen.models.arrays import Floats
from putamen.models.compilation import jit_entry_point, jit_inline
from putamen.models.kernel.layout import (
    CHOSEN,
    OPTION_COUNT,
    STARTS_BLOCK,
    STATE,
    TrialArrays,
)


@jit_inline
def fill_repeat_feature(trials: TrialArrays, t: int, repeats: Floats, feature: Floats) -> None:
    """Write the perseveration feature of decision ``t``, relative to its reference option."""
    if trials.codes[t, STARTS_BLOCK]:
        repeats.fill(0.0)
    in_state = repeats[trials.codes[t, STATE]]
    chosen = trials.codes[t, CHOSEN]
    for row in range(trials.codes[t, OPTION_COUNT] - 1):
        unchosen = trials.options[t, row + (row >= chosen)]
        feature[row, t] = in_state[unchosen] - in_state[trials.options[t, chosen]]


@jit_inline
def remember_choice(trials: TrialArrays, t: int, repeats: Floats) -> None:
    for position in range(trials.codes[t, OPTION_COUNT]):
        is_chosen = position == trials.codes[t, CHOSEN]
        repeats[trials.codes[t, STATE], trials.options[t, position]] = is_chosen


@jit_entry_point
def compute_repeat_feature(trials: TrialArrays) -> Floats:
    """Return whether each unchosen option, less the chosen one, was taken when last offered."""
    decision_count, position_count = trials.options.shape
    feature = np.zeros((position_count - 1, decision_count))
    repeats = np.zeros((trials.max_state_count, trials.max_option_count))
    for t in range(decision_count):
        fill_repeat_feature(trials, t, repeats, feature)
        remember_choice(trials, t, repeats)
    return feature
