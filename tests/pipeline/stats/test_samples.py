import numpy as np
import pytest

from putamen.pipeline.stats.samples import NotEstimableError, build_comparison


def test_build_comparison_rejects_covariate_that_separates_groups():
    covariates = np.repeat([[0.0], [1.0]], 6, axis=0)
    with pytest.raises(NotEstimableError, match="collinear with the tested effect"):
        build_comparison([np.arange(6), np.arange(6, 12)], covariates)


def test_build_comparison_rejects_constant_predictor():
    with pytest.raises(NotEstimableError, match=r"zero variance \(n=6\)"):
        build_comparison([np.arange(6)], predictor=np.ones(6))
