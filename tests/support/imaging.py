"""Small imaging studies with known regions, and readers of the outputs of ``run``."""

import hashlib

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import fftconvolve, lfilter
from scipy.stats import gamma
from support.bids import AFFINE, create_dataset, write_nifti

SHAPE = (12, 6, 4)
_TIME_STEP = 0.05


def _create_box_mask(x, y):
    mask = np.zeros(SHAPE, bool)
    mask[x : x + 2, y : y + 2, 1:3] = True
    return mask


REGIONS = {
    "value": _create_box_mask(0, 0),
    "error": _create_box_mask(5, 0),
    "coupled": _create_box_mask(10, 0),
    "relay": _create_box_mask(2, 4),
    "end": _create_box_mask(8, 4),
}
SECTIONS = """
[imaging]
smoothing = 4

[connectivity]
seed = "value.nii.gz"

[mediation]
path = ["seed", "relay.nii.gz", "end.nii.gz"]
"""


def convolve_events(times, onsets, durations, amplitudes):
    """BOLD by brute-force convolution; an impulse has the area of one second."""
    grid = np.arange(0, times[-1] + 1, _TIME_STEP)
    neural = np.zeros_like(grid)
    for onset, duration, amplitude in np.broadcast(onsets, durations, amplitudes):
        start = round(onset / _TIME_STEP)
        neural[start : start + max(1, round(duration / _TIME_STEP))] += amplitude / (
            1 if duration else _TIME_STEP
        )
    lags = np.arange(0, 32, _TIME_STEP)
    kernel = gamma.pdf(lags, 6) - gamma.pdf(lags, 16) / 6
    return np.interp(times, grid, fftconvolve(neural, kernel / kernel.sum())[: len(grid)])


def plant_effects(times, choices, outcomes, value, error, rng):
    """Percent signal in REGIONS, with autocorrelated noise of which some is shared by all.

    ``choices`` and ``outcomes`` are (onsets, durations). The value region's fluctuations reach
    the coupled region more strongly as value grows, and the end only through the relay.
    """
    drive, relay_noise = rng.normal(size=(2, len(value)))
    relay = 0.8 * drive + 0.8 * relay_noise
    amplitudes = {
        "value": (1 + 0.6 * value + drive, 0.5),
        "error": (1, 1 + error),
        "coupled": (1 + drive * (0.5 + 0.6 * value), 0.5),
        "relay": (1 + relay, 0.5),
        "end": (1 + 0.8 * relay + 0.3 * rng.normal(size=len(value)), 0.5),
    }
    noise = 0.35 * rng.normal(size=(*SHAPE, len(times))) + 0.05 * rng.normal(size=len(times))
    data = lfilter([1], [1, -0.3], noise)
    for name, (choice, outcome) in amplitudes.items():
        data[REGIONS[name]] += convolve_events(times, *choices, choice) + convolve_events(
            times, *outcomes, outcome
        )
    return data


def write_masks(directory):
    for name, mask in REGIONS.items():
        write_nifti(directory / f"{name}.nii.gz", mask.astype(np.uint8), affine=AFFINE)


def create_bandit_dataset(root, *, participant_count=3, runs=1, n_trials=30, extra=SECTIONS):
    """A bandit study with effects planted in REGIONS, whose masks lie beside its study file."""

    def create_signal(events, times, rng):
        value, error = ((events[n] - events[n].mean()) / events[n].std() for n in ("q", "error"))
        periods = (events["onset"], events["duration"]), (events["outcome_onset"], 0)
        return 10 * plant_effects(times, *periods, value, error, rng)

    quick_settings = "\n[models]\nsimulations = 0\n\n[learners]\nsimulations = 100\n"
    create_dataset(
        root,
        participant_count=participant_count,
        runs=runs,
        n_trials=n_trials,
        shape=SHAPE,
        signal=create_signal,
        extra=quick_settings + extra,
    )
    write_masks(root / "code")
    return root


def read_group_map(out, group, contrast, stat="significant"):
    (path,) = out.glob(f"group/*_group-{group}_contrast-{contrast}_stat-{stat}_statmap.nii.gz")
    return nib.load(path)


def read_group_table(out, name):
    return pd.read_csv(out / "group" / f"{name}.tsv", sep="\t")


def hash_results(out):
    """Return a digest of every table and image of a run, by name."""
    paths = [*out.glob("group/[!.]*"), *out.glob("sub-*/**/func/[!.]*")]
    return {str(p.relative_to(out)): hashlib.sha256(p.read_bytes()).hexdigest() for p in paths}
