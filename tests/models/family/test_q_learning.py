import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.learning import (
    MODELS,
    RULES,
    START,
    create_irregular_instance,
    create_irregular_table,
    draw_point,
)
from support.reference_q_learning import (
    build_parameter_vector,
    encode_reference_trials,
    run_reference_loop,
)

from putamen.models.choice_rules import compute_clipped_exp
from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import Model, parse_model_name
from putamen.models.instance import ModelInstance

seeds = st.integers(0, 10_000)


@given(seeds, st.sampled_from(MODELS), st.integers(2, 4))
def test_q_learning_matches_reference_loop(seed, model, n_options):
    table = create_irregular_table(seed, n_options)
    instance = create_irregular_instance(table, model)
    point = draw_point(instance, seed)
    point[[name in ("bias_2", "bias_3") for name in instance.free_names]] = 0
    parameters = dict(zip(instance.free_names, point, strict=True))
    parameters["bias"] = parameters.get("bias_1", parameters.get("bias"))

    trials = encode_reference_trials(table, start=START, middle=instance.outcome_midpoint, **RULES)
    expected, values, errors = run_reference_loop.py_func(
        build_parameter_vector(parameters), trials
    )

    signals = instance.compute_signals(point)
    assert instance.compute_log_probabilities(point).sum() == pytest.approx(expected, rel=1e-9)
    np.testing.assert_allclose(signals["value"], values, atol=1e-9)
    np.testing.assert_allclose(signals["predictionError"], errors, atol=1e-9)
    assert list(signals.index) == list(table.index[table["choice"].notna()])


def test_encode_choices_separates_interleaved_participants():
    tables = [create_irregular_table(1, 2), create_irregular_table(2, 3)]
    model = parse_model_name("double+perseveration", bias=False)

    def compute_probabilities(table):
        instance = ModelInstance(encode_choices(table, initial_value=START), model)
        point = np.array([0.4, 0.2, 0.03, 0.5])
        return instance.compute_signals(point)["choiceProbability"].to_numpy()

    interleaved = pd.concat(tables).sort_index(kind="stable")
    np.testing.assert_allclose(
        compute_probabilities(interleaved),
        np.concatenate([compute_probabilities(item) for item in tables]),
    )


def test_compute_clipped_exp_matches_numpy():
    x = np.linspace(-100, 600, 3001)
    np.testing.assert_allclose([compute_clipped_exp(item) for item in x], np.exp(x), rtol=1e-13)


@pytest.mark.parametrize("n_options", [2, 3])
def test_simulate_follows_likelihood(n_options):
    """If they do, each choice's probability p has E[1 / p] equal to the number of options."""
    instance = create_irregular_instance(create_irregular_table(3, n_options)).select(
        np.zeros(400, int)
    )
    point = draw_point(instance, 3)
    point[instance.free_names.index("lapse")] = 0.3
    rng = np.random.default_rng(0)
    schedule = rng.choice([-20.0, 80.0], instance.choices.decisions.options.shape)

    simulated = instance.simulate(point, schedule, rng)[0]

    inverse = np.exp(-ModelInstance(simulated, instance.model).compute_log_probabilities(point))
    assert abs(inverse.mean() - n_options) < 4 * inverse.std() / np.sqrt(inverse.size)
    np.testing.assert_array_equal(
        simulated.decisions.outcomes, simulated.decisions.get_chosen(schedule)
    )


def test_no_reward_coding_equals_recoding_the_outcomes():
    table = create_irregular_table(4).assign(outcome=lambda t: (t["outcome"] > 0) * 1.0)
    model = parse_model_name("double")
    point = np.array([0.3, 0.6, 2, 0.1])
    coded = ModelInstance(encode_choices(table, initial_value=0), model.recode(-1))
    recoded = ModelInstance(
        encode_choices(table.assign(outcome=2 * table["outcome"] - 1), initial_value=0), model
    )
    pd.testing.assert_frame_equal(*(p.compute_signals(point) for p in (coded, recoded)))


def test_parse_model_name_ignores_term_order_and_rejects_unknown_terms():
    assert parse_model_name("single+pavlovian + lapse") == parse_model_name(
        "single+lapse+pavlovian"
    )
    with pytest.raises(ValueError, match="did you mean 'perseveration'"):
        parse_model_name("single+perseverance")
    with pytest.raises(ValueError, match="needs a model with values"):
        parse_model_name("none+forgetting")
    with pytest.raises(ValueError, match="no parameter 'gamma'"):
        ModelInstance(encode_choices(create_irregular_table(0)), Model("mine", ("gamma",)))
