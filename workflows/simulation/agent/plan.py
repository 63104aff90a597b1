"""A simulated study whose participants are agents of a behavioural model."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import raise_problems
from putamen.simulate.arrays import Floats
from putamen.simulate.bids import GroundTruth
from putamen.simulate.clock import bin_drive_intervals
from putamen.simulate.cohort import SimulatedParticipant
from putamen.simulate.session import POPULATIONS, SimulatedRun
from putamen.workflows.simulation.agent.behaviour import SimulatedBehaviour, simulate_behaviour
from putamen.workflows.simulation.agent.events import (
    compute_run_duration,
    create_timing,
    delay_late_outcomes,
    format_events,
    has_onsets,
)
from putamen.workflows.simulation.agent.planting import compute_bursts
from putamen.workflows.simulation.agent.settings import AgentSettings
from putamen.workflows.simulation.agent.trials import draw_task_run
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import SimulationPlan, create_simulation_plan

# Indices of the independent random streams.
_TRIALS_STREAM = 0
_BEHAVIOUR_STREAM = 1
_TIMING_STREAM = 2
_EFFECTS_STREAM = 3


@dataclass(frozen=True)
class AgentPlan(SimulationPlan):
    """The whole cohort's behaviour is simulated at once, when it is first needed.

    Attributes
    ----------
    agent : AgentSettings
    run_count : int or None
        The runs of each participant. None keeps those of the recorded participants.
    seed : int
    """

    agent: AgentSettings
    run_count: int | None
    seed: int

    def create_study(self) -> Study:
        return self.agent.study

    def simulate_runs(self, participant: SimulatedParticipant) -> list[SimulatedRun]:
        trials = self._get_timed_trials(participant)
        sizes = self._draw_effect_sizes(participant)
        bursts = compute_bursts(trials, self.agent.effects, sizes, self.acquisition)
        runs = []
        for run_index, run in trials.groupby("run"):
            duration = compute_run_duration(run)
            drives = {
                name: bin_drive_intervals(parts, duration)
                for name, parts in bursts[run_index].items()
            }
            events = format_events(run, self.agent.study)
            truth = run[self._behaviour.signal_names].assign(onset=run["choice_onset"])
            runs.append(SimulatedRun(events, truth.to_dict("records"), drives, duration))
        return runs

    def get_truth(self) -> GroundTruth:
        effects = self.agent.effects
        sizes = pd.DataFrame(
            map(self._draw_effect_sizes, self.cohort),
            columns=[f"effect_size_{effect.signal}" for effect in effects],
        )
        planted = [asdict(effect) | {"population": effect.population} for effect in effects]
        settings: dict[str, Any] = {
            "agent": self.agent.label,
            "effect_unit": "peak percent signal change per SD of the signal",
            "effects": planted,
        }
        return GroundTruth(
            self._behaviour.parameters.join(sizes), "model", self.agent.describe(), settings
        )

    def _create_rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, index])

    def _draw_effect_sizes(self, participant: SimulatedParticipant) -> Floats:
        effects = self.agent.effects
        rng = self._create_rng(_EFFECTS_STREAM, participant.index)
        return rng.normal([effect.size for effect in effects], [effect.sd for effect in effects])

    def _list_runs(self, participant: SimulatedParticipant) -> list[pd.DataFrame]:
        if self.agent.recorded is not None:
            return self.agent.recorded.get_runs(participant.index, self.run_count)
        rng = self._create_rng(_TRIALS_STREAM, participant.index)
        return [draw_task_run(self.paradigm, index, rng) for index in range(self.design.runs)]

    @cached_property
    def _behaviour(self) -> SimulatedBehaviour:
        runs = [
            run.assign(participant_id=participant.label, run=run_index)
            for participant in self.cohort
            for run_index, run in enumerate(self._list_runs(participant))
        ]
        decisions = pd.concat(runs, ignore_index=True)
        return simulate_behaviour(self.agent, decisions, self._create_rng(_BEHAVIOUR_STREAM))

    def _get_timed_trials(self, participant: SimulatedParticipant) -> pd.DataFrame:
        trials = self._behaviour.trials
        trials = trials[trials["participant_id"] == participant.label]
        trials = trials.assign(block=trials["reset"].cumsum())
        runs = [run for _, run in trials.groupby("run")]
        has_new_times = self._behaviour.has_response_times
        if self.agent.recorded is None:
            keeps_onsets = not has_new_times
        else:
            keeps_onsets = not self.agent.retimed and all(map(has_onsets, runs))
        if not keeps_onsets:
            rng = self._create_rng(_TIMING_STREAM, participant.index)
            return pd.concat(create_timing(run, self.paradigm.timing, rng) for run in runs)
        return pd.concat(map(delay_late_outcomes, runs)) if has_new_times else trials


def create_agent_plan(
    design: StudyDesign, seed: int, agent: AgentSettings, run_count: int | None
) -> AgentPlan:
    """Return the plan of ``design`` for ``agent``. ``run_count`` is as in :class:`AgentPlan`."""
    plan = create_simulation_plan(design.replace_settings(learners=1.0), seed, agent.paradigm)
    raise_problems(
        f"field_of_view: the scans hold no voxel of the {effect.region}, where {effect.signal} is "
        "planted. Widen it, or plant the signal elsewhere."
        for effect in agent.effects
        if POPULATIONS.index(effect.population) + 1 not in plan.phantom.labels
    )
    return AgentPlan(plan.design, plan.cohort, plan.variants, agent, run_count, seed)
