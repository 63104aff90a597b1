"""The top-level schema of the study file."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Literal, Self

from pydantic import field_validator, model_validator

from putamen.pipeline.config.base import Name, Section
from putamen.pipeline.config.events import DecisionsSection, PeriodName, PeriodSection, SignalSource
from putamen.pipeline.config.expressions import parse_linear_expression
from putamen.pipeline.config.group import AtlasSection, GroupSection
from putamen.pipeline.config.imaging import ConnectivitySection, ImagingSection
from putamen.pipeline.config.learning import LearnersSection, ModelsSection
from putamen.pipeline.config.mediation import MediationSection

MODEL_SIGNALS: dict[str, PeriodName] = {"value": "choice", "predictionError": "outcome"}
EXPECTED_OUTCOME = "expected_outcome"
"""The trial table's column of what the model subtracted from the outcome, in prediction error."""
AVERAGE_EXPECTED_OUTCOME = "average_expected_outcome"

# Columns of the trial table, and maps that other analyses write.
_RESERVED_SIGNAL_NAMES = frozenset({
    "run", "line", "state", "options", "choice", "missed", "outcome", "reset", "constant",
    "averageValue", "averagePredictionError", "valueTime", "ppi", "ppiControl",
})  # fmt: skip
_Q_LEARNING_RULES = ("none", "zero", "single", "double")
_Signals = dict[Name, SignalSource | Literal[False]]


def get_average_name(signal: str) -> str:
    """Return the name of the average learner's version of a model signal."""
    return f"average{signal[0].upper()}{signal[1:]}"


def _validate_spelling(names: Collection[str], special_names: Iterable[str]) -> None:
    """Reject a near match of a special name, which would otherwise be accepted as a new name."""
    names_by_key = {name.casefold(): name for name in names}
    for expected in special_names:
        matches = get_close_matches(expected.casefold(), names_by_key, n=1, cutoff=0.9)
        if matches and expected not in names:
            raise ValueError(
                f"did you mean {expected!r} by {names_by_key[matches[0]]!r}? If not, choose a more "
                "distant name"
            )


class Study(Section):
    """A validated study file. Each attribute is one of its top-level keys or sections."""

    task: Name
    decisions: DecisionsSection = DecisionsSection()
    periods: dict[str, PeriodSection] = {}
    models: ModelsSection = ModelsSection()
    learners: LearnersSection = LearnersSection()
    signals: _Signals = {}
    imaging: ImagingSection = ImagingSection()
    connectivity: ConnectivitySection | None = None
    group: GroupSection = GroupSection()
    mediation: MediationSection | None = None
    atlas: AtlasSection | None = None

    @field_validator("periods")
    @classmethod
    def _validate_period_names(cls, periods: dict[str, PeriodSection]) -> dict[str, PeriodSection]:
        _validate_spelling(periods, MODEL_SIGNALS.values())
        return periods

    @field_validator("signals")
    @classmethod
    def _validate_signal_names(cls, signals: _Signals) -> _Signals:
        _validate_spelling(signals, MODEL_SIGNALS)
        for name, signal in signals.items():
            if signal is False and name not in MODEL_SIGNALS:
                raise ValueError(
                    f"{name} = false has no effect, as the only default signals are "
                    f"{' and '.join(MODEL_SIGNALS)}"
                )
        return signals

    @model_validator(mode="after")
    def _validate_periods(self) -> Self:
        for name, period in self.periods.items():
            if name not in MODEL_SIGNALS.values() and period.starts_with_row and not period.where:
                stage = self.decisions.second_stage
                if not (name == "second_stage" and stage and stage.where):
                    raise ValueError(f"[periods.{name}] needs where, or an onset of its own")
        if self.decisions.second_stage:
            _validate_spelling(self.periods, ["second_stage"])
        return self

    @model_validator(mode="after")
    def _validate_signals(self) -> Self:
        reserved_names = _RESERVED_SIGNAL_NAMES | set(map(get_average_name, self.model_signals))
        if self.decisions.response:
            reserved_names |= {"response"}
        if conflicts := sorted(reserved_names & self.signals.keys()):
            raise ValueError(
                f"signals: the name {conflicts[0]!r} is in use in the outputs; choose another"
            )
        if self.fits_models:
            return self
        if names := [name for name, signal in self.signals.items() if signal and signal.model]:
            raise ValueError(f"signals.{names[0]}.model needs a fit, but {self._explain_no_fit()}")
        if not self.supplied_signals:
            raise ValueError(
                f"{self._explain_no_fit()}, or name your own trial-wise columns under [signals]"
            )
        return self

    def _explain_no_fit(self) -> str:
        if names := [name for name in MODEL_SIGNALS if name in self.supplied_signals]:
            return f"signals.{names[0]} names a column, which replaces the fit. Rename that signal"
        if self.decisions.choice:
            return (
                "there is no outcome to learn from. Give outcome under [decisions]; or, for "
                'choices without feedback, name a model such as compare = ["prospect"] under '
                "[models]"
            )
        if self.decisions.outcome:
            return (
                "there is no choice to fit. Give choice or response under [decisions]; or, for "
                'conditioning, name a model such as compare = ["pavlovian"] under [models]'
            )
        return (
            "there is nothing to fit. Give choice and outcome under [decisions], to fit learning "
            "models"
        )

    @property
    def fits_models(self) -> bool:
        """Whether the study fits behavioural models, and not only the user's columns."""
        if MODEL_SIGNALS.keys() & self.supplied_signals.keys():
            return False
        decisions = self.decisions
        if decisions.response or (decisions.choice and decisions.outcome):
            return True
        return bool(decisions.choice or decisions.outcome) and self.has_other_models

    @property
    def fits_learning(self) -> bool:
        """Whether the fit learns from outcomes, so that the order of the trials matters."""
        return self.fits_models and self.decisions.outcome is not None

    @property
    def has_other_models(self) -> bool:
        """Whether a model is named outside the Q-learning family, which is the default."""
        names = filter(None, [*self.models.compare, self.models.use])
        return any(name.partition("+")[0].strip() not in _Q_LEARNING_RULES for name in names)

    @property
    def supplied_signals(self) -> dict[str, str]:
        """The column of each signal that is read from the events."""
        return {
            name: signal.column
            for name, signal in self.signals.items()
            if signal and signal.column is not None
        }

    @property
    def model_signals(self) -> dict[str, dict[str, float]]:
        """For each signal that comes from the fit, its weights on the model's own signals."""
        return {name: {name: 1.0} for name in self._default_signals} | {
            name: parse_linear_expression(signal.model)
            for name, signal in self.signals.items()
            if signal and signal.model
        }

    @property
    def redefines_prediction_error(self) -> bool:
        """Whether ``predictionError`` names an expression other than the model's own signal."""
        default_weights = {"predictionError": 1.0}
        return self.model_signals.get("predictionError", default_weights) != default_weights

    @property
    def _default_signals(self) -> list[str]:
        if not self.fits_models:
            return []
        names = list(MODEL_SIGNALS) if self.decisions.outcome else ["value"]
        return [name for name in names if self.signals.get(name) is not False]

    @property
    def signal_periods(self) -> dict[str, PeriodName]:
        """Every trial-wise signal, and the period that it modulates."""
        return {name: MODEL_SIGNALS[name] for name in self._default_signals} | {
            name: signal.period or MODEL_SIGNALS.get(name, "choice")
            for name, signal in self.signals.items()
            if signal
        }

    @property
    def trial_periods(self) -> tuple[PeriodName, ...]:
        """The periods of a trial, in order. Any other entry of ``periods`` is a nuisance event."""
        if self.decisions.second_stage or "second_stage" in self.signal_periods.values():
            return ("choice", "second_stage", "outcome")
        return ("choice", "outcome")
