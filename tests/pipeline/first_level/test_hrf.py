import numpy as np
import pytest
from nilearn.glm.first_level import compute_regressor

from putamen.pipeline.first_level.hrf import HRF_TIME_SCALES, compute_event_regressors


def compute_regressor_of_event(times, onset, duration):
    return compute_event_regressors(times, np.array([onset]), np.array([duration])).toarray()[:, 0]


@pytest.mark.parametrize(("onset", "duration"), [(3.3, 1.0), (-4.0, 2.5), (10.0, 45.0)])
def test_boxcars_match_nilearn(onset, duration):
    times = 0.7 + 2.0 * np.arange(50)
    expected = compute_regressor(([onset], [duration], [1]), "spm", times, oversampling=1000)[0][
        :, 0
    ]
    assert compute_regressor_of_event(times, onset, duration) == pytest.approx(expected, abs=1e-3)


def test_impulse_is_a_brief_event_of_unit_area_at_any_repetition_time():
    for tr in (0.5, 2.8):
        times = tr * np.arange(70)
        assert compute_regressor_of_event(times, 5, 0) == pytest.approx(
            compute_regressor_of_event(times, 5, 1e-4) / 1e-4, abs=1e-4
        )
        assert tr * compute_regressor_of_event(times, 5, 0).sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("time_scale", HRF_TIME_SCALES)
def test_time_scale_stretches_the_canonical_hrf_and_its_derivative(time_scale):
    times = 0.4 + 1.5 * np.arange(60)
    onsets = np.array([-3.0, 7.3, np.nan, 20.0, 88.0])
    durations = np.array([1.0, 0.0, np.nan, 12.0, 2.0])
    timing = onsets / time_scale, durations / time_scale
    early, canonical, late = (
        compute_event_regressors(times / time_scale + shift, *timing).toarray()
        / np.where(durations > 0, 1, time_scale)
        for shift in (0.5, 0, -0.5)
    )
    for basis_index, expected in enumerate([canonical, early - late]):
        actual = compute_event_regressors(times, onsets, durations, time_scale, basis_index)
        assert actual.toarray() == pytest.approx(expected, abs=1e-9)
        assert not actual.toarray()[:, 2].any()
