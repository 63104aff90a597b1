"""A run's beta series and design as files."""

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.bids.scans import Scan
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.beta_series import get_series_rows
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.design import RunDesign, get_period_label
from putamen.pipeline.first_level.design_matrix import build_design_matrix
from putamen.pipeline.first_level.estimation import RunEffects
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import write_table, write_volumes

COLLINEAR_INFLATION = 10.0
MOVED_MM = 0.5
_RESPONSE_SECONDS = 10.0


def _round_mantissa(values: Floats, dropped_bits: int) -> Floats:
    """Drop the last binary digits, which are noise and do not compress."""
    bits = values.astype(np.float32).view(np.uint32)
    bits += np.uint32(1 << dropped_bits - 1)
    bits &= np.uint32(0xFFFFFFFF >> dropped_bits << dropped_bits)
    return bits.view(np.float32)


def _build_trial_index(
    design: RunDesign, period: PeriodName, inflation: Floats, scan: Scan
) -> pd.DataFrame:
    """Return the trial of each volume of a series, with its collinearity and motion."""
    trials = design.trials[design.get_trials_of_interest(period)]
    onset, duration = (trials[f"{period}_{name}"].to_numpy() for name in ("onset", "duration"))
    lag = scan.times - onset[:, None]
    during = (lag >= 0) & (lag <= duration[:, None] + _RESPONSE_SECONDS)
    displacement = np.full(len(trials), np.nan)
    if scan.framewise_displacement is not None:
        displacement = (during * np.nan_to_num(scan.framewise_displacement)).max(axis=1)
    return pd.DataFrame(
        {
            "volume": np.arange(len(trials)),
            "line": trials["line"].to_numpy(),
            "onset": onset,
            "duration": duration,
            "variance_inflation": inflation,
            "estimable": np.isfinite(inflation),
            "collinear": inflation > COLLINEAR_INFLATION,
            "max_fd": displacement,
            "moved": (displacement > MOVED_MM) | (during & scan.censored).any(axis=1),
        }
    )


def write_run_outputs(
    effects: RunEffects, run: RunModel, scan: Scan, voxels: Ints, grid: Grid, outputs: OutputPaths
) -> pd.DataFrame:
    """Write the run's design, motion and series; return the index of all their trials."""
    design = pd.DataFrame(build_design_matrix(run.default_glm.terms, run.design))
    write_table(outputs.get_run_table_path(scan.run, "joint", "design"), design)
    motion = {"framewise_displacement": scan.framewise_displacement, "censored": scan.censored}
    motion_table = pd.DataFrame({"time": scan.times, **motion})
    write_table(outputs.get_run_table_path(scan.run, "motion", "timeseries"), motion_table)
    indices = [pd.DataFrame(columns=["estimable", "collinear", "moved"], dtype=bool)]
    for period, rows in get_series_rows(run.design).items():
        if not len(rows):
            continue
        label = get_period_label(period)
        indices.append(_build_trial_index(run.design, period, effects.beta_vif[rows], scan))
        write_table(outputs.get_run_table_path(scan.run, label, "betaindex"), indices[-1])
        for kind, (effect, variance) in effects.beta_series.items():
            desc = label if kind == "lsa" else f"{kind}{label[0].upper()}{label[1:]}"
            for suffix, values, bits in (("betaseries", effect, 8), ("betavariance", variance, 16)):
                volumes = (_round_mantissa(values[row], bits) for row in rows)
                path = outputs.get_run_image_path(scan.run, desc, suffix)
                write_volumes(path, volumes, len(rows), voxels, grid)
    return pd.concat(indices)
