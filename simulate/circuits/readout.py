"""Population drives of the action-selection loop, computed from circuit state and never a fit.

GPe, GPi, the STN and the ACC are read from the running loop. The path from sensory cortex through
putamen and thalamus to the SMA is a reduced model: each trial's sensory gain and limbic state are
scaled by the learned weights but do not affect the choice.
"""

from collections.abc import Collection
from functools import cache

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.loop import CONFLICT, CYCLE, GPE, GPI, STN, Loop
from putamen.simulate.session import Drive

NULL_CIRCUITS = ("frozen-weights", "frozen-surprise", "direct-link")
"""Variants with unchanged behaviour, whose activity lacks one imaging effect."""

PHASIC_DURATION = 0.5
"""Duration of the neural response to an outcome, in seconds."""

_LOOP_POPULATIONS = ("gpe", "gpi", "stn", "acc")
_ACTIVITY_ROWS = np.array([GPE, GPI, STN, CONFLICT])
# SDs of the sensory gain, the limbic state, and the noise in putamen, thalamus and pre-SMA.
_TRIAL_NOISE_SD = np.array([0.5, 0.5, 0.15, 0.15, 0.15])


@cache
def _calibrate_activity() -> tuple[Floats, Floats]:
    """Return resting activity and its mean increase in an untrained two-option choice."""
    loop = Loop(2, np.random.default_rng(0))
    ones = np.ones(2)
    loop.select_response(0 * ones, 0 * ones, 0 * ones)
    baseline = loop.activity[_ACTIVITY_ROWS, -1:]
    choice_activity = []
    for _ in range(50):
        loop.select_response(0.5 * ones, 0.5 * ones, 0.2 * ones)
        choice_activity.append(loop.activity[_ACTIVITY_ROWS].T)
    return baseline, np.concatenate(choice_activity).mean(axis=0)[:, None] - baseline


def _read_loop_drives(loop: Loop, start_cycle: int) -> dict[str, Floats]:
    """Return the time courses from ``start_cycle``, scaled so that a typical choice is 1."""
    baseline, typical_increase = _calibrate_activity()
    drives = (loop.activity[_ACTIVITY_ROWS, start_cycle:] - baseline) / typical_increase
    return dict(zip(_LOOP_POPULATIONS, drives, strict=True))


class Readout:
    """Computes trial-wise drives. ``surprise`` is a running mean of the critic's absolute error."""

    def __init__(self, rng: np.random.Generator, lesions: Collection[str]) -> None:
        self._rng = rng
        self._lesions = lesions
        self.surprise = 1.0

    def compute_choice_drive(
        self, loop: Loop, advantage: float, is_executed: bool
    ) -> tuple[Drive, dict[str, float]]:
        """Compute the drives during a choice.

        Parameters
        ----------
        loop : Loop
            The loop that has just selected a response.
        advantage : float
            Go minus NoGo weight of the chosen action.
        is_executed : bool
            False for a deferral, which has no drive.

        Returns
        -------
        drive : Drive
            Drive by population.
        signals : dict of str to float
            The underlying quantities, for the ground-truth table.
        """
        sensory, limbic, *noise = (_TRIAL_NOISE_SD * self._rng.standard_normal(5)).tolist()
        sensory += 1
        # Go and NoGo changes cancel in the summed input, so the signal models cell recruitment.
        learned_advantage = 0.0 if "frozen-weights" in self._lesions else advantage
        recruitment = max(0.2 + 10 * learned_advantage, 0.0)
        putamen = recruitment * sensory + 0.6 * self.surprise * limbic + noise[0]
        thalamus = 0.8 * putamen + noise[1]
        presma_input = 0.8 * putamen if "direct-link" in self._lesions else thalamus
        levels = {
            "context": sensory,
            "putamen": putamen,
            "thalamus": thalamus,
            "presma": 0.8 * presma_input + noise[2],
            "critic": 0.5 + limbic,
            "limbic": 0.5 + limbic,
            "hippocampus": self.surprise + limbic,
        }
        signals = {
            "recruitment": recruitment,
            "surprise": self.surprise,
            "conflict": float(loop.conflict.sum()),
            **{f"{population}_drive": level for population, level in levels.items()},
        }
        if not is_executed:
            return {}, signals
        return {**levels, **_read_loop_drives(loop, 0)}, signals

    def compute_outcome_drive(self, loop: Loop, prediction_error: float, dopamine: float) -> Drive:
        """Update ``surprise``, run ``loop`` through the burst or dip, and return the drives."""
        if "frozen-surprise" not in self._lesions:
            self.surprise += 0.3 * (abs(prediction_error) - self.surprise)
        response_cycle = len(loop.rates)
        loop.run_graded_feedback(dopamine, round(PHASIC_DURATION / CYCLE))
        loop_drives = _read_loop_drives(loop, response_cycle)
        return {"critic": 4 * dopamine, "dopamine": 4 * dopamine, **loop_drives}
