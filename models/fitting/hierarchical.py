"""Hierarchical Bayes in PyMC, sampled by nutpie over the compiled likelihood."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from numba.extending import register_jitable
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from putamen.models.arrays import Floats
from putamen.models.fitting.empirical_bayes import Population
from putamen.models.fitting.posterior import Posterior
from putamen.models.fitting.reparameterization import (
    SamplerConstants,
    collect_constants,
    compute_log_density,
    get_log_density_pointer,
)
from putamen.models.fitting.threads import SAMPLER_THREADS
from putamen.models.fitting.transforms import get_group_priors
from putamen.models.kernel.layout import CohortArrays

_MAX_TREE_DEPTH = 7
"""In these coordinates a deeper tree means a discontinuous likelihood, and only costs time."""


class _ParticipantsLogDensity(Op):
    """The log density of participants' offsets and choices, and its gradient by each input."""

    def __init__(self, constants: SamplerConstants) -> None:
        self.constants = constants

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), *(variable.type() for variable in inputs)])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        results = compute_log_density(self.constants, *(np.array(x, order="C") for x in inputs))
        for output, result in zip(outputs, results, strict=True):
            output[0] = np.asarray(result)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * gradient for gradient in self(*inputs)[1:]]


@numba_funcify.register(_ParticipantsLogDensity)
def _compile_log_density(op: _ParticipantsLogDensity, **_: Any) -> Any:
    constants = op.constants
    log_density = get_log_density_pointer(constants)

    @register_jitable
    def evaluate(mean: Floats, sd: Floats, offsets: Floats) -> tuple[Floats, ...]:
        results = log_density(constants, mean.copy(), sd.copy(), offsets.copy())
        return np.asarray(results[0]), results[1], results[2], results[3]

    return evaluate


def build_pymc_model(population: Population, cohort: CohortArrays) -> Any:
    """Return the PyMC model in which participants' coordinates are normal around the group's.

    Empirical Bayes changes only how the posterior is explored. It shapes the offsets, and chains
    start near its modes, since from afar one can settle on a participant's negligible second mode.

    Parameters
    ----------
    cohort : CohortArrays
        From ``population.instance.open_arrays()``; the model is valid within that block.
    """
    prior_mean, prior_sd, between_scale = get_group_priors(population.instance)
    log_density = _ParticipantsLogDensity(collect_constants(population, cohort))
    with pm.Model() as model:
        mean = pm.Normal("mean", prior_mean, prior_sd, initval=population.mean)
        sd = pm.HalfNormal("sd", between_scale, initval=population.sd)
        offsets = pm.Flat("offsets", shape=population.modes.shape)
        pm.Potential("participants", log_density(mean, sd, offsets)[0])
    return model


def sample_posterior(
    population: Population, *, seed: int, draws: int = 1000, tune: int = 500, chains: int = 4
) -> Posterior:
    """Sample the posterior. Unconverged chains run again, longer and in smaller steps."""
    with population.instance.open_arrays() as cohort:
        model = nutpie.compile_pymc_model(build_pymc_model(population, cohort), backend="numba")

        def run_chains(length_factor: int, target_accept: float) -> Posterior:
            trace = nutpie.sample(
                model,
                draws=length_factor * draws,
                tune=length_factor * tune,
                chains=chains,
                cores=SAMPLER_THREADS.get(),
                seed=seed,
                target_accept=target_accept,
                maxdepth=_MAX_TREE_DEPTH,
                save_warmup=False,
                progress_bar=False,
            )
            return Posterior.from_trace(population, trace)

        first = run_chains(1, 0.8)
        return first if first.converged else run_chains(3, 0.98 if first.diverged else 0.95)
