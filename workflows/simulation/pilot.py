"""A pilot study's events files as the schedule of a simulated study."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.config.study_file import read_study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.simulate.circuits.actor import Actor
from putamen.simulate.circuits.paradigms import BANDIT, MOTOR_LOOP, REVERSAL_LEARNING
from putamen.simulate.clock import MAX_RUN_DURATION, OPTION_SEPARATOR
from putamen.simulate.session import Paradigm
from putamen.simulate.tasks.replay import replay_trials, retime_trials


def read_pilot_variants(
    bids: Path, study_file: Path | None, paradigm: Paradigm | None
) -> list[tuple[Paradigm, int]]:
    """Return a paradigm that replays each participant's runs in ``bids``, and the run count.

    Without ``paradigm``, the recorded trials are replayed. With it, only their timing is used.
    """
    study = read_study(study_file or bids / "code" / "study.toml")
    dataset = read_dataset(bids, study)
    raise_problems(dataset.imaging_problems)
    decisions = dataset.decisions
    decisions = decisions.assign(epoch=decisions.groupby("participant_id")["reset"].cumsum())
    decisions = decisions[~decisions["missed"]].dropna(subset="choice_onset")
    if (
        decisions.empty
        or decisions[["choice_onset", "outcome_onset"]].max(axis=None) > MAX_RUN_DURATION - 60
    ):
        raise InputError(
            f"{bids}: to be replayed, decisions need onsets in seconds, within "
            f"{MAX_RUN_DURATION / 3600:g} hours. Check [periods.choice] in the study file."
        )
    base_paradigm = paradigm or _create_replay_paradigm(decisions, study.task, bids)
    variants = []
    for _, participant_decisions in decisions.groupby("participant_id", sort=False):
        runs = [run for _, run in participant_decisions.groupby("run", sort=False)]
        task = (
            partial(retime_trials, paradigm.task, runs)
            if paradigm
            else partial(replay_trials, runs)
        )
        variants.append((replace(base_paradigm, task=task), len(runs)))
    return variants


def _create_replay_paradigm(decisions: pd.DataFrame, task: str, bids: Path) -> Paradigm:
    """Return a paradigm whose circuit is scaled to the range of outcomes in ``decisions``."""
    min_outcome = decisions["outcome"].min()
    max_outcome = decisions["outcome"].max()
    if decisions["choice"].isna().any() or not min_outcome < max_outcome:
        raise InputError(
            f"{bids}: the circuit can only play a study with choices and differing outcomes. "
            "Name them under [decisions], or give a task to use only the timing."
        )
    options = {option for offered in decisions["options"].unique() for option in offered}
    raise_problems(
        f"{bids}: the option {option!r} contains {OPTION_SEPARATOR!r}, which separates simulated "
        "options. Recode it with decisions.choice.map."
        for option in sorted(options)
        if OPTION_SEPARATOR in option
    )
    return replace(
        BANDIT,
        name=task,
        description=f"The trials and timing of a study of the task {task}.",
        agent=partial(
            Actor, learning=replace(REVERSAL_LEARNING, outcomes=(min_outcome, max_outcome))
        ),
        study={"decisions": {"reset": "epoch"}, **MOTOR_LOOP},
        fresh_cues=False,
    )
