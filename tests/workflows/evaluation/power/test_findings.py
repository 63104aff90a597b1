import numpy as np
import pytest

from putamen.workflows.evaluation.power.findings import LIMBIC_COUPLING, VALUE, ThresholdedMap


@pytest.mark.parametrize(
    ("finding", "scores", "is_significant", "expected"),
    [
        (VALUE, [6.0, 5.0], True, True),
        (VALUE, [5.0, 6.0], True, False),
        (LIMBIC_COUPLING, [-5.0, -6.0], True, True),
        (LIMBIC_COUPLING, [5.0, -6.0], True, False),
        (VALUE, [3.0, 1.0], False, False),
    ],
)
def test_detects_finding_requires_peak_in_true_region_only_for_signals(
    finding, scores, is_significant, expected
):
    in_true_region = np.array([True, False])
    group_map = ThresholdedMap(np.array(scores), np.full(2, is_significant), in_true_region)
    assert group_map.detects_finding(finding) == expected
