"""One hierarchical model through our sampler, CmdStan and HSSM, with the same priors and starts."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import nutpie
import pandas as pd

from putamen.models.arrays import Floats
from putamen.models.fitting.empirical_bayes import Population, fit_empirical_bayes
from putamen.models.fitting.hierarchical import build_pymc_model
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.fitting.posterior import Posterior
from putamen.models.fitting.transforms import create_identity_transform, get_group_priors
from putamen.models.instance import ModelInstance
from speed.timing import measure_command, measure_cpu_time

_STAN_SOURCES = Path(__file__).with_name("stan")
_STAN_OPTIMIZATIONS = ("STAN_CPP_OPTIMS=true", "STAN_NO_RANGE_CHECKS=true")
_TARGET_ACCEPTANCE = 0.8
"""Our default, and that of the peers."""


@dataclass(frozen=True)
class SamplerSettings:
    chains: int
    warm_up: int
    draws: int
    seed: int


@dataclass(frozen=True)
class SamplerRun:
    """Draws on the prior's scale, with chains and iterations as the first two axes."""

    group_mean: Floats
    group_sd: Floats
    z: Floats
    divergences: int
    steps: float  # leapfrog steps for each draw after warm-up
    seconds: float
    compilation_seconds: float


def estimate_population(instance: ModelInstance) -> Population:
    return fit_empirical_bayes(fit_maximum_likelihood(instance))


@contextmanager
def compile_our_model(population: Population) -> Iterator[Any]:
    """Yield the pipeline's hierarchical model, compiled by nutpie; it is valid in the block."""
    with population.instance.open_arrays() as cohort:
        yield nutpie.compile_pymc_model(build_pymc_model(population, cohort), backend="numba")


def run_our_chains(
    model: Any, population: Population, settings: SamplerSettings
) -> tuple[Posterior, float]:
    """Return the posterior and the mean number of steps. Unconverged chains do not run again."""
    trace = nutpie.sample(
        model,
        tune=settings.warm_up,
        draws=settings.draws,
        chains=settings.chains,
        cores=1,
        seed=settings.seed,
        target_accept=_TARGET_ACCEPTANCE,
        save_warmup=False,
        progress_bar=False,
    )
    return Posterior.from_trace(population, trace), float(trace.sample_stats["n_steps"].mean())


def sample_putamen(instance: ModelInstance, settings: SamplerSettings) -> SamplerRun:
    """Sample as the pipeline does. The time includes the fits that give all sides their starts."""
    started_at = time.process_time()
    population = estimate_population(instance)
    with compile_our_model(population) as model:
        run_our_chains(model, population, replace(settings, warm_up=2, draws=2))
        compilation_seconds = time.process_time() - started_at
        (posterior, steps), seconds = measure_cpu_time(run_our_chains, model, population, settings)
    seconds += measure_cpu_time(estimate_population, instance)[1]
    draws = (posterior.mean, posterior.sd, posterior.z)
    return SamplerRun(*draws, posterior.divergence_count, steps, seconds, compilation_seconds)


def _write_json(path: Path, values: dict[str, Any]) -> Path:
    path.write_text(json.dumps(values, default=lambda array: array.tolist()))
    return path


def _describe_priors(instance: ModelInstance) -> dict[str, Floats]:
    identity = create_identity_transform(instance)
    names = ("prior_mean", "prior_sd", "between_participant_scale")
    priors = dict(zip(names, get_group_priors(instance), strict=True))
    return priors | {"lower_bound": identity.lower, "upper_bound": identity.upper}


def _describe_stan_trials(instance: ModelInstance) -> dict[str, Any]:
    decisions = instance.choices.decisions
    options, states, outcomes = (
        values.reshape(instance.participant_count, -1)
        for values in (
            decisions.get_chosen(decisions.options),
            decisions.states,
            decisions.outcomes,
        )
    )
    if not instance.choices.has_second_stage:
        return {
            "trial_count": options.shape[1],
            "chose_first": 1 - options.T,
            "outcome": outcomes.T,
        }
    return {
        "trial_count": options.shape[1] // 2,
        "common_probability": instance.slots["common_probability"].default,
        "first_choice": options[:, ::2] + 1,
        "second_state": states[:, 1::2],
        "second_choice": options[:, 1::2] + 1,
        "outcome": outcomes[:, 1::2],
    }


def compile_stan(name: str, cmdstan: Path, directory: Path) -> tuple[Path, float]:
    """Return the executable and the CPU seconds of the build, which is skipped if up to date."""
    shutil.copytree(_STAN_SOURCES, directory, dirs_exist_ok=True)
    executable = directory.absolute() / name
    flags = f"STANCFLAGS=--O1 --include-paths={executable.parent}"
    cost = measure_command("make", "-C", cmdstan, executable, flags, *_STAN_OPTIMIZATIONS)
    return executable, cost.cpu


def _run_stan_chains(
    executable: Path, data: dict[str, Any], starts: dict[str, Any], settings: SamplerSettings
) -> tuple[pd.DataFrame, float]:
    with TemporaryDirectory() as name:
        directory = Path(name)
        command = [
            *(executable, "sample", f"num_warmup={settings.warm_up}"),
            f"num_samples={settings.draws}",
            *("data", f"file={_write_json(directory / 'data.json', data)}"),
            f"init={_write_json(directory / 'starts.json', starts)}",
            *("random", f"seed={settings.seed}"),
        ]
        paths = [directory / f"{chain}.csv" for chain in range(settings.chains)]
        costs = [
            measure_command(*command, f"id={chain + 1}", "output", f"file={path}")
            for chain, path in enumerate(paths)
        ]
        draws = pd.concat(pd.read_csv(path, comment="#") for path in paths)
    return draws, sum(cost.cpu for cost in costs)


def sample_stan(
    population: Population,
    settings: SamplerSettings,
    centering: Floats,
    build: tuple[Path, float],
) -> SamplerRun:
    """Sample with the result of :func:`compile_stan`; ``centering`` is 0 for non-centred."""
    instance = population.instance
    data = _describe_priors(instance) | _describe_stan_trials(instance)
    data |= {
        "participant_count": instance.participant_count,
        "parameter_count": len(centering),
        "centering": centering,
        "initial_value": instance.initial_value,
    }
    deviations = (population.modes - population.mean) * population.sd ** (centering - 1)
    starts = {
        "group_mean": population.mean,
        "group_sd": population.sd,
        "offsets": centering * population.mean + deviations,
    }
    draws, seconds = _run_stan_chains(build[0], data, starts, settings)
    # Stan writes matrices by column.
    mean, sd, offsets = (
        draws.filter(like=name)
        .to_numpy()
        .reshape(settings.chains, settings.draws, len(centering), -1)
        .mT
        for name in starts
    )
    z = mean + sd ** (1 - centering) * (offsets - centering * mean)
    divergences = int(draws["divergent__"].sum())
    steps = draws["n_leapfrog__"].mean()
    return SamplerRun(mean[:, :, 0], sd[:, :, 0], z, divergences, steps, seconds, build[1])


def sample_hssm(
    population: Population, settings: SamplerSettings, python: Path, *, centered: bool
) -> SamplerRun:
    """Sample ``rl_ddm`` with the interpreter ``python``, which has HSSM and nutpie."""
    instance = population.instance
    decisions = instance.choices.decisions
    options = decisions.get_chosen(decisions.options)
    trials = {
        "participant_id": instance.choices.participant_indices,
        "rt": decisions.response_times,
        "response": 2 * options - 1,
        "action": options.astype(float),
        "feedback": decisions.outcomes,
    }
    with instance.open_arrays() as cohort:
        lapse_density = cohort.rule.lapse_densities[0]
    values = _describe_priors(instance) | asdict(settings)
    values |= {"group_mean": population.mean, "group_sd": population.sd, "z": population.modes}
    values |= {
        "centered": centered,
        "lapse": instance.slots["lapse"].default,
        "lapse_density": lapse_density,
    }
    with TemporaryDirectory() as name:
        directory = Path(name)
        pd.DataFrame(trials).to_csv(directory / "trials.csv", index=False)
        _write_json(directory / "settings.json", values)
        script = Path(__file__).with_name("hssm_peer.py")
        subprocess.run([python, "-I", "-Wignore", script, directory], stdout=sys.stderr, check=True)
        with np.load(directory / "draws.npz") as arrays:
            return SamplerRun(**{key: array[()] for key, array in arrays.items()})
