"""Rejection rates of the mediation paths in simulated studies."""

import numpy as np
import pandas as pd
from support.mediation_studies import (
    TrialSchedule,
    TruePaths,
    build_run_model,
    simulate_participant,
)

from putamen.pipeline.arrays import Floats
from putamen.pipeline.first_level.hrf_time_scale import select_time_scale
from putamen.pipeline.mediation.kernels import KernelBlock, build_run_blocks
from putamen.pipeline.mediation.latent import estimate_latent_covariance
from putamen.pipeline.mediation.multilevel import ParticipantCovariance, estimate_group_paths
from putamen.pipeline.mediation.observed import estimate_from_beta_series

DESIGNS = ("short", "bandit")
NULLS = {
    "only a": TruePaths(a=0.8, direct=0.4),
    "only b": TruePaths(b=0.8, direct=0.4),
    "only a, unequal gains": TruePaths(a=0.8, direct=0.4, gains=0.3),
    "only a, noisy x": TruePaths(a=0.8, direct=0.4, noise=(0.8, 0.3, 0.3)),
    "shared noise": TruePaths(noise=(0.8, 0.8, 0.8), shared=0.7),
    "only a, shared noise": TruePaths(a=0.8, noise=(0.8, 0.8, 0.8), shared=0.7),
    "only b, responses 1 s late": TruePaths(b=0.8, delays=(1, 1, 1)),
    "resting noise": TruePaths(noise=(0.8, 0.8, 0.8), resting=True),
    "only a, resting noise": TruePaths(a=0.8, noise=(0.8, 0.8, 0.8), resting=True),
}
CHAINS = {
    "chain": TruePaths(a=0.8, b=0.8),
    "chain, noisy mediator": TruePaths(a=0.8, b=0.8, noise=(0.3, 0.8, 0.3)),
    "chain, little noise": TruePaths(a=0.8, b=0.8, noise=(0.2, 0.2, 0.2)),
    "chain, unequal gains": TruePaths(a=0.8, b=0.8, gains=0.3),
    "chain, mediator 1 s late": TruePaths(a=0.8, b=0.8, delays=(0, 1, 0)),
}
PARTIAL = {"chain and direct path": TruePaths(a=0.8, b=0.8, direct=0.5)}
_block_cache: dict[tuple[TrialSchedule, int, float], list[KernelBlock]] = {}


def get_blocks(schedule: TrialSchedule, design_index: int, series: Floats) -> list[KernelBlock]:
    """Return the result of ``build_run_blocks``, cached by design and HRF time scale."""
    run = build_run_model(schedule, design_index)
    time_scale = select_time_scale(run.design, run.default_glm.terms, series.T).time_scale
    if (key := (schedule, design_index, time_scale)) not in _block_cache:
        _block_cache[key] = build_run_blocks(run, series, "choice", only_run=schedule.runs == 1)
    return _block_cache[key]


def simulate_summary(
    truth: TruePaths, schedule: TrialSchedule, rng: np.random.Generator, published: bool = False
) -> ParticipantCovariance | None:
    """Simulate a participant and estimate their covariance; from betas if ``published``."""
    runs = list(simulate_participant(truth, schedule, rng))
    if published:
        return estimate_from_beta_series(
            [(build_run_model(schedule, design_index), series) for design_index, series in runs],
            "choice",
            [],
        )
    return estimate_latent_covariance(
        (block, series)
        for design_index, series in runs
        for block in get_blocks(schedule, design_index, series)
    )


def measure_rejection_rates(
    truth: TruePaths,
    schedule: TrialSchedule,
    study_count: int,
    rng: np.random.Generator,
    participant_count: int = 15,
    published: bool = False,
) -> pd.Series:
    """Return, for each path, the proportion of studies in which it is significant."""
    rejections = []
    for _ in range(study_count):
        summaries = (
            simulate_summary(truth, schedule, rng, published) for _ in range(participant_count)
        )
        table = estimate_group_paths(
            [summary for summary in summaries if summary is not None], 1000, rng
        )
        rejections.append(table.set_index("path")["p"] <= 0.05)
    return pd.DataFrame(rejections).mean()
