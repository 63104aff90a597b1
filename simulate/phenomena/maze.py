"""Behaviour in the radial maze, compared with the participants of Horga et al. 2015."""

from functools import cache

import numpy as np
import pandas as pd

from putamen.simulate.circuits.paradigms import MAZE
from putamen.simulate.cohort import create_cohort
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_greater,
    phenomenon,
    summarize_series,
)
from putamen.simulate.session import SimulatedRun

SOURCE = "Horga et al. 2015"
GROUP_SIZE = 400


def describe_run(run: SimulatedRun) -> dict[str, float]:
    """Summarize the behaviour in one maze run.

    Returns
    -------
    dict of str to float
        ``early`` and ``late``: the fraction of lit arms entered in each half of the lit trials.
        ``lit``: the number of lit trials. ``seconds``: the run's duration. ``first_four`` and
        ``last_four``: seconds to collect each four rewards, or NaN if the run timed out.
    """
    events = run.events
    entered = (events["choice"] == "enter").to_numpy()[events["trial_type"] == "lit"]
    outcome_ends = (events["outcome_onset"] + events["outcome_duration"]).to_numpy()
    reward_times = outcome_ends[events["outcome"] == 1]
    is_complete = len(reward_times) == MAZE.n_trials
    return {
        "early": entered[: len(entered) // 2].mean(),
        "late": entered[len(entered) // 2 :].mean(),
        "lit": len(entered),
        "seconds": run.duration,
        "first_four": reward_times[3] if is_complete else np.nan,
        "last_four": reward_times[7] - reward_times[3] if is_complete else np.nan,
    }


@cache
def _simulate_groups(seed: int, group_size: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    cohort = create_cohort(2 * group_size, 0.5, seed)
    table = pd.DataFrame(
        [describe_run(participant.simulate_runs(MAZE, 1)[0]) for participant in cohort]
    )
    is_learner = np.array([participant.traits.learner for participant in cohort])
    return table[is_learner], table[~is_learner]


def _get_samples(replicates: Replicates) -> dict[str, pd.DataFrame]:
    """Return both groups, and a cohort that mixes them in the published proportion."""
    learners, nonlearners = _simulate_groups(replicates.seed, replicates.scale_count(GROUP_SIZE))
    learner_count = round(len(nonlearners) * MAZE.learners / (1 - MAZE.learners))
    cohort = pd.concat([learners[:learner_count], nonlearners])
    return {"learners": learners, "nonlearners": nonlearners, "cohort": cohort}


def _format_mean_and_sd(values: pd.Series, format_spec: str) -> str:
    return f"{values.mean():{format_spec}} ± {values.std():{format_spec}}"


@phenomenon(
    32,
    "Second-half entries into lit arms",
    SOURCE,
    "15 learners 92.08 ± 11.15%; 39 nonlearners 55.99 ± 16.29%",
    "Learners 85 to 97%; nonlearners 48 to 63%",
)
def late_entries(replicates: Replicates) -> Measurement:
    learners, nonlearners, _ = _get_samples(replicates).values()
    halves = {
        name: {"first": group["early"], "second": group["late"]}
        for name, group in {"learners": learners, "nonlearners": nonlearners}.items()
    }
    return Measurement(
        f"{_format_mean_and_sd(learners['late'], '.0%')}; "
        f"{_format_mean_and_sd(nonlearners['late'], '.0%')}",
        0.85 <= learners["late"].mean() <= 0.97 and 0.48 <= nonlearners["late"].mean() <= 0.63,
        summarize_series(halves),
        MeasurementPlot("bar", "Half of the run", "Lit arms entered", 0.5),
    )


@phenomenon(
    33,
    "Size of a run",
    SOURCE,
    "14 ± 6.77 lit choices; 117.03 ± 78.68 s",
    "Cohort means of 11 to 17 lit choices and 90 to 145 s",
)
def run_size(replicates: Replicates) -> Measurement:
    samples = _get_samples(replicates)
    lit = samples["cohort"]["lit"]
    seconds = samples["cohort"]["seconds"]
    relative = {
        name: {"lit choices": group["lit"] / 14, "duration": group["seconds"] / 117.03}
        for name, group in samples.items()
    }
    return Measurement(
        f"{_format_mean_and_sd(lit, '.1f')} lit choices; {_format_mean_and_sd(seconds, '.0f')} s",
        11 <= lit.mean() <= 17 and 90 <= seconds.mean() <= 145,
        summarize_series(relative),
        MeasurementPlot("bar", "Measure", "Relative to the published mean", 1),
    )


@phenomenon(
    34,
    "Improvement over the run",
    SOURCE,
    "More entries, t(54) = 6.25; the last four rewards faster, t(54) = 2.03",
    "Both directions hold in the cohort",
)
def improvement(replicates: Replicates) -> Measurement:
    changes = {
        name: {
            "more entries": group["late"] - group["early"],
            "time saved": (group["first_four"] - group["last_four"]) / group["first_four"].mean(),
        }
        for name, group in _get_samples(replicates).items()
    }
    entries, time_saved = changes["cohort"].values()
    return Measurement(
        f"entries {100 * entries.mean():+.1f} points; "
        f"the last four rewards take {1 - time_saved.mean():.0%} of the time of the first four",
        is_significantly_greater(entries) and is_significantly_greater(time_saved),
        summarize_series(changes),
        MeasurementPlot("bar", "Second half against first", "Share", 0),
    )


PHENOMENA = (late_entries, run_size, improvement)
