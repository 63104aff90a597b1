"""HSSM's hierarchical RL-DDM. ``speed.sampling`` runs this file with HSSM's own Python.

The model is ``hssm.rl.RLSSM`` with HSSM's delta rule and its analytical diffusion likelihood, so
that its posterior is the same as ours. HSSM's default likelihood is a neural approximation.

Usage: ``python hssm_peer.py DIRECTORY``, which holds ``trials.csv`` and ``settings.json`` and
receives ``draws.npz``.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import bambi
import hssm
import numpy as np
import nutpie
import pandas as pd
import pytensor.tensor as pt
from hssm.likelihoods.analytical import logp_ddm
from hssm.rl import registry
from hssm.rl.likelihoods.two_armed_bandit import compute_v_subject_wise
from hssm.utils import annotate_function
from pymc.sampling.jax import get_jaxified_graph

HSSM_NAMES = ("rl_alpha", "scaler", "a", "t")
"""Our alpha, drift_scale, boundary and non_decision_time."""
_SERIES_TERMS = 7
"""Enough for an error of 1e-7, and faster than the default of 20."""


def register_model(bounds: dict[str, tuple[float, float]]) -> None:
    """Register the RL-DDM under the name ``analytical_rl_ddm``."""
    matrix = pt.matrix()
    drift = matrix[:, 0]
    half_boundary = matrix[:, 1]
    non_decision_time = matrix[:, 2]
    log_density = logp_ddm(
        matrix[:, 3:], drift, half_boundary, 0.5, non_decision_time, 1e-7, _SERIES_TERMS
    )
    graph = get_jaxified_graph([matrix], [log_density])
    likelihood = annotate_function(inputs=["v", "a", "t", "rt", "response"], outputs=["logp"])
    registry.register_ssm(
        "ddm",
        likelihood(lambda inputs: graph(inputs)[0]),
        list_params_ssm=["v", "a", "t"],
        bounds_ssm={name: bounds[name] for name in ("a", "t")},
        params_default_ssm=[0.0, 1.0, 0.1],
    )
    learning = annotate_function(inputs=["rl_alpha", "scaler", "action", "feedback"], outputs=["v"])
    registry.register_rlssm_model(
        "analytical_rl_ddm",
        decision_process="ddm",
        learning_process={"v": learning(compute_v_subject_wise)},
        learning_process_params=["rl_alpha", "scaler"],
        learning_process_bounds={name: bounds[name] for name in ("rl_alpha", "scaler")},
        learning_process_params_default=[0.3, 1.0],
        extra_fields=["action", "feedback"],
        choices=[-1, 1],
    )


def build_model(trials: pd.DataFrame, settings: dict[str, Any]) -> Any:
    """Return the model with the bounds, links and priors in ``settings``."""
    # HSSM's `a` is half of the distance between the boundaries.
    limits = np.column_stack([settings["lower_bound"], settings["upper_bound"]])
    limits[HSSM_NAMES.index("a")] /= 2
    bounds = dict(zip(HSSM_NAMES, map(tuple, limits.tolist()), strict=True))
    register_model(bounds)
    parameters = []
    for k, name in enumerate(HSSM_NAMES):
        group_sd = {"name": "HalfNormal", "sigma": settings["between_participant_scale"][k]}
        priors = {
            "Intercept": {
                "name": "Normal",
                "mu": settings["prior_mean"][k],
                "sigma": settings["prior_sd"][k],
            },
            "1|participant_id": {"name": "Normal", "mu": 0, "sigma": group_sd},
        }
        formula = f"{name} ~ 1 + (1|participant_id)"
        link = hssm.Link("gen_logit", bounds=bounds[name])
        parameters.append({"name": name, "formula": formula, "prior": priors, "link": link})
    return hssm.rl.RLSSM(
        trials,
        model="analytical_rl_ddm",
        include=parameters,
        p_outlier=settings["lapse"],
        lapse=bambi.Prior("Uniform", lower=0.0, upper=1 / settings["lapse_density"]),
        noncentered=not settings["centered"],
    )


def get_initial_values(settings: dict[str, Any]) -> dict[str, Any]:
    """Return our empirical-Bayes estimates under HSSM's names."""
    values = {}
    for k, name in enumerate(HSSM_NAMES):
        mean = settings["group_mean"][k]
        sd = settings["group_sd"][k]
        deviations = np.array(settings["z"])[:, k] - mean
        values[f"{name}_Intercept"] = np.array(mean)
        values[f"{name}_1|participant_id_sigma"] = np.array(sd)
        if settings["centered"]:
            values[f"{name}_1|participant_id"] = deviations
        else:
            values[f"{name}_1|participant_id_offset"] = deviations / sd
    return values


def main() -> None:
    directory = Path(sys.argv[1])
    settings = json.loads((directory / "settings.json").read_text())
    started_at = time.process_time()
    hssm.set_floatX("float64")  # The analytical likelihood diverges in float32.
    model = build_model(pd.read_csv(directory / "trials.csv"), settings)
    compiled = nutpie.compile_pymc_model(
        model.pymc_model,
        backend="jax",
        gradient_backend="jax",
        initial_points=get_initial_values(settings),
        jitter_rvs=set(),
    )
    options = {"cores": 1, "seed": settings["seed"], "progress_bar": False, "save_warmup": False}
    nutpie.sample(compiled, tune=2, draws=2, chains=1, **options)  # JAX compiles on the first call.
    compiled_at = time.process_time()
    trace = nutpie.sample(
        compiled,
        tune=settings["warm_up"],
        draws=settings["draws"],
        chains=settings["chains"],
        **options,
    )
    seconds = time.process_time() - compiled_at

    def stack(suffix: str) -> Any:
        return np.stack([trace.posterior[name + suffix] for name in HSSM_NAMES], axis=-1)

    np.savez(
        directory / "draws.npz",
        group_mean=stack("_Intercept"),
        group_sd=stack("_1|participant_id_sigma"),
        z=stack("_Intercept")[:, :, None] + stack("_1|participant_id"),
        divergences=int(trace.sample_stats["diverging"].sum()),
        steps=float(trace.sample_stats["n_steps"].mean()),
        seconds=seconds,
        compilation_seconds=compiled_at - started_at,
    )


if __name__ == "__main__":
    main()
