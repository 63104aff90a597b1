"""Dopamine-dependent plasticity in the striatum, and habit learning in cortex."""

from dataclasses import dataclass
from typing import Any

from putamen.models.compilation import compile_cached
from putamen.simulate.circuits.neuron import apply_soft_bounds

RULES = ("additive", "multiplicative")

_HABIT_RATE = 0.0002


@compile_cached()
def apply_three_factor_rule(
    go: float, nogo: float, eligibility: float, dopamine: float, rate: float, depression: bool
) -> tuple[float, float]:
    """Update a pair of striatal weights by the three-factor rule (Fee 2012).

    Parameters
    ----------
    go, nogo : float
        Weights of the direct and the indirect pathway, from 0 to 1.
    eligibility : float
        Trace of the product of context input and efference copy.
    dopamine : float
        Positive values potentiate ``go`` and negative values ``nogo``.
    rate : float
        Learning rate.
    depression : bool
        Whether the other pathway is also weakened.

    Returns
    -------
    go, nogo : float
        The updated weights.
    """
    change = rate * dopamine * eligibility
    if depression or change > 0:
        go += apply_soft_bounds(go, change)
    if depression or change < 0:
        nogo += apply_soft_bounds(nogo, -change)
    return go, nogo


def update_habit_weight(weight: Any, is_chosen: Any, input_rate: Any) -> Any:
    """Move ``weight`` (scalar or array) towards 0.9 if chosen, else 0.2, regardless of reward."""
    return weight + _HABIT_RATE * input_rate * (0.2 + 0.7 * is_chosen - weight)


@dataclass(slots=True)
class Synapses:
    """The weights from one context unit to one action channel.

    ``value``, ``direct`` and ``indirect`` are the state of the multiplicative rule.
    """

    go: float = 0.5
    nogo: float = 0.5
    habit: float = 0.2
    value: float = 0.5
    direct: float = 1.0
    indirect: float = 1.0

    def apply_additive_rule(self, eligibility: float, dopamine: float, rate: float) -> None:
        """Apply :func:`apply_three_factor_rule` with depression."""
        self.go, self.nogo = apply_three_factor_rule(
            self.go, self.nogo, eligibility, dopamine, rate, True
        )

    def apply_multiplicative_rule(
        self, prediction_error: float, direct_gain: float, indirect_gain: float
    ) -> None:
        """Change each pathway in proportion to its strength (after Collins & Frank 2014).

        Go then discriminates among high-value options, and NoGo among low-value options.
        """
        self.value += 0.1 * prediction_error
        self.direct *= max(1 + 0.3 * direct_gain * prediction_error, 0.01)
        self.indirect *= max(1 - 0.3 * indirect_gain * prediction_error, 0.01)
        self.go = min(1.0, 0.5 + 0.05 * (self.direct - 1))
        self.nogo = min(1.0, 0.5 + 0.05 * (self.indirect - 1))
