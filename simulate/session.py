"""The interface between agents and tasks, and the record of a simulated run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from putamen.simulate.arrays import Floats
from putamen.simulate.tasks.interface import Response, Task, Trial, Trials

BIN_DURATION = 0.05
"""Sampling interval of a population's drive, in seconds."""

TYPICAL_EVENT_INPUT = 0.15
"""Input to the haemodynamic model for a drive of 1, which is a typical event."""

POPULATIONS = (
    "context",
    "putamen",
    "critic",
    "limbic",
    "hippocampus",
    "dopamine",
    "gpe",
    "gpi",
    "stn",
    "thalamus",
    "presma",
    "acc",
    "matrix",
    "stripes",
)

Drive = Mapping[str, float | Floats]
"""Drive above rest by population: a constant, or a time course that is stretched to the period."""


class Step(NamedTuple):
    """An agent's response and neural activity on one trial.

    Attributes
    ----------
    choice : int
        Index of the chosen option in ``Trial.options``.
    latency : float
        Decision time in seconds, excluding ``Timing.perception``.
    choice_drive, outcome_drive : Drive
        Drive of each population during the choice and the outcome period.
    signals : mapping of str to float
        The circuit's trial-wise quantities, such as dopamine.
    phasic : float, optional
        Duration of ``outcome_drive`` in seconds. The default is the feedback duration.
    """

    choice: int
    latency: float
    choice_drive: Drive
    outcome_drive: Drive
    signals: Mapping[str, float]
    phasic: float | None = None


class Agent(Protocol):
    """A simulated decision maker."""

    def act(self, trial: Trial) -> Step:
        """Choose an option of ``trial``, then learn from its outcome."""


@dataclass(frozen=True)
class CircuitTraits:
    """How one participant's circuit differs from the intact circuit.

    Attributes
    ----------
    learner : bool
        False removes dopamine bursts.
    burst_gain, dip_gain : float
        Multipliers of positive and negative prediction errors.
    tonic : float
        Tonic dopamine level, from 0 to 1.
    lesions : frozenset of str
        Names from ``Paradigm.lesions``.
    rule : str, optional
        Plasticity rule of the action-selection loop, overriding the paradigm's default.
    """

    learner: bool = True
    burst_gain: float = 1.0
    dip_gain: float = 1.0
    tonic: float = 0.5
    lesions: frozenset[str] = frozenset()
    rule: str | None = None


@dataclass(frozen=True)
class Timing:
    """The timing of a paradigm's trials.

    Attributes
    ----------
    perception : float
        Non-decision time added to the agent's latency, in seconds.
    delay : tuple of float
        Limits of the uniform jitter from response to feedback, in seconds.
    feedback : float
        Feedback duration in seconds.
    interval : tuple of float
        Limits of the uniform inter-trial interval, in seconds.
    spread : float
        SD of the log of a log-normal multiplier of the delay.
    approach : float
        Fraction of the delay that belongs to the choice period.
    window : float
        Minimum duration of the choice period, in seconds. An earlier response takes effect at
        its end.
    """

    perception: float = 0.5
    delay: tuple[float, float] = (1.0, 4.0)
    feedback: float = 1.0
    interval: tuple[float, float] = (1.0, 4.0)
    spread: float = 0.0
    approach: float = 0.0
    window: float = 0.0


@dataclass(frozen=True)
class Paradigm:
    """A task, the agent that performs it, and the analysis settings for its data.

    Attributes
    ----------
    name : str
        The BIDS task label.
    description : str
        A sentence for the dataset's README.
    task : Task
        Generates the trials of a run.
    agent : callable
        Creates an :class:`Agent` from a participant's traits and random generator.
    study : mapping
        Study-file sections that override those for the standard events columns. Circuit signals
        named in its ``signals`` section are written to the events files.
    n_trials : int
        Default number of trials per run.
    timing : Timing
        Trial timing.
    lesions, rules : tuple of str
        The lesions and plasticity rules that the agent supports.
    learners : float
        Default fraction of learners in a cohort.
    fresh_cues : bool
        Whether each run has new cues, and therefore an untrained agent.
    """

    name: str
    description: str
    task: Task
    agent: Callable[[CircuitTraits, np.random.Generator], Agent]
    study: Mapping[str, Any] = field(default_factory=dict)
    n_trials: int = 60
    timing: Timing = Timing()
    lesions: tuple[str, ...] = ()
    learners: float = 1.0
    fresh_cues: bool = False
    rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class SimulatedRun:
    """The behaviour and neural activity of one run.

    Attributes
    ----------
    events : DataFrame
        The BIDS events table, one row per decision.
    signals : list of dict
        The agent's signals, one entry per row of ``events``.
    drives : mapping of str to ndarray, shape (n_bins,)
        Drive of each population, sampled every :data:`BIN_DURATION` seconds.
    duration : float
        End of the last trial, in seconds.
    """

    events: pd.DataFrame
    signals: list[dict[str, float]]
    drives: Mapping[str, Floats]
    duration: float

    @property
    def truth(self) -> pd.DataFrame:
        """``signals`` as a table."""
        return pd.DataFrame(self.signals)


def play_trials(agent: Agent, trials: Trials) -> Iterator[tuple[Trial, Step]]:
    """Yield each trial with the agent's step, without simulating time."""
    trial = next(trials, None)
    while trial is not None:
        step = agent.act(trial)
        yield trial, step
        trial = send_response(trials, trial, step, 0.0)


def send_response(trials: Trials, trial: Trial, step: Step, clock: float) -> Trial | None:
    """Send the response to ``trials`` and return the next trial, or None at the end of the run."""
    try:
        return trials.send(Response(trial.options[step.choice], trial.outcomes[step.choice], clock))
    except StopIteration:
        return None
