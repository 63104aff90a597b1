"""Each model of the library against its plain loop, on generated tasks."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support.library import (
    arrange_points,
    compute_log_likelihoods,
    create_full_instance,
    create_instance,
)
from support.reference_models import REFERENCE_LOOPS, compute_scales
from support.reference_tasks import (
    REFERENCE_PARAMETERS,
    extract_inputs,
    generate_task,
    split_blocks,
)

from putamen.models.errors import ModelError
from putamen.models.evaluation.conformance import check_model
from putamen.models.family.catalogue import LIBRARY

pytestmark = pytest.mark.slow

MODELS_WITH_OUTCOMES = [name for name in REFERENCE_LOOPS if name not in ("prospect", "hyperbolic")]


def run_reference(name, table):
    """Return each participant's log likelihood, and each trial's signals."""
    parameters = SimpleNamespace(**REFERENCE_PARAMETERS[name])
    scales = compute_scales(table)
    signals = []
    totals = [
        sum(
            REFERENCE_LOOPS[name](parameters, block, scales, signals)
            for block in split_blocks(rows)
        )
        for _, rows in table.groupby("participant_id")
    ]
    return totals, pd.DataFrame(signals)


def test_every_library_model_has_a_reference_loop():
    assert LIBRARY.keys() == REFERENCE_LOOPS.keys()


@pytest.mark.parametrize("name", REFERENCE_LOOPS)
def test_likelihood_and_signals_equal_the_plain_loop(name):
    table = generate_task(name)
    instance = create_full_instance(name, table)
    points = arrange_points(instance, REFERENCE_PARAMETERS[name])
    expected_totals, expected_signals = run_reference(name, table)

    assert instance.kernel.method == "dual"
    assert set(expected_signals) >= set(LIBRARY[name].signals)
    np.testing.assert_allclose(compute_log_likelihoods(instance, points), expected_totals, 1e-8)
    signals = instance.compute_signals(points)[expected_signals.columns]
    np.testing.assert_allclose(signals, expected_signals, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", REFERENCE_LOOPS)
def test_model_passes_the_conformance_checks(name):
    table = generate_task(name, participant_count=1, trial_count=300)

    results = check_model(name, table, agent_count=30, inputs=extract_inputs(table))

    # 300 trials of the two-step task do not determine `eligibility`, as docs/models.md states.
    is_exempt = (results["check"] == "recovery") & (results["parameter"] == "eligibility")
    assert set(results["check"]) == {"gradient", "simulation", "optimum", "recovery"}
    assert results[~results["passed"] & ~is_exempt].to_dict("records") == []


def test_hmm_with_three_options_equals_the_plain_loop():
    table = generate_task("rlwm").assign(state="")
    instance = create_full_instance("hmm", table)
    points = arrange_points(instance, REFERENCE_PARAMETERS["hmm"])

    expected = run_reference("hmm", table)[0]
    np.testing.assert_allclose(compute_log_likelihoods(instance, points), expected, 1e-8)


@pytest.mark.parametrize("name", MODELS_WITH_OUTCOMES)
def test_prior_and_defaults_do_not_depend_on_the_unit_of_outcomes(name):
    table = generate_task(name)
    columns = ["outcome", "outcome_sd", "response"]
    rescaled = table.assign(**{column: 64 * table[column] for column in columns if column in table})

    signals = []
    log_probabilities = []
    for instance in (create_instance(name, table), create_instance(name, rescaled)):
        signals.append(instance.compute_signals(instance.prior_point)["predictionError"])
        log_probabilities.append(instance.compute_log_probabilities(instance.prior_point))

    log_jacobian = np.log(64) if "response" in table else 0
    np.testing.assert_allclose(log_probabilities[1] + log_jacobian, log_probabilities[0], atol=1e-9)
    assert signals[0].corr(signals[1]) == pytest.approx(1)


@pytest.mark.parametrize("name", REFERENCE_LOOPS)
def test_likelihood_is_finite_at_the_corners_of_the_bounds(name):
    instance = create_full_instance(name, generate_task(name, participant_count=1))
    instance = instance.select(np.zeros(200, int))
    bounds = np.array([(p.lower, p.upper) for p in instance.free_parameters]).T * instance.scales
    points = np.where(np.random.default_rng(0).random((200, bounds.shape[1])) < 0.5, *bounds)

    assert np.isfinite(compute_log_likelihoods(instance, points)).all()


@pytest.mark.parametrize(
    ("name", "task", "column", "value", "message"),
    [
        ("hgf", "kalman", "state", "", "two options in each state"),
        ("prospect", "prospect", "probability", (50, 100), "probability <= 1"),
        ("prospect", "prospect", "gain", (-1, 0), "gain >= 0"),
        ("hyperbolic", "hyperbolic", "delay", (0, -1), "delay >= 0"),
        ("change_point", "change_point", "outcome_sd", 0, "outcome_sd > 0"),
        ("rlwm", "rlwm", "set_size", 0, "set_size >= 1"),
    ],
)
def test_unsuitable_trials_raise_a_model_error(name, task, column, value, message):
    table = generate_task(task)
    instance = create_instance(name, table.assign(**{column: [value] * len(table)}))

    with pytest.raises(ModelError, match=message):
        instance.compute_log_probabilities(instance.prior_point)
