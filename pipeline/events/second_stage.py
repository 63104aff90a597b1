"""The state, options and choice at the second stage of each trial."""

from itertools import chain

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.events.choices import read_choice_labels, report_no_response, resolve_choices
from putamen.pipeline.events.rows import EventRows, Texts, map_unique
from putamen.pipeline.events.states import read_states
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.io import cells
from putamen.pipeline.io.record import Record

_MAX_TYPO_COUNT = 2
_MIN_TYPO_RATIO = 15


def read_second_stage(trials: Trials, study: Study, record: Record) -> pd.DataFrame:
    """Read the second stage of each trial.

    Parameters
    ----------
    trials : Trials
        The rows of the second stage, blank where the first was missed.
    study : Study
    record : Record

    Returns
    -------
    DataFrame
        ``second_state``, ``second_options`` and ``second_choice``. The choice is NA where either
        stage was missed, and the state where it is unknown.
    """
    rows = trials.decision
    assert rows.stage.choice is not None
    labels = read_choice_labels(trials, rows.stage.choice)
    is_answered = labels != ""
    if not is_answered.any():
        report_no_response(rows, rows.stage.choice.column, "choice")
        raise_problems(rows.problems)
    answered = trials.mask_rows(is_answered)
    states = read_states(answered.decision, record)
    _validate_states(answered.decision, states)
    options, choices = resolve_choices(answered, labels, study, record)
    if rows.stage.options is None:
        options = _restrict_options(options, states, choices)
    # Where the choice was missed, the state's cells may hold a code.
    unvalidated_states = read_states(rows.with_problem_list([]), Record())
    is_known = (
        rows.is_present & pd.Series(unvalidated_states).isin(set(states[is_answered])).to_numpy()
    )
    states = np.where(is_answered, states, unvalidated_states)
    return pd.DataFrame(
        {
            "second_state": pd.Series(states, dtype="str").where(is_answered | is_known),
            "second_options": options,
            "second_choice": pd.Series(choices, dtype="str").where(is_answered),
        }
    )


def _validate_states(rows: EventRows, states: Texts) -> None:
    """Report very rare labels, which would become extra transition targets of the first choice."""
    counts = pd.Series(states[rows.is_present]).value_counts()
    is_typo = (counts <= _MAX_TYPO_COUNT) & (_MIN_TYPO_RATIO * counts <= counts.median())
    rows.add_error(
        pd.Series(states).isin(counts.index[is_typo]).to_numpy() & (states != "n/a"),
        lambda index: (
            f"the second state {states[index]!r:.40} occurs in only {counts[states[index]]} of "
            f"{counts.sum():,} trials"
        ),
        "Correct the cell, or leave the trial out with decisions.where.",
    )


def _restrict_options(options: Texts, states: Texts, choices: Texts) -> Texts:
    """Offer in each state only the labels selected there, if no two states share a label."""
    is_answered = choices != ""
    labels = pd.Series(choices[is_answered]).groupby(states[is_answered]).unique()
    all_labels = list(chain.from_iterable(labels))
    if len(set(all_labels)) < len(all_labels):
        return options
    options_by_state = {
        state: tuple(sorted(group, key=cells.get_natural_sort_key))
        for state, group in labels.items()
    }
    return map_unique(
        lambda state: options_by_state.get(state, ()), np.where(is_answered, states, "")
    )
