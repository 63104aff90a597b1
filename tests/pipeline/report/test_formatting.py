import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import build_table


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((0.3912, 0.3011, 0.4813), "0.39 [0.30, 0.48]"),
        ((-0.001, -0.36, 0.35), "0.00 [−0.36, 0.35]"),
        ((3.01, 0.367, 10.8), "3.0 [0.4, 10.8]"),
        ((-0.08, -0.15, -0.002), "−0.080 [−0.150, −0.002]"),
        ((1234.5, 1100, 1370), "1,234 [1,100, 1,370]"),
        ((0.5, -np.inf, 2), "0.500 [−∞, 2]"),
        ((-0.198, -175.5, 0.047), "−0.20 [−175.50, 0.05]"),
        ((0.198, -0.047, 175.5), "0.20 [−0.05, 175.50]"),
        ((-50, -175.5, 0.047), "−50.00 [−175.50, 0.05]"),
        ((0.2, -175, 180), "0.2 [−175.0, 180.0]"),
        ((0, 0, 3), "0.0 [0.0, 3.0]"),
        ((0.25, np.nan, np.nan), "0.250"),
    ],
)
def test_format_interval_chooses_decimals(values, text):
    assert formatting.format_interval(*values) == text


@given(st.floats(-1e4, 1e4), st.floats(1e-5, 1e3))
def test_format_interval_rounds_by_at_most_a_twentieth_of_width(centre, half_width):
    values = (centre, centre - half_width, centre + half_width)
    parts = formatting.format_interval(*values).replace("−", "-").split()
    parsed = [float(part.strip("[]").replace(",", "")) for part in parts]
    np.testing.assert_allclose(parsed, values, rtol=0, atol=0.1001 * half_width)


def test_format_functions_return_display_text():
    assert formatting.format_group_name("learnersVsNonlearners") == "learners − nonlearners"
    assert formatting.capitalize_word(formatting.format_region_name("vmpfc")) == "vmPFC"
    assert formatting.capitalize_word("seed.nii.gz") == "seed.nii.gz"
    assert formatting.format_p_clause(0.0004) == "p < 0.001"


def test_build_table_keeps_small_numbers_and_drops_empty_columns():
    frame = pd.DataFrame({"aic": [101.34, 103.0], "tiny": [1e-5, 2e-4], "p": 1e-9, "none": np.nan})
    (block,) = build_table("", frame)
    assert block.headers == ["aic", "tiny", "p"]
    assert [cell.text for cell in block.rows[1]] == ["103.0", "0.000200", "< 0.001"]
