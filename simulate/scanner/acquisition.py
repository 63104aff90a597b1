"""Acquisition of one run: interleaved slices, followed by slice-timing correction."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from putamen.simulate.arrays import Floats
from putamen.simulate.scanner.haemodynamics import HRF_PRESETS, compute_bold_response
from putamen.simulate.scanner.motion import JUMP_SIGNAL_CHANGE, Motion
from putamen.simulate.scanner.noise import apply_autoregression, generate_noise_blocks
from putamen.simulate.scanner.sensors import Sensor
from putamen.simulate.session import BIN_DURATION, POPULATIONS, TYPICAL_EVENT_INPUT, SimulatedRun

_POST_TASK_DURATION = 16.0


@dataclass(frozen=True)
class Acquisition:
    """Sequence parameters and noise levels.

    Attributes
    ----------
    tr, te : float
        Repetition time and echo time in seconds.
    response : str
        A key of ``HRF_PRESETS``.
    noise, motion : float
        Multipliers of the default scanner noise and head motion.
    shared_noise : float
        SD, in percent signal change, of an AR(1) series that is added to every voxel.
    """

    tr: float = 2.8
    te: float = 0.025
    response: str = "standard"
    noise: float = 1.0
    motion: float = 1.0
    shared_noise: float = 0.0

    def count_volumes(self, run: SimulatedRun) -> int:
        """Return the number of volumes that cover ``run`` and its last haemodynamic response."""
        return ceil((run.duration + _POST_TASK_DURATION) / self.tr)

    def compute_slice_times(self, slice_count: int) -> Floats:
        """Return each slice's acquisition time within a volume, in seconds; even slices first."""
        order = np.r_[0:slice_count:2, 1:slice_count:2]
        return order.argsort() * self.tr / slice_count

    def compute_start_time(self, slice_count: int) -> float:
        """Return the reference time of slice-timing correction within a volume, in seconds."""
        return round(float(self.compute_slice_times(slice_count).max()) / 2, 3)


def _shift_slices(series: Floats, shifts: Floats) -> Floats:
    """Resample each slice at a later time by five-point Lagrange interpolation.

    ``series`` has shape (n_volumes, n_slices, n_populations); ``shifts`` (n_slices,) is in volumes.
    """
    padded = np.concatenate([series[:1], series[:1], series, series[-1:], series[-1:]])
    nodes = np.arange(-2, 3)
    shifted = np.zeros_like(series)
    for node in nodes:
        other_nodes = nodes[nodes != node]
        weights = np.prod((shifts[:, None] - other_nodes) / (node - other_nodes), axis=1)
        shifted += weights[:, None] * padded[node + 2 : node + 2 + len(series)]
    return shifted


class SimulatedScan:
    """One run as recorded by a sensor.

    Parameters
    ----------
    run : SimulatedRun
        Provides the population drives.
    sensor : Sensor
        The voxels or regions that are recorded.
    acquisition : Acquisition
        Sequence parameters and noise levels.
    rng : Generator
        Draws the motion on construction and the noise in :meth:`generate_blocks`.

    Attributes
    ----------
    times : ndarray, shape (n_volumes,)
        Reference time of each volume in seconds.
    """

    def __init__(
        self, run: SimulatedRun, sensor: Sensor, acquisition: Acquisition, rng: np.random.Generator
    ) -> None:
        self.sensor = sensor
        self.acquisition = acquisition
        volume_count = acquisition.count_volumes(run)
        start_time = acquisition.compute_start_time(sensor.slice_count)
        self.times = start_time + acquisition.tr * np.arange(volume_count)
        self._rng = rng
        self._motion = Motion.draw(volume_count, acquisition.motion, rng)
        self._population_indices = [POPULATIONS.index(population) for population in run.drives]
        inputs = np.zeros((ceil(volume_count * acquisition.tr / BIN_DURATION), len(run.drives)))
        for column, drive in zip(inputs.T, run.drives.values(), strict=True):
            column[: len(drive)] = TYPICAL_EVENT_INPUT * drive
        self._bold = compute_bold_response(
            inputs, BIN_DURATION, HRF_PRESETS[acquisition.response], acquisition.te
        )

    def _sample_bold(self, times: Floats) -> Floats:
        """Interpolate the noise-free signal linearly; the result gains a population axis."""
        bin_indices, fractions = np.divmod(times / BIN_DURATION, 1)
        before = self._bold[bin_indices.astype(int)]
        after = self._bold[bin_indices.astype(int) + 1]
        samples = np.zeros((*times.shape, len(POPULATIONS)))
        samples[..., self._population_indices] = before + fractions[..., None] * (after - before)
        return samples

    def compute_confounds(self) -> dict[str, Floats]:
        """Return fMRIPrep's confound columns, each of shape (n_volumes,)."""
        return self._motion.compute_confounds(self.acquisition.tr)

    def tabulate_truth(self) -> pd.DataFrame:
        """Return the noise-free percent signal change, with one column per population."""
        return pd.DataFrame(self._sample_bold(self.times), columns=POPULATIONS)

    def generate_blocks(self) -> Iterator[Floats]:
        """Generate the recorded data in blocks of consecutive volumes.

        Yields
        ------
        ndarray, shape (n_block_volumes, n_channels)
            Signal plus noise, in percent signal change.
        """
        acquisition = self.acquisition
        volume_count = len(self.times)
        lags = acquisition.compute_slice_times(self.sensor.slice_count) - self.times[0]
        # Only the signal is interpolated, because interpolation would lower the noise variance.
        acquired = self._sample_bold(np.add.outer(self.times, lags))
        corrected = _shift_slices(acquired, -lags / acquisition.tr)
        normals = self._rng.standard_normal((volume_count + 1, 1))
        global_noise = acquisition.shared_noise * apply_autoregression(normals[1:], normals[0])
        global_noise[self._motion.jumps] += JUMP_SIGNAL_CHANGE
        for rows, block in generate_noise_blocks(
            self.sensor, volume_count, acquisition.tr, self._rng
        ):
            block *= acquisition.noise
            block += self.sensor.project_signal(corrected[rows])
            block += global_noise[rows].astype(block.dtype)
            yield block
