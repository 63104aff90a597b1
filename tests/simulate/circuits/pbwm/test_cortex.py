import numpy as np
import pytest

from putamen.simulate.circuits.neuron import build_rate_table
from putamen.simulate.circuits.pbwm.cortex import (
    create_cortex,
    run_minus_phase,
    run_plus_phase,
    select_response,
)
from putamen.simulate.circuits.pbwm.settings import Settings

TABLE = build_rate_table()


def step_reference_layer(rates, g_e, gi):
    g_i = gi * (max(g_e.mean() - 0.1, 0) + 0.5 * rates.mean())
    return (
        rates
        + (np.interp(g_e - 0.5 * g_i - 0.04, np.linspace(-0.05, 2, len(TABLE)), TABLE) - rates)
        / 3.3
    )


def enhance_contrast(weights):
    return 1 / (1 + ((1 - weights) / weights) ** 6)


def update_reference_weights(weights, change):
    return weights + 0.04 * change * np.where(change > 0, 1 - weights, weights)


@pytest.mark.parametrize("seed", range(3))
def test_run_minus_and_plus_phase_match_numpy_reference(seed):
    cortex = create_cortex(6, 49, 4, np.random.default_rng(seed))
    cortex.hidden_gains[[0, 2, 5]] = 0.25, 0.25, 0.5
    cortex.direct_gains[[0, 5]] = 1 / 3, 2 / 3
    cortex.inputs[[0, 2, 5]] = 0.95
    projections = cortex.to_hidden, cortex.to_output, cortex.reciprocal
    to_hidden, to_output, reciprocal = (projection.weights.copy() for projection in projections)

    hidden_input = 0.85 * cortex.hidden_gains @ enhance_contrast(to_hidden)
    hidden = np.zeros(49)
    output = np.zeros(4)
    time_course = [np.zeros(4)]
    for _ in range(30):
        output_excitation = 0.5 * enhance_contrast(
            reciprocal
        ) @ hidden / 7 + 0.5 * cortex.direct_gains @ enhance_contrast(to_output)
        hidden = step_reference_layer(
            hidden, hidden_input + 0.15 * output @ enhance_contrast(reciprocal), 2.0
        )
        output = step_reference_layer(output, output_excitation, 1.6)
        time_course.append(output)
    target = np.array([0, 0, 0.95, 0])
    hidden_plus = hidden
    for _ in range(15):
        hidden_plus = step_reference_layer(
            hidden_plus, hidden_input + 0.15 * target @ enhance_contrast(reciprocal), 2.0
        )

    latency, _, _ = run_minus_phase(cortex, np.ones(4, bool), Settings(), TABLE)
    np.testing.assert_allclose(cortex.output.rates, output, atol=1e-4)
    assert np.ceil(latency) == np.argmax(np.max(time_course, axis=1) > 0.5)
    response, conflict = select_response(cortex.output, np.ones(4, bool))
    assert response == output.argmax()
    assert conflict == pytest.approx(
        np.delete(output_excitation, response).max() / output_excitation[response], 1e-3
    )
    assert select_response(cortex.output, np.arange(4) != response)[0] != response

    run_plus_phase(cortex, 2, Settings(), TABLE)
    expected = (
        update_reference_weights(to_hidden, np.outer(cortex.inputs, hidden_plus - hidden)),
        update_reference_weights(to_output, np.outer(cortex.inputs, target - output)),
        update_reference_weights(
            reciprocal, np.outer(target, hidden_plus) - np.outer(output, hidden)
        ),
    )
    for projection, weights in zip(projections, expected, strict=True):
        np.testing.assert_allclose(projection.weights, weights, atol=1e-5)
        np.testing.assert_allclose(
            projection.effective_weights, enhance_contrast(projection.weights)
        )
