"""A PyMC multilevel model of regional effects, with crossed participant and region terms.

Participant i's effect in region r is x_i'(β + b_r) + u_i + e_ir. The regions' offsets b_r share a
normal prior, which pools them partially; u_i is integrated out. Priors apply to effects divided
by their root mean square, so they do not depend on units: β ~ N(0, 2.5²), and half-N(0, 1) for
the standard deviations of b, u and each region's e.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.stats import mcmc
from putamen.pipeline.stats.samples import Comparison, build_comparison


def regional_model(effects: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Estimate each region's group mean, with partial pooling across regions.

    Parameters
    ----------
    effects : DataFrame of shape (n_participants, n_regions)
        Each participant's effect in each region, in any one unit. NaN marks a missing value.
    seed : int, default 0
        The seed of the sampler.

    Returns
    -------
    DataFrame with a row for each column of ``effects``, in the same order
        ``region``; ``estimate`` (the posterior median), ``lower`` and ``upper`` (the 95% credible
        interval), in the unit of ``effects``; ``probability`` of a positive mean; and the
        sampler's ``r_hat`` and ``divergences``.

    Raises
    ------
    ValueError
        If there are fewer than three participants.
    """
    samples = build_comparison([np.arange(len(effects))])
    rng = np.random.default_rng(seed)
    return fit_regional_model(effects.to_numpy(float), list(effects), samples, rng)


def fit_regional_model(
    means: Floats, regions: list[str], samples: Comparison, rng: np.random.Generator
) -> pd.DataFrame:
    """Sample the tested coefficient in each region.

    Parameters
    ----------
    means : ndarray of shape (n_participants, n_regions)
        NaN marks a missing value.
    regions : list of str
    samples : sequence of GroupSample
        Two samples are fitted separately, and the second is subtracted from the first.
    rng : Generator

    Returns
    -------
    DataFrame
        As in `regional_model`.
    """
    contrast_draws = np.zeros(len(regions))
    total_divergence_count = 0
    for sample, sign in zip(samples, (1, -1), strict=False):
        effects = means[sample.rows]
        scale = np.sqrt(np.nanmean(effects**2))
        model = _compile_regional_model(sample.design.shape[1], len(regions)).with_data(
            design=sample.design,
            effects=np.nan_to_num(effects / scale),
            present=np.isfinite(effects).astype(float),
        )
        draws, divergence_count = mcmc.sample_variable(model, "tested", rng)
        contrast_draws = contrast_draws + sign * scale * draws
        total_divergence_count += divergence_count
    summary = mcmc.summarize_draws(contrast_draws, total_divergence_count)
    summary.insert(0, "region", regions)
    return summary


@cache
def _compile_regional_model(regressor_count: int, region_count: int) -> Any:
    """Compile one model for any number of participants: compiling takes longer than sampling."""
    import pymc as pm

    with pm.Model() as model:
        design = pm.Data("design", np.ones((2, regressor_count)))
        effects = pm.Data("effects", np.zeros((2, region_count)))
        present = pm.Data("present", np.ones((2, region_count)))
        pooled_mean = pm.Normal("pooled_mean", 0, 2.5, shape=(regressor_count, 1))
        region_sd = pm.HalfNormal("region_sd", 1, shape=(regressor_count, 1))
        region_z = pm.Normal("region_z", shape=(regressor_count, region_count))
        coefficients = pooled_mean + region_sd * region_z
        pm.Deterministic("tested", coefficients[0])
        participant_sd = pm.HalfNormal("participant_sd", 1)
        noise_sd = pm.HalfNormal("noise_sd", 1, shape=region_count)
        # Each participant's covariance is diagonal plus a constant: Sherman-Morrison inverts it.
        residuals = effects - (design[:, :, None] * coefficients).sum(axis=1)
        precision = present / noise_sd**2
        denominator = 1 + participant_sd**2 * precision.sum(axis=1)
        correction = participant_sd**2 * (precision * residuals).sum(axis=1) ** 2 / denominator
        quadratic_form = (precision * residuals**2).sum() - correction.sum()
        log_determinant = (
            pm.math.log(denominator).sum() + 2 * (present * pm.math.log(noise_sd)).sum()
        )
        pm.Potential("likelihood", -(quadratic_form + log_determinant) / 2)
    return mcmc.compile_model(model)
