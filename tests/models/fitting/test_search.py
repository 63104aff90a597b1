import numpy as np
import pandas as pd
import pytest
from support.agents import create_bandit, create_clear_learners, create_guessers, simulate_agents
from support.likelihood_gaps import LOG_LIKELIHOOD_TOLERANCE
from support.reference_q_learning import (
    build_parameter_vector,
    encode_reference_trials,
    run_reference_loop,
)

from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import Model, parse_model_name
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.instance import ModelInstance

# Simulated choices of left and right, in capitals if rewarded, and their global maximum.
NARROW_MAXIMA = {
    "beta and the bias near their bounds": (
        "double",
        "LLLLlLLllLLLLlllLLLLllRRRrlLlRRlRRRRRRRRrrLLLLLLlLLLLLLLLLLLlLlllRRRRRRrRRRRRRRR",
        (0.005331, 0.0727, 100.0, 19.3),
    ),
    "a rate just short of 1": (
        "double",
        "LLrLLLLLLlrLLLLLlrrrRrrlRRRRRRRrRRRRRRrRrLLlrrRrrLLLLLlLlRrLLlRRRRRRRRRrRRrRRRrR",
        (0.0307, 0.9523, 100.0, -1.298),
    ),
    "a slope that a rate of 1 hides": (
        "double",
        "rrrrllLLLLLrllLLLLLLlLlRRRRLRRRRRrRrlRLRLLrrLrLlLrLLLrLLrLllllRRRRrrrRrRRRRRRRRR",
        (0.9317, 0.1519, 4.925, -1.142),
    ),
    "the ridge's far end": (
        "double",
        "LLLLLrLlLLLLlLLLlllLlrRRrRRRRRRRRRrrRRRRrrLLLLlLLLLLLLLLlLLlLllRRrlrRRRrLlRrRRRR",
        (0.01757, 0.063, 100.0, 0.2887),
    ),
    "a second peak along one rate": (
        "zero",
        "rLLLlRrLLLLlrRrLLlrrRRRRRRrLlRRRRrrrlrRRrrRRRrrrLLLLLLLLlRRrRRRrrRrRrRRrllRRRRRR",
        (0.2928, 50.56, -5.154),
    ),
    "a threshold with lapses": (
        "single+lapse",
        "rrRrrrLrrrrrrrLrRrrrRRRRRRlRRRrRRRlrLrRlrrrLrRLrrrrRrrrLlrrrRRRlRRRlRlRllRRRRlRR",
        (0.6596, 18.81, 0.3909, -20.0),
    ),
    "many such thresholds": (
        "double+lapse",
        "rRrrLrRrlRrrLrrrRrrrRRrlRRRRlRlRrrRRRlLlrrrrrrLrRrRrRRrrLrrrLRllrrrRRRRrrrRlRrrr",
        (0, 0.06292, 72.66, 0.2857, -20.0),
    ),
}


@pytest.mark.parametrize("kind", NARROW_MAXIMA)
def test_search_finds_narrow_maximum(kind):
    model, letters, optimum = NARROW_MAXIMA[kind]
    table = pd.DataFrame({"choice": list(letters.lower()), "options": [("l", "r")] * len(letters)})
    table["outcome"] = [float(letter.isupper()) for letter in letters]
    table = table.assign(participant_id="sub-1", state="", reset=False)
    instance = ModelInstance(encode_choices(table), parse_model_name(model))
    optimum_vector = build_parameter_vector(dict(zip(instance.free_names, optimum, strict=True)))
    expected = run_reference_loop(
        optimum_vector, encode_reference_trials(table, start=0.5, middle=0.5)
    )[0]
    assert fit_maximum_likelihood(instance).log_likelihood[0] == pytest.approx(
        expected, abs=LOG_LIKELIHOOD_TOLERANCE
    )


@pytest.mark.parametrize("model", ["double", "single+lapse"])
def test_search_is_independent_of_other_participants(model):
    decisions = simulate_agents(create_bandit(), create_guessers(3) + create_clear_learners(2), 0)
    instance = ModelInstance(encode_choices(decisions), parse_model_name(model))
    subset = np.array([4, 1])
    cohort_fit = fit_maximum_likelihood(instance)
    subset_fit = fit_maximum_likelihood(instance.select(subset))
    np.testing.assert_array_equal(cohort_fit.points[subset], subset_fit.points)


def test_search_accepts_model_without_free_parameters():
    table = simulate_agents(create_bandit(), create_clear_learners(1), 0)
    held = {"alpha": 0.3, "beta": 3, "lapse": 0.1}
    fit = fit_maximum_likelihood(ModelInstance(encode_choices(table), Model("known", (), held)))
    expected = run_reference_loop(
        build_parameter_vector(held), encode_reference_trials(table, start=0.5, middle=0.5)
    )[0]
    assert fit.log_likelihood[0] == pytest.approx(expected)
