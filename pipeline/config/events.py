"""The ``[decisions]``, ``[periods]`` and ``[signals]`` sections, which describe the events."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from putamen.pipeline.config.base import Label, Section, Where
from putamen.pipeline.config.expressions import parse_linear_expression

PeriodName = Literal["choice", "second_stage", "outcome"]
FILE_NAME_FIELDS = ("participant", "session", "run")
_DECIMAL = re.compile(r"-?\d+(\.\d*)?")


def _wrap_in_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Labels = Annotated[list[Label], BeforeValidator(_wrap_in_list)]


class _ColumnShorthand(Section):
    """A table for which a bare name stands for ``{ column = name }``."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: object) -> object:
        return {"column": value} if isinstance(value, str) else value


class Column(_ColumnShorthand):
    column: str


class ChoiceSource(Column):
    """The chosen option: as written, recoded by ``map``, or given by its index in ``positions``."""

    where: Where = {}
    map: dict[str, Label] = {}
    positions: list[Label] = []


class ResponseSource(Column):
    """A continuous response, such as a prediction or a skin conductance amplitude."""

    where: Where = {}


class OutcomeSource(_ColumnShorthand):
    """The outcome: a number, a mapped label, a sum of columns, or the equality of two columns."""

    column: str | None = None
    map: dict[str, float | Literal["n/a"]] = {}
    equal: tuple[str, str] | None = None
    sum: list[str] = []
    optional: bool = False

    @model_validator(mode="after")
    def _validate_single_source(self) -> Self:
        if sum(map(bool, (self.column, self.equal, self.sum))) != 1:
            raise ValueError("give exactly one of column, equal and sum")
        if self.map and not self.column:
            raise ValueError("map goes with column")
        return self

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.column else list(self.equal or self.sum)


class SplitOptions(Section):
    """Options that share one cell; an empty ``split`` makes each character an option."""

    column: str
    split: str


class FixedOptions(Section):
    """The same options at every decision."""

    labels: list[Label] = Field(min_length=2)


class ScaledColumn(Column):
    """A column of times, and the factor that makes them seconds."""

    scale: float = Field(1.0, gt=0)


def _validate_file_name(pattern: str) -> str:
    fields = re.findall(r"\{([^{}]*)\}", pattern)
    if not fields or len(set(fields)) < len(fields) or set(fields) - set(FILE_NAME_FIELDS):
        raise ValueError(
            "use {participant}, {session} or {run}, each at most once, as in "
            '"{participant}_bandit_{run}*.csv"'
        )
    return pattern


class Stage(Section):
    """The keys that each stage of a trial has. ``key`` is its table's name in messages."""

    key: ClassVar[str]

    where: Where = {}
    state: str | list[str] | None = None
    options: Annotated[list[str], Field(min_length=2)] | SplitOptions | FixedOptions | None = None
    choice: ChoiceSource | None = None
    missed: Labels = []

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if self.choice is None and self.options:
            raise ValueError("options need choice, the column of what was chosen")
        if self.choice and self.choice.positions and not self.options:
            raise ValueError("choice.positions needs options, to say what stood at each position")
        return self

    @property
    def state_columns(self) -> list[str]:
        return [self.state] if isinstance(self.state, str) else self.state or []

    @property
    def option_columns(self) -> list[str]:
        if isinstance(self.options, SplitOptions):
            return [self.options.column]
        return self.options if isinstance(self.options, list) else []

    @property
    def columns(self) -> list[str]:
        """Every column that these keys name."""
        choice_columns = [self.choice.column, *self.choice.where] if self.choice else []
        return [*self.where, *self.state_columns, *self.option_columns, *choice_columns]


class SecondStage(Stage):
    """The state that the first choice led to, and the choice made there."""

    key: ClassVar[str] = "decisions.second_stage"

    state: str | Annotated[list[str], Field(min_length=1)]
    choice: ChoiceSource


class DecisionsSection(Stage):
    """The ``[decisions]`` section."""

    key: ClassVar[str] = "decisions"

    files: Where = {}
    order: list[str] = []
    participant: str | None = None
    file_name: Annotated[str, AfterValidator(_validate_file_name)] | None = None
    sheet: Labels = []
    other_trials: Where | Literal[False] | None = None
    response: ResponseSource | None = None
    second_stage: SecondStage | None = None
    missing: Labels = []
    outcome: OutcomeSource | None = None
    response_time: ScaledColumn | Literal[False] | None = None
    reset: str | Column = "never"
    letter_case: Literal["keep", "ignore"] | None = None
    extreme_values: list[float] = []
    allow: list[Literal["mixed_outcomes", "identical_runs", "repeated_trials"]] = []

    @model_validator(mode="after")
    def _validate_responses(self) -> Self:
        if self.choice and self.response:
            raise ValueError("give choice or, for a continuous response, response, but not both")
        if self.missed and not (self.choice or self.response):
            raise ValueError("missed needs choice, the column of what was chosen, or response")
        if self.second_stage and not self.choice:
            raise ValueError("second_stage needs choice, the column of the first stage's choice")
        return self

    @property
    def has_explicit_reset(self) -> bool:
        """Whether the study gives ``reset``, even as its default."""
        return "reset" in self.model_fields_set

    @property
    def reset_column(self) -> str | None:
        if isinstance(self.reset, Column):
            return self.reset.column
        return None if self.reset in ("never", "run", "session") else self.reset


def _parse_quoted_number(value: object) -> object:
    """Convert a quoted number to a float, so that it is not read as a column name."""
    return float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else value


class PeriodSection(Section):
    """The timing of a period, in seconds. A numeric ``onset`` is relative to the row's onset."""

    where: Where = {}
    onset: float | ScaledColumn = ScaledColumn(column="onset")
    offset: float | ScaledColumn = 0.0
    duration: Annotated[float, Field(ge=0)] | ScaledColumn | None = None

    _parse_quoted_numbers = field_validator("onset", "offset", "duration", mode="before")(
        _parse_quoted_number
    )

    @property
    def follows_row(self) -> bool:
        """Whether the period is timed from the row's onset, not by a column of its own."""
        return not isinstance(self.onset, ScaledColumn) or self.onset.column == "onset"

    @property
    def starts_with_row(self) -> bool:
        return self.onset in (0, ScaledColumn(column="onset")) and self.offset == 0

    @property
    def columns(self) -> list[str]:
        times = (self.onset, self.offset, self.duration)
        return [*self.where, *(time.column for time in times if isinstance(time, ScaledColumn))]


def _validate_expression(expression: str) -> str:
    parse_linear_expression(expression)
    return expression


class SignalSource(_ColumnShorthand):
    """A trial-wise signal: a column of the events, or a linear expression of model signals."""

    column: str | None = None
    model: Annotated[str, AfterValidator(_validate_expression)] | None = None
    period: PeriodName | None = None

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if (self.column is None) == (self.model is None):
            raise ValueError("give exactly one of column and model")
        return self
