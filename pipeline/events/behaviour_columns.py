"""Assembly of the state, options, choice and outcome columns, for every kind of task."""

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.config.events import ChoiceSource
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.events.choices import read_choice_labels, report_no_response, resolve_choices
from putamen.pipeline.events.continuous_responses import read_continuous_responses
from putamen.pipeline.events.options import repeat_options
from putamen.pipeline.events.outcomes import parse_outcomes
from putamen.pipeline.events.rows import Texts
from putamen.pipeline.events.second_stage import read_second_stage
from putamen.pipeline.events.states import read_states
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.io.record import Record

NO_CHOICE = ""
"""The only option, and the choice, in a fitted task that has no choices."""

type _Columns = dict[str, object]


def read_behaviour_columns(trials: Trials, study: Study, record: Record) -> tuple[_Columns, Trials]:
    """Read the columns from ``state`` to ``outcome``.

    Returns
    -------
    columns : dict
        With ``response``, or the second stage's columns, if the study has them.
    answered : Trials
        ``trials``, with the missed ones blank.
    """
    if source := study.decisions.choice:
        return _read_choice_task(trials, source, study, record)
    return _read_task_without_choices(trials, study, record)


def _read_choice_task(
    trials: Trials, source: ChoiceSource, study: Study, record: Record
) -> tuple[_Columns, Trials]:
    labels = read_choice_labels(trials, source)
    is_missed = labels == ""
    if is_missed.all():
        report_no_response(trials.decision, source.column, "choice")
        # Report absent outcome columns in the same error.
        if study.decisions.outcome:
            for column in study.decisions.outcome.columns:
                trials.decision.require_column(column, "decisions.outcome")
        raise_problems(trials.decision.problems)
    answered = trials.mask_rows(~is_missed)
    states = read_states(answered.decision, record)
    options, choices = resolve_choices(answered, labels, study, record)
    if study.fits_models and study.decisions.options is None:
        _report_state_specific_options(states[~is_missed], choices[~is_missed], record)
    columns: _Columns = {
        "state": pd.array(states, dtype="str"),
        "options": options,
        "choice": pd.array(np.where(choices == "", np.array(None), choices), dtype="str"),
        "missed": is_missed,
    }
    completed = answered
    if answered.second_stage is not None:
        second_stage = read_second_stage(answered.second_stage, study, record)
        columns |= {str(name): column.array for name, column in second_stage.items()}
        completed = answered.mask_rows(second_stage["second_choice"].notna().to_numpy())
    return columns | {"outcome": parse_outcomes(completed, study)}, answered


def _read_task_without_choices(
    trials: Trials, study: Study, record: Record
) -> tuple[_Columns, Trials]:
    outcomes = parse_outcomes(trials, study)
    columns: _Columns = {"outcome": outcomes}
    is_missed: Mask = np.zeros(len(outcomes), bool)
    if source := study.decisions.response:
        responses = read_continuous_responses(trials, source)
        columns["response"] = responses
        # An observed outcome updates the model even without a response.
        is_missed = np.isnan(responses) & np.isnan(outcomes)
    answered = trials.mask_rows(~is_missed)
    has_option = ~is_missed & study.fits_models
    return {
        "state": pd.array(read_states(answered.decision, record), dtype="str"),
        "options": np.where(has_option, repeat_options([NO_CHOICE], 1), repeat_options([], 1)),
        "choice": pd.array(np.where(has_option, NO_CHOICE, np.array(None)), dtype="str"),
        "missed": is_missed,
        **columns,
    }, answered


def _report_state_specific_options(states: Texts, choices: Texts, record: Record) -> None:
    """Add a caution if no state has more than half of the labels among its choices."""
    max_state_label_count = pd.Series(choices).groupby(states).nunique().max()
    label_count = len(set(choices))
    if 1 < max_state_label_count <= label_count / 2:
        record.cautions.append(
            f"At most {max_state_label_count} of the {label_count} options are ever chosen in one "
            "state, yet all were taken to be on offer. If they were not, give decisions.options."
        )
