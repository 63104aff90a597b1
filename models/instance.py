"""A model bound to a cohort's decisions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakSet

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Ints, make_read_only
from putamen.models.base import LearningModel, Wiener
from putamen.models.choices import Choices
from putamen.models.kernel import assembly, layout
from putamen.models.kernel.compiler import Kernel, compile_kernel
from putamen.models.kernel.interpreter import Interpreter
from putamen.models.kernel.layout import CohortArrays, TrialArrays
from putamen.models.kernel.passes import record_cohort
from putamen.models.kernel.simulation import collect_choices, prepare_simulation, simulate_cohort
from putamen.models.kernel.source import compute_latent_size, get_signal_names
from putamen.models.parameters import LAPSE_RATE, WEIGHT, Parameter

if TYPE_CHECKING:
    from putamen.models.family.catalogue import Model

_CONTAMINANT_RATE = replace(LAPSE_RATE, default=0.05)
_MIN_WIDTH = 4
_DRY_RUN_LENGTH = 200
_LINEARITY_LENGTH = 40
_DRY_RUN_DEFINITIONS: WeakSet[LearningModel] = WeakSet()


@dataclass(frozen=True)
class ModelInstance:
    """A model on a cohort's decisions.

    A *point* is a participant's free parameters, in the order of ``free_names`` and in the data's
    units. Arrays of points have the shape (participants, free parameters). *Slots* are all
    parameters, free or not, in the kernel's order.

    Attributes
    ----------
    known : mapping of str to ndarray of shape (participants,), optional
        Parameters that are held at each participant's own value.
    """

    choices: Choices
    model: Model
    known: Mapping[str, Floats] | None = None

    def __post_init__(self) -> None:
        valid_terms = {*self.slots, "bias", *self.choices.feature_scales}
        if unknown := [name for name in self._terms if name not in valid_terms]:
            raise ValueError(
                f"model {self.model.name!r} has no parameter {unknown[0]!r}; "
                f"its terms may be {', '.join(sorted(valid_terms))}"
            )

    @cached_property
    def definition(self) -> LearningModel:
        return self.model.resolve_definition(self.known or (), self.choices.has_fixed_values)

    @property
    def participant_count(self) -> int:
        return len(self.choices.participants)

    @property
    def _terms(self) -> tuple[str, ...]:
        return (*self.model.terms, *(self.known or {}))

    def recode_outcomes(self, outcomes: Floats) -> Floats:
        coding = self.model.no_reward
        return outcomes if coding is None else np.where(outcomes == 0, coding, outcomes)

    @cached_property
    def outcome_midpoint(self) -> float:
        return float(self.recode_outcomes(np.array(self.choices.outcome_bounds)).mean())

    @property
    def initial_value(self) -> float:
        value = self.choices.initial_value
        return self.outcome_midpoint if value is None else value

    @cached_property
    def outcome_range(self) -> float:
        """The range of the outcomes and the initial value."""
        bounds = self.recode_outcomes(np.array(self.choices.outcome_bounds))
        return float(np.ptp([*bounds, self.initial_value])) or abs(self.outcome_midpoint) or 1.0

    def _expand_term(self, name: str) -> list[str]:
        return assembly.list_bias_names(self.choices) if name == "bias" else [name]

    @cached_property
    def _feature_names(self) -> list[str]:
        terms = ["perseveration", "bias", *self.choices.feature_scales]
        return [slot for name in terms if name in self._terms for slot in self._expand_term(name)]

    @cached_property
    def slots(self) -> dict[str, Parameter]:
        """The model's parameters, the lapse rate, and the weights of the features in use."""
        is_wiener = isinstance(self.definition.choice_rule, Wiener)
        lapse = {"lapse": _CONTAMINANT_RATE if is_wiener else LAPSE_RATE}
        return dict(self.definition.parameters) | lapse | dict.fromkeys(self._feature_names, WEIGHT)

    @cached_property
    def free_names(self) -> list[str]:
        terms = [name for name in self.model.free if name not in (self.known or {})]
        return [slot for name in terms for slot in self._expand_term(name)]

    @property
    def free_parameters(self) -> list[Parameter]:
        return [self.slots[name] for name in self.free_names]

    def _compute_scale(self, name: str) -> float:
        parameter = self.slots[name]
        response_range = float(np.ptp(self.choices.response_bounds)) or 1.0
        scale = self.outcome_range**parameter.outcome_power
        scale *= response_range**parameter.response_power
        return scale / self.choices.feature_scales.get(name, 1.0)

    @cached_property
    def scales(self) -> Floats:
        """For each free parameter, the factor from its ``Parameter``'s units to the data's."""
        return np.array([self._compute_scale(name) for name in self.free_names])

    @cached_property
    def _given_values(self) -> dict[str, float | Floats]:
        held_values: dict[str, float | Floats] = {**self.model.held, **(self.known or {})}
        return {
            slot: value for name, value in held_values.items() for slot in self._expand_term(name)
        }

    def _resolve_tie(self, name: str) -> str:
        default = self.slots[name].default
        is_own = name in self.free_names or name in self._given_values
        return default if isinstance(default, str) and not is_own else name

    @cached_property
    def slot_sources(self) -> Ints:
        """For each slot, the index of the free parameter that fills it, or -1."""
        indices = {name: index for index, name in enumerate(self.free_names)}
        return np.array([indices.get(self._resolve_tie(name), -1) for name in self.slots])

    @cached_property
    def constant_slots(self) -> Floats:
        """The slots that are not free, with shape (participants, slots)."""
        values = np.zeros((self.participant_count, len(self.slots)))
        for index, name in enumerate(map(self._resolve_tie, self.slots)):
            if name in self._given_values:
                values[:, index] = self._given_values[name]
            elif name not in self.free_names:
                values[:, index] = float(self.slots[name].default) * self._compute_scale(name)
        return values

    def fill_slots(self, points: Floats) -> Floats:
        """Return all slots, (participants, slots). One point serves every participant."""
        values = self.constant_slots.copy()
        is_free = self.slot_sources >= 0
        values[:, is_free] = np.asarray(points, float)[..., self.slot_sources[is_free]]
        return values

    def tabulate_parameters(self, points: Floats) -> pd.DataFrame:
        """Return a column for each of the model's parameters, whether free or not."""
        return self.tabulate_slots(self.fill_slots(points))

    def tabulate_slots(self, slot_values: Floats) -> pd.DataFrame:
        """As :meth:`tabulate_parameters`, from the result of :meth:`fill_slots`."""
        tie_targets = {parameter.default for parameter in self.slots.values()}
        unused = {"lapse", *tie_targets} - set(self._terms)
        names = [name for name in self.slots if name not in unused]
        return pd.DataFrame(slot_values, columns=list(self.slots))[names]

    @cached_property
    def _lanes(self) -> Ints:
        sources = self.slot_sources[: len(self.definition.parameters)]
        return np.where(
            sources < 0, 0, np.searchsorted(np.unique(sources[sources >= 0]), sources) + 1
        )

    @cached_property
    def _arrays(self) -> CohortArrays:
        constants = (self.initial_value, self.outcome_midpoint, self.outcome_range)
        outcomes = self.recode_outcomes(self.choices.decisions.outcomes)
        trials = assembly.assemble_trials(
            self.choices, self.definition, outcomes, (*constants, self.choices.response_mean)
        )
        return CohortArrays(
            offsets=make_read_only(self.choices.offsets),
            trials=trials,
            rule=assembly.assemble_rule(self.choices, self.definition, trials, self._feature_names),
            lanes=make_read_only(self._lanes),
            width=max(_MIN_WIDTH, 1 << int(self._lanes.max(initial=0)).bit_length()),
            latent_size=compute_latent_size(self.definition, *trials[-2:]),
            signal_count=len(get_signal_names(self.definition)),
            kernel_address=0,
            interpreter_address=0,
        )

    def _create_interpreter(self, trials: TrialArrays) -> Interpreter:
        arrays = self._arrays
        return Interpreter(self.definition, trials, arrays.width, len(arrays.rule.is_offered))

    def run_in_interpreter(
        self, participant: int, point: Floats, length: int | None = None
    ) -> Floats:
        """Return one participant's rule inputs, from Python, where an exception names its line."""
        values = self.fill_slots(point)[participant, : len(self.definition.parameters)]
        start, stop = self.choices.offsets[participant : participant + 2]
        stop = min(stop, start + length) if length else stop
        interpreter = self._create_interpreter(self._arrays.trials)
        return interpreter.run_strictly(values, start, stop, layout.RECORD_SIGNALS)

    @property
    def prior_point(self) -> Floats:
        """The prior's median of each free parameter."""
        return np.array([parameter.median for parameter in self.free_parameters]) * self.scales

    @cached_property
    def kernel(self) -> Kernel:
        """The compiled model. A short run in Python comes first, to report errors quickly."""
        if self.definition not in _DRY_RUN_DEFINITIONS:
            self.check_runs()
            _DRY_RUN_DEFINITIONS.add(self.definition)
        return compile_kernel(self.definition, self._arrays.width, self.is_binary)

    @cached_property
    def is_binary(self) -> bool:
        decisions = self.choices.decisions
        return decisions.options.shape[1] == 2 and bool((decisions.option_counts == 2).all())

    def check_runs(self) -> None:
        """Raise a ModelError if the model fails on the first decisions; compile nothing."""
        participant = int(np.argmax(self.choices.decision_counts > 0))
        self.run_in_interpreter(participant, self.prior_point, _DRY_RUN_LENGTH)

    @cached_property
    def is_linear_as_declared(self) -> bool:
        """Whether the rule inputs are linear in the ``linear`` parameters, in a short run."""
        is_linear = [parameter.linear and not parameter.grid for parameter in self.free_parameters]
        step = np.random.default_rng(0).uniform(0.2, 0.4, len(is_linear)) * self.scales * is_linear
        participant = int(self.choices.decision_counts.argmax())
        low, middle, high = (
            self.run_in_interpreter(participant, self.prior_point + k * step, _LINEARITY_LENGTH)
            for k in range(3)
        )
        return np.allclose(low + high, 2 * middle, atol=1e-9, rtol=1e-9)

    @contextmanager
    def open_arrays(self, arrays: CohortArrays | None = None) -> Iterator[CohortArrays]:
        """Yield the input of compiled passes, valid in the block; then raise any ModelError."""
        arrays = arrays or self._arrays
        kernel_address = self.kernel.address
        with self._create_interpreter(arrays.trials).check_errors() as address:
            yield arrays._replace(kernel_address=kernel_address, interpreter_address=address)

    def select(self, participant_indices: Ints) -> ModelInstance:
        known = {name: values[participant_indices] for name, values in (self.known or {}).items()}
        return ModelInstance(self.choices.select(participant_indices), self.model, known)

    def _record(
        self, slot_values: Floats, signal_count: int, arrays: CohortArrays | None = None
    ) -> Floats:
        series = np.full((1 + signal_count, self.choices.offsets[-1]), np.nan)
        with self.open_arrays(arrays) as opened:
            record_cohort(opened, np.ascontiguousarray(slot_values), series)
        return series

    def compute_log_probabilities(self, points: Floats) -> Floats:
        """Return each decision's log probability, or log density."""
        return self._record(self.fill_slots(points), 0)[0]

    def compute_signals(self, points: Floats) -> pd.DataFrame:
        """Return the model's signals for each answered trial, indexed by its row in the table."""
        return self.compute_slot_signals(self.fill_slots(points))

    def compute_slot_signals(self, slot_values: Floats) -> pd.DataFrame:
        """As :meth:`compute_signals`, from the result of :meth:`fill_slots`."""
        names = get_signal_names(self.definition)
        log_likelihoods, *series = self._record(slot_values, len(names))
        if isinstance(self.definition.choice_rule, Wiener):
            log_likelihoods = self._record(slot_values, 0, self._hide_response_times())[0]
        decisions = self.choices.decisions
        columns = dict(zip(names, series, strict=True)) | {
            "choiceProbability": np.exp(log_likelihoods)
        }
        periods = self.definition.signal_periods
        signals = pd.DataFrame(columns, index=decisions.rows)[list(periods)]
        if not self.choices.has_second_stage:
            return signals
        return _merge_stages(signals, decisions.stages, self.definition)

    def _hide_response_times(self) -> CohortArrays:
        """Return arrays whose choice rule scores choices alone; the model still reads the times."""
        decisions = self.choices.decisions
        untimed = replace(decisions, response_times=np.full(len(decisions.rows), np.nan))
        choices = replace(self.choices, decisions=untimed)
        trials = self._arrays.trials
        rule = assembly.assemble_rule(choices, self.definition, trials, self._feature_names)
        return self._arrays._replace(rule=rule)

    def simulate(
        self,
        points: Floats,
        outcomes: Floats,
        rng: np.random.Generator,
        successors: Ints | None = None,
    ) -> tuple[Choices, Ints]:
        """Let agents with these parameters make the participants' decisions.

        Parameters
        ----------
        outcomes : ndarray of shape (decisions, positions)
            What each option pays.
        successors : ndarray of shape (decisions, positions), optional
            For each first-stage option, the recorded second-stage decision whose state and options
            follow it. The default is the next decision.

        Returns
        -------
        choices : Choices
        templates : ndarray of shape (decisions,)
            The recorded decision whose state and options each simulated one had.
        """
        has_repeats = "perseveration" in self._feature_names
        recoded = self.recode_outcomes(outcomes)
        arrays, simulation = prepare_simulation(self._arrays, recoded, successors, has_repeats)
        with self.open_arrays(arrays) as opened:
            simulate_cohort(opened, simulation, self.fill_slots(points), rng)
        choices = collect_choices(self.choices, simulation, outcomes, arrays.rule.kind)
        return choices, simulation.templates


def _merge_stages(signals: pd.DataFrame, stages: Ints, definition: LearningModel) -> pd.DataFrame:
    """Return a row for each trial: signals of the choice from stage 1, the rest from stage 2."""
    merged = signals[stages == 1].copy()
    second = np.flatnonzero(stages == 2)
    for name, signal in definition.own_signals.items():
        # The update runs only at the second stage.
        if signal.period != "choice" or not signal.compute:
            values = np.full(len(stages), np.nan)
            values[second - 1] = signals[name].to_numpy()[second]
            merged[name] = values[stages == 1]
    return merged
