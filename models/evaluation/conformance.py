"""The checks that every model should pass: of its gradient, its simulation and its recovery."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats
from putamen.models.base import BUILT_IN_OPTION_INPUTS, Gaussian, LearningModel
from putamen.models.choices import Choices, encode_choices
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.evaluation.recovery import score_parameters
from putamen.models.family.catalogue import Model, parse_model_name
from putamen.models.fitting.empirical_bayes import fit_empirical_bayes
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.fitting.optimizer import compute_derivatives
from putamen.models.fitting.transforms import create_prior_transform, get_group_priors
from putamen.models.instance import ModelInstance

type _Row = tuple[str, str, float, float, bool | np.bool]

_MAX_GRADIENT_ERROR = 1e-4
_MAX_SCORE_STATISTIC = 4.0
_MAX_MISSED_FRACTION = 0.05
_MIN_RANK_CORRELATION = 0.5
_STEP = 1e-5
_TRIAL_COUNT = 300
_BLOCK_LENGTH = 30


def _generate_table(definition: LearningModel, rng: np.random.Generator) -> pd.DataFrame:
    """Return a reversal task with random responses, in the form that the model needs."""
    choices = rng.integers(2, size=_TRIAL_COUNT)
    better = np.arange(_TRIAL_COUNT) // _BLOCK_LENGTH % 2
    labels = np.array(["a", "b"], object)
    table = pd.DataFrame({"choice": labels[choices], "response_time": 1.0})
    if definition.stage_count == 2:
        choices = choices ^ (rng.random(_TRIAL_COUNT) < 0.3)
        table["second_state"] = labels[choices]
        table["second_options"] = [("a", "b")] * _TRIAL_COUNT
        table["second_choice"] = rng.choice(labels, _TRIAL_COUNT)
    probabilities = np.where(choices == better, 0.8, 0.2)
    if definition.stage_count == 2:
        probabilities += np.where(table["second_choice"] == labels[better], 0.15, -0.15)
    table["outcome"] = 1.0 * (rng.random(_TRIAL_COUNT) < probabilities)
    if isinstance(definition.choice_rule, Gaussian):
        means = rng.random(_TRIAL_COUNT // _BLOCK_LENGTH).repeat(_BLOCK_LENGTH)
        table = table.assign(choice="", outcome=rng.normal(means, 0.05), response=means)
    return table


def _encode_table(
    definition: LearningModel, table: pd.DataFrame, settings: dict[str, Any]
) -> Choices:
    """Encode ``table``, with defaults for its optional columns and for the model's inputs."""
    labels = tuple(sorted(table["choice"].dropna().unique())) if "choice" in table else ("",)
    defaults = {"participant_id": "1", "state": "", "choice": "", "reset": False}
    defaults_by_row = {**defaults, "options": [labels] * len(table)}
    table = table.assign(**{k: v for k, v in defaults_by_row.items() if k not in table})
    inputs = {name: table[name].to_numpy(float) for name in definition.inputs if name in table}
    inputs |= settings.get("inputs", {})
    required = {*definition.inputs, *definition.option_inputs} - set(BUILT_IN_OPTION_INPUTS)
    if missing := sorted(required - inputs.keys()):
        raise ValueError(
            f"model {definition.name!r} reads {', '.join(missing)}; pass a table, and inputs= with "
            "an array for each"
        )
    return encode_choices(table, **{"go": labels[0], **settings, "inputs": inputs})


def _compute_log_likelihoods(instance: ModelInstance, z: Floats) -> Floats:
    points = create_prior_transform(instance).compute_points(z)
    return instance.choices.sum_by_participant(instance.compute_log_probabilities(points))


def _check_gradient(instance: ModelInstance, z: Floats, gradients: Floats) -> Iterator[_Row]:
    """A step can cross a kink in the likelihood, so the worst tenth of the agents is ignored."""
    for name, step, gradient in zip(
        instance.free_names, _STEP * np.eye(z.shape[1]), gradients.T, strict=True
    ):
        above = _compute_log_likelihoods(instance, z + step)
        numerical = (above - _compute_log_likelihoods(instance, z - step)) / (2 * _STEP)
        error = np.nanquantile(np.abs(gradient - numerical) / (1 + np.abs(numerical)), 0.9)
        yield "gradient", name, error, _MAX_GRADIENT_ERROR, error < _MAX_GRADIENT_ERROR


def _check_simulation(instance: ModelInstance, gradients: Floats) -> Iterator[_Row]:
    """If simulation follows the likelihood, the score at the true parameters has mean zero."""
    norms = np.sqrt((gradients**2).sum(axis=0))
    statistics = np.abs(gradients.sum(axis=0)) / np.maximum(norms, 1e-12)
    for name, statistic in zip(instance.free_names, statistics, strict=True):
        yield "simulation", name, statistic, _MAX_SCORE_STATISTIC, statistic < _MAX_SCORE_STATISTIC


def _check_recovery(instance: ModelInstance, z: Floats) -> Iterator[_Row]:
    fit = fit_maximum_likelihood(instance)
    missed = np.mean(fit.log_likelihood < _compute_log_likelihoods(instance, z) - 0.01)
    yield "optimum", "all", missed, _MAX_MISSED_FRACTION, missed <= _MAX_MISSED_FRACTION
    truth = create_prior_transform(instance).compute_points(z)
    scores = score_parameters(instance.free_names, truth, fit_empirical_bayes(fit).points)
    for name, value in zip(scores["quantity"], scores["rank_correlation"], strict=True):
        yield "recovery", name, value, _MIN_RANK_CORRELATION, value >= _MIN_RANK_CORRELATION


def _resolve_model(model: LearningModel | Model | str) -> Model:
    if isinstance(model, LearningModel):
        return parse_model_name(model.name, bias=False, definitions=[model])
    return parse_model_name(model, bias=False) if isinstance(model, str) else model


def check_model(
    model: LearningModel | Model | str,
    table: pd.DataFrame | None = None,
    *,
    agent_count: int = 60,
    seed: int = 0,
    **settings: Any,
) -> pd.DataFrame:
    """Test a model on agents that are drawn from its prior and simulated on a task.

    Parameters
    ----------
    model : LearningModel, Model or str
        A definition, a choice of its free parameters, or a name such as ``"hmm+lapse"``.
    table : DataFrame, optional
        The task: a row for each trial, with ``choice`` (or ``response``) and ``outcome``, and
        optionally ``participant_id``, ``state``, ``response_time`` and the model's trial inputs.
        The default is 300 trials of a reversal task.
    agent_count : int
    seed : int
    **settings
        ``inputs``, ``initial_value`` and the other keywords of ``encode_choices``.

    Returns
    -------
    DataFrame
        With ``check``, ``parameter``, ``value``, ``limit`` and ``passed``. The checks are
        ``gradient`` (relative error against finite differences), ``simulation`` (the z statistic of
        the score at the true parameters), ``optimum`` (the fraction of fits that are less likely
        than the truth) and ``recovery`` (rank correlation, which also depends on the task).
    """
    model = _resolve_model(model)
    definition = model.resolve_definition()
    rng = np.random.default_rng(seed)
    table = _generate_table(definition, rng) if table is None else table
    task = ModelInstance(_encode_table(definition, table, settings), model)
    transform = create_prior_transform(task)
    prior_mean, _, between_participant_scale = get_group_priors(task)
    z = rng.normal(prior_mean, between_participant_scale, (agent_count, len(prior_mean)))
    participants = np.resize(np.flatnonzero(task.choices.observation_counts), agent_count)
    counterfactuals = CounterfactualOutcomes(task.choices)
    choices = counterfactuals.simulate(task, participants, transform.compute_points(z), rng)
    instance = ModelInstance(choices, model)
    gradients = compute_derivatives(instance, transform, z)[0]
    rows = [
        *_check_gradient(instance, z, gradients),
        *_check_simulation(instance, gradients),
        *_check_recovery(instance, z),
    ]
    return pd.DataFrame(rows, columns=["check", "parameter", "value", "limit", "passed"])
