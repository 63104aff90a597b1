"""The participants of a simulated study and their random streams."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from putamen.simulate.clock import simulate_run
from putamen.simulate.session import CircuitTraits, Paradigm, SimulatedRun

DOPAMINE_STATES = {
    "intact": CircuitTraits(),
    "off": CircuitTraits(burst_gain=0.25, tonic=0.45),
    "on": CircuitTraits(dip_gain=0.25),
}
"""The healthy circuit, and Parkinson's disease off and on medication."""

_BEHAVIOUR_STREAM, _SCANNER_STREAM, _DEMOGRAPHICS_STREAM = range(3)


@dataclass(frozen=True)
class SimulatedParticipant:
    """One participant, whose random streams depend only on ``seed`` and ``index``.

    ``label`` is the BIDS participant ID and ``dopamine`` is a key of :data:`DOPAMINE_STATES`.
    """

    label: str
    seed: int
    index: int
    dopamine: str
    traits: CircuitTraits

    def simulate_runs(self, paradigm: Paradigm, run_count: int) -> list[SimulatedRun]:
        """Simulate the participant's behaviour and neural activity in consecutive runs."""
        rng = self._create_rng(_BEHAVIOUR_STREAM)
        agent = paradigm.agent(self.traits, rng)
        runs = []
        for run_index in range(run_count):
            if run_index > 0 and paradigm.fresh_cues:
                agent = paradigm.agent(self.traits, rng)
            runs.append(simulate_run(agent, paradigm, run_index, rng))
        return runs

    def create_scanner_rng(self, run_index: int) -> np.random.Generator:
        """Return the generator of a run's scanner noise and head motion."""
        return self._create_rng(_SCANNER_STREAM, run_index)

    def draw_demographics(self) -> dict[str, int | str]:
        """Draw an age and a sex. Neither affects the simulation."""
        rng = self._create_rng(_DEMOGRAPHICS_STREAM)
        return {"age": int(rng.integers(18, 56)), "sex": "FM"[rng.integers(2)]}

    def _create_rng(self, *stream_key: int) -> np.random.Generator:
        spawn_key = (self.index, *stream_key)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=spawn_key))


def create_cohort(
    size: int,
    learners: float,
    seed: int,
    dopamine: Sequence[str] = ("intact",),
    lesions: Collection[str] = (),
    rule: str | None = None,
) -> list[SimulatedParticipant]:
    """Create the participants of a simulated study.

    Parameters
    ----------
    size : int
        Number of participants.
    learners : float
        Fraction of learners. Exactly ``round(learners * size)`` are assigned at random.
    seed : int
        Seed of the assignment and of every participant's random streams.
    dopamine : sequence of str
        Keys of :data:`DOPAMINE_STATES`, assigned to participants cyclically.
    lesions : collection of str
        Lesions of every participant.
    rule : str, optional
        Plasticity rule that overrides the paradigm's default.

    Returns
    -------
    list of SimulatedParticipant
    """
    learner_mask = np.random.default_rng(seed).permutation(size) < round(learners * size)
    label_width = max(2, len(str(size)))
    cohort = []
    for index, is_learner in enumerate(learner_mask.tolist()):
        state = dopamine[index % len(dopamine)]
        traits = replace(
            DOPAMINE_STATES[state],
            learner=is_learner,
            burst_gain=DOPAMINE_STATES[state].burst_gain if is_learner else 0.0,
            lesions=frozenset(lesions),
            rule=rule,
        )
        label = f"sub-{index + 1:0{label_width}}"
        cohort.append(SimulatedParticipant(label, seed, index, state, traits))
    return cohort
