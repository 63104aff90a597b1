"""Our hierarchical ``rl_ddm`` beside the posteriors that HDDM's tutorial publishes for its data."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from speed.samplers import SamplerSettings, compile_our_model, run_our_chains
from support.reference_hddm import (
    HDDM_NAMES,
    PUBLISHED_DUAL_DEVIANCE,
    RATE_NAMES,
    compute_hddm_deviance,
    create_instance,
    read_published,
)

from putamen.models.arrays import Floats
from putamen.models.base import LearningModel
from putamen.models.family.catalogue import LIBRARY
from putamen.models.fitting.empirical_bayes import fit_empirical_bayes
from putamen.models.fitting.likelihood import fit_maximum_likelihood
from putamen.models.fitting.posterior import Posterior
from putamen.models.fitting.transforms import create_prior_transform
from putamen.models.instance import ModelInstance
from putamen.models.parameters import Parameter

_WARM_UP = 200


def create_hddm_definition() -> LearningModel:
    """Return ``rl_ddm`` with HDDM's priors on the rates and on a drift scale of either sign.

    HDDM's prior on a rate's SD is uniform up to 10; this half-normal has about the same mean.
    """
    parameters = dict(LIBRARY["rl_ddm"].parameters)
    for name in RATE_NAMES:
        parameters[name] = replace(
            parameters[name], prior_median=expit(0.2), prior_sd=3, between_participant_scale=6
        )
    parameters["drift_scale"] = Parameter(
        -100, 100, prior_median=2, prior_sd=3, between_participant_scale=2, unbounded=True
    )
    return replace(LIBRARY["rl_ddm"], parameters=parameters)


def convert_to_hddm_scale(instance: ModelInstance, z: Floats) -> Floats:
    """Return rates as logits, and the other parameters in the data's units."""
    is_rate = np.isin(instance.free_names, RATE_NAMES)
    return np.where(is_rate, z, create_prior_transform(instance).compute_points(z))


def compute_population_means(posterior: Posterior) -> Floats:
    """Return draws of HDDM's group parameters, which are means where ours are medians."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    z = posterior.mean + np.multiply.outer(nodes, posterior.sd)
    means = np.average(convert_to_hddm_scale(posterior.instance, z), axis=0, weights=weights)
    return np.concatenate(means)


def compare_posteriors(hddm_model: str, posterior: Posterior) -> pd.DataFrame:
    """Return a row for each parameter, with the group's mean and the participants' agreement."""
    instance = posterior.instance
    published = read_published(hddm_model)
    group_draws = compute_population_means(posterior)
    participant_means = convert_to_hddm_scale(instance, posterior.z).mean(axis=(0, 1))
    rows = []
    for index, name in enumerate(instance.free_names):
        hddm_name = HDDM_NAMES[hddm_model][name]
        group = published.loc[hddm_name]
        labels = [f"{hddm_name}_subj.{label}" for label in instance.choices.participants]
        participants = published.loc[labels].assign(ours=participant_means[:, index])
        is_inside = participants["ours"].between(participants["q2.5"], participants["q97.5"])
        lower, upper = np.quantile(group_draws[:, index], [0.025, 0.975])
        mean = group_draws[:, index].mean()
        rows.append(
            {"parameter": name, "ours": mean, "lower": lower, "upper": upper}
            | {"HDDM": group["mean"], "q2.5": group["q2.5"], "q97.5": group["q97.5"]}
            | {"inside": group["q2.5"] <= mean <= group["q97.5"]}
            | {"participants inside": is_inside.sum()}
            | {"r": participants["ours"].corr(participants["mean"])}
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=HDDM_NAMES, default=list(HDDM_NAMES))
    parser.add_argument("--hddm-priors", action="store_true", help="on the rates and drift scale")
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--draws", type=int, default=500)
    arguments = parser.parse_args()
    print(f"deviance {compute_hddm_deviance('dual'):.3f}, published {PUBLISHED_DUAL_DEVIANCE:.3f}")
    definitions = [create_hddm_definition()] if arguments.hddm_priors else []
    for hddm_model in arguments.models:
        fit = fit_maximum_likelihood(create_instance(hddm_model, *definitions))
        population = fit_empirical_bayes(fit)
        settings = SamplerSettings(arguments.chains, _WARM_UP, arguments.draws, seed=0)
        with compile_our_model(population) as model:
            posterior, _ = run_our_chains(model, population, settings)
        print(f"\n{fit.label}: {posterior.diagnostics}")
        print(compare_posteriors(hddm_model, posterior).round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
