"""The ``[models]`` and ``[learners]`` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from putamen.models.family.catalogue import BASELINE_NAME, Q_PARAMETERS, Q_RULES
from putamen.pipeline.config.base import Label, Section

OptionColumns = list[str] | dict[str, str]
"""A column for each option: by position in ``options``, or by the option's label."""
InputSource = float | str | list[float | str] | dict[str, float | str]
"""A number or a column: for the whole trial, or for each option by position or by label."""

_FeatureName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9]*$")]
_RESERVED_NAMES = {*Q_PARAMETERS, *Q_RULES, BASELINE_NAME, "lapse", "perseveration", "bias"}
_RESERVED_NAMES |= {"model", "aic", "bic", "estimator", "level", "unidentified"}


def _list_columns(source: InputSource | OptionColumns) -> list[str]:
    if isinstance(source, dict):
        return _list_columns(list(source.values()))
    entries = source if isinstance(source, list) else [source]
    return [entry for entry in entries if isinstance(entry, str)]


class SamplingSection(Section):
    """Settings of the hierarchical estimator."""

    draws: int = Field(1000, ge=20, le=100_000)
    tune: int = Field(500, ge=20, le=100_000)
    chains: int = Field(4, ge=2, le=32)
    models: Literal["used", "all"] = "all"


class ModelsSection(Section):
    compare: list[str] = Field(["none", "zero", "single", "double"], min_length=1, max_length=32)
    initial_value: float | None = None
    fixed: dict[str, float] = {}
    no_reward: list[Annotated[float, Field(lt=1)]] = Field([], max_length=8)
    bias: bool = True
    go: Label | None = None
    features: dict[_FeatureName, OptionColumns] = {}
    inputs: dict[str, InputSource] = {}
    use: str | None = None
    estimator: Literal["map", "ml", "group", "hierarchical"] = "map"
    level: Literal["individual", "group"] = "individual"
    parameters: dict[str, float | str] = {}
    schedule: OptionColumns | None = None
    simulations: int | None = Field(None, ge=0, le=10_000)
    sampling: SamplingSection = SamplingSection()

    @field_validator("no_reward", "compare", mode="before")
    @classmethod
    def _wrap_in_list(cls, value: object) -> object:
        return [value] if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _validate_feature_names(self) -> Self:
        if conflicts := sorted(_RESERVED_NAMES & self.features.keys()):
            raise ValueError(f"the feature name {conflicts[0]!r} is taken; choose another")
        return self

    @property
    def feature_columns(self) -> list[str]:
        """The events columns that ``features`` names."""
        return [name for columns in self.features.values() for name in _list_columns(columns)]

    @property
    def columns(self) -> list[str]:
        """Numeric events columns that the models read."""
        names = [value for value in self.parameters.values() if isinstance(value, str)]
        names += self.feature_columns + _list_columns(self.schedule or [])
        names += [name for source in self.inputs.values() for name in _list_columns(source)]
        return list(dict.fromkeys(names))


class LearnersSection(Section):
    model: str = "double"
    against: str = "none"
    rule: Literal["calibrated", "aic"] = "calibrated"
    error_rate: float = Field(0.05, ge=0.001, le=0.5)
    simulations: int = Field(1000, ge=100, le=100_000)
    correct: dict[str, Label] = {}
