"""The fits of one run, each made once, and the parameters that give the signals."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats
from putamen.models.base import ChoiceRule
from putamen.models.evaluation.comparison import select_best_fit
from putamen.models.family.catalogue import Model
from putamen.models.fitting.empirical_bayes import Population, fit_empirical_bayes
from putamen.models.fitting.likelihood import Fit, fit_maximum_likelihood
from putamen.models.instance import ModelInstance
from putamen.pipeline.behaviour.inputs import BehaviourInputs
from putamen.pipeline.behaviour.model_selection import get_rule
from putamen.pipeline.config.learning import ModelsSection
from putamen.pipeline.io.record import Record

PREDICTION_COUNT = 200


@dataclass
class FitCache:
    """Fits of models to ``inputs.choices``, made on first use."""

    inputs: BehaviourInputs
    _fits: dict[tuple[str, type[ChoiceRule]], Fit] = field(default_factory=dict)
    _populations: dict[int, Population] = field(default_factory=dict)

    def get_fit(self, model: Model) -> Fit:
        # Each choice rule has its own model named "none".
        key = (model.label, get_rule(model))
        if key not in self._fits:
            instance = ModelInstance(self.inputs.choices, model)
            self._fits[key] = fit_maximum_likelihood(instance)
        return self._fits[key]

    def get_best_fit(self, models: list[Model]) -> Fit:
        return select_best_fit([self.get_fit(model) for model in models])

    def get_population(self, fit: Fit) -> Population:
        if id(fit.instance) not in self._populations:
            self._populations[id(fit.instance)] = fit_empirical_bayes(fit)
        return self._populations[id(fit.instance)]

    @property
    def compared(self) -> list[Fit]:
        return [self.get_fit(model) for model in self.inputs.compared]

    def fit_signal_model(self) -> Fit:
        """Return the fit behind the signals, with any known parameters held."""
        best = self.get_best_fit(self.inputs.usable)
        if not self.inputs.known:
            return best
        return fit_maximum_likelihood(replace(best.instance, known=self.inputs.known))


@dataclass(frozen=True)
class ParameterEstimates:
    """Every participant's parameters under the model that gives the signals."""

    instance: ModelInstance
    estimator: str
    level: str
    points: Floats
    draws: Floats  # of the points, for predictions

    def tabulate(self) -> pd.DataFrame:
        choices = self.instance.choices
        identifiers = {
            "participant_id": choices.participants,
            "model": self.instance.model.label,
            "estimator": self.estimator,
            "level": self.level,
        }
        parameters = self.instance.tabulate_parameters(self.points)
        return pd.DataFrame(identifiers).join(parameters[choices.decision_counts > 0])


def _repeat_points(points: Floats) -> Floats:
    return np.broadcast_to(points, (PREDICTION_COUNT, *points.shape))


def apply_level(
    individual: ParameterEstimates, group_point: Floats, settings: ModelsSection
) -> ParameterEstimates:
    """Return participants' own estimates or, if the study asks for it, the group's for all."""
    if settings.level == "individual" and settings.estimator != "group":
        return individual
    points = np.tile(group_point, (len(individual.points), 1))
    return replace(individual, level="group", points=points, draws=_repeat_points(points))


def create_given_estimates(instance: ModelInstance) -> ParameterEstimates:
    """Return the known parameters of a task without responses; the others do not shape signals."""
    points = np.tile(instance.prior_point, (instance.participant_count, 1))
    return ParameterEstimates(instance, "given", "individual", points, _repeat_points(points))


def compute_point_estimates(
    fits: FitCache, fit: Fit, settings: ModelsSection, record: Record, rng: np.random.Generator
) -> ParameterEstimates:
    """Return estimates by maximum likelihood or by empirical Bayes."""
    instance = fit.instance
    if settings.estimator == "ml":
        individual = ParameterEstimates(
            instance, "ml", "individual", fit.points, _repeat_points(fit.points)
        )
        median = np.median(fit.points[instance.choices.observation_counts > 0], 0)
        return apply_level(individual, median, settings)
    population = fits.get_population(fit)
    if not population.converged:
        record.cautions.append(
            "The group distribution of the parameters was still moving when empirical Bayes "
            'stopped. Compare the results with those of estimator = "hierarchical".'
        )
    draws = population.draw_posteriors(PREDICTION_COUNT, rng)
    individual = ParameterEstimates(instance, "map", "individual", population.points, draws)
    return apply_level(individual, population.group_point, settings)
