"""Each participant's head motion, and the exclusions from imaging that follow from it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.bids.confounds import Confounds
from putamen.pipeline.config.imaging import ImagingSection


def summarize_run_motion(
    participant_id: str, run: str, confounds: Confounds
) -> dict[str, str | float]:
    """Return counts and summed displacement (mm) over a run's steady-state volumes."""
    is_steady = ~confounds.non_steady
    displacement = confounds.framewise_displacement
    measured: Floats = np.empty(0)
    if displacement is not None:
        measured = displacement[is_steady & ~np.isnan(displacement)]
    return {
        "participant_id": participant_id,
        "run": run,
        "volume_count": int(is_steady.sum()),
        "outlier_count": int(confounds.motion_outliers.sum()),
        "displacement_sum": float(measured.sum()),
        "measured_count": len(measured),
    }


def build_motion_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Summarize each participant's motion.

    Parameters
    ----------
    runs : DataFrame
        One row for each run, from :func:`summarize_run_motion`.

    Returns
    -------
    DataFrame
        ``participant_id``, ``n_runs``, ``mean_fd`` (mm; NaN if unknown) and ``censored_fraction``.
    """
    participants = runs.drop(columns="run").groupby("participant_id", sort=False)
    totals = participants.sum()
    columns = {
        "n_runs": participants.size(),
        "mean_fd": totals["displacement_sum"] / totals["measured_count"],
        "censored_fraction": totals["outlier_count"] / totals["volume_count"],
    }
    return pd.DataFrame(columns).reset_index()


def find_exclusions(
    runs: pd.DataFrame,
    motion: pd.DataFrame,
    participant_ids: Iterable[str],
    imaging: ImagingSection,
) -> tuple[dict[str, str], list[str]]:
    """Return the reason for each excluded participant, and the others' over-censored runs."""
    motion_by_participant = motion.set_index("participant_id").to_dict("index")
    excluded = {}
    for participant_id in participant_ids:
        summary = motion_by_participant.get(participant_id)
        if summary is None:
            excluded[participant_id] = "no preprocessed image to analyse"
        elif (mean_fd := summary["mean_fd"]) > imaging.exclude_mean_fd:
            excluded[participant_id] = (
                f"motion: mean framewise displacement {mean_fd:.3g} mm, over "
                f"{imaging.exclude_mean_fd:g} mm"
            )
        elif (fraction := summary["censored_fraction"]) > imaging.exclude_censored:
            excluded[participant_id] = (
                f"motion: {fraction:.0%} of volumes censored, over {imaging.exclude_censored:.0%}"
            )
    is_over_limit = runs["outlier_count"] > imaging.exclude_censored * runs["volume_count"]
    is_included = ~runs["participant_id"].isin(excluded)
    return excluded, runs.loc[is_over_limit & is_included, "run"].tolist()
