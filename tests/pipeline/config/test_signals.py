import tomllib
from pathlib import Path

import numpy as np
import pytest

from putamen.pipeline.config.expressions import parse_linear_expression
from putamen.pipeline.config.study_file import format_study, parse_study
from putamen.pipeline.errors import InputError

BANDIT = 'decisions = { choice = "c", outcome = "o" }\n'


def parse_text(text):
    return parse_study(tomllib.loads(f'task = "x"\n{text}'), Path())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("value - unchosenValue", {"value": 1, "unchosenValue": -1}),
        (" -(a − 3 * b) / 2", {"a": -0.5, "b": 1.5}),
        ("1 - choiceProbability", {"choiceProbability": -1}),
        ("a * (1 + 1) + b - b", {"a": 2}),
    ],
)
def test_parse_linear_expression_returns_weights(expression, expected):
    assert parse_linear_expression(expression) == expected


def test_parse_linear_expression_recovers_random_weights():
    for a, b, c, d in np.random.default_rng(0).normal(size=(20, 4)):
        weights = parse_linear_expression(f"{a} * (x - y * {b}) / {c} + {d} * x")
        assert weights == pytest.approx({"x": a / c + d, "y": -a * b / c})


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a * b", "not linear"),
        ("abs(a)", "not linear"),
        ("a ** 2", "not linear"),
        ("1 / a", "not linear"),
        ("a / 0", "not linear"),
        ("a.b", "not linear"),
        ("a - a", "constant"),
        ("2a", "not an expression"),
        ("", "not an expression"),
        ("1e999 * a", "not finite"),
        ("a + " * 99 + "a", "limit"),
    ],
)
def test_parse_linear_expression_rejects_invalid_input(expression, message):
    with pytest.raises(ValueError, match=message):
        parse_linear_expression(expression)


def test_study_combines_default_expression_and_column_signals():
    study = parse_text(
        BANDIT + '[signals]\nvalue = false\nspeed = "rt"\n'
        'gap = { model = "value - unchosenValue", period = "outcome" }'
    )
    assert study.model_signals == {
        "predictionError": {"predictionError": 1},
        "gap": {"value": 1, "unchosenValue": -1},
    }
    assert study.supplied_signals == {"speed": "rt"}
    assert study.signal_periods == {
        "predictionError": "outcome",
        "speed": "choice",
        "gap": "outcome",
    }
    assert parse_study(tomllib.loads(format_study(study)), Path()) == study


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BANDIT, ["value", "predictionError"]),
        (BANDIT + 'signals.value = "q"', []),
        (BANDIT + 'signals.value.model = "unchosenValue"', ["value", "predictionError"]),
        ('decisions = { response = "r", outcome = "o" }', ["value", "predictionError"]),
        ('decisions.choice = "c"\nsignals.gain = "g"', []),
        ('decisions.outcome = "o"\nsignals.gain = "g"\nmodels.compare = "single+lapse"', []),
    ],
)
def test_model_signals_follow_the_task(text, expected):
    study = parse_text(text)
    assert list(study.model_signals) == expected
    assert study.fits_models == bool(expected)
    assert parse_study(tomllib.loads(format_study(study)), Path()).fits_models == bool(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANDIT + "signals.surprise = false", "only default signals"),
        (BANDIT + "signals.value = true", "signals.value is True"),
        (BANDIT + 'signals.a = { model = "a * b" }', "signals.a.model: 'a . b' is not linear"),
        (BANDIT + 'signals.a = { model = "a", column = "b" }', "exactly one"),
        (BANDIT + 'signals = { value = "q", a.model = "value" }', "replaces the fit"),
        (BANDIT + 'signals = { gap.model = "value", averageGap = "g" }', "'averageGap' is in use"),
        ('decisions = { choice = "c", response = "r" }', "not both"),
        ('decisions.choice = "c"', "prospect"),
        ('decisions.outcome = "o"', "pavlovian"),
        ('decisions = { choice = "c", second_stage.choice = "d" }', "second_stage.state is miss"),
    ],
)
def test_parse_study_rejects_invalid_signals(text, message):
    with pytest.raises(InputError, match=message):
        parse_text(text)
