"""A trial-level model of learning by efference copy (Fee 2012).

Exploration originates outside the striatum. A spiny neuron receives the context through plastic
synapses, which drive it, and a copy of its channel's action through a fixed synapse, which only
gates plasticity. It can therefore learn without firing.
"""

from dataclasses import dataclass
from math import exp
from typing import Literal, NamedTuple

import numpy as np

from putamen.simulate.arrays import Floats, Mask
from putamen.simulate.circuits.plasticity import apply_three_factor_rule, update_habit_weight

_INITIAL_WEIGHT = 0.1
_FIRING_THRESHOLD = 0.2
_EXPLORATION_SD = 0.3
_LEARNING_RATE = 0.1
_CRITIC_RATE = 0.05
_TRACE_TIME_CONSTANT = 1.0


class Wiring(NamedTuple):
    """The sources of the context and of the efference copy, and the target of the output."""

    context: Literal["cortex", "thalamus"]
    copy: Literal["eye field", "colliculus"]
    output: Literal["eye field", "colliculus"]


WIRINGS = {
    "3A": Wiring("cortex", "eye field", "colliculus"),
    "4A": Wiring("cortex", "eye field", "eye field"),
    "4B": Wiring("cortex", "colliculus", "colliculus"),
    "4C": Wiring("thalamus", "colliculus", "colliculus"),
}
"""Keyed by figure number in Fee 2012."""


@dataclass(frozen=True)
class CircuitVariant:
    """Modifications of the standard efference-copy circuit.

    Attributes
    ----------
    wiring : Wiring
        The anatomical connections.
    crosstalk : float
        Fraction of the efference copy that reaches other channels.
    hebbian : bool
        Gate plasticity by the neuron's firing instead of the copy.
    depression : bool
        Whether weights can decrease.
    indirect : bool
        Whether the NoGo weights are plastic.
    cortex : bool
        False silences every input from cortex.
    connected : ndarray of bool, shape (n_contexts, n_actions), optional
        The synapses that exist. The default is all.
    """

    wiring: Wiring = WIRINGS["3A"]
    crosstalk: float = 0.0
    hebbian: bool = False
    depression: bool = True
    indirect: bool = True
    cortex: bool = True
    connected: Mask | None = None


class EfferenceCopyCircuit:
    """Striatal weights of shape (n_contexts, n_actions). A context is a vector of input rates."""

    def __init__(
        self,
        context_count: int,
        action_count: int,
        rng: np.random.Generator,
        variant: CircuitVariant,
    ) -> None:
        self._rng = rng
        self._variant = variant
        shape = (context_count, action_count)
        self._connected = np.ones(shape, bool) if variant.connected is None else variant.connected
        self.go = np.where(self._connected, _INITIAL_WEIGHT, 0.0)
        self.nogo = self.go.copy()
        self.habit = np.full(shape, 0.2)
        crosstalk_weight = variant.crosstalk / (action_count - 1)
        self.copy_weights = np.full((action_count, action_count), crosstalk_weight)
        np.fill_diagonal(self.copy_weights, 1 - variant.crosstalk)
        self.eligibility = np.zeros(shape)
        self.values = np.zeros(context_count)

    def _get_input_rates(self, context: Floats) -> Floats:
        if self._variant.cortex or self._variant.wiring.context == "thalamus":
            return context
        return np.zeros_like(context)

    def choose_action(self, context: Floats) -> int:
        """Return the action with the largest sum of learned bias and exploration noise."""
        bias = self._get_input_rates(context) @ (self.go - self.nogo + self.habit)
        return int((bias + _EXPLORATION_SD * self._rng.standard_normal(len(bias))).argmax())

    def execute_action(self, context: Floats, action: int, imposed: bool = False) -> None:
        """Increment the eligibility traces. An ``imposed`` action originates in another circuit."""
        variant = self._variant
        input_rates = self._get_input_rates(context)
        is_from_eye_field = variant.cortex and not imposed
        if variant.hebbian:
            gate = np.maximum(input_rates @ self.go - _FIRING_THRESHOLD, 0)
        elif is_from_eye_field or variant.wiring.copy == "colliculus":
            gate = self.copy_weights[action]
        else:
            gate = np.zeros(len(self.copy_weights))
        self.eligibility += input_rates[:, None] * gate * self._connected
        # Cortex can consolidate a bias only if the output passes through it.
        if is_from_eye_field and variant.wiring.output == "eye field":
            is_chosen = np.arange(len(gate)) == action
            self.habit = update_habit_weight(self.habit, is_chosen, input_rates[:, None])

    def decay_traces(self, seconds: float) -> None:
        """Decay the eligibility traces over an interval of ``seconds``."""
        self.eligibility *= exp(-seconds / _TRACE_TIME_CONSTANT)

    def apply_reward(self, context: Floats, reward: float) -> float:
        """Learn from the ``reward`` that followed ``context``, and return the prediction error."""
        dopamine = float(reward - context @ self.values)
        self.values += _CRITIC_RATE * dopamine * context
        for index in zip(*self.eligibility.nonzero(), strict=True):
            self.go[index], nogo = apply_three_factor_rule(
                self.go[index],
                self.nogo[index],
                self.eligibility[index],
                dopamine,
                _LEARNING_RATE,
                self._variant.depression,
            )
            if self._variant.indirect:
                self.nogo[index] = nogo
        return dopamine
