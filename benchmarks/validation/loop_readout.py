"""Could the maze's BOLD be read from the running loop, in place of the reduced read-out?

Here the trial's sensory gain and limbic state really pass through the striatum's weights, and
putamen, thalamus and SMA report the loop's own activity. Learners are scored free of noise.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from putamen.pipeline.mediation.multilevel import estimate_participant_paths
from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.actor import Actor
from putamen.simulate.circuits.loop import CYCLE, GO, NOGO, PRESMA, THALAMUS
from putamen.simulate.circuits.paradigms import MAZE, MAZE_LEARNING
from putamen.simulate.phenomena.maze import describe_run
from putamen.simulate.session import CircuitTraits, Paradigm, Step
from putamen.simulate.tasks.interface import Trial
from putamen.workflows.evaluation.phenomena.reference_findings import (
    MEDIATION_PATH,
    fit_as_published,
)
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import create_simulation_plan

PARTICIPANT_COUNT = 300
SEED = 1000


class RunningActor(Actor):
    """An actor whose BOLD drive is read from the loop's activity.

    ``gain_sd`` is the SD of the sensory gain. With ``use_firing_rate``, the putamen reports the
    chosen Go unit's firing rate in place of its synaptic input.
    """

    def __init__(
        self, traits: CircuitTraits, rng: np.random.Generator, gain_sd: float, use_firing_rate: bool
    ) -> None:
        super().__init__(traits, rng, MAZE_LEARNING)
        self.gain_sd = gain_sd
        self.use_firing_rate = use_firing_rate
        self.sensory = self.limbic = 0.0

    def compute_inputs(self, trial: Trial) -> Floats:
        go, nogo, habit = super().compute_inputs(trial)
        gain = 1 + self.gain_sd * self.sensory
        limbic = 0.3 * self.gain_sd * self._readout.surprise * self.limbic
        return np.array([gain * go + limbic, gain * nogo, habit])

    def act(self, trial: Trial) -> Step:
        self.sensory, self.limbic = self._rng.standard_normal(2)
        step = super().act(trial)
        loop = self.get_loop(trial)
        cycles = round(step.latency / CYCLE)
        drive = loop.drives[:cycles].mean(axis=0)
        go = loop.rates[:cycles, GO, step.choice].mean()
        loop_activity = {
            "context": 1 + 0.5 * self.sensory,
            "critic": 0.5 + 0.5 * self.limbic,
            "putamen": go / 0.3 if self.use_firing_rate else drive[[GO, NOGO]].mean() / 0.45,
            "thalamus": drive[THALAMUS] / 0.57,
            "presma": drive[PRESMA] / 0.36,
        }
        return step._replace(choice_drive={**step.choice_drive, **loop_activity})


def score_paradigm(paradigm: Paradigm) -> dict[str, float]:
    design = StudyDesign(subjects=PARTICIPANT_COUNT, learners=1, motion=0)
    fitted = fit_as_published(create_simulation_plan(design, SEED, paradigm), SEED)
    effects = fitted.estimate_effects(0, learners=True, path=MEDIATION_PATH)
    effect_sizes = effects.table.mean() / effects.table.std()
    *_, direct, indirect = np.nanmean(
        estimate_participant_paths(list(effects.paths.values())), axis=0
    )
    runs = [
        run
        for participant_runs in fitted.simulated.runs.values()
        for run in participant_runs.values()
    ]
    return {
        "late entries": float(np.mean([describe_run(run)["late"] for run in runs])),
        "timeouts": fitted.simulated.tabulate_true_signals()["timed_out"].mean(),
        "value": effect_sizes["value", "putamen"],
        "sensory coupling": effect_sizes["ppiCortex", "putamen"],
        "limbic coupling": effect_sizes["ppi", "critic"],
        "indirect": indirect,
        "direct": direct,
    }


def main() -> None:
    scores = {"reduced": score_paradigm(MAZE)}
    for gain_sd in (0.5, 0.1):
        for use_firing_rate, name in ((False, "synaptic input"), (True, "Go firing")):
            agent = partial(RunningActor, gain_sd=gain_sd, use_firing_rate=use_firing_rate)
            scores[f"{name}, gain SD {gain_sd}"] = score_paradigm(replace(MAZE, agent=agent))
    print(pd.DataFrame(scores).T.round(2).to_string())


if __name__ == "__main__":
    main()
