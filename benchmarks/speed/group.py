"""Permutation tests beside nilearn, and bootstrap mediation beside pingouin, in CPU seconds.

python -m speed.group

nilearn is timed at two small numbers of permutations and extrapolated along the line through them.
"""

import warnings

import nibabel as nib
import numpy as np
import pandas as pd
import pingouin
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy.ndimage import gaussian_filter

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.mediation.tables import mediate
from putamen.pipeline.stats.permutation import (
    PermutationResult,
    generate_sign_flips,
    run_max_statistic_test,
    run_tfce_test,
)
from putamen.pipeline.stats.samples import build_comparison
from putamen.pipeline.stats.tfce import build_adjacency, compute_tfce
from speed.timing import measure_cpu_time

PERMUTATIONS = 10_000
"""nilearn's default, and the number of bootstrap resamples."""


def simulate_maps(
    participant_count: int, shape: tuple[int, ...], seed: int = 0
) -> tuple[Floats, Mask]:
    """Return maps of shape (n_participants, n_voxels) with a central effect, and their mask."""
    radius = np.sqrt(sum(axis**2 for axis in np.ix_(*(np.linspace(-1, 1, n) for n in shape))))
    mask = radius <= 1
    rng = np.random.default_rng(seed)
    noise = np.stack(
        [gaussian_filter(rng.normal(size=shape), 1.3)[mask] for _ in range(participant_count)]
    )
    return (noise / noise.std() + (radius[mask] < 0.2)).astype(np.float32), mask


def run_putamen_test(
    maps: Floats, permutation_count: int, mask: Mask | None = None
) -> PermutationResult:
    samples = build_comparison([np.arange(len(maps))])
    flips = generate_sign_flips(samples, len(maps), permutation_count, np.random.default_rng(0))
    if mask is None:
        return run_max_statistic_test(maps, None, samples, flips)
    return run_tfce_test(maps, None, samples, flips, mask)


def run_nilearn_test(
    maps: Floats, permutation_count: int, mask: Mask | None = None
) -> dict[str, Floats]:
    tfce_options = {}
    if mask is not None:
        masker = NiftiMasker(nib.Nifti1Image(mask.astype(np.uint8), np.eye(4))).fit()
        tfce_options = {"tfce": True, "masker": masker}
    ones = np.ones((len(maps), 1))
    return permuted_ols(
        ones, maps, model_intercept=False, n_perm=permutation_count, random_state=0, **tfce_options
    )


def extrapolate_nilearn_time(
    maps: Floats, counts: tuple[int, int], target_count: int, mask: Mask | None
) -> tuple[dict[str, Floats], float]:
    (_, short_seconds), (result, long_seconds) = (
        measure_cpu_time(run_nilearn_test, maps, permutation_count, mask)
        for permutation_count in counts
    )
    return result, long_seconds + (long_seconds - short_seconds) / (counts[1] - counts[0]) * (
        target_count - counts[1]
    )


def compare_max_t(participant_count: int, shape: tuple[int, ...]) -> tuple[str, float, float]:
    maps, _ = simulate_maps(participant_count, shape)
    actual, seconds = measure_cpu_time(run_putamen_test, maps, PERMUTATIONS)
    peer, peer_seconds = extrapolate_nilearn_time(maps, (50, 300), PERMUTATIONS, None)
    np.testing.assert_allclose(actual.t, peer["t"][0], atol=1e-3)
    # Each of nilearn's maxima should be a typical draw from our null distribution.
    peer_median_z = np.interp(np.median(peer["h0_max_t"]), np.sort(actual.t), np.sort(actual.score))
    assert abs((actual.maxima < peer_median_z).mean() - 0.5) < 0.1
    return f"maximum t, {maps.shape}, {PERMUTATIONS} flips", seconds, peer_seconds


def compare_tfce(
    participant_count: int, shape: tuple[int, ...], permutation_count: int
) -> tuple[str, float, float]:
    maps, mask = simulate_maps(participant_count, shape)
    actual, seconds = measure_cpu_time(run_putamen_test, maps, permutation_count, mask)
    peer, peer_seconds = extrapolate_nilearn_time(maps, (1, 4), permutation_count, mask)
    # nilearn enhances t where we enhance z, so the enhancement is compared on t.
    enhanced = compute_tfce(actual.t.astype(np.float32), build_adjacency(mask))
    assert np.corrcoef(np.abs(enhanced), np.abs(peer["tfce"][0]))[0, 1] > 0.999
    return f"TFCE, {maps.shape}, {permutation_count} flips", seconds, peer_seconds


def compare_mediation(row_count: int, covariate_count: int) -> tuple[str, float, float]:
    rng = np.random.default_rng(0)
    x, m_residual, y_residual, *covariate_columns = rng.normal(
        size=(3 + covariate_count, row_count)
    )
    names = [f"z{number}" for number in range(covariate_count)]
    table = pd.DataFrame({"x": x, "m": x + m_residual, "y": x + m_residual + y_residual})
    table = table.assign(**dict(zip(names, covariate_columns, strict=True)))
    runs = [
        measure_cpu_time(lambda: mediate(table, "x", "m", "y", covariates=names)) for _ in range(5)
    ]
    peer, peer_seconds = measure_cpu_time(
        lambda: pingouin.mediation_analysis(
            table, x="x", m="m", y="y", covar=names or None, n_boot=PERMUTATIONS, seed=0
        )
    )
    actual = runs[0][0].iloc[-1]
    expected = peer.iloc[-1]
    np.testing.assert_allclose(actual["estimate"], expected["coef"], rtol=1e-8)
    bounds = expected.filter(like="CI").to_numpy(float)
    assert np.abs(actual[["lower", "upper"]] - bounds).max() < 0.15 * np.ptp(bounds)
    seconds = float(np.median([run_seconds for _, run_seconds in runs]))
    return f"mediation, {row_count} rows, {covariate_count} covariates", seconds, peer_seconds


def main() -> None:
    warnings.simplefilter("ignore")
    small_maps, mask = simulate_maps(6, (5, 5, 5))
    for tfce_mask in (None, mask):
        run_putamen_test(small_maps, 10, tfce_mask)  # Load the compiled code.
    small = (20, (30, 36, 30))
    large = (54, (72, 88, 72))
    rows = [
        *(compare_max_t(*small), compare_max_t(*large)),
        *(compare_tfce(*small, 1000), compare_tfce(*large, 1000)),
        *(compare_mediation(30, 0), compare_mediation(200, 1), compare_mediation(900, 3)),
    ]
    table = pd.DataFrame(rows, columns=["work", "putamen", "peer"])
    print(table.assign(ratio=table["peer"] / table["putamen"]).round(4).to_string(index=False))


if __name__ == "__main__":
    main()
