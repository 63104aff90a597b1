"""Tasks that replay a real participant's runs: their trials and timing, or only the timing.

A run is a table with one row per decision. Its columns are the fields of ``Periods``, ``state``,
``options``, ``choice``, ``outcome`` and ``epoch``, an integer that changes when learning resets.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan, nan

import numpy as np
import pandas as pd

from putamen.simulate.tasks.interface import Periods, Task, Trial, Trials

_NEIGHBOUR_COUNT = 5


def _extract_periods(run: pd.DataFrame) -> list[Periods]:
    return [Periods(*row) for row in run[list(Periods._fields)].to_numpy(float).tolist()]


def replay_trials(
    runs: Sequence[pd.DataFrame], rng: np.random.Generator, run: int, n_trials: int
) -> Trials:
    """Generate every decision of ``runs[run]``; ``n_trials`` is ignored.

    An unchosen option's outcome is drawn from the five nearest trials on which it was chosen in
    the same state and epoch. If there are none, it is drawn from all the participant's outcomes.
    """
    decisions = pd.concat(runs, ignore_index=True)
    observed_outcomes = decisions["outcome"].to_numpy(float)
    feedback_rows = np.flatnonzero(~np.isnan(observed_outcomes))
    with_feedback = decisions.iloc[feedback_rows]
    group_indices = with_feedback.groupby(["epoch", "state", "choice"]).indices
    options_without_feedback = set(decisions["choice"]) - set(with_feedback["choice"])

    def draw_outcome(row: int, epoch: int, state: str, option: str) -> float:
        if option in options_without_feedback or not len(feedback_rows):
            return nan
        if (epoch, state, option) not in group_indices:
            return float(observed_outcomes[rng.choice(feedback_rows)])
        rows = feedback_rows[group_indices[epoch, state, option]]
        nearest_rows = rows[np.abs(rows - row).argsort(kind="stable")[:_NEIGHBOUR_COUNT]]
        return float(observed_outcomes[rng.choice(nearest_rows)])

    first_row = sum(len(table) for table in runs[:run])
    timed_decisions = zip(runs[run].itertuples(), _extract_periods(runs[run]), strict=True)
    for row, (decision, periods) in enumerate(timed_decisions, first_row):
        is_withheld = isnan(decision.outcome) and decision.choice not in options_without_feedback
        outcomes = tuple(
            decision.outcome
            if is_withheld or option == decision.choice
            else draw_outcome(row, decision.epoch, decision.state, option)
            for option in decision.options
        )
        yield Trial(
            decision.state,
            decision.options,
            outcomes,
            features=(f"{decision.epoch} {decision.state}",),
            columns={"epoch": decision.epoch},
            periods=periods,
        )


def retime_trials(
    task: Task, runs: Sequence[pd.DataFrame], rng: np.random.Generator, run: int, n_trials: int
) -> Trials:
    """Generate the trials of ``task`` with the timing of ``runs[run]``, until either ends."""
    period_stack = _extract_periods(runs[run])[::-1]
    trials = task(rng, run, len(period_stack))
    trial = next(trials, None)
    while trial is not None and period_stack:
        response = yield replace(trial, periods=period_stack[-1])
        if response.choice != trial.deferral:
            period_stack.pop()
        try:
            trial = trials.send(response)
        except StopIteration:
            return
