"""Grouping of event rows into trials."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.base import Where
from putamen.pipeline.config.events import PeriodName, SecondStage
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.pipeline.events.rows import EventRows
from putamen.pipeline.events.trial_boundaries import find_rows_of_other_trials
from putamen.pipeline.io.record import Record


@dataclass(frozen=True)
class Trials:
    """The rows of each decision. Each part defaults to the decision row unless it has a ``where``.

    ``second_stage`` holds the rows of the second decision of each trial, if the study has one.
    """

    decision: EventRows
    response: EventRows
    periods: Mapping[PeriodName, EventRows]
    second_stage: Trials | None = None

    @property
    def response_row_sets(self) -> list[EventRows]:
        """The rows of each stage and of its response."""
        later_parts = self.second_stage.response_row_sets if self.second_stage else []
        return [self.decision, self.response, *later_parts]

    @property
    def parts(self) -> list[EventRows]:
        """Every row that belongs to a trial."""
        return [*self.response_row_sets, *self.periods.values()]

    def mask_rows(self, mask: Mask) -> Trials:
        """Return the same number of decisions, blank where ``mask`` is false."""
        return self._transform_parts(lambda rows: rows.mask_rows(mask))

    def select(self, mask: Mask) -> Trials:
        """Return the decisions in ``mask``, without the others."""
        return self._transform_parts(lambda rows: rows[mask])

    def _transform_parts(self, transform: Callable[[EventRows], EventRows]) -> Trials:
        return Trials(
            transform(self.decision),
            transform(self.response),
            {name: transform(rows) for name, rows in self.periods.items()},
            self.second_stage and self.second_stage._transform_parts(transform),
        )

    def select_column_rows(self, column: str, period: PeriodName) -> EventRows:
        """Return each decision's first row with a value in ``column``, starting at ``period``."""
        rows = self.periods[period]
        for fallback_rows in (*self.response_row_sets, self.periods["outcome"]):
            if not np.array_equal(fallback_rows.index, rows.index):
                is_empty = rows.read_labels(column) == ""
                rows = rows.with_index(np.where(is_empty, fallback_rows.index, rows.index))
        return rows.with_index(np.where(rows.is_present, rows.index, self.decision.index))

    def read_numbers(
        self, column: str, period: PeriodName, key: str, problems: list[str]
    ) -> Floats:
        """Return each decision's number in ``column``, which the study's ``key`` requires."""
        rows = self.select_column_rows(column, period).with_problem_list(problems)
        rows.require_column(column, key)
        return rows.reject_missing_codes(column, rows.read_numbers(column))


def find_decision_rows(rows: EventRows, study: Study) -> Mask:
    """Return the rows that match ``decisions.where``; by default, all unselected rows."""
    config = study.decisions
    if config.where:
        is_decision = rows.match_where(config.where)
        if not is_decision.any():
            raise InputError(rows.explain_no_match(config.where, "decisions.where"))
        return is_decision
    if (choice_period := study.periods.get("choice")) and choice_period.where:
        return rows.match_where(choice_period.where)
    is_decision = rows.is_present
    source = config.choice or config.response
    is_unanswered = rows.read_labels(source.column) == "" if source else False
    for period in study.periods.values():
        if period.where:
            is_match = rows.match_where(period.where)
            is_decision &= ~(is_match & (period.starts_with_row | is_unanswered))
    for where in _get_response_selectors(study).values():
        is_decision &= ~rows.match_where(where)
    return is_decision


def sort_by_onset(rows: EventRows, study: Study) -> EventRows:
    """Sort each file's rows by onset. A row without an onset stays after the previous row."""
    selectors = [period.where for period in study.periods.values()]
    selectors += _get_response_selectors(study).values()
    is_decision = find_decision_rows(rows, study)
    is_used = is_decision.copy()
    for where in filter(None, selectors):
        is_used |= rows.match_where(where)
    onsets = rows.mask_rows(is_used).read_numbers("onset")
    timed_indices = np.flatnonzero(~np.isnan(onsets))
    timed_files = rows.file[timed_indices]
    is_decreasing = (np.diff(onsets[timed_indices]) < 0) & (np.diff(timed_files) == 0)
    rows.add_error(
        is_decision & np.isnan(onsets) & np.isin(rows.file, timed_files[1:][is_decreasing]),
        lambda _: "the decision has no onset and the file is not sorted, so its order is unknown",
        "Give the onset, or sort the file.",
    )
    last_timed = np.maximum.accumulate(np.where(np.isnan(onsets), 0, np.arange(len(rows))))
    sort_keys = np.where(rows.file[last_timed] == rows.file, onsets[last_timed], np.nan)
    return rows[np.lexsort((np.nan_to_num(sort_keys, nan=-np.inf), rows.file))]


def find_trials(rows: EventRows, study: Study, record: Record) -> Trials:
    """Group ``rows``, which are in chronological order, by the decision that they belong to."""
    is_decision = find_decision_rows(rows, study)
    if not is_decision.any():
        raise InputError("No row is a decision. Say which rows are with where, under [decisions].")
    selectors = _get_response_selectors(study)
    selectors |= {f"periods.{name}": period.where for name, period in study.periods.items()}

    def attach_rows(key: str, default: EventRows) -> EventRows:
        if not selectors.get(key):
            return default
        return _attach_rows(rows, is_decision, selectors[key], f"{key}.where", record)

    decision = rows[is_decision]
    response = attach_rows("decisions.choice", attach_rows("decisions.response", decision))
    periods: dict[PeriodName, EventRows] = {"choice": attach_rows("periods.choice", decision)}
    last_stage = decision
    if "second_stage" in study.trial_periods:
        last_stage = attach_rows(SecondStage.key, decision)
        periods["second_stage"] = attach_rows("periods.second_stage", last_stage)
        if not selectors.get(SecondStage.key):
            last_stage = periods["second_stage"]
    second_stage = None
    if stage_config := study.decisions.second_stage:
        stage_response = attach_rows(f"{stage_config.key}.choice", last_stage)
        second_stage = Trials(
            decision=replace(last_stage, stage_config=stage_config),
            response=replace(stage_response, stage_config=stage_config),
            periods={},
        )
    periods["outcome"] = attach_rows("periods.outcome", last_stage if stage_config else decision)
    return Trials(decision, response, periods, second_stage)


def _get_response_selectors(study: Study) -> dict[str, Where]:
    """Return the ``where`` of the responses and of the second stage, by their table's key."""
    config = study.decisions
    sources = {
        "decisions.choice": config.choice,
        "decisions.response": config.response,
        SecondStage.key: config.second_stage,
        f"{SecondStage.key}.choice": config.second_stage and config.second_stage.choice,
    }
    return {key: source.where for key, source in sources.items() if source and source.where}


def _attach_rows(
    rows: EventRows, is_decision: Mask, where: Where, key: str, record: Record
) -> EventRows:
    """Return, for each decision, the row that matches ``where`` before the file's next trial."""
    decision_indices = np.cumsum(is_decision) - 1
    is_attached = rows.match_where(where)
    if not is_attached.any():
        rows.problems.append(rows.explain_no_match(where, key))
    is_attached &= (decision_indices >= 0) & (rows.file[is_decision][decision_indices] == rows.file)
    if is_attached.any():
        is_attached &= ~find_rows_of_other_trials(
            rows, is_decision, is_attached, where, key, record
        )
    attached_rows = rows[is_attached]
    decision_indices = decision_indices[is_attached]
    decision_lines = rows.line[is_decision]
    attached_rows.add_error(
        np.diff(decision_indices, prepend=-1) == 0,
        lambda position: (
            f"this is a second row of {key} for the decision on line "
            f"{decision_lines[decision_indices[position]]}"
        ),
        "Narrow that where, or widen decisions.where so that each has its own decision. If it "
        "belongs to an excluded trial, select that trial's first row with decisions.other_trials.",
    )
    index = np.full(len(decision_lines), -1)
    index[decision_indices] = attached_rows.index
    return rows.with_index(index)
