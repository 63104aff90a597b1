"""Simulated head motion and the confounds that preprocessing would estimate from it."""

from dataclasses import dataclass

import numpy as np

from putamen.simulate.arrays import Floats, Mask
from putamen.simulate.scanner.noise import build_cosine_basis

JUMP_SIGNAL_CHANGE = -2.0
"""Percent signal change in every voxel of a volume that contains an abrupt head movement."""

_MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_STEP_SD = np.repeat([0.03, np.radians(0.03)], 3)
# Framewise displacement converts rotations to arc lengths on a sphere of radius 50 mm.
_MILLIMETRES_PER_UNIT = np.repeat([1.0, 50.0], 3)
_JUMP_MILLIMETRES = 0.5
_JUMP_PROBABILITY = 0.02
_HIGH_PASS_PERIOD = 128.0


@dataclass(frozen=True)
class Motion:
    """Head motion during one run.

    Attributes
    ----------
    position : ndarray, shape (n_volumes, 6)
        Translations in millimetres, then rotations in radians.
    jumps : ndarray of bool, shape (n_volumes,)
        Volumes with an abrupt translation.
    """

    position: Floats
    jumps: Mask

    @classmethod
    def draw(cls, volume_count: int, scale: float, rng: np.random.Generator) -> Motion:
        """Draw a random walk with jumps; ``scale`` multiplies the step SD and jump probability."""
        steps = scale * _STEP_SD * rng.standard_normal((volume_count, 6))
        jumps = rng.random(volume_count) < scale * _JUMP_PROBABILITY
        jumps[0] = False
        steps[0] = 0
        signs = rng.choice([-1, 1], jumps.sum())
        axes = rng.integers(3, size=jumps.sum())
        steps[jumps, axes] = _JUMP_MILLIMETRES * signs
        return cls(steps.cumsum(axis=0), jumps)

    def compute_confounds(self, tr: float) -> dict[str, Floats]:
        """Return fMRIPrep's columns for motion, motion outliers and the high-pass filter."""
        volume_count = len(self.position)
        steps = np.diff(self.position, axis=0, prepend=np.nan)
        displacement = np.abs(steps) @ _MILLIMETRES_PER_UNIT
        cosine_count = int(2 * volume_count * tr / _HIGH_PASS_PERIOD)
        cosines = build_cosine_basis(volume_count, cosine_count) / np.sqrt(volume_count)
        columns = {"framewise_displacement": displacement}
        columns |= {f"cosine{index:02}": cosine for index, cosine in enumerate(cosines.T)}
        columns |= dict(zip(_MOTION_COLUMNS, self.position.T, strict=True))
        for index, volume in enumerate(np.flatnonzero(displacement > _JUMP_MILLIMETRES)):
            columns[f"motion_outlier{index:02}"] = (np.arange(volume_count) == volume).astype(int)
        return columns
