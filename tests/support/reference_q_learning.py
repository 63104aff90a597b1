"""The Q-learning family as a plain loop in natural units, and a dense search over it.

Neither shares code with the package. The loop is compiled only to make the search fast enough;
``run_reference_loop.py_func`` is the uncompiled function.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numba import njit
from scipy.optimize import minimize
from scipy.stats import qmc

NEUTRAL_PARAMETERS = {
    "alpha_gain": 0.0, "alpha_loss": 0.0, "beta": 0.0, "bias": 0.0, "forgetting": 0.0,
    "unchosen": 0.0, "sensitivity": 1.0, "lapse": 0.0, "perseveration": 0.0, "pavlovian": 0.0,
    "size": 0.0,
}  # fmt: skip
_UPPER_BOUNDS = {
    "beta": 100,
    "pavlovian": 100,
    "bias": 20,
    "perseveration": 20,
    "sensitivity": 20,
    "lapse": 0.5,
}
_SIGNED_PARAMETERS = ("pavlovian", "bias", "perseveration")
_PER_OUTCOME_PARAMETERS = ("beta", "pavlovian")


def encode_reference_trials(
    decisions: pd.DataFrame,
    *,
    start: float,
    middle: float,
    fixed: Mapping[str, float] | None = None,
    go: str | None = None,
) -> tuple[Any, ...]:
    """Encode one participant's answered decisions, which must have equally many options.

    ``start`` is the initial value, and ``middle`` is the midpoint of the outcome range.
    """
    rows = decisions.assign(block=decisions["reset"].cumsum()).dropna(subset="choice")
    cue_indices: dict[tuple[Any, ...], int] = {}
    cues = [
        [
            cue_indices.setdefault((row.block, row.state, name), len(cue_indices))
            for name in (*row.options, None)
        ]
        for row in rows.itertuples()
    ]
    fixed_values = [(fixed or {}).get(name, math.nan) for *_, name in cue_indices]
    return (
        np.array(cues),
        np.array([row.options.index(row.choice) for row in rows.itertuples()]),
        rows["outcome"].to_numpy(float, copy=True),
        np.array(fixed_values, float),
        np.array([go is not None and name == go for *_, name in cue_indices]),
        np.array(rows["sizes"].tolist(), float) if "sizes" in rows else np.zeros(np.shape(cues)),
        float(start),
        float(middle),
    )


@njit(cache=True)
def run_reference_loop(parameters: Any, trials: Any) -> tuple[float, Any, Any]:
    """Return the log likelihood, values and errors. The bias favours the first option."""
    alpha_gain, alpha_loss, beta, bias, forgetting, unchosen, sensitivity, lapse = parameters[:8]
    perseveration, pavlovian, size = parameters[8:]
    cues, chosen, outcomes, fixed_values, is_go, sizes, start, middle = trials
    q = np.where(np.isnan(fixed_values), start, fixed_values)
    was_chosen = np.zeros(len(fixed_values))
    option_count = cues.shape[1] - 1
    log_likelihood = 0.0
    values = np.empty(len(cues))
    errors = np.empty(len(cues))
    utilities = np.empty(option_count)
    for t in range(len(cues)):
        state = cues[t, option_count]
        chosen_cue = cues[t, chosen[t]]
        outcome = outcomes[t]
        for k in range(option_count):
            cue = cues[t, k]
            utilities[k] = beta * q[cue] + bias * (k == 0) + perseveration * was_chosen[cue]
            utilities[k] += pavlovian * (q[state] - start) * is_go[cue] + size * sizes[t, k]
            was_chosen[cue] = cue == chosen_cue
        normalizer = 0.0
        for k in range(option_count):
            normalizer += math.exp(min(utilities[k] - utilities[chosen[t]], 600))
        log_likelihood += math.log((1 - lapse) / normalizer + lapse / option_count)
        scaled_outcome = outcome if outcome >= start else start + sensitivity * (outcome - start)
        values[t] = q[chosen_cue]
        errors[t] = scaled_outcome - q[chosen_cue]
        if math.isnan(outcome):
            continue
        for k in range(option_count + 1):
            cue = cues[t, k]
            if not math.isnan(fixed_values[cue]):
                continue
            if cue in (chosen_cue, state):
                q[cue] += (alpha_gain if scaled_outcome > q[cue] else alpha_loss) * (
                    scaled_outcome - q[cue]
                )
            else:
                q[cue] += forgetting * (start - q[cue])
                counterfactual = 2 * middle - outcome
                counterfactual = (
                    counterfactual
                    if counterfactual >= start
                    else start + sensitivity * (counterfactual - start)
                )
                q[cue] += (
                    unchosen
                    * (alpha_loss if counterfactual > q[cue] else alpha_gain)
                    * (counterfactual - q[cue])
                )
    return log_likelihood, values, errors


def build_parameter_vector(parameters: Mapping[str, Any]) -> Any:
    """Stack named scalars or arrays along the last axis, in the reference loop's order."""
    rates = dict.fromkeys(("alpha_gain", "alpha_loss"), parameters.get("alpha", 0.0))
    values = NEUTRAL_PARAMETERS | rates | dict(parameters)
    return np.stack(
        np.broadcast_arrays(*(values[name] for name in NEUTRAL_PARAMETERS)), axis=-1
    ).astype(float)


@njit(cache=True)
def _compute_log_likelihoods(vectors: Any, trials: Any) -> Any:
    return np.array([run_reference_loop(vector, trials)[0] for vector in vectors])


def run_dense_search(
    trials: Any, names: Sequence[str], outcome_range: float, n_points: int = 4096
) -> float:
    """Return the maximum log likelihood over the parameters in ``names``.

    L-BFGS-B starts from the best point in each stratum of a Sobol sample of ``n_points``.
    """
    upper = np.array(
        [
            _UPPER_BOUNDS.get(name, 1) / (outcome_range if name in _PER_OUTCOME_PARAMETERS else 1)
            for name in names
        ]
    )
    lower = np.array([-1.0 if name in _SIGNED_PARAMETERS else 0.0 for name in names])

    def compute_log_likelihoods(x: Any) -> Any:
        """Cube ``x``, to sample densely near zero, where the likelihood changes fastest."""
        return _compute_log_likelihoods(
            build_parameter_vector(dict(zip(names, (upper * x**3).T, strict=True))), trials
        )

    def compute_cost_and_gradient(x: Any) -> tuple[float, Any]:
        steps = np.where(x > 0.5, -1e-7, 1e-7)
        costs = -compute_log_likelihoods(np.vstack([x, x + np.diag(steps)]))
        return costs[0], (costs[1:] - costs[0]) / steps

    cube = qmc.Sobol(len(names), seed=0).random(n_points)
    points = lower + (1 - lower) * cube
    sampled = pd.Series(compute_log_likelihoods(points))
    strata = [(4 * cube[:, j]).astype(int) for j in range(min(2, len(names)))]
    starts = {*sampled.groupby(strata).idxmax(), *sampled.nlargest(4).index}
    bounds = [(bound, 1) for bound in lower]
    options = {"ftol": 1e-11}
    results = (
        minimize(compute_cost_and_gradient, points[i], jac=True, bounds=bounds, options=options)
        for i in starts
    )
    return float(max(-result.fun for result in results))
