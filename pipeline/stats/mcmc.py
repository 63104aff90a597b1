"""Sampling of a PyMC model with nutpie, and summaries of the draws."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats

CHAINS = 4
DRAWS = 1000
_MAX_R_HAT = 1.02
_MAX_DIVERGENCE_RATE = 0.005


def compile_model(model: Any) -> Any:
    """Compile a ``pymc.Model`` for `sample_variable`."""
    import nutpie

    with warnings.catch_warnings():
        # nutpie compiles through numba, which does not need PyTensor's own link to BLAS.
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
        return nutpie.compile_pymc_model(model)


def sample_variable(compiled_model: Any, name: str, rng: np.random.Generator) -> tuple[Floats, int]:
    """Sample the posterior of the vector variable ``name`` by NUTS.

    Returns
    -------
    draws : ndarray of shape (CHAINS, DRAWS, n_elements)
    divergence_count : int
    """
    import nutpie

    trace = nutpie.sample(
        compiled_model,
        chains=CHAINS,
        draws=DRAWS,
        cores=1,
        target_accept=0.95,
        seed=int(rng.integers(2**31)),
        save_warmup=False,
        progress_bar=False,
    )
    return np.asarray(trace["posterior"][name]), int(trace["sample_stats"]["diverging"].sum())


def summarize_draws(draws: Floats, divergence_count: int) -> pd.DataFrame:
    """Summarize ``draws`` of shape (n_chains, n_draws, n_elements).

    Returns
    -------
    DataFrame with a row for each element
        ``estimate`` (the median), ``lower`` and ``upper`` (the central 95% interval),
        ``probability`` (of a positive value), ``r_hat`` and ``divergences``.
    """
    import arviz

    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1))
    return pd.DataFrame(
        {
            "estimate": median,
            "lower": lower,
            "upper": upper,
            "probability": (draws > 0).mean(axis=(0, 1)),
            "r_hat": [float(arviz.rhat(element)) for element in np.moveaxis(draws, -1, 0)],
            "divergences": divergence_count,
        }
    )


def check_convergence(summary: pd.DataFrame, model_description: str) -> list[str]:
    """Return a caution if R-hat or the divergence count in ``summary`` is too high."""
    r_hat = summary["r_hat"].max()
    divergence_count = summary["divergences"].max()
    if r_hat <= _MAX_R_HAT and divergence_count <= _MAX_DIVERGENCE_RATE * CHAINS * DRAWS:
        return []
    diagnostics = f"R-hat {r_hat:.2f}, {divergence_count} divergences"
    return [f"The {model_description} sampled poorly ({diagnostics})."]
