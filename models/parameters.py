"""A model parameter's bounds and priors, and the parameters that many models share."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """The bounds and priors of one parameter of a model.

    Participants vary normally on the logit of the parameter's position between its bounds, or on
    the parameter itself if it is ``unbounded``. ``prior_sd`` and ``between_participant_scale`` are
    on that scale.

    Attributes
    ----------
    lower, upper : float
        The bounds of a fit.
    prior_median : float, optional
        The prior's median of the group's value. The default is midway between the bounds.
    prior_sd : float
        The SD of the normal prior of the group's mean.
    between_participant_scale : float
        The scale of the half-normal prior of the SD between participants.
    outcome_power : int
        The power of the outcome's unit that the parameter has: -1 for an inverse temperature, 1
        for the SD of an outcome. Bounds, median and default are stated for outcomes that span 1,
        and are rescaled to the data. The model's functions and all outputs use the data's units.
    response_power : int
        Likewise for the unit of a continuous response, where the responses span 1.
    free : bool
        Whether it is estimated by default. If not, ``"model+name"`` frees it.
    default : float or str
        The value while it is not free, or the name of the parameter that it then equals.
    unbounded : bool
        Whether it is a weight of either sign, whose bounds limit only maximum likelihood.
    linear : bool
        Whether the choice rule's inputs are jointly linear in the parameters with this flag.
    grid : tuple of float
        Values for a grid search, which is made if each free parameter has a grid or is linear.
    """

    lower: float
    upper: float
    prior_median: float | None = None
    prior_sd: float = 1.5
    between_participant_scale: float = 1.0
    outcome_power: int = 0
    response_power: int = 0
    free: bool = True
    default: float | str = 0.0
    unbounded: bool = False
    linear: bool = False
    grid: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not -math.inf < self.lower < self.upper < math.inf:
            raise ValueError(
                f"a Parameter needs finite bounds with lower < upper, but has lower={self.lower} "
                f"and upper={self.upper}"
            )
        if not self.lower < self.median < self.upper:
            raise ValueError(
                f"prior_median={self.median} is not between {self.lower} and {self.upper}"
            )
        if not (self.prior_sd > 0 and self.between_participant_scale > 0):
            raise ValueError(
                f"prior_sd={self.prior_sd} and between_participant_scale="
                f"{self.between_participant_scale} must both be positive"
            )

    @property
    def median(self) -> float:
        """``prior_median``, or its default."""
        return (self.lower + self.upper) / 2 if self.prior_median is None else self.prior_median

    @property
    def prior_mean(self) -> float:
        """The median on the scale on which participants vary normally."""
        if self.unbounded:
            return self.median
        return math.log((self.median - self.lower) / (self.upper - self.median))


def expit(logit: float) -> float:
    """Return the logistic function of ``logit``, without overflow. Models may call it."""
    if logit < 0:
        odds = math.exp(logit)
        return odds / (1 + odds)
    return 1 / (1 + math.exp(-logit))


# With a large inverse temperature, the likelihood's maxima narrow as a rate nears either bound.
_LOW_RATES = (0.0001, 0.0005, 0.0012, 0.0025, 0.004, 0.0065, 0.01, 0.016, 0.027, 0.045, 0.075)
_HIGH_RATES = (0.12, 0.2, 0.32, 0.48, 0.65, 0.8, 0.9, 0.955, 0.985, 1)

LEARNING_RATE = Parameter(0, 1, prior_median=expit(-1), grid=_LOW_RATES + _HIGH_RATES)
INVERSE_TEMPERATURE = Parameter(
    0,
    100,
    prior_median=100 * expit(-3),
    prior_sd=1.25,
    between_participant_scale=0.75,
    outcome_power=-1,
    linear=True,
)
WEIGHT = Parameter(-20, 20, unbounded=True, linear=True)
LAPSE_RATE = Parameter(0, 0.5, prior_median=0.5 * expit(-2.5), free=False, grid=(0, 0.1, 0.5))
