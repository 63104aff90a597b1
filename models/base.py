"""The definition of a behavioural model, from which all fitting and simulation follow.

A model's functions are plain Python on numbers. Each takes ``(parameters, state, trial)``:

``parameters``
    An attribute for each of the model's parameters, in the data's units.
``state``
    An array for each latent variable, which ``update`` changes in place.
``trial``
    The attributes of :class:`Trial`, and one for each of the model's inputs.
"""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from types import FunctionType
from typing import Any, ClassVar, Literal, NamedTuple

from putamen.models.parameters import Parameter

type Values = Any
"""The ``parameters``, ``state`` or ``trial`` of a model's function; the model sets its fields."""
type TrialFunction = Callable[[Values, Values, Values], Any]
type OptionFunction = Callable[[Values, Values, Values, int], float]
type Period = Literal["choice", "second_stage", "outcome"]

PERIODS = ("choice", "second_stage", "outcome")
MAX_PARAMETERS = 31
BUILT_IN_OPTION_INPUTS = ("fixed_value", "is_go", "common_state")
"""Option inputs that need no column: ``[models].fixed`` (else NaN), whether the option is
``[models].go``, and the second-stage state to which it most often leads."""
CHOICE_SIGNALS = ("value", "unchosenValue", "choiceProbability")
"""The signals that every model of choices has, at the choice."""
_RULE_TERMS = ("lapse", "bias", "perseveration")
_TABLE_COLUMNS = (
    "participant_id", "model", "n_choices", "n_params", "log_likelihood", "aic", "bic",
    "at_bound", "unidentified", "estimator", "level",
)  # fmt: skip


class Trial(NamedTuple):
    """What a model's functions know of one decision. Each stage of a trial is one decision.

    States are numbered from 0 between one reset and the next, and options from 0 within each
    state, both in the sorted order of their labels. First-stage states come first.

    ``choice``, ``outcome`` and ``response`` exist only for ``update`` and ``Signal.compute``, so
    that no prediction can depend on them.
    """

    state: int
    options: Sequence[int]  # those on offer, in the order shown
    choice: int
    outcome: float
    response: float  # the continuous response or the response time; NaN if there is none
    stage: int  # 1 or 2
    first_state: int  # at the second stage, the state and the choice of the first; else -1
    first_choice: int
    state_count: int  # between the last reset and the next
    initial_value: float
    outcome_midpoint: float  # of the cohort's outcomes
    outcome_range: float  # of the cohort's outcomes and the initial value
    response_mean: float  # of the cohort's continuous responses


@dataclass(frozen=True)
class Latent:
    """A latent variable, which starts afresh at each reset.

    Attributes
    ----------
    initial : float or callable, optional
        A number, or a function of ``(parameters, trial)``. The default is ``trial.initial_value``.
    shape : tuple of {"state", "option"} or int
        The array's axes, as in ``state.value[trial.state, trial.choice]``.
    """

    initial: float | Callable[[Values, Values], float] | None = None
    shape: tuple[Literal["state", "option"] | int, ...] = ("state", "option")


@dataclass(frozen=True)
class Signal:
    """A trial-wise quantity for the imaging.

    Attributes
    ----------
    period : {"choice", "second_stage", "outcome"}
        The period that it modulates by default.
    compute : callable, optional
        A function of ``(parameters, state, trial)``, called after the choice and before the
        update. Without it, the signal is returned by ``update``.
    """

    period: Period
    compute: TrialFunction | None = None


@dataclass(frozen=True)
class Softmax:
    """Choices by a softmax of ``predict(parameters, state, trial, option)``, the utility."""

    predict: OptionFunction
    observations: ClassVar[str] = "choices"


@dataclass(frozen=True)
class Wiener:
    """Choices between two options, and their response times, by a diffusion process.

    ``predict(parameters, state, trial)`` returns the drift towards ``trial.options[0]``, the
    distance between the boundaries, and the non-decision time in seconds.
    """

    predict: TrialFunction
    observations: ClassVar[str] = "choices and response times"


@dataclass(frozen=True)
class Gaussian:
    """Continuous responses; ``predict(parameters, state, trial)`` returns their mean and SD."""

    predict: TrialFunction
    observations: ClassVar[str] = "continuous responses"


type ChoiceRule = Softmax | Wiener | Gaussian


@dataclass(frozen=True, eq=False)
class LearningModel:
    """A behavioural model, written once and with no derivative.

    Attributes
    ----------
    name : str
        Its name in study files and outputs.
    parameters : mapping of str to Parameter
    choice_rule : Softmax, Wiener or Gaussian
    state : mapping of str to Latent
    update : callable, optional
        Changes ``state`` after each decision that has an outcome. It returns the signals that have
        no ``compute``, in their order: one number, or a tuple. A model without it does not learn.
    signals : mapping of str to Signal or period
        A period alone stands for ``Signal(period)``.
    value : callable, optional
        A function of ``(parameters, state, trial, option)``, which gives the signals ``value`` and
        ``unchosenValue`` (of the best other option). The default is the latent variable ``value``
        or, without one, the utility or the predicted response.
    inputs, option_inputs : tuple of str
        Further numbers that it reads, as ``trial.name`` and ``trial.name[option]``.
    stage_count : int
        2 for a model that needs a second stage.
    description : str
        A noun phrase for the methods text. It may cite the bibliography, as in ``[@daw2011]``.
    equations : str
        For the methods text, one to a line. The default is the source of the functions.
    """

    name: str
    _: KW_ONLY
    parameters: Mapping[str, Parameter]
    choice_rule: ChoiceRule
    state: Mapping[str, Latent] = field(default_factory=dict)
    update: TrialFunction | None = None
    signals: Mapping[str, Signal | Period] = field(default_factory=dict)
    value: OptionFunction | None = None
    inputs: tuple[str, ...] = ()
    option_inputs: tuple[str, ...] = ()
    stage_count: int = 1
    description: str = ""
    equations: str = ""

    def __post_init__(self) -> None:
        _validate_types(self)
        _validate_names(self)
        _validate_parameters(self)
        _validate_signals(self)

    @property
    def own_signals(self) -> dict[str, Signal]:
        """``signals``, each as a :class:`Signal`."""
        return {
            name: signal if isinstance(signal, Signal) else Signal(signal)
            for name, signal in self.signals.items()
        }

    @property
    def has_value_latent(self) -> bool:
        """Whether a latent variable named ``value`` is indexed by state and option alone."""
        return "value" in self.state and set(self.state["value"].shape) <= {"state", "option"}

    @property
    def signal_periods(self) -> dict[str, Period]:
        """Every signal of the model, and its default period."""
        shared = ("value",) if isinstance(self.choice_rule, Gaussian) else CHOICE_SIGNALS
        periods: dict[str, Period] = dict.fromkeys(shared, "choice")
        return periods | {name: signal.period for name, signal in self.own_signals.items()}


def _validate_types(model: LearningModel) -> None:
    if not isinstance(model.choice_rule, Softmax | Wiener | Gaussian):
        raise TypeError("choice_rule must be Softmax(...), Wiener(...) or Gaussian(...)")
    for key, expected_type in (("parameters", Parameter), ("state", Latent)):
        entries = getattr(model, key)
        if not isinstance(entries, Mapping) or not all(
            isinstance(entry, expected_type) for entry in entries.values()
        ):
            raise TypeError(f"{key} must map each name to a {expected_type.__name__}")
    for key in ("inputs", "option_inputs"):
        if isinstance(getattr(model, key), str):
            raise TypeError(f"{key} must be a tuple of names, such as ({getattr(model, key)!r},)")
    for name, latent in model.state.items():
        if not (latent.initial is None or isinstance(latent.initial, Real | FunctionType)):
            raise TypeError(
                f"state[{name!r}] has initial={latent.initial!r}; give one number, or a function "
                "of (parameters, trial)"
            )
        if not latent.shape or not all(map(_is_axis, latent.shape)):
            raise ValueError(
                f"state[{name!r}] has shape {latent.shape!r}; give a tuple whose items are "
                "'state', 'option' or a positive length"
            )


def _is_axis(axis: object) -> bool:
    return axis in ("state", "option") or (isinstance(axis, int) and axis > 0)


def _validate_identifiers(key: str, names: Iterable[str], reserved: Iterable[str] = ()) -> None:
    for name in names:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or keyword.iskeyword(name):
            raise ValueError(f"{key} has the name {name!r}, which is not a Python identifier")
        if name in reserved:
            raise ValueError(f"{key} has the name {name!r}, which is reserved; choose another")


def _validate_names(model: LearningModel) -> None:
    if not re.fullmatch(r"[A-Za-z][\w-]*", model.name, re.ASCII):
        raise ValueError(f"the name {model.name!r} must have only letters, digits, _ and -")
    _validate_identifiers("parameters", model.parameters, (*_RULE_TERMS, *_TABLE_COLUMNS))
    _validate_identifiers("state", model.state)
    _validate_identifiers("inputs", model.inputs, (*Trial._fields, *model.option_inputs))
    _validate_identifiers("option_inputs", model.option_inputs, Trial._fields)


def _validate_parameters(model: LearningModel) -> None:
    if len(model.parameters) > MAX_PARAMETERS:
        raise ValueError(
            f"there are {len(model.parameters)} parameters, and the limit is {MAX_PARAMETERS}"
        )
    for name, parameter in model.parameters.items():
        if isinstance(parameter.default, str):
            source = model.parameters.get(parameter.default)
            if source is None or isinstance(source.default, str):
                raise ValueError(
                    f"parameters[{name!r}] has default={parameter.default!r}, which must name a "
                    "parameter whose own default is a number"
                )


def _validate_signals(model: LearningModel) -> None:
    for name, signal in model.own_signals.items():
        if name in CHOICE_SIGNALS:
            raise ValueError(f"every model has the signal {name!r}; define it with value=...")
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", name):
            raise ValueError(f"the signal name {name!r} must have only letters and digits")
        if signal.period not in PERIODS:
            raise ValueError(f"signal {name!r} has period {signal.period!r}, not one of {PERIODS}")
        if signal.compute is None and model.update is None:
            raise ValueError(f"signal {name!r} needs compute=..., or an update that returns it")
