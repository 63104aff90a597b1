"""The songbird circuit (Fee 2012): HVC encodes time and LMAN generates variability.

Area X correlates its efference copy of LMAN's noise with the subsequent dopamine, and biases the
song through the thalamus and LMAN. The pathway from HVC to RA slowly consolidates that bias.
"""

from collections.abc import Collection

import numpy as np

from putamen.simulate.arrays import Floats

SONG_SHAPE = (50, 4)
"""Time steps by motor channels."""

_VARIABILITY_SD = 0.1
_BASELINE_RATE = 0.1
_CONSOLIDATION_RATE = 0.002
_LAGS = np.subtract.outer(np.arange(SONG_SHAPE[0]), np.arange(SONG_SHAPE[0])).T
_ELIGIBILITY_KERNEL = np.triu(np.exp(-np.abs(_LAGS) / 2))


class Songbird:
    """A bird that learns a random tutor song. ``lesions`` may contain ``area-x`` and ``lman``."""

    def __init__(self, rng: np.random.Generator, lesions: Collection[str] = ()) -> None:
        self._rng = rng
        self.lesions = lesions
        self.tutor_song = rng.uniform(-0.5, 0.5, SONG_SHAPE)
        self._motor_program = np.zeros(SONG_SHAPE)
        self._bias = np.zeros(SONG_SHAPE)
        self._reward_baseline: Floats | None = None

    @property
    def song(self) -> Floats:
        """The noise-free song. Either lesion removes the bias."""
        return self._motor_program if self.lesions else self._motor_program + self._bias

    @property
    def error(self) -> float:
        """Mean squared difference between the noise-free song and the tutor song."""
        return float(np.mean((self.song - self.tutor_song) ** 2))

    def sing_rendition(self) -> Floats:
        """Generate one noisy rendition of shape ``SONG_SHAPE``, and learn from it."""
        noise = self._rng.normal(0, 0 if "lman" in self.lesions else _VARIABILITY_SD, SONG_SHAPE)
        rendition = self.song + noise
        reward = -((rendition - self.tutor_song) ** 2).sum(axis=1) / SONG_SHAPE[1]
        baseline = reward if self._reward_baseline is None else self._reward_baseline
        dopamine = reward - baseline
        self._reward_baseline = baseline + _BASELINE_RATE * dopamine
        if not self.lesions:
            self._bias += noise * (_ELIGIBILITY_KERNEL @ dopamine)[:, None]
            self._motor_program += _CONSOLIDATION_RATE * self._bias
        return rendition
