"""False positives and power of mediation's covariate tests, search and Bayesian model.

    python -m validation.mediation_variants [covariates] [search] [bayesian] [--studies N]

The Bayesian model gets a fifth of the studies, and one chain of 500 draws for each.
"""

import logging
import sys
from argparse import ArgumentParser
from itertools import product

import numpy as np
import pandas as pd
from support.error_rates import compute_rate_limit
from support.mediation_rates import CHAINS, DESIGNS, NULLS, get_blocks, simulate_summary
from support.mediation_studies import SCHEDULES, TrialSchedule, TruePaths, simulate_participant

from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.mediation.bayesian import sample_posterior_paths
from putamen.pipeline.mediation.latent import (
    CovarianceAccumulator,
    LatentCovariance,
    compute_typical_variance,
)
from putamen.pipeline.mediation.multilevel import ParticipantCovariance, estimate_group_paths
from putamen.pipeline.mediation.search import compute_voxel_covariances, fit_mediator_map
from putamen.pipeline.stats import mcmc

PARTICIPANT_COUNT = 15
VOXEL_COUNT = 50
TRUTHS = {name: (NULLS | CHAINS)[name] for name in ("only a", "only b", "chain")}
Findings = dict[str, bool]
"""The significance of each test in one study. Names of null tests start with "false"."""


def _simulate_summaries(
    truth: TruePaths, schedule: TrialSchedule, rng: np.random.Generator
) -> list[ParticipantCovariance]:
    summaries = (simulate_summary(truth, schedule, rng) for _ in range(PARTICIPANT_COUNT))
    return [summary for summary in summaries if summary is not None]


def _get_indirect_label(truth: TruePaths) -> str:
    return "ab" if truth.a and truth.b else "false ab"


def run_covariate_study(
    truth: TruePaths, schedule: TrialSchedule, rng: np.random.Generator
) -> Findings:
    """Test a numeric and a binary covariate, neither of which changes any path."""
    participants = _simulate_summaries(truth, schedule, rng)
    columns = np.c_[rng.normal(size=len(participants)), np.arange(len(participants)) % 2]
    table = estimate_group_paths(participants, 1000, rng, columns)
    mean_paths, *changes = (table["p"].to_numpy() <= 0.05).reshape(3, -1)
    findings = {_get_indirect_label(truth): mean_paths[-1]}
    for kind, change in zip(("number", "category"), changes, strict=True):
        findings |= {f"false {p} by {kind}": c for p, c in zip(table["path"], change, strict=False)}
    return findings


def _estimate_voxel_covariances(
    truth: TruePaths, schedule: TrialSchedule, rng: np.random.Generator
) -> LatentCovariance:
    """Estimate as ``MediatorAccumulator`` does, with each design's kernels cached."""
    accumulator = CovarianceAccumulator(VOXEL_COUNT)
    variances = []
    for design_index, series in simulate_participant(truth, schedule, rng, voxel_count=VOXEL_COUNT):
        for block in get_blocks(schedule, design_index, series[:, [0, -1]]):
            endpoint_residuals = block.compute_residuals(series[:, [0, -1]])
            accumulator.add(
                compute_voxel_covariances(block, endpoint_residuals, series[:, 1:-1].T),
                block.information,
            )
            variances.append(endpoint_residuals.var(axis=0))
    return accumulator.estimate(compute_typical_variance(variances))


def run_search_study(
    truth: TruePaths, schedule: TrialSchedule, rng: np.random.Generator
) -> Findings:
    """Test for any significant voxel. One true path in every voxel is the hardest null."""
    participants = [
        _estimate_voxel_covariances(truth, schedule, rng) for _ in range(PARTICIPANT_COUNT)
    ]
    result = fit_mediator_map(
        participants, np.ones((VOXEL_COUNT, 1, 1), bool), GroupSection(permutations=199), rng
    )
    return {_get_indirect_label(truth): result.volumes["significant"].any()}


def run_bayesian_study(
    truth: TruePaths, schedule: TrialSchedule, rng: np.random.Generator
) -> Findings:
    """Count a path as significant if its 95% credible interval excludes zero."""
    mcmc.CHAINS = 1
    mcmc.DRAWS = 500
    logging.disable(logging.WARNING)  # One chain has no R-hat.
    table = sample_posterior_paths(_simulate_summaries(truth, schedule, rng), rng).set_index("path")
    findings = table["lower"] * table["upper"] > 0
    return {
        _get_indirect_label(truth): findings["ab"],
        "c'" if truth.direct else "false c'": findings["c'"],
    }


def main() -> bool:
    variants = {
        "covariates": run_covariate_study,
        "search": run_search_study,
        "bayesian": run_bayesian_study,
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", help=", ".join(variants))
    parser.add_argument("--studies", type=int, default=500)
    options = parser.parse_args()
    passed = True
    for name in options.variants or variants:
        study_count = options.studies // (5 if name == "bayesian" else 1)
        rates = {}
        for seed, (design, truth) in enumerate(product(DESIGNS, TRUTHS)):
            cell = TRUTHS[truth], SCHEDULES[design], np.random.default_rng(seed)
            findings = pd.DataFrame(variants[name](*cell) for _ in range(study_count))
            rates[design, truth] = findings.mean()
        table = pd.DataFrame(rates)
        false_positive_rates = table.filter(like="false", axis=0)
        rate_limit = compute_rate_limit(study_count, int(false_positive_rates.count().sum()))
        print(f"{name}: {study_count} studies; a false finding's limit is {rate_limit:.3f}.")
        print(table.to_string(na_rep=""), flush=True)
        passed &= not (false_positive_rates > rate_limit).any(axis=None)
    return passed


if __name__ == "__main__":
    sys.exit(not main())
