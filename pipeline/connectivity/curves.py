"""Learning curves other than the fitted one that a region might follow."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_banded

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.first_level.design import RunDesign

_RATES = (0.03, 0.1, 0.3, 0.7)
_NAMES = [f"curve:{n}" for n in range(4 * len(_RATES))]


def _compute_traces(inputs: Floats, keys: pd.DataFrame) -> Floats:
    """Return the delta rule's estimate, from zero, over the earlier rows with the same keys."""
    groups = keys.groupby(list(keys), dropna=False).ngroup().to_numpy()
    order = groups.argsort(kind="stable")
    # In that order all the groups are one recursion, cut where a group begins.
    continues = np.diff(groups[order], append=-1) == 0
    lagged_inputs = np.roll(inputs[order] * continues[:, None], 1, axis=0)
    traces = [
        solve_banded((1, 0), [np.ones(len(order)), (rate - 1) * continues], rate * lagged_inputs)
        for rate in _RATES
    ]
    return np.hstack(traces)[order.argsort()]


def add_learning_curves(trials: pd.DataFrame, signal: str) -> pd.DataFrame:
    """Add traces of outcomes, ``signal`` and practice, at several rates, to the trials.

    The chosen option's trace of outcomes and its trace of practice together give its value at
    that rate from any starting point.
    """
    keys = trials[["state", "choice"]].assign(block=trials["reset"].cumsum())
    outcome, value = (
        np.nan_to_num((trials[name] - trials[name].mean()).to_numpy(float))
        for name in ("outcome", signal)
    )
    practice = np.ones(len(trials))
    curves = np.hstack(
        [
            _compute_traces(np.column_stack([outcome, practice]), keys),
            _compute_traces(np.column_stack([value, practice]), keys[["block"]]),
        ]
    )
    return trials.join(pd.DataFrame(curves, trials.index, _NAMES))


def get_learning_curves(design: RunDesign, rows: Mask) -> Floats:
    """Return (trials, curves): standardised over ``rows``, and zero elsewhere."""
    # The columns are adjacent, and a lookup by name takes several times as long.
    first = design.trials.columns.get_loc(_NAMES[0])
    curves = design.trials.iloc[:, first : first + len(_NAMES)].to_numpy(float)
    centred = (curves - curves[rows].mean(axis=0)) * rows[:, None]
    sd = centred[rows].std(axis=0)
    return np.divide(centred, sd, out=np.zeros_like(centred), where=sd > 1e-9)
