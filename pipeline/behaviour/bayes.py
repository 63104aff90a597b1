"""The hierarchical estimator: its tables, and what happens if it does not converge."""

from dataclasses import replace

import numpy as np
import pandas as pd

from putamen.models.fitting import hierarchical
from putamen.models.fitting.likelihood import Fit
from putamen.models.fitting.posterior import Posterior
from putamen.pipeline.behaviour.estimates import (
    PREDICTION_COUNT,
    FitCache,
    ParameterEstimates,
    apply_level,
)
from putamen.pipeline.behaviour.model_selection import get_rule
from putamen.pipeline.behaviour.result import Behaviour
from putamen.pipeline.config.learning import ModelsSection, SamplingSection
from putamen.pipeline.io.record import Record


def tabulate_loo(posteriors: list[Posterior]) -> pd.DataFrame:
    """Return a row for each model. Standard errors treat participants as the independent units."""
    by_participant = [posterior.compute_loo() for posterior in posteriors]
    elpd = pd.concat([loo["elpd_loo"] for loo in by_participant], axis=1, ignore_index=True)
    # A model of other data, named only as [models].use, has no difference from the rest.
    rules = [get_rule(posterior.instance.model) for posterior in posteriors]
    comparable = elpd.loc[:, [rule is rules[0] for rule in rules]]
    differences = comparable.sub(comparable[comparable.sum().idxmax()], axis=0)
    table = pd.DataFrame(
        {"model": posterior.instance.model.label, "converged": posterior.converged}
        | posterior.diagnostics
        for posterior in posteriors
    )
    return table.join(pd.DataFrame([loo.sum() for loo in by_participant])).assign(
        elpd_se=elpd.std() * np.sqrt(len(elpd)),
        looic=-2 * elpd.sum(),
        elpd_difference=differences.sum(),
        difference_se=differences.std() * np.sqrt(len(elpd)),
    )


def _describe_failure(posterior: Posterior, *, gives_signals: bool) -> str:
    worst = posterior.diagnostics
    if posterior.has_usable_means:
        advice = "Its means are precise enough to use, but not its intervals"
    elif gives_signals:
        advice = (
            "Do not rely on its posterior or its LOO; the signals use empirical Bayes in its place"
        )
    else:
        advice = "Do not rely on its posterior or its LOO"
    return (
        f"The hierarchical fit of {posterior.instance.model.label} did not converge, even when run "
        f"again for longer (R-hat {worst['r_hat']:.3f}, effective sample size "
        f"{min(worst['ess_bulk'], worst['ess_tail']):.0f}, {posterior.divergence_count} "
        f"divergences). {advice}. More [models].sampling.draws may help."
    )


def _describe_sampling(
    record: Record, sampling: SamplingSection, loo: pd.DataFrame, used: Fit
) -> None:
    record.methods.append(
        f"Hierarchical Bayesian fits used PyMC [@abrilpla2023] and nutpie ({sampling.chains} "
        f"chains of at least {sampling.draws} draws), were checked by R-hat, effective sample size "
        "and divergences [@vehtari2021], and were compared by leave-one-out cross-validation "
        "[@vehtari2017]."
    )
    if heavy_tail_count := int(loo["n_high_pareto_k"].max()):
        record.notes.append(
            f"Up to {heavy_tail_count} of {used.instance.choices.decision_counts.sum()} decisions "
            "in a model have a Pareto k above 0.7, which makes their share of LOO optimistic."
        )


def compute_hierarchical_estimates(
    behaviour: Behaviour,
    fits: FitCache,
    used: Fit,
    settings: ModelsSection,
    rng: np.random.Generator,
) -> ParameterEstimates | None:
    """Sample the models; return None if the one that gives the signals has no usable posterior."""
    sampling = settings.sampling
    instance = used.instance
    if instance.known and sampling.models == "all":
        # Given parameters shape the signals, and must not replace the model's row in the table.
        model = replace(instance.model, name=f"{instance.model.name}-given")
        used = replace(used, instance=replace(instance, model=model))
    requested = [*(fits.compared if sampling.models == "all" else []), used]
    populations = {fit.label: fits.get_population(fit) for fit in requested if fit.parameter_count}
    options = sampling.model_dump(exclude={"models"})
    posteriors = {
        label: hierarchical.sample_posterior(population, seed=int(rng.integers(2**32)), **options)
        for label, population in populations.items()
    }
    if not posteriors:
        return None
    summaries = [posterior.summary for posterior in posteriors.values()]
    behaviour.tables["posterior"] = pd.concat(summaries, ignore_index=True)
    behaviour.tables["loo"] = tabulate_loo(list(posteriors.values()))
    _describe_sampling(behaviour.record, sampling, behaviour.tables["loo"], used)
    for label, posterior in posteriors.items():
        behaviour.posteriors[label] = posterior.to_datatree()
        if not posterior.converged:
            failure = _describe_failure(posterior, gives_signals=label == used.label)
            behaviour.record.cautions.append(failure)
    if used.label not in posteriors or not (posterior := posteriors[used.label]).has_usable_means:
        return None
    draws = posterior.thin_draws(PREDICTION_COUNT)
    individual = ParameterEstimates(instance, "hierarchical", "individual", posterior.points, draws)
    return apply_level(individual, posterior.group_point, settings)
