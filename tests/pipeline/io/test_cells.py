import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from putamen.pipeline.io.cells import (
    match_label,
    normalize_label,
    parse_number,
    parse_plain_numbers,
)


@pytest.mark.parametrize(
    ("label", "canonical"),
    [
        *((spelling, "1") for spelling in (1, 1.0, "1.000", " +1 ", "1.0e+00", "１")),
        *((label, label) for label in ("000110", "10", "1e3", "1_0", "12345678901234567891")),
        ("-0.0", "0"),
        ("−0.50", "-0.5"),
        ("cafe\u0301", "café"),
    ],
)
def test_normalize_label_returns_canonical_form(label, canonical):
    assert normalize_label(label) == canonical


def test_parse_number_distinguishes_numbers_missing_values_and_invalid_text():
    assert [parse_number(text) for text in ("1e-3", "−2", "0,5", "TRUE")] == [0.001, -2, 0.5, 1]
    for text in ("", "n/a", "NA", "NaN"):
        assert math.isnan(parse_number(text))
    for text in ("inf", "1e999", "1_0", "1.2.3", "-", "5%"):
        assert parse_number(text) is None


@given(
    st.lists(
        st.text("019.e-+_ ", max_size=5)
        | st.floats().map(str)
        | st.sampled_from(["n/a", "-nan", "Infinity", "0x1p3", "1d3", "1e-999", "1e999", "１"]),
        max_size=3,
    )
)
def test_parse_plain_numbers_matches_parse_number(texts):
    vectorized = parse_plain_numbers(np.array(texts, object))
    if vectorized is not None:
        assert str(vectorized.tolist()) == str([parse_number(text) for text in texts])


def test_match_label_is_case_sensitive_only_for_short_codes():
    assert match_label("Choice_2", "choice_*")
    assert match_label("WIN", "win")
    assert match_label("True", 1)
    assert not match_label("a", "A")
    assert match_label("a", "A", "ignore")
    assert not match_label("WIN", "win", "keep")
    assert match_label("", "n/a")
    assert not match_label("", "*")
