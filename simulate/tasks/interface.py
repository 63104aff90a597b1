"""The task interface: a generator that yields trials and is sent the responses.

A complete two-armed bandit::

    def generate_bandit_trials(rng, run, n_trials):
        for _ in range(n_trials):
            rewards = rng.random(2) < (0.8, 0.2)
            yield Trial("start", ("left", "right"), tuple(rewards.astype(float)))

A task that depends on the choices reads ``response = yield Trial(...)``.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Periods(NamedTuple):
    """Timing of a trial's choice and outcome in seconds; onsets are from the start of the run."""

    choice_onset: float
    choice_duration: float
    outcome_onset: float
    outcome_duration: float


@dataclass(frozen=True, slots=True)
class Trial:
    """One decision.

    Attributes
    ----------
    state : str
        The cue or context, written as ``trial_type``.
    options : tuple of str
        The available responses.
    outcomes : tuple of float
        The outcome of each option. NaN means no feedback.
    features : tuple of str
        Names of the active input units, if ``state`` does not suffice.
    target : str, optional
        The correct response.
    columns : mapping
        Additional cells of the trial's row in the events table.
    deferral : str, optional
        The option that leads directly to the next trial, within the same choice period.
    periods : Periods, optional
        Fixed timing. By default the timing follows the response.
    """

    state: str
    options: tuple[str, ...]
    outcomes: tuple[float, ...]
    features: tuple[str, ...] = ()
    target: str | None = None
    columns: Mapping[str, str | float] = field(default_factory=dict)
    deferral: str | None = None
    periods: Periods | None = None


class Response(NamedTuple):
    """The chosen option, its outcome, and the run's elapsed time after the trial, in seconds."""

    choice: str
    outcome: float
    clock: float


Trials = Generator[Trial, Response]
Task = Callable[[np.random.Generator, int, int], Trials]
"""Called with a random generator, the zero-based run index and the requested number of trials."""
