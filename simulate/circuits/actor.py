"""An actor-critic agent: the loop selects, and the critic's dopamine trains the striatum.

The efference copy is the executed response, so only that channel's synapses are eligible.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import isnan, nan

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.loop import CYCLE, UNITS, Loop, Selection
from putamen.simulate.circuits.plasticity import Synapses, update_habit_weight
from putamen.simulate.circuits.readout import NULL_CIRCUITS, PHASIC_DURATION, Readout
from putamen.simulate.session import CircuitTraits, Step
from putamen.simulate.tasks.interface import Trial

LESIONS = (*UNITS[1:], "dopamine", *NULL_CIRCUITS)

Priming = Callable[[Trial], tuple[Floats, Floats]]
"""Returns a stimulus's fixed cortical input to each option: an early and a late component."""


@dataclass(frozen=True)
class LearningRates:
    """Learning parameters of an :class:`Actor`.

    Attributes
    ----------
    striatum, critic : float
        Learning rates of the striatal weights and of the critic's state values.
    habit : bool
        Whether the cortical habit weights are plastic.
    initial_value : float
        The critic's initial value of every state.
    rule : {"additive", "multiplicative"}
        The striatal plasticity rule.
    nonlearners_avoid : bool
        Whether nonlearners, who lack dopamine bursts, retain dopamine dips.
    outcomes : tuple of float
        The outcomes that are rescaled to 0 and 1.
    """

    striatum: float = 0.01
    critic: float = 0.05
    habit: bool = False
    initial_value: float = 0.5
    rule: str = "additive"
    nonlearners_avoid: bool = False
    outcomes: tuple[float, float] = (0.0, 1.0)


class Actor:
    """An agent that consists of the action-selection loop and a critic.

    Parameters
    ----------
    traits : CircuitTraits
        The participant's dopamine state and lesions.
    rng : Generator
        Source of the neural noise.
    learning : LearningRates
        Learning parameters.
    priming : Priming, optional
        Stimulus-driven input to the responses.
    """

    def __init__(
        self,
        traits: CircuitTraits,
        rng: np.random.Generator,
        learning: LearningRates,
        priming: Priming | None = None,
    ) -> None:
        self.synapses: dict[tuple[str, str], Synapses] = defaultdict(Synapses)
        self.values: dict[str, float] = defaultdict(lambda: learning.initial_value)
        self.traits = traits
        self._rng = rng
        self._learning = learning
        self._priming = priming
        has_dopamine = "dopamine" not in traits.lesions
        has_dips = has_dopamine and (traits.learner or learning.nonlearners_avoid)
        self._burst_gain = traits.burst_gain if has_dopamine and traits.learner else 0.0
        self._dip_gain = traits.dip_gain if has_dips else 0.0
        self._is_multiplicative = (traits.rule or learning.rule) == "multiplicative"
        self._loops: dict[tuple[CircuitTraits, int], Loop] = {}
        self._readout = Readout(rng, traits.lesions)

    def get_loop(self, trial: Trial) -> Loop:
        """Return the cached loop that has one channel per option of ``trial``."""
        channel_count = len(trial.options)
        key = (self.traits, channel_count)
        if key not in self._loops:
            self._loops[key] = Loop(
                channel_count, self._rng, self.traits.tonic, self.traits.lesions
            )
        return self._loops[key]

    def compute_inputs(self, trial: Trial) -> Floats:
        """Return the mean Go, NoGo and habit weights of the context, shape (3, n_options)."""
        weights = [
            [
                (synapses.go, synapses.nogo, synapses.habit)
                for synapses in self._get_active_synapses(trial, option)
            ]
            for option in trial.options
        ]
        return np.array(weights).sum(axis=1).T / len(weights[0])

    def choose_response(self, trial: Trial) -> Selection:
        """Select a response without learning."""
        return self._run_loop(trial, self.get_loop(trial), self.compute_inputs(trial))

    def _run_loop(self, trial: Trial, loop: Loop, inputs: Floats) -> Selection:
        priming_inputs = self._priming(trial) if self._priming else ()
        return loop.select_response(inputs[0], inputs[1], inputs[2], *priming_inputs)

    def learn_outcome(self, trial: Trial, choice: int) -> tuple[float, float]:
        """Update the weights and the critic with the outcome of option ``choice``.

        Returns
        -------
        prediction_error, dopamine : float
            The critic's error before and after the burst or dip gain. NaN without feedback.
        """
        learning = self._learning
        eligible = self._get_active_synapses(trial, trial.options[choice])
        input_rate = 1 / len(eligible)
        if learning.habit:
            for index, option in enumerate(trial.options):
                for synapses in self._get_active_synapses(trial, option):
                    synapses.habit = update_habit_weight(
                        synapses.habit, index == choice, input_rate
                    )
        low, high = learning.outcomes
        outcome = (trial.outcomes[choice] - low) / (high - low)
        if isnan(outcome):
            return nan, nan
        prediction_error = outcome - self._predict_outcome(trial, choice)
        dopamine = prediction_error * (self._burst_gain if prediction_error > 0 else self._dip_gain)
        self.values[trial.state] += learning.critic * dopamine
        for synapses in eligible:
            if self._is_multiplicative:
                synapses.apply_multiplicative_rule(
                    prediction_error, self._burst_gain, self._dip_gain
                )
            else:
                synapses.apply_additive_rule(input_rate, dopamine, learning.striatum)
        return prediction_error, dopamine

    def run_trials(self, trials: Iterable[Trial]) -> Iterator[tuple[Trial, Selection]]:
        """Choose and learn on response-independent ``trials``, without computing drives."""
        for trial in trials:
            selection = self.choose_response(trial)
            self.learn_outcome(trial, selection.response)
            yield trial, selection

    def act(self, trial: Trial) -> Step:
        """Choose, learn from the outcome, and return the choice with its drives and signals."""
        inputs = self.compute_inputs(trial)
        loop = self.get_loop(trial)
        selection = self._run_loop(trial, loop, inputs)
        choice = selection.response
        advantage = float(inputs[0, choice] - inputs[1, choice])
        is_executed = trial.options[choice] != trial.deferral
        choice_drive, signals = self._readout.compute_choice_drive(loop, advantage, is_executed)
        expected_outcome = self._predict_outcome(trial, choice)
        prediction_error, dopamine = self.learn_outcome(trial, choice)
        outcome_drive = (
            {}
            if isnan(prediction_error)
            else self._readout.compute_outcome_drive(loop, prediction_error, dopamine)
        )
        signals |= {
            "advantage": advantage,
            "critic_value": expected_outcome,
            "dopamine": dopamine,
            "timed_out": float(selection.timed_out),
        }
        latency = selection.cycles * CYCLE
        return Step(choice, latency, choice_drive, outcome_drive, signals, PHASIC_DURATION)

    def _predict_outcome(self, trial: Trial, choice: int) -> float:
        if not self._is_multiplicative:
            return self.values[trial.state]
        eligible = self._get_active_synapses(trial, trial.options[choice])
        return sum(synapses.value for synapses in eligible) / len(eligible)

    def _get_active_synapses(self, trial: Trial, option: str) -> list[Synapses]:
        return [self.synapses[unit, option] for unit in trial.features or (trial.state,)]
