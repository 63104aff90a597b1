"""The expectation in a prediction error, against the quantity that each model subtracts."""

import numpy as np
import pytest
from support.reference_tasks import extract_inputs, generate_task

from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import parse_model_name
from putamen.models.instance import ModelInstance
from putamen.pipeline.behaviour.expectations import compute_expected_outcomes

pytestmark = pytest.mark.slow


def compute_signals(name, table):
    choices = encode_choices(table, inputs=extract_inputs(table))
    instance = ModelInstance(choices, parse_model_name(name, bias=False))
    slot_values = instance.fill_slots(instance.prior_point)
    signals = instance.compute_slot_signals(slot_values)
    errors = signals["predictionError"]
    return signals.assign(expected=compute_expected_outcomes(instance, slot_values, errors))


@pytest.mark.parametrize(
    ("name", "signal", "scale"),
    [
        ("two_step", "secondValue", 1),
        ("kalman", "value", 1),
        ("change_point", "value", 1),
        ("hmm", "value", 10),
        ("hgf", "value", 10),
        ("rlwm", "value", 10),
    ],
)
def test_expectation_is_the_subtracted_signal_in_the_outcomes_unit(name, signal, scale):
    table = generate_task(name, 2, 60)
    signals = compute_signals(name, table.assign(outcome=10 * table["outcome"]))
    signals = signals.dropna(subset="predictionError")
    assert signals["expected"].notna().all()
    np.testing.assert_allclose(signals["expected"], scale * signals[signal], atol=1e-8)


def test_expectation_excludes_the_curvature_of_utility():
    signals = compute_signals("pvl_delta", generate_task("pvl_delta", 2, 60))
    assert signals["expected"].corr(signals["value"]) == pytest.approx(1, abs=1e-10)
