"""Participants' trials: real ones with putamen's own fit, and simulated agents."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from support.planted_series import NO_EVENTS, simulate_bandit_trials
from support.public_data import EXAMPLES, get_data_directory

from putamen.pipeline.arrays import Floats
from putamen.pipeline.behaviour.notebook import fit_choices
from putamen.pipeline.behaviour.stage import analyse_behaviour
from putamen.pipeline.bids.confounds import build_cosine_drifts
from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.config.study_file import read_study
from putamen.pipeline.connectivity.curves import add_learning_curves
from putamen.pipeline.first_level.default_specs import RunModel, build_run_models
from putamen.pipeline.first_level.design import build_run_design

PUBLIC_DATASETS = {
    "ds002543": ("ds002543-pst", 2.0),
    "ds005364": ("ds005364-reversal", 2.39),
    "ds004647": ("ds004647-gonogo", 1.5),
}
"""Each dataset's directory and repetition time."""

_OTHER_LEARNING_RATE = 0.1
AGENTS_PER_GROUP = 100


@dataclass(frozen=True)
class ParticipantDesign:
    """``trials`` are answered decisions. ``true_value`` and ``other_error`` are planted signals."""

    trials: pd.DataFrame
    repetition_time: float
    group: int = 0

    def build_run_models(self) -> list[RunModel]:
        designs = []
        for run, trials in add_learning_curves(self.trials, "value").groupby("run", sort=False):
            times = np.arange(0, trials["choice_onset"].max() + 20, self.repetition_time)
            drifts = pd.DataFrame(build_cosine_drifts(len(times), self.repetition_time, 128))
            designs.append(build_run_design(str(run), times, trials, NO_EVENTS, drifts))
        models = build_run_models(designs, MODEL_SIGNALS)
        return [replace(model, glms=(model.default_glm,)) for model in models]


def compute_chosen_values(trials: pd.DataFrame, rate: float) -> Floats:
    """Apply the delta rule to the trials' own choices and outcomes."""
    values = {}
    chosen = []
    initial = trials["outcome"].mean()
    for state, choice, outcome in trials[["state", "choice", "outcome"]].itertuples(index=False):
        chosen.append(value := values.get((state, choice), initial))
        values[state, choice] = value if np.isnan(outcome) else value + rate * (outcome - value)
    return np.array(chosen)


def _create_participant(trials: pd.DataFrame, repetition_time: float) -> ParticipantDesign:
    trials = trials.reset_index(drop=True)
    other_error = trials["outcome"] - compute_chosen_values(trials, _OTHER_LEARNING_RATE)
    trials = trials.assign(true_value=trials["value"], other_error=other_error)
    return ParticipantDesign(trials, repetition_time)


@cache
def load_learners(name: str) -> list[ParticipantDesign]:
    """Fit a public dataset with its example study file, and return its learners."""
    directory, repetition_time = PUBLIC_DATASETS[name]
    study = read_study(EXAMPLES / f"{name}.toml")
    dataset = read_dataset(get_data_directory() / directory, study)
    fit = analyse_behaviour(dataset.decisions, dataset.participants, study, seed=0, checks=False)
    learners = fit.participants.loc[fit.participants["learner"].eq(True), "participant_id"]
    trials = fit.trials[fit.trials["participant_id"].isin(learners) & ~fit.trials["missed"]]
    return [
        _create_participant(rows, repetition_time) for _, rows in trials.groupby("participant_id")
    ]


def simulate_bandit_learners(count: int, rng: np.random.Generator) -> list[ParticipantDesign]:
    """Return Q-learners who play 60 trials of a jittered reversal bandit."""
    participants = []
    for _ in range(count):
        trials = simulate_bandit_trials(rng, 60, (1, 4)).filter(regex="^(?!curve:)")
        columns = {
            "run": "run-1",
            "response_time": trials["choice_duration"],
            "true_value": trials["value"],
            "other_error": trials["slow_error"],
        }
        participants.append(ParticipantDesign(trials.assign(**columns), 2.0))
    return participants


def _play_reversal_bandit(
    timing: pd.DataFrame, rate: float, rng: np.random.Generator
) -> pd.DataFrame:
    values = np.full(2, 0.5)
    rows = []
    for trial in range(len(timing)):
        choice = int(rng.random() < 1 / (1 + np.exp(-6 * (values[1] - values[0]))))
        outcome = float(rng.random() < (0.8 if choice == trial // 25 % 2 else 0.2))
        rows.append((str(choice), outcome, values[choice], outcome - values[choice]))
        values[choice] += rate * (outcome - values[choice])
    decisions = pd.DataFrame(rows, columns=["choice", "outcome", "value", "predictionError"])
    return timing.assign(**decisions)


def simulate_rate_groups(
    timings: list[ParticipantDesign], rng: np.random.Generator, *, fitted: bool
) -> list[ParticipantDesign]:
    """Return two groups with learning rates 0.25 and 0.08, on the given participants' timing.

    If ``fitted``, the analysed signals come from putamen's fit of all agents together.
    """
    agents = []
    for group, rate in enumerate((0.25, 0.08)):
        for index in range(AGENTS_PER_GROUP):
            timing = timings[index % len(timings)]
            trials = _play_reversal_bandit(timing.trials, rate, rng)
            agents.append(replace(_create_participant(trials, timing.repetition_time), group=group))
    if not fitted:
        return agents
    tables = {f"sub-{i:03d}": agent.trials[["choice", "outcome"]] for i, agent in enumerate(agents)}
    choices = (
        pd.concat(tables, names=["participant_id"]).reset_index(level=0).reset_index(drop=True)
    )
    signals = fit_choices(choices, models={"simulations": 0}).trials.groupby("participant_id")
    return [
        replace(
            agent, trials=agent.trials.assign(**rows[list(MODEL_SIGNALS)].reset_index(drop=True))
        )
        for agent, (_, rows) in zip(agents, signals, strict=True)
    ]
