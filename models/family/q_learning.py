"""Q-learning with separate rates for gains and losses, and its optional mechanisms."""

import math
from dataclasses import replace
from functools import cache

from putamen.models.base import (
    Latent,
    LearningModel,
    OptionFunction,
    Softmax,
    TrialFunction,
    Values,
)
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE, Parameter, expit

_TIED_RATE = replace(LEARNING_RATE, default="alpha")
CORE_PARAMETERS = {
    "alpha": LEARNING_RATE,
    "alpha_gain": _TIED_RATE,
    "alpha_loss": _TIED_RATE,
    "beta": INVERSE_TEMPERATURE,
}
MECHANISMS = {
    "forgetting": Parameter(0, 1, prior_median=expit(-2), grid=(0, 0.02, 0.15, 0.5, 1)),
    "unchosen": Parameter(0, 1, grid=(0, 0.3, 1)),
    "sensitivity": Parameter(0, 20, 20 * expit(-3), 1, 0.75, default=1, grid=(0, 0.3, 1, 3, 20)),
    "pavlovian": Parameter(-100, 100, 0, 4, 2, outcome_power=-1, unbounded=True, linear=True),
}
_EQUATIONS = (
    ("sensitivity", "r ← Q₀ + sensitivity · (r − Q₀), if r < Q₀"),
    (None, "δ = r − Q(s, a)"),
    (None, "Q(s, a) ← Q(s, a) + α δ, where α = alpha_gain if δ > 0, else alpha_loss"),
    ("forgetting", "Q(s, b) ← Q(s, b) + forgetting · (Q₀ − Q(s, b)), for each unchosen b"),
    ("unchosen", "Q(s, b) ← Q(s, b) + unchosen · α (r′ − Q(s, b)), with r′ the mirror of r"),
    ("pavlovian", "V(s) ← V(s) + α (r − V(s))"),
    (None, "U(a) = beta · Q(s, a)"),
    ("pavlovian", "U(go) ← U(go) + pavlovian · (V(s) − Q₀)"),
)


def get_learned_value(parameters: Values, state: Values, trial: Values, option: int) -> float:
    return state.value[trial.state, option]


def get_value_unless_fixed(parameters: Values, state: Values, trial: Values, option: int) -> float:
    if math.isnan(trial.fixed_value[option]):
        return state.value[trial.state, option]
    return trial.fixed_value[option]


def select_rate(parameters: Values, is_gain: bool) -> float:
    """Select by arithmetic, as the processor cannot predict this branch."""
    return is_gain * parameters.alpha_gain + (1 - is_gain) * parameters.alpha_loss


def exceeds_value(target: float, value: float, outcome: float, trial: Values) -> bool:
    """Break a tie as a rate just below 1 would, so that the derivative at 1 is the limit."""
    return target + 1e-12 * (outcome - trial.outcome_midpoint) > value


def keep_outcome(parameters: Values, trial: Values, outcome: float) -> float:
    return outcome


def weight_losses(parameters: Values, trial: Values, outcome: float) -> float:
    return outcome + (parameters.sensitivity - 1) * min(outcome - trial.initial_value, 0.0)


def _create_utility(has_pavlovian: bool, get_value: OptionFunction) -> OptionFunction:
    def compute_utility(parameters: Values, state: Values, trial: Values, option: int) -> float:
        utility = parameters.beta * get_value(parameters, state, trial, option)
        if has_pavlovian:
            state_value = state.state_value[trial.state] - trial.initial_value
            return utility + parameters.pavlovian * trial.is_go[option] * state_value
        return utility

    return compute_utility


def _create_update(mechanisms: frozenset[str], get_value: OptionFunction) -> TrialFunction:
    """Return the update rule. The flags are constants, so the compiler prunes unused branches."""
    has_forgetting = "forgetting" in mechanisms
    has_unchosen = "unchosen" in mechanisms
    has_pavlovian = "pavlovian" in mechanisms
    transform_outcome = weight_losses if "sensitivity" in mechanisms else keep_outcome

    def update_unchosen(parameters: Values, state: Values, trial: Values, option: int) -> None:
        value = state.value[trial.state, option]
        if has_forgetting:
            value += parameters.forgetting * (trial.initial_value - value)
        if has_unchosen:
            # Bad news about the mirrored outcome comes with a real gain, and takes that rate.
            outcome = 2 * trial.outcome_midpoint - trial.outcome
            target = transform_outcome(parameters, trial, outcome)
            rate = select_rate(parameters, not exceeds_value(target, value, outcome, trial))
            value += parameters.unchosen * rate * (target - value)
        state.value[trial.state, option] = value

    def update_values(parameters: Values, state: Values, trial: Values) -> float:
        target = transform_outcome(parameters, trial, trial.outcome)
        value = get_value(parameters, state, trial, trial.choice)
        rate = select_rate(parameters, exceeds_value(target, value, trial.outcome, trial))
        state.value[trial.state, trial.choice] = value + rate * (target - value)
        if has_pavlovian:
            state_value = state.state_value[trial.state]
            rate = select_rate(parameters, exceeds_value(target, state_value, trial.outcome, trial))
            state.state_value[trial.state] += rate * (target - state_value)
        if has_forgetting or has_unchosen:
            for option in trial.options:
                if option != trial.choice:
                    update_unchosen(parameters, state, trial, option)
        return target - value

    return update_values


@cache
def create_q_learning(mechanisms: frozenset[str], has_fixed_values: bool) -> LearningModel:
    """Return the model with these keys of ``MECHANISMS``."""
    has_pavlovian = "pavlovian" in mechanisms
    get_value = get_value_unless_fixed if has_fixed_values else get_learned_value
    is_read = {"fixed_value": has_fixed_values, "is_go": has_pavlovian}
    state_values = {"state_value": Latent(shape=("state",))} if has_pavlovian else {}
    equations = [text for key, text in _EQUATIONS if key is None or key in mechanisms]
    return LearningModel(
        "q_learning",
        parameters=CORE_PARAMETERS | {k: v for k, v in MECHANISMS.items() if k in mechanisms},
        state={"value": Latent(), **state_values},
        choice_rule=Softmax(_create_utility(has_pavlovian, get_value)),
        update=_create_update(mechanisms, get_value),
        value=get_value,
        signals={"predictionError": "outcome"},
        option_inputs=tuple(name for name in is_read if is_read[name]),
        description="Q-learning with softmax choice",
        equations="\n".join(equations),
    )
