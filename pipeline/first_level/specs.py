"""GLMs and their contrasts, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.first_level.design import Epoch
from putamen.pipeline.io.output_paths import ParameterSource

ContrastKind = Literal[
    "mean", "signal", "time_control", "either_period", "ppi", "covariance", "explained_variance"
]
CONNECTIVITY_KINDS = ("ppi", "covariance", "explained_variance")


@dataclass(frozen=True)
class TermSpec:
    """One period's events, weighted by a modulator and convolved with a basis set.

    Attributes
    ----------
    modulator : str or None
        A key of ``RunDesign.modulators``, or None for the mean response.
    trials : {"interest", "other", "all"}
        The decisions of interest, the rest, or both.
    basis_count : int
        How many of the canonical HRF, its temporal derivative and its dispersion derivative.
    orthogonalized : bool
        Whether the period's mean terms are regressed out, which leaves them the shared variance.
    """

    name: str
    period: PeriodName
    modulator: str | None = None
    epoch: Epoch = "period"
    trials: Literal["interest", "other", "all"] = "interest"
    basis_count: int = 2
    orthogonalized: bool = False


@dataclass(frozen=True)
class ContrastSpec:
    """A weighted sum of the canonical coefficients of a GLM's terms.

    Attributes
    ----------
    weights : mapping of str to float
        By term name.
    signal : str or None
        The signal whose standard deviation is the effect's unit.
    signal_sd : float or None
        That standard deviation in the signal's own unit, for this participant.
    seed : str or None
        The seed of a connectivity contrast.
    conjunction : mapping of str to int
        Contrasts that the group test requires in this one's place, each with the sign that it has
        where this one is positive.
    derivative_orthogonalized : bool
        Whether the variance that the contrast shares with its own temporal derivative, given the
        other terms, goes to the contrast. That is more precise, and more sensitive to latency.
    """

    name: str
    kind: ContrastKind
    weights: Mapping[str, float]
    signal: str | None = None
    signal_sd: float | None = None
    seed: str | None = None
    conjunction: Mapping[str, int] = field(default_factory=dict)
    parameter_source: ParameterSource = "own"
    derivative_orthogonalized: bool = False


@dataclass(frozen=True)
class GlmSpec:
    """Terms that are fitted together, and the contrasts that are read from the fit.

    The ``response_variable`` is the run's time series, beside its nuisance regressors, or the
    z-scored single-trial betas of the terms' period.
    """

    name: str
    terms: tuple[TermSpec, ...]
    contrasts: tuple[ContrastSpec, ...] = ()
    response_variable: Literal["time_series", "beta_series"] = "time_series"
