"""Measured rates as scorecard rows, for the default and the published methods."""

from collections.abc import Mapping
from enum import Enum

import pandas as pd

from putamen.pipeline.report.scorecard import ScorePlot, ScoreRow
from putamen.workflows.evaluation.power.rates import Rate

METHOD_PRESETS = {"default": None, "published": "horga2015"}
"""The preset of each set of methods that is evaluated."""

RatesByMethod = Mapping[str, Mapping[str, Rate]]
"""Rates by key of ``METHOD_PRESETS``, then by the name of the measure."""


class RateCriterion(Enum):
    """The criterion that a rate must meet. The value is its threshold."""

    RECOVERY = 0.8
    FALSE_POSITIVE = 0.05

    @property
    def description(self) -> str:
        return "At least 80%" if self is RateCriterion.RECOVERY else "Not significantly above 5%"

    def is_met(self, rate: Rate) -> bool:
        if self is RateCriterion.RECOVERY:
            return rate.mean >= self.value
        return rate.lower <= self.value


def create_rate_row(
    name: str,
    rates: RatesByMethod,
    measure: str,
    criterion: RateCriterion,
    section: str,
    *,
    scored: bool = True,
) -> ScoreRow:
    """Return the row of every method's rate of ``measure``. Only the default is scored."""
    measured = {method: method_rates[measure] for method, method_rates in rates.items()}
    table = pd.DataFrame(measured.values()).assign(series="", x=list(measured))
    y_label = "Recovered" if criterion is RateCriterion.RECOVERY else "False positives"
    return ScoreRow(
        name,
        "; ".join(f"{method} {rate}" for method, rate in measured.items()),
        criterion.description if scored else "Reported only",
        criterion.is_met(measured["default"]) if scored else None,
        section=section,
        table=table[["series", "x", "mean", "lower", "upper"]],
        plot=ScorePlot("bar", "Methods", y_label, criterion.value),
    )
