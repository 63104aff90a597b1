"""Reward and value in the real BOLD of Zhang & Gläscher (2020), beside a plain GLM."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from nilearn.glm.first_level import compute_regressor
from scipy.stats import ttest_1samp
from support.planted_series import NO_EVENTS
from support.public_data import get_data_directory

from putamen.pipeline.arrays import Floats
from putamen.pipeline.behaviour.notebook import fit_choices
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.design import build_run_design
from putamen.pipeline.first_level.estimation import FirstLevelOptions, estimate_run
from putamen.pipeline.group.conjunction import Component, compute_conjunction
from putamen.pipeline.stats.samples import build_comparison

_REPETITION_TIME = 2.51
_OUTCOME_DELAY = 21.71
_TESTS = {"outcome": "lVS", "expectation": "lVS", "value": "vmPFC"}


def _load_trials(*, fitted: bool) -> pd.DataFrame:
    """Return the trials with the authors' signals or, if ``fitted``, with putamen's own."""
    table = pd.read_csv(get_data_directory() / "sit-choices" / "choices.tsv", sep="\t")
    trials = table.assign(
        choice=table["final_choice"].fillna(table["first_choice"]),
        outcome=table["reward"],
        value=table["value_first"],
        predictionError=table["reward"] - table["value_final"].fillna(table["value_first"]),
        choice_onset=table["onset"],
        outcome_onset=table["onset"] + _OUTCOME_DELAY,
        choice_duration=0.0,
        outcome_duration=0.0,
        missed=False,
        of_interest=True,
    )
    if not fitted:
        return trials
    # The options' labels mean the same only within a segment.
    choices = trials[["participant_id", "choice", "outcome"]].assign(state=table["segment"])
    fit = fit_choices(choices, models={"simulations": 0})
    return trials.assign(**{name: fit.trials[name].to_numpy() for name in MODEL_SIGNALS})


def _fit_plain_glm(trials: pd.DataFrame, series: Floats) -> dict[str, float]:
    """Least squares with the SPM HRF: value at the cue, and reward and value at the outcome."""
    times = _REPETITION_TIME * np.arange(len(series))
    modulators = [
        ("choice", trials["value"]),
        ("outcome", trials["outcome"]),
        ("outcome", trials["outcome"] - trials["predictionError"]),
    ]
    terms = [(period, (x - x.mean()) / x.std()) for period, x in modulators]
    terms += [(period, np.ones(len(trials))) for period in ("choice", "outcome")]
    events = [(trials[f"{period}_onset"], np.full(len(trials), 0.1), x) for period, x in terms]
    columns = [compute_regressor(condition, "spm", times)[0] for condition in events]
    coefficients = np.linalg.lstsq(np.column_stack([*columns, np.ones(len(times))]), series)[0]
    return dict(zip(("value", "outcome", "expectation"), coefficients, strict=False))


def _iterate_estimates(all_trials: pd.DataFrame) -> Iterator[tuple[str, float, float, float]]:
    """Yield each participant's contrast, effect, variance and plain estimate."""
    for participant, trials in all_trials.groupby("participant_id"):
        path = (
            get_data_directory() / f"sit-bold/{participant}/{participant}_task-sit_timeseries.tsv"
        )
        regions = pd.read_csv(path, sep="\t").dropna(axis=1)
        times = _REPETITION_TIME * np.arange(len(regions))
        # The series are already filtered, so there are no drift regressors.
        design = build_run_design("run", times, trials, NO_EVENTS, regions[[]])
        runs = build_run_models([design], MODEL_SIGNALS)
        data = np.ascontiguousarray(regions.to_numpy().T)
        for item in estimate_run(data, runs, ImagingSection(), FirstLevelOptions()).maps:
            if (region := _TESTS.get(item.contrast.name)) in regions:
                index = regions.columns.get_loc(region)
                plain = _fit_plain_glm(trials, data[index])[item.contrast.name]
                yield item.contrast.name, item.effect[index], item.variance[index], plain


def measure_real_bold(*, fitted: bool) -> pd.DataFrame:
    """Return the tested group t, and the plain GLM's, for each contrast in its region."""
    columns = ["contrast", "effect", "variance", "plain"]
    estimates = pd.DataFrame(_iterate_estimates(_load_trials(fitted=fitted)), columns=columns)
    rows = []
    for contrast, table in estimates.groupby("contrast"):
        component = Component(
            contrast, table[["effect"]].to_numpy(), table[["variance"]].to_numpy()
        )
        samples = build_comparison([np.arange(len(table))])
        flips = np.zeros((0, len(table)), np.float32)
        t = compute_conjunction([component], samples, flips)[0].t.item()
        rows.append(
            (contrast, _TESTS[contrast], len(table), t, ttest_1samp(table["plain"], 0).statistic)
        )
    table = pd.DataFrame(rows, columns=["contrast", "region", "n", "t", "plain_t"])
    return table.assign(signals="putamen's fit" if fitted else "the authors'")
