"""Correlation between seeds in the first and the second half of learning."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

HALVES = ("first", "second")
PAIR = ["seed", "other"]
_MIN_TRIAL_COUNT = 3
_MIN_PARTICIPANT_COUNT = 3


def correlate_halves(amplitudes: pd.DataFrame, blocks: pd.Series) -> pd.DataFrame:
    """Return one participant's correlations, from ``amplitudes`` of shape (trials, seeds).

    ``blocks`` numbers the spans between resets; each is halved.
    """
    by_block = blocks.groupby(blocks)
    is_late = (by_block.cumcount() >= by_block.transform("size") / 2).to_numpy()
    first, second = (
        amplitudes[half].corr(min_periods=_MIN_TRIAL_COUNT) for half in (~is_late, is_late)
    )
    rows = [(*pair, first.loc[pair], second.loc[pair]) for pair in combinations(amplitudes, 2)]
    return pd.DataFrame(rows, columns=[*PAIR, *HALVES]).dropna()


def _test_paired_change(pair_rows: pd.DataFrame) -> dict[str, float]:
    fisher_z = np.arctanh(pair_rows[list(HALVES)].astype(float).clip(-0.999999, 0.999999))
    change = fisher_z["second"] - fisher_z["first"]
    count = len(pair_rows)
    mean = change.mean()
    standard_error = change.sem() or np.nan
    margin = stdtrit(count - 1, 0.975) * standard_error
    return {
        "n": count,
        **np.tanh(fisher_z.mean()).to_dict(),
        "change": mean,
        "lower": mean - margin,
        "upper": mean + margin,
        "t": mean / standard_error,
        "p": 2 * stdtr(count - 1, -abs(mean / standard_error)),
    }


def compare_halves(
    correlations: pd.DataFrame, groups: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """Return paired t tests of the change in Fisher's z, for each pair of seeds and group."""
    rows = [
        {"group": group, "seed": seed, "other": other, **_test_paired_change(pair_rows)}
        for group, members in groups.items()
        for (seed, other), pair_rows in correlations[
            correlations["participant_id"].isin(members)
        ].groupby(PAIR)
        if len(pair_rows) >= _MIN_PARTICIPANT_COUNT
    ]
    return pd.DataFrame(rows)
