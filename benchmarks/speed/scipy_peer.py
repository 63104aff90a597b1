"""Maximum likelihood as it is usually written: L-BFGS-B from random starts over a Python loop."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from support.reference_models import REFERENCE_LOOPS, compute_log_softmax, compute_scales
from support.reference_tasks import split_blocks

from putamen.models.arrays import Floats
from putamen.models.fitting.transforms import (
    create_identity_transform,
    create_prior_transform,
    get_group_priors,
)
from putamen.models.instance import ModelInstance

START_COUNT = 10
Q_RATE_COUNTS = {"zero": 1, "single": 1, "double": 2}
_UNDEFINED_COST = 1e6


def _maximize(cost: Callable[..., float], starts: Floats, bounds: Any, *arguments: Any) -> float:
    return -min(minimize(cost, start, arguments, bounds=bounds).fun for start in starts)


def _compute_q_cost(x: Floats, model_name: str, trials: list[tuple[bool, float]]) -> float:
    *rates, beta, bias = x.tolist()
    gain_rate = 0.0 if model_name == "zero" else rates[0]
    loss_rate = rates[-1]
    values = [0.5, 0.5]
    total = 0.0
    for choice, outcome in trials:
        difference = beta * (values[0] - values[1]) + bias
        total += math.log1p(math.exp(difference if choice else -difference))
        error = outcome - values[choice]
        values[choice] += (gain_rate if error > 0 else loss_rate) * error
    return total


def fit_q_model(table: pd.DataFrame, model_name: str) -> Floats:
    """Return each participant's maximum log likelihood on a bandit with two arms that pay 0 or 1.

    The model is ``zero``, ``single`` or ``double``, with a bias.
    """
    rng = np.random.default_rng(0)
    rate_count = Q_RATE_COUNTS[model_name]
    bounds = [(0, 1)] * rate_count + [(0, 100), (-20, 20)]
    start_ranges = np.transpose([(0, 1)] * rate_count + [(0, 10), (-1, 1)])
    is_second = table["choice"] == table["choice"].max()
    maxima = []
    for _, rows in table.groupby("participant_id", sort=False):
        trials = list(zip(is_second[rows.index].tolist(), rows["outcome"], strict=True))
        starts = rng.uniform(*start_ranges, (START_COUNT, len(bounds)))
        maxima.append(_maximize(_compute_q_cost, starts, bounds, model_name, trials))
    return np.array(maxima)


def run_choice_kernel(p: Any, trials: Sequence[Any], scales: Any) -> float:
    """Return the log likelihood of the model in ``user_model.py``."""
    values: dict[str, float] = defaultdict(lambda: scales.initial_value)
    kernel: dict[str, float] = defaultdict(float)
    total = 0.0
    for trial in trials:
        utilities = {a: p.beta * values[a] + p.kernel_weight * kernel[a] for a in trial.options}
        total += compute_log_softmax(utilities, trial.choice)
        values[trial.choice] += p.alpha * (trial.outcome - values[trial.choice])
        for option in trial.options:
            kernel[option] += p.kernel_rate * ((option == trial.choice) - kernel[option])
    return total


def _create_cost(instance: ModelInstance, scales: Any) -> Callable[..., float]:
    """Return the negative log likelihood, as a function of unscaled parameters and blocks."""
    loop = (REFERENCE_LOOPS | {"choice_kernel": run_choice_kernel})[instance.model.name]
    constants = dict(zip(instance.slots, instance.constant_slots[0].tolist(), strict=True))
    sources = dict(zip(instance.slots, instance.slot_sources.tolist(), strict=True))
    free_sources = {name: index for name, index in sources.items() if index >= 0}

    def compute_cost(x: Floats, blocks: list[list[Any]]) -> float:
        point = (x * instance.scales).tolist()
        values = {name: point[index] for name, index in free_sources.items()}
        parameters = SimpleNamespace(constants | values)
        try:
            return -sum(loop(parameters, trials, scales) for trials in blocks)
        except ArithmeticError, ValueError:
            return _UNDEFINED_COST

    return compute_cost


def fit_reference_loop(table: pd.DataFrame, instance: ModelInstance, count: int) -> Floats:
    """Return the maximum log likelihood of the first ``count`` participants.

    ``instance`` gives only the bounds, the units and the prior from which the starts are drawn.
    """
    rng = np.random.default_rng(0)
    cost = _create_cost(instance, compute_scales(table))
    identity = create_identity_transform(instance)
    bounds = np.column_stack([identity.lower, identity.upper])
    mean, sd, _ = get_group_priors(instance)
    transform = create_prior_transform(instance)
    maxima = []
    for participant in instance.choices.participants[:count]:
        blocks = split_blocks(table[table["participant_id"] == participant])
        starts = transform.decode(rng.normal(mean, sd, (START_COUNT, len(mean))))
        maxima.append(_maximize(cost, starts, bounds, blocks))
    return np.array(maxima)
