"""The trials that agents face: those of a real study, or those of a simulated task."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import parse_study
from putamen.pipeline.errors import InputError
from putamen.pipeline.report.results import Results
from putamen.simulate.clock import OPTION_SEPARATOR, RunTooLongError, simulate_run
from putamen.simulate.session import Paradigm, Step, play_trials
from putamen.simulate.tasks.interface import Trial

_BEHAVIOUR_SECTIONS = ("task", "decisions", "periods", "models", "learners", "signals")
_CHOICE_LATENCY = 0.4
"""Seconds that an agent takes to choose after perception, unless its model predicts them."""


@dataclass(frozen=True)
class RecordedTrials:
    """A real study's table of decisions, and the study file that its models follow."""

    study: Study
    decisions: pd.DataFrame

    @property
    def participant_ids(self) -> list[str]:
        """The participants, in the order in which agents take their trials."""
        return list(self.decisions["participant_id"].unique())

    def get_runs(self, index: int, run_count: int | None) -> list[pd.DataFrame]:
        """Return the runs of the agent of ``index``: a participant's, repeated to ``run_count``."""
        participants = self.participant_ids
        is_selected = self.decisions["participant_id"] == participants[index % len(participants)]
        runs = [run for _, run in self.decisions[is_selected].groupby("run", sort=False)]
        return [runs[run_index % len(runs)] for run_index in range(run_count or len(runs))]

    def get_median_run_count(self) -> int:
        """Return the number of runs that a typical participant has."""
        return round(self.decisions.groupby("participant_id")["run"].nunique().median())


def drop_missed_trials(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the trials with every choice made. A dropped trial's reset moves to the next."""
    block_numbers = decisions["reset"].cumsum()
    is_complete = ~decisions["missed"]
    if "second_choice" in decisions:
        is_complete &= decisions["second_choice"].notna()
    return decisions[is_complete].assign(reset=~block_numbers[is_complete].duplicated())


def read_fitted_trials(results: Results) -> RecordedTrials:
    """Return the trials and the behavioural settings that an output directory records."""
    content = tomllib.loads(
        (results.output_directory / "logs" / "study.toml").read_text(encoding="utf-8")
    )
    study = parse_study(
        {key: content[key] for key in _BEHAVIOUR_SECTIONS if key in content}, Path()
    )
    tables = {
        name: results.read_trials(name)
        for name in results.get_table("parameters")["participant_id"]
    }
    if missing := [name for name, table in tables.items() if table.empty]:
        raise InputError(
            f"agent: {results.outputs.get_trials_path(missing[0])} is missing. Fit again."
        )
    decisions = drop_missed_trials(pd.concat(tables.values(), ignore_index=True))
    for prefix in ("", "second_"):
        if (column := f"{prefix}options") in decisions:
            decisions[column] = decisions[column].str.split(OPTION_SEPARATOR).map(tuple)
    return RecordedTrials(study, decisions)


@dataclass(frozen=True)
class _ScheduleRecorder:
    """Takes the option at ``position``, or a random one, and reports each option's outcome."""

    rng: np.random.Generator
    position: int | None = None

    def act(self, trial: Trial) -> Step:
        option_count = len(trial.options)
        choice = self.rng.integers(option_count) if self.position is None else self.position
        schedule = {
            f"outcome_{number}": outcome for number, outcome in enumerate(trial.outcomes, 1)
        }
        return Step(int(choice) % option_count, _CHOICE_LATENCY, {}, {}, schedule)


def _list_trials(paradigm: Paradigm, position: int) -> list[Trial]:
    rng = np.random.default_rng(0)
    trials = paradigm.task(rng, 0, paradigm.n_trials)
    return [trial for trial, _ in play_trials(_ScheduleRecorder(rng, position), trials)]


def create_task_study(paradigm: Paradigm) -> Study:
    """Return the settings under which a model plays ``paradigm``.

    Raises
    ------
    InputError
        If the task's trials depend on earlier choices, so that they cannot be drawn beforehand.
    """
    trials = _list_trials(paradigm, 0)
    # The comparison is of text, in which NaN outcomes are equal.
    if any(trial.deferral for trial in trials) or repr(trials) != repr(_list_trials(paradigm, -1)):
        raise InputError(
            f"task: the trials of {paradigm.name!r} depend on earlier choices, so only the circuit "
            "can play it. Choose another task, or take a dataset's trials with like."
        )
    option_count = max(len(trial.options) for trial in trials)
    content = {
        "task": paradigm.name,
        "decisions": {"state": "trial_type", "choice": "choice", "outcome": "outcome"}
        | dict(paradigm.study.get("decisions", {})),
        "models": {"schedule": [f"outcome_{number + 1}" for number in range(option_count)]},
    }
    return parse_study(content, Path())


def draw_task_run(paradigm: Paradigm, run_index: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return one run of ``paradigm`` as a table of decisions, with placeholder choices."""
    try:
        run = simulate_run(_ScheduleRecorder(rng), paradigm, run_index, rng)
    except RunTooLongError as error:
        raise InputError(f"{error} Give it fewer trials or shorter intervals.") from error
    has_states = paradigm.study.get("decisions", {}).get("state", True)
    decisions = run.events.assign(
        state=run.events["trial_type"] if has_states else "",
        options=run.events["options"].str.split(OPTION_SEPARATOR).map(tuple),
        reset=(run.events.index == 0) & (paradigm.fresh_cues or run_index == 0),
        missed=False,
        of_interest=True,
    )
    return decisions.join(run.truth.drop(columns="onset").add_prefix("column:"))
