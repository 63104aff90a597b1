from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from putamen.pipeline.stats.tfce import build_adjacency, compute_tfce


@given(st.integers(0, 1000), st.floats(0, 1))
def test_compute_tfce_matches_labeling_at_every_height(seed, smoothing):
    rng = np.random.default_rng(seed)
    mask = rng.random((7, 6, 5)) > 0.15
    volume = ndimage.gaussian_filter(rng.normal(size=mask.shape), smoothing)
    volume = mask * np.round(4 * volume / volume.std()) / 4
    expected = np.zeros(mask.shape)
    for sign, height in product((1, -1), np.arange(0.25, 6, 0.25)):
        labels, _ = ndimage.label(sign * volume >= height)
        extent = np.bincount(labels.ravel())[labels] * (labels > 0)
        expected += sign * np.sqrt(extent) * (height**3 - (height - 0.25) ** 3) / 3
    actual = compute_tfce(volume[mask].astype("f4"), build_adjacency(mask))
    np.testing.assert_allclose(actual, expected[mask], atol=1e-9)
