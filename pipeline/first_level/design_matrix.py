"""From a GLM's terms and a run's design to named regressors and contrast vectors."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.first_level.glm import RANK_TOLERANCE, LinearModel
from putamen.pipeline.first_level.hrf import BASIS_NAMES
from putamen.pipeline.first_level.specs import ContrastSpec, TermSpec

Regressors = dict[str, Floats]
"""Arrays of shape (n_volumes,), by name."""

Weights = Mapping[str, float]


def get_regressor_name(term_name: str, basis_index: int) -> str:
    return f"{term_name}_{BASIS_NAMES[basis_index]}" if basis_index else term_name


def _select_trials(term: TermSpec, design: RunDesign) -> Mask:
    if term.trials == "all":
        return design.get_scanned_trials(term.period)
    of_interest = design.get_trials_of_interest(term.period)
    if term.trials == "interest":
        return of_interest
    return design.get_scanned_trials(term.period) ^ of_interest


def _convolve_term(term: TermSpec, design: RunDesign) -> Regressors:
    """Return the term's regressors, or none if no trial has a weight."""
    weights = _select_trials(term, design).astype(float)
    if term.modulator is not None:
        modulator = design.modulators[term.modulator]
        weights = np.where(np.isnan(modulator), 0, modulator * weights)
    if not weights.any():
        return {}
    return {
        get_regressor_name(term.name, index): design.get_events(term.period, term.epoch, index)
        @ weights
        for index in range(term.basis_count)
    }


def _orthogonalize(regressors: Regressors, references: Sequence[Floats]) -> Regressors:
    """Regress ``references`` out, and drop the regressors that they explain entirely."""
    if not (regressors and references):
        return regressors
    matrix = stack_regressors(regressors)
    reference_matrix = np.column_stack(references)
    residuals = matrix - reference_matrix @ np.linalg.lstsq(reference_matrix, matrix)[0]
    return {
        name: residual
        for (name, regressor), residual in zip(regressors.items(), residuals.T, strict=True)
        if np.linalg.norm(residual) > RANK_TOLERANCE * np.linalg.norm(regressor)
    }


def build_task_regressors(terms: Iterable[TermSpec], design: RunDesign) -> Regressors:
    """Convolve ``terms``. An orthogonalized term must follow the mean terms of its period."""
    regressors: Regressors = {}
    mean_regressors: dict[str, list[Floats]] = {}
    for term in terms:
        columns = _convolve_term(term, design)
        references = mean_regressors.setdefault(term.period, [])
        if term.orthogonalized:
            columns = _orthogonalize(columns, references)
        elif term.modulator is None:
            references += columns.values()
        regressors |= columns
    return regressors


def build_design_matrix(terms: Iterable[TermSpec], design: RunDesign) -> Regressors:
    """Return the regressors of ``terms``, followed by the run's nuisance regressors."""
    return build_task_regressors(terms, design) | dict(design.nuisance)


def stack_regressors(regressors: Regressors) -> Floats:
    """Return an array of shape (n_volumes, n_regressors)."""
    return np.array(list(regressors.values())).T


def _build_vectors(regressors: Regressors, contrasts: Sequence[Weights]) -> Floats:
    """Return a row for each contrast. It is zero if the contrast weights an absent regressor."""
    indices = {name: index for index, name in enumerate(regressors)}
    vectors = np.zeros((len(contrasts), len(regressors)))
    for vector, weights in zip(vectors, contrasts, strict=True):
        if weights.keys() <= indices.keys():
            vector[[indices[name] for name in weights]] = list(weights.values())
    return vectors


def build_linear_model(
    regressors: Regressors,
    contrasts: Sequence[Weights] = (),
    null_contrasts: Sequence[Weights] = (),
) -> LinearModel:
    """Build a :class:`LinearModel` from weights by regressor name."""
    vectors = (_build_vectors(regressors, weights) for weights in (contrasts, null_contrasts))
    return LinearModel(stack_regressors(regressors), *vectors)


def get_derivative_weights(contrast: ContrastSpec, factor: float = 1.0) -> dict[str, float]:
    """Return ``factor`` times the contrast's weights, on its terms' temporal derivatives."""
    return {get_regressor_name(name, 1): factor * x for name, x in contrast.weights.items()}


def get_null_weights(contrast: ContrastSpec) -> Weights:
    """Return what is constrained to zero while ``contrast`` is estimated."""
    return get_derivative_weights(contrast) if contrast.derivative_orthogonalized else {}
