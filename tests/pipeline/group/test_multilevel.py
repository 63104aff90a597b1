import numpy as np
import pandas as pd
import pytest
from scipy import stats

from putamen.pipeline.group.multilevel import regional_model


@pytest.mark.slow
def test_regional_model_pools_regions_and_preserves_order():
    rng = np.random.default_rng(3)
    true_means = np.array([0, 0.2, 0.4, 0.6, 0.8, 1.5])
    effects = 100 * (true_means + rng.normal(size=(40, 6)) + 0.5 * rng.normal(size=(40, 1)))
    effects[:5, 0] = np.nan
    result = regional_model(pd.DataFrame(effects))
    sample_means = np.nanmean(effects, axis=0)
    assert result["r_hat"].max() < 1.02
    assert result["estimate"].std(ddof=0) < sample_means.std()
    np.testing.assert_allclose(result["estimate"], sample_means, atol=15)
    posterior_sds = (result["upper"] - result["lower"]) / 3.92
    np.testing.assert_allclose(posterior_sds, stats.sem(effects, nan_policy="omit"), rtol=0.2)
