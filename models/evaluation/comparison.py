"""Comparison of models across a cohort, as fixed and as random effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import digamma, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax

from putamen.models.arrays import Floats, Ints
from putamen.models.fitting.likelihood import Fit

# Scores this close differ only by the optimiser's tolerance; the model named first wins.
_TIE_TOLERANCE = 1e-3


def find_lowest(scores: Floats) -> Ints:
    """Return the index of the first of the lowest scores along the last axis."""
    return np.argmax(scores <= scores.min(axis=-1, keepdims=True) + _TIE_TOLERANCE, axis=-1)


def select_best_fit(fits: Sequence[Fit]) -> Fit:
    """Return the fit with the lowest summed AIC."""
    has_data = fits[0].instance.choices.observation_counts > 0
    return fits[int(find_lowest(np.array([fit.aic[has_data].sum() for fit in fits])))]


def find_best_by_participant(fits: Sequence[Fit]) -> Ints:
    """Return the index of each participant's lowest AIC."""
    return find_lowest(np.column_stack([fit.aic for fit in fits]))


@dataclass(frozen=True)
class ModelSelection:
    """The result of random-effects model selection, with an entry for each model."""

    frequency: Floats
    exceedance: Floats
    omnibus_risk: float  # the probability that all models are equally frequent

    @property
    def protected_exceedance(self) -> Floats:
        return self.exceedance * (1 - self.omnibus_risk) + self.omnibus_risk / self.frequency.size


def compute_exceedance(counts: Floats) -> Floats:
    """Return the probability that each component of a Dirichlet is the largest, by quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(256)
    gamma_quantiles = gammaincinv(counts[:, None], (nodes + 1) / 2)
    cumulative = gammainc(counts[:, None, None], gamma_quantiles)
    cumulative[np.diag_indices(counts.size)] = 1
    probabilities = cumulative.prod(axis=0) @ weights
    return probabilities / probabilities.sum()


def fit_random_effects(log_evidence: Floats) -> ModelSelection:
    """Run variational model selection (Stephan et al. 2009; Rigoux et al. 2014).

    ``log_evidence`` has the shape (participants, models).
    """
    model_count = log_evidence.shape[1]
    counts = np.ones(model_count)
    for _ in range(10_000):
        previous = counts
        counts = 1 + softmax(log_evidence + digamma(counts), axis=1).sum(axis=0)
        if np.abs(counts - previous).max() < 1e-8:
            break
    log_frequencies = digamma(counts) - digamma(counts.sum())
    divergence = gammaln(counts.sum()) - gammaln(counts).sum() - gammaln(model_count)
    divergence += (counts - 1) @ log_frequencies
    unequal = logsumexp(log_evidence + log_frequencies, axis=1).sum() - divergence
    equal = logsumexp(log_evidence - np.log(model_count), axis=1).sum()
    omnibus_risk = float(expit(equal - unequal))
    return ModelSelection(counts / counts.sum(), compute_exceedance(counts), omnibus_risk)


def tabulate_comparison(fits: Sequence[Fit]) -> pd.DataFrame:
    """Return a row for each model. Random effects take -AIC / 2, then -BIC / 2, as log evidence."""
    has_data = fits[0].instance.choices.observation_counts > 0
    table = pd.DataFrame(
        {
            "model": [fit.label for fit in fits],
            "n_params": [fit.parameter_count for fit in fits],
            "log_likelihood": [fit.log_likelihood.sum() for fit in fits],
            "n_best": np.bincount(find_best_by_participant(fits)[has_data], minlength=len(fits)),
        }
    )
    for criterion, suffix in (("aic", ""), ("bic", "_bic")):
        scores = np.column_stack([getattr(fit, criterion)[has_data] for fit in fits])
        selection = fit_random_effects(-scores / 2)
        table[criterion] = scores.sum(axis=0)
        table[f"delta_{criterion}"] = table[criterion] - table[criterion].min()
        table[f"frequency{suffix}"] = selection.frequency
        table[f"exceedance{suffix}"] = selection.exceedance
        table[f"protected_exceedance{suffix}"] = selection.protected_exceedance
        table[f"omnibus_risk{suffix}"] = selection.omnibus_risk
    return table
