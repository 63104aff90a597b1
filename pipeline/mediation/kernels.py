"""Quadratic forms that measure trial-to-trial covariance and are insensitive to noise.

After the task's mean effects, two series u and v have cross-covariance σK + N. K = XX' comes from
the single-trial regressors X, σ is the covariance of their trial amplitudes, and N is noise.
A kernel W with tr(WK) = 1 and tr(WN) = 0 makes u'Wv unbiased for σ. This one has tr(WN) = 0 for
stationary noise of any spectrum, shared or not, and for the other events' amplitudes; among such
kernels it has the least variance under a working model (MINQUE; Rao 1971).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np
from scipy import fft
from scipy.linalg import toeplitz

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.design import Epoch, RunDesign
from putamen.pipeline.first_level.design_matrix import build_design_matrix
from putamen.pipeline.first_level.glm import LinearModel
from putamen.pipeline.first_level.hrf_time_scale import select_time_scale
from putamen.pipeline.first_level.specs import TermSpec

_MAX_NOISE_LAG_SECONDS = 40.0
_MAX_BLOCK_VOLUMES = 400
_MIN_HALF_RUN_VOLUMES = 80
_MIN_DOF = 10
_MIN_TRIAL_COUNT = 3
_MAX_REGRESSOR_SIMILARITY = 0.93


@dataclass(frozen=True)
class KernelBlock:
    """The kernel of consecutive volumes of a run.

    Attributes
    ----------
    volumes : slice
        The block's volumes in the run.
    kernel : ndarray of shape (n_block_volumes, n_block_volumes)
    fixed_basis : ndarray of shape (n_block_volumes, n_fixed_effects)
        An orthonormal basis of the fixed effects.
    working_covariance : ndarray of shape (n_block_volumes, n_block_volumes)
        The covariance under which the kernel has minimum variance.
    information : float
        The estimate's precision under ``working_covariance``.
    """

    volumes: slice
    kernel: Floats
    fixed_basis: Floats
    working_covariance: Floats
    information: float

    def compute_residuals(self, series: Floats) -> Floats | None:
        """Remove the fixed effects from the block's rows of ``series`` (n_volumes, n_regions).

        Returns None if any column has no residual variance.
        """
        block_series = series[self.volumes]
        residuals = block_series - self.fixed_basis @ (self.fixed_basis.T @ block_series)
        residual_squares = np.vecdot(residuals.T, residuals.T)
        total_squares = np.vecdot(block_series.T, block_series.T)
        return residuals if (residual_squares > 1e-20 * total_squares).all() else None


def build_run_blocks(
    run: RunModel, series: Floats, period: PeriodName, *, only_run: bool
) -> list[KernelBlock]:
    """Build a run's kernels under the HRF time scale that best fits ``series``.

    Parameters
    ----------
    run : RunModel
    series : ndarray of shape (n_volumes, n_regions)
    period : {"choice", "outcome"}
        The period whose trial amplitudes are measured.
    only_run : bool
        Whether the participant has no other run. It is then halved, to give two estimates.

    Returns
    -------
    list of KernelBlock
        A long run is split to bound the cost. Blocks without an unbiased kernel are omitted.
    """
    design = select_time_scale(run.design, run.default_glm.terms, series.T)
    volume_count = len(design.times)
    block_count = math.ceil(volume_count / _MAX_BLOCK_VOLUMES)
    if only_run and volume_count >= 2 * _MIN_HALF_RUN_VOLUMES:
        block_count = max(block_count, 2)
    edges = np.linspace(0, volume_count, block_count + 1).astype(int).tolist()
    regressors = {
        name: _compute_trial_regressors(design, name, epoch)
        for name, epoch in run.get_epochs().items()
    }
    fixed_effects = _build_fixed_effects(design, run.default_glm.terms, regressors)
    target_trials = design.get_trials_of_interest(period)
    periods_coincide = has_coinciding_periods(run.design)
    event_regressors = [regressors[period][..., target_trials]]
    for name in design.periods:
        nuisance_trials = design.get_scanned_trials(name)
        if periods_coincide or name == period:
            nuisance_trials = nuisance_trials & ~target_trials
        event_regressors.append(regressors[name][..., nuisance_trials])
    blocks = (
        _build_block(
            volumes,
            design.times[volumes],
            fixed_effects[volumes],
            [event[:, volumes] for event in event_regressors],
        )
        for volumes in starmap(slice, pairwise(edges))
    )
    return [block for block in blocks if block is not None]


def has_coinciding_periods(design: RunDesign) -> bool:
    """Return whether outcomes follow choices so closely (about 1 s) as to be one event."""
    trials = design.get_scanned_trials("choice") & design.get_scanned_trials("outcome")
    if not trials.any():
        return False
    choices = design.get_events("choice").toarray()[:, trials].T
    outcomes = design.get_events("outcome").toarray()[:, trials].T
    norms = np.linalg.norm(choices, axis=1) * np.linalg.norm(outcomes, axis=1)
    return bool(np.median(np.vecdot(choices, outcomes) / norms) > _MAX_REGRESSOR_SIMILARITY)


def _compute_trial_regressors(design: RunDesign, period: PeriodName, epoch: Epoch) -> Floats:
    """Return each trial's regressor and its two latency derivatives: (3, n_volumes, n_trials)."""
    early, unshifted, late = (
        design.shift_times(seconds).get_events(period, epoch).toarray() for seconds in (1, 0, -1)
    )
    return np.stack([unshifted, (late - early) / 2, late - 2 * unshifted + early])


def _build_fixed_effects(
    design: RunDesign, terms: Sequence[TermSpec], regressors: Mapping[PeriodName, Floats]
) -> Floats:
    """Return the task design with the mean responses' derivatives: regions share an HRF misfit."""
    canonical_terms = [replace(term, basis_count=1) for term in terms]
    columns = list(build_design_matrix(canonical_terms, design).values())
    for period in design.periods:
        of_interest = design.get_trials_of_interest(period)
        for trials in (of_interest, design.get_scanned_trials(period) ^ of_interest):
            columns += list(regressors[period][1:] @ trials)
    return np.column_stack(columns)


def _build_covariance_components(event_regressors: list[Floats]) -> list[Floats]:
    """Return K, then the covariance components that the kernel must be orthogonal to.

    Those are the other events' amplitudes, and what a shift in latency adds to any event.
    """
    (trials, slopes, _), *nuisance_events = event_regressors
    components = [trials @ trials.T, trials @ slopes.T, slopes @ slopes.T]
    for trials, slopes, curvatures in nuisance_events:
        if trials.any():
            components += [
                trials @ trials.T,
                trials @ slopes.T,
                slopes @ slopes.T,
                trials @ curvatures.T,
            ]
    return [(component + component.T) / 2 for component in components]


def _build_block(
    volumes: slice, times: Floats, fixed_effects: Floats, event_regressors: list[Floats]
) -> KernelBlock | None:
    model = LinearModel(fixed_effects)
    trial_count = event_regressors[0][0].any(axis=0).sum()
    if model.dof < _MIN_DOF or trial_count < _MIN_TRIAL_COUNT:
        return None
    target, *nuisance_components = _build_covariance_components(event_regressors)
    scale = float(target.diagonal().mean())
    target /= scale
    working_covariance = np.eye(len(times)) + np.exp(-np.abs(times[:, None] - times) / 4) + target
    precision = np.linalg.inv(working_covariance)
    weighted_basis = precision @ model.basis
    precision -= weighted_basis @ np.linalg.solve(model.basis.T @ weighted_basis, weighted_basis.T)
    lag_count = min(int(_MAX_NOISE_LAG_SECONDS / (times[1] - times[0])) + 1, len(times))
    normalized = [component / np.linalg.norm(component) for component in nuisance_components]
    kernel = _solve_unbiased_kernel(precision, [target, *normalized], lag_count)
    if kernel is None:
        return None
    product = kernel @ working_covariance
    information = scale**2 / float(np.vdot(product, product.T))
    return KernelBlock(volumes, kernel / scale, model.basis, working_covariance, information)


def _solve_unbiased_kernel(
    precision: Floats, components: list[Floats], lag_count: int
) -> Floats | None:
    """Solve for W = P(Σ θV)P with tr(WV) = 1 for ``components[0]`` and 0 for every other V.

    V ranges over ``components`` and the noise's lag matrices. Returns None if no solution exists.
    """
    volume_count = len(precision)
    # The trace of P·shift·P·shift, for every pair of shifts, is P's 2D autocorrelation.
    fft_shape = [fft.next_fast_len(volume_count + lag_count, real=True)] * 2
    correlation = fft.irfft2(np.abs(fft.rfft2(precision, fft_shape)) ** 2, fft_shape)[:lag_count]
    noise_gram = 2 * (correlation[:, :lag_count] + correlation[:, -np.arange(lag_count)])
    weighted = [precision @ component @ precision for component in components]
    cross_gram = np.array(
        [[2 * matrix.trace(lag) for lag in range(lag_count)] for matrix in weighted]
    )
    event_gram = np.array(
        [[np.vdot(matrix, component) for component in components] for matrix in weighted]
    )
    gram = np.block([[event_gram, cross_gram], [cross_gram.T, noise_gram]])
    required_traces = np.eye(len(gram))[0]
    theta = np.linalg.pinv(gram, rcond=1e-11, hermitian=True) @ required_traces
    if not np.allclose(gram @ theta, required_traces, atol=1e-4):
        return None
    lag_weights = np.pad(theta[len(components) :], (0, volume_count - lag_count))
    stationary = toeplitz(lag_weights) + lag_weights[0] * np.eye(volume_count)
    return precision @ stationary @ precision + np.tensordot(theta[: len(components)], weighted, 1)
