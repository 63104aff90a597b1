"""The report's main figures, drawn from peer_study.py's outputs with matplotlib and nilearn."""

from pathlib import Path

import nibabel as nib
import pandas as pd
from matplotlib.figure import Figure
from nilearn import plotting

from putamen.pipeline.bids.scans import Scan

_SIGNALS = ("value", "predictionError")


def _plot_slices(path: Path) -> None:
    image = nib.load(path)
    plotting.plot_stat_map(image, display_mode="z", cut_coords=7, output_file=f"{path}.png")


def plot_participant(scan: Scan, trials: pd.DataFrame, output_directory: Path) -> None:
    """Plot choices, signals, confounds and motion in one figure, and both signals' maps."""
    figure = Figure((10, 10), layout="constrained")
    *panels, design, motion = figure.subplots(5)
    for axes, column in zip(panels, ("correct", *_SIGNALS), strict=True):
        axes.plot(trials[column].astype(float), ".")
    design.imshow(scan.confounds.T, aspect="auto")
    motion.plot(scan.framewise_displacement)
    figure.savefig(output_directory / f"{scan.participant_id}.svg")
    for signal in _SIGNALS:
        _plot_slices(output_directory / f"{scan.participant_id}_own_{signal}_effect.nii.gz")


def plot_group_map(t_map: Path) -> None:
    """Write a row of slices and an interactive viewer."""
    _plot_slices(t_map)
    plotting.view_img(t_map).save_as_html(f"{t_map}.html")
