"""Effective samples a CPU second, beside Stan (``single``, ``two_step``) and HSSM (``rl_ddm``).

The measure is ArviZ's bulk ESS of every group mean, group SD and participant's parameter, over the
time of warm-up and sampling. Compilation is timed apart.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from putamen.models.fitting.empirical_bayes import Population
from speed.samplers import (
    SamplerRun,
    SamplerSettings,
    compile_stan,
    estimate_population,
    sample_hssm,
    sample_putamen,
    sample_stan,
)
from speed.tasks import simulate_cohort

TARGET_RATIO = 10
COHORT_SIZES = {"single": (30, 200), "two_step": (20, 200), "rl_ddm": (20, 100)}
"""Participants and trials."""
_MAX_STANDARDIZED_DIFFERENCE = 5
"""Between two posterior means, in Monte Carlo standard errors."""


def summarize_draws(run: SamplerRun) -> pd.DataFrame:
    """Return a row for each group mean, group SD and participant's parameter."""
    z = run.z.reshape(*run.z.shape[:2], -1)
    draws = np.concatenate([run.group_mean, run.group_sd, z], axis=2)
    dataset = xr.Dataset({"x": (("chain", "draw", "quantity"), draws)})
    return pd.DataFrame(
        {
            "mean": draws.mean(axis=(0, 1)),
            "sd": draws.std(axis=(0, 1)),
            "mcse": az.mcse(dataset, method="mean")["x"],
            "rate": az.ess(dataset, method="bulk")["x"] / run.seconds,
            "r_hat": az.rhat(dataset)["x"],
        }
    )


def compare_runs(run: SamplerRun, our_run: SamplerRun) -> dict[str, Any]:
    summary = summarize_draws(run)
    ours = summarize_draws(our_run)
    differences = (summary["mean"] - ours["mean"]).abs()
    return {
        "compiling, s": run.compilation_seconds,
        "sampling, s": run.seconds,
        "steps": run.steps,
        "divergences": run.divergences,
        "R-hat": summary["r_hat"].max(),
        "median ESS/s": summary["rate"].median(),
        "worst ESS/s": summary["rate"].min(),
        "median ratio": ours["rate"].median() / summary["rate"].median(),
        "worst ratio": ours["rate"].min() / summary["rate"].min(),
        "target": TARGET_RATIO,
        "difference, SD": (differences / ours["sd"]).max(),
        "difference, MCSE": (differences / np.hypot(summary["mcse"], ours["mcse"])).max(),
    }


def sample_peers(
    population: Population, settings: SamplerSettings, arguments: argparse.Namespace
) -> Iterator[tuple[str, SamplerRun]]:
    """Yield the usual non-centred model and, with ``--tuned``, one that suits the cohort better."""
    name = population.instance.model.name
    if name == "rl_ddm":
        yield "HSSM", sample_hssm(population, settings, arguments.hssm_python, centered=False)
        if arguments.tuned:
            run = sample_hssm(population, settings, arguments.hssm_python, centered=True)
            yield "HSSM, centred", run
        return
    with TemporaryDirectory() as directory:
        build = compile_stan(name, arguments.cmdstan, arguments.stan_build or Path(directory))
        yield "Stan", sample_stan(population, settings, np.zeros_like(population.sd), build)
        if arguments.tuned:
            variances = population.covariances.diagonal(axis1=1, axis2=2).mean(axis=0)
            reliability = np.clip(1 - variances / population.sd**2, 0, 1)
            yield "Stan, partly centred", sample_stan(population, settings, reliability, build)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=COHORT_SIZES, default=list(COHORT_SIZES))
    parser.add_argument("--cmdstan", type=Path, default=os.environ.get("CMDSTAN"))
    parser.add_argument("--stan-build", type=Path, help="a directory that keeps Stan's executables")
    parser.add_argument("--hssm-python", type=Path, help="an interpreter with hssm and nutpie")
    parser.add_argument("--tuned", action="store_true", help="also run centred peers")
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--warm-up", type=int, default=200)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if "rl_ddm" in arguments.models and not arguments.hssm_python:
        parser.error("rl_ddm needs --hssm-python")
    if set(arguments.models) - {"rl_ddm"} and not arguments.cmdstan:
        parser.error("single and two_step need --cmdstan, or CMDSTAN in the environment")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    settings = SamplerSettings(arguments.chains, arguments.warm_up, arguments.draws, arguments.seed)
    rows = []
    for name in arguments.models:
        instance = simulate_cohort(name, *COHORT_SIZES[name])
        our_run = sample_putamen(instance, settings)
        runs = dict(sample_peers(estimate_population(instance), settings, arguments))
        for sampler, run in ({"putamen": our_run} | runs).items():
            rows.append({"model": name, "sampler": sampler} | compare_runs(run, our_run))
            print(rows[-1], file=sys.stderr)
    results = pd.DataFrame(rows)
    print(results.round(2).to_string(index=False))
    if results["difference, MCSE"].max() > _MAX_STANDARDIZED_DIFFERENCE:
        raise SystemExit("The posterior means differ by more than Monte Carlo error.")
    ratios = results.loc[results["sampler"].isin(["Stan", "HSSM"]), ["median ratio", "worst ratio"]]
    raise SystemExit(int(ratios.min(axis=None) < TARGET_RATIO))


if __name__ == "__main__":
    main()
