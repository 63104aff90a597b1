"""Each run's quality measures, and the rules that compare runs and participants by them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.bids.scans import Scan
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.first_level.glm import LinearModel
from putamen.pipeline.first_level.outliers import compute_dvars
from putamen.pipeline.first_level.volumes import RunData

MAD_TO_SD = 1.4826
MAX_MODIFIED_Z = 3.5


@dataclass(frozen=True)
class RunQuality:
    """One run's row of ``group/quality.tsv``, which docs/quality.md describes."""

    run: str
    has_mask: bool
    n_volumes: int
    n_censored: int
    n_outliers: int = 0
    n_voxels: int = 0
    dropout_fraction: float = np.nan
    tsnr: float = np.nan
    noise_sd: float = np.nan
    dvars: float = np.nan
    exclusion_reason: str = ""


def describe_unusable_run(scan: Scan, reason: str) -> RunQuality:
    """Return the row of a run that could not be measured."""
    counts = len(scan.times), int(scan.censored.sum())
    return RunQuality(scan.run, scan.mask is not None, *counts, exclusion_reason=reason)


def build_nuisance_matrix(scan: Scan, data: RunData) -> Floats:
    """Return the constant, the confounds and the outliers' spikes, as (n_volumes, n_columns)."""
    volumes = np.arange(len(scan.times))
    spikes = volumes[:, None] == volumes[data.outlier_volumes]
    return np.column_stack([np.ones(len(volumes)), scan.confounds.to_numpy(float), spikes])


def measure_run_quality(scan: Scan, data: RunData, imaging: ImagingSection) -> RunQuality:
    """Measure a run on its unsmoothed sample, and exclude it if too few volumes are left."""
    nuisance = LinearModel(build_nuisance_matrix(scan, data))
    residuals = data.sample - data.sample @ nuisance.basis @ nuisance.basis.T
    noise_sd = np.nan
    if nuisance.dof:
        noise_sd = float(np.sqrt(np.median(np.vecdot(residuals, residuals)) / nuisance.dof))
    outlier_count = int((data.outlier_volumes & ~scan.censored).sum())
    available_count = int((~scan.censored).sum())
    reason = ""
    if outlier_count > imaging.exclude_censored * available_count:
        reason = f"{outlier_count} of {available_count} volumes are non-finite, blank or spikes"
    voxel_count = len(data.voxels) + data.dropout_count
    is_percent = imaging.scaling == "percent"
    dvars = compute_dvars(data.sample[:, ~(data.outlier_volumes | scan.censored)])
    return RunQuality(
        run=scan.run,
        has_mask=scan.mask is not None,
        n_volumes=len(scan.times),
        n_censored=int(scan.censored.sum()) + outlier_count,
        n_outliers=outlier_count,
        n_voxels=voxel_count,
        dropout_fraction=data.dropout_count / voxel_count if is_percent and scan.mask else np.nan,
        tsnr=100 / noise_sd if is_percent and noise_sd else np.nan,
        noise_sd=noise_sd,
        dvars=float(np.median(dvars)) if len(dvars) else np.nan,
        exclusion_reason=reason,
    )


def build_quality_table(qualities: Sequence[RunQuality]) -> pd.DataFrame:
    """Return a row for each run, indexed by its name."""
    return pd.DataFrame(map(asdict, qualities)).set_index("run")


def _describe_noise(noise_sd: float, reference_sd: float, imaging: ImagingSection) -> str:
    if imaging.scaling == "percent":
        return f"temporal SNR {100 / noise_sd:.1f}, against {100 / reference_sd:.1f}"
    return f"noise SD {noise_sd:.3g}, against {reference_sd:.3g}"


def _get_lower_median(values: pd.Series) -> float:
    return float(values.quantile(0.5, interpolation="lower"))


def _is_outlier(deviations: pd.Series) -> pd.Series:
    """Apply the modified z-score rule (Iglewicz and Hoaglin 1993) to deviations from a median."""
    return deviations.abs() > MAX_MODIFIED_Z * MAD_TO_SD * _get_lower_median(deviations.abs())


def _find_deviant_noise(noise_sds: pd.Series, imaging: ImagingSection) -> dict[str, str]:
    noise_sds = noise_sds[noise_sds > 0]
    median = _get_lower_median(noise_sds)
    log_ratios = (noise_sds / median).map(math.log)
    is_deviant = _is_outlier(log_ratios) & (log_ratios.abs() > np.log(imaging.exclude_noise_ratio))
    return {
        str(name): _describe_noise(sd, median, imaging)
        for name, sd in noise_sds[is_deviant].items()
    }


def _find_deviant_coverage(counts: pd.Series, imaging: ImagingSection) -> dict[str, str]:
    median = counts.quantile(0.5, interpolation="higher")
    is_deviant = _is_outlier(counts - median) & (counts < imaging.exclude_coverage * median)
    return {
        str(name): f"coverage of {count:,} voxels, against {median:,}"
        for name, count in counts[is_deviant].items()
    }


def find_deviant_rows(
    table: pd.DataFrame, imaging: ImagingSection, reference: str
) -> dict[str, str]:
    """Return why each run or participant is too unlike the median one to be pooled with it.

    A row must both pass a limit of ``imaging`` and be an outlier among the rows. Of two middle
    rows, the better one is the median.

    Parameters
    ----------
    table : DataFrame
        ``noise_sd``, ``n_voxels`` and ``has_mask``, indexed by run or by participant.
    reference : str
        What the median row stands for, in the reasons.
    """
    measures = _find_deviant_noise(table["noise_sd"], imaging)
    # Without a mask the scalp is included, so those voxel counts are compared apart.
    for _, counts in table.groupby("has_mask")["n_voxels"]:
        measures |= _find_deviant_coverage(counts, imaging)
    return {name: f"{measure} in {reference}" for name, measure in measures.items()}
