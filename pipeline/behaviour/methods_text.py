"""What the behaviour stage tells the reader."""

import numpy as np

from putamen.models.base import Wiener
from putamen.models.evaluation.learners import LearnerRule
from putamen.models.fitting.likelihood import Fit
from putamen.models.instance import ModelInstance
from putamen.pipeline.behaviour.estimates import ParameterEstimates
from putamen.pipeline.behaviour.specification import format_equations
from putamen.pipeline.config.schema import Study
from putamen.pipeline.formatting import format_list, format_truncated_list, split_camel_case
from putamen.pipeline.io.facts import BehaviourFacts, LearnerRuleFacts, SignalModelFacts
from putamen.pipeline.io.record import Record

_ESTIMATORS = {
    "ml": "maximum-likelihood estimates",
    "map": "empirical-Bayes estimates [@huys2011]",
    "hierarchical": "posterior means of a hierarchical Bayesian fit",
}
_TOLERABLE_EXCESS = 0.02
_MIN_SENSITIVITY = 0.8


def describe_slow_model(instance: ModelInstance) -> str | None:
    """Return why a model is slower than it could be, if it is."""
    kernel = instance.kernel
    name = instance.definition.name
    if kernel.method == "finite_difference":
        return (
            f"Model {name!r} uses an operation that cannot be differentiated automatically "
            f"({kernel.reason}), so its gradient comes from finite differences, a few times slower."
        )
    if kernel.method == "interpreted":
        return (
            f"numba cannot compile model {name!r} ({kernel.reason}), so it runs in the Python "
            "interpreter, about a thousand times slower."
        )
    return None


def _describe_models(compared: list[Fit]) -> str:
    labels: dict[str, list[str]] = {}
    for fit in compared:
        description = fit.instance.definition.description or "a model defined for this study"
        labels.setdefault(description, []).append(fit.label)
    return "; ".join(f"{text} ({', '.join(names)})" for text, names in labels.items())


def describe_fits(
    record: Record[BehaviourFacts], compared: list[Fit], best: Fit, study: Study
) -> None:
    choices = best.instance.choices
    has_bias = all("bias" in fit.instance.model.terms for fit in compared)
    record.methods.append(
        f"These models{', each with a response bias,' if has_bias else ''} were fitted to each "
        f"participant's {best.instance.definition.choice_rule.observations} by maximum likelihood: "
        f"{_describe_models(compared)}. They were compared by AIC [@akaike1974], BIC "
        "[@schwarz1978] and protected exceedance probability [@stephan2009; @rigoux2014]."
    )
    record.facts.models = [fit.label for fit in compared]
    record.facts.best_model = best.label
    if (unfitted := choices.participants[choices.observation_counts == 0]).size:
        record.cautions.append(
            f"No choice was made by {format_truncated_list(unfitted)}, so they have no fit and "
            "belong to neither "
            "the learners nor the nonlearners."
        )
    starts_midway = study.models.initial_value is None and not study.models.fixed
    if len(study.models.no_reward) > 1 and starts_midway:
        record.notes.append(
            "Values start midway between the outcomes, so the no-reward codings differ only in "
            "scale and fit equally well. Set [models].initial_value to tell them apart."
        )


def _list_learner_cautions(rule: LearnerRule, against: Fit, study: Study) -> list[str]:
    false_rate = rule.compute_learner_fraction(rule.guesser_aic_differences)
    sensitivity = rule.compute_learner_fraction(rule.learner_aic_differences)
    cautions = []
    if false_rate is not None and false_rate > study.learners.error_rate + _TOLERABLE_EXCESS:
        cautions.append(
            f"On this design the plain AIC rule calls {false_rate:.0%} of simulated "
            f'“{against.label}” agents learners. [learners] rule = "calibrated" holds that '
            "rate down."
        )
    if not study.models.bias and against.instance.choices.has_options:
        cautions.append(
            "The models have no response bias, so a fixed preference for one response can pass "
            "for learning, and the learner rule's error rates do not allow for that."
        )
    if sensitivity is not None and sensitivity < _MIN_SENSITIVITY:
        cautions.append(
            f"The learner rule finds only {sensitivity:.0%} of agents simulated from the learners' "
            "own fits, so some nonlearners may have learned."
        )
    return cautions


def describe_learners(
    record: Record[BehaviourFacts], rule: LearnerRule, learning: Fit, against: Fit, study: Study
) -> None:
    settings = study.learners
    has_data = learning.instance.choices.observation_counts > 0
    guessers = rule.guesser_aic_differences
    record.facts.learners = LearnerRuleFacts(
        rule=settings.rule,
        model=learning.label,
        against=against.label,
        threshold=rule.threshold,
        n_learners=int(np.sum(rule.is_learner & has_data)),
        n_nonlearners=int(np.sum(~rule.is_learner & has_data)),
        false_positive_rate=rule.compute_learner_fraction(guessers),
        plain_aic_false_positive_rate=float(np.mean(guessers > 0)) if guessers.size else None,
        sensitivity=rule.compute_learner_fraction(rule.learner_aic_differences),
    )
    sentence = (
        f"Learners were participants for whom “{learning.label}” had a lower AIC than "
        f"“{against.label}”"
    )
    if settings.rule == "calibrated":
        sentence += (
            f", by more than it had for {1 - settings.error_rate:.1%} of {guessers.size} "
            f"agents simulated from the “{against.label}” fits on the same decisions "
            f"(a margin of {rule.threshold:.2f})"
        )
    record.methods.append(sentence + ".")
    record.cautions += _list_learner_cautions(rule, against, study)


def _describe_parameter_source(estimates: ParameterEstimates, known_names: list[str]) -> str:
    if estimates.estimator == "given":
        return f"the given {format_truncated_list(known_names)}"
    owner = "the group's" if estimates.level == "group" else "each participant's"
    source = f"{owner} {_ESTIMATORS[estimates.estimator]}"
    return (
        f"the given {format_truncated_list(known_names)} and, for any other parameter, {source}"
        if known_names
        else source
    )


def _describe_signals(instance: ModelInstance, study: Study) -> str:
    expressions = {name: signal.model for name, signal in study.signals.items() if signal}
    if "predictionError" not in instance.definition.signal_periods:
        expressions.setdefault("predictionError", "outcome - value")
    names = [
        split_camel_case(name)
        + (f" ({expressions[name]})" if expressions.get(name, name) != name else "")
        for name in study.model_signals
    ]
    return f"Trial-wise {format_list(names)}" if names else "Trial-wise signals"


def describe_estimates(
    record: Record[BehaviourFacts], estimates: ParameterEstimates, study: Study
) -> None:
    instance = estimates.instance
    label = instance.model.label
    known_names = list(study.models.parameters)
    uses_initial_value = any(x.initial is None for x in instance.definition.state.values())
    start = f", with values starting at {instance.initial_value:g}" if uses_initial_value else ""
    record.methods.append(
        f"{_describe_signals(instance, study)} came from “{label}”{start}, using "
        f"{_describe_parameter_source(estimates, known_names)}."
    )
    record.facts.equations = format_equations(instance)
    record.facts.signals = SignalModelFacts(
        model=label,
        estimator=estimates.estimator,
        level=estimates.level,
        known=known_names,
        initial_value=instance.initial_value,
        names=list(instance.definition.signal_periods),
        fits_response_times=isinstance(instance.definition.choice_rule, Wiener),
    )
    if not instance.model.has_values:
        record.cautions.append(
            f"“{label}” gives the signals but learns no values, so value is constant "
            "and the prediction error is the outcome minus that constant. To take the signals from "
            "a learning model, name it as [models].use."
        )


def describe_bounded_estimates(record: Record[BehaviourFacts], fit: Fit) -> None:
    """Caution against signals from maximum-likelihood estimates that lie on a bound."""
    choices = fit.instance.choices
    if (is_bounded := fit.is_at_bound.any(axis=1) & (choices.observation_counts > 0)).any():
        record.cautions.append(
            f"The signals of {is_bounded.sum()} participants rest on an estimate at its bound "
            f'({format_truncated_list(choices.participants[is_bounded])}); estimator = "map" is '
            "steadier."
        )
