"""The models that a study compares, takes its signals from, and finds its learners with."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from putamen.models.base import ChoiceRule, LearningModel, Softmax
from putamen.models.family.catalogue import (
    BASELINE_NAME,
    LIBRARY,
    Q_RULES,
    RULE_TERMS,
    Model,
    parse_model_name,
)
from putamen.models.family.q_learning import MECHANISMS
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.formatting import format_truncated_list

type ExtraModels = Collection[Model | LearningModel]


@dataclass(frozen=True)
class StudyModels:
    """A study's models, before any no-reward coding.

    Attributes
    ----------
    compared : list of Model
    signal_candidates : list of Model
        The one of these with the lowest summed AIC gives the signals.
    learning : list of Model
        Likewise for the learner rule; empty if no rule applies.
    against : Model
        The other model of the learner rule.
    """

    compared: list[Model]
    signal_candidates: list[Model]
    learning: list[Model]
    against: Model

    @property
    def all(self) -> list[Model]:
        rule_models = [*self.learning, self.against] if self.learning else []
        return [*self.compared, *self.signal_candidates, *rule_models]


def get_rule(model: Model) -> type[ChoiceRule]:
    return type(model.resolve_definition().choice_rule)


def get_signal_periods(model: Model) -> dict[str, str]:
    """Return the model's signals. Without its own prediction error, that is outcome minus value."""
    return {"predictionError": "outcome", **model.resolve_definition().signal_periods}


def _get_base_name(name: str) -> str:
    return name.partition("+")[0].strip()


class _NameResolver:
    """Turns the names in a study file into models."""

    def __init__(self, study: Study, extra: ExtraModels) -> None:
        self._settings = study.models
        self._models = {model.name: model for model in extra if isinstance(model, Model)}
        self._definitions = [model for model in extra if isinstance(model, LearningModel)]

    def resolve(self, name: str, key: str, baseline_rule: type[ChoiceRule] = Softmax) -> Model:
        try:
            return self._models.get(name) or parse_model_name(
                name,
                bias=self._settings.bias,
                features=self._settings.features,
                definitions=self._definitions,
                baseline_rule=baseline_rule,
            )
        except ValueError as error:
            hint = "" if self._definitions or "not a model" not in str(error) else _OWN_MODEL_HINT
            raise InputError(f"{key}: {error}{hint}") from None


_OWN_MODEL_HINT = " (a model of your own needs --models FILE.py)"


def _validate_extra_names(extra: ExtraModels) -> None:
    used_names = {BASELINE_NAME, *Q_RULES, *LIBRARY}
    problems = []
    for model in extra:
        # A selection of Q-learning parameters may take a library name that the study does not use.
        is_shadowing = isinstance(model, Model) and model.name in LIBRARY
        if model.name in used_names and not is_shadowing:
            problems.append(f"there is already a model named {model.name!r}; rename yours")
        used_names.add(model.name)
    raise_problems(problems)


def _is_q_learning_task(study: Study) -> bool:
    return bool(study.decisions.choice and study.decisions.outcome)


def _list_compared_names(study: Study, extra: ExtraModels, resolver: _NameResolver) -> list[str]:
    settings = study.models
    own_names = [model.name for model in extra]
    names = list(settings.compare)
    if "compare" not in settings.model_fields_set:
        if settings.use and _get_base_name(settings.use) not in (BASELINE_NAME, *Q_RULES):
            own_names.insert(0, settings.use)
        rules = {get_rule(resolver.resolve(name, "[models].use")) for name in own_names}
        if not (_is_q_learning_task(study) and rules <= {Softmax}):
            names = [BASELINE_NAME]
        if not (_is_q_learning_task(study) or own_names):
            raise InputError(
                "the default models need choices and outcomes; name a model for this task, such as "
                '[models] compare = ["pavlovian"] or ["change_point"]'
            )
    for name in own_names:
        if name not in {*names, *map(_get_base_name, names)}:
            names.append(name)
    return names


def _resolve_compared(names: list[str], resolver: _NameResolver) -> list[Model]:
    key = "[models].compare"
    others = [resolver.resolve(x, key) for x in names if _get_base_name(x) != BASELINE_NAME]
    by_rule = {get_rule(model): model.name for model in others}
    if len(by_rule) > 1:
        targets = "; ".join(f"{name!r} fits {rule.observations}" for rule, name in by_rule.items())
        raise InputError(
            f"{key}: likelihoods of different data cannot be compared ({targets}); fit these "
            "models in separate runs"
        )
    return [resolver.resolve(name, key, next(iter(by_rule), Softmax)) for name in names]


def list_parameter_names(model: Model) -> set[str]:
    """Return what ``[models].parameters`` may give. In Q-learning, ``alpha`` sets both rates."""
    if model.definition:
        return {*model.terms, *model.definition.parameters, "lapse"}
    terms = set(model.terms)
    rates = {"alpha_gain", "alpha_loss"}
    return terms | rates | {"alpha"} if "alpha" in terms or rates <= terms else terms


def _select_by_known_parameters(
    study: Study, candidates: list[Model], resolver: _NameResolver
) -> list[Model]:
    """Return the candidates with the given parameters, or else the Q-learning model with them."""
    names = study.models.parameters.keys()
    matching = [
        model
        for model in candidates
        if names <= (list_parameter_names(model) if model.definition else set(model.terms))
    ]
    if matching or all(model.definition for model in candidates):
        return matching or candidates[:1]
    switches = names & {*MECHANISMS, *RULE_TERMS[Softmax], *study.models.features} - {"bias"}
    name = "+".join(["single" if "alpha" in names else "double", *switches])
    return [resolver.resolve(name, "[models].parameters")]


def _explain_undefined_error(model: Model) -> str | None:
    """The outcome minus a utility, or minus a predicted response, is no prediction error."""
    definition = model.resolve_definition()
    if "predictionError" in definition.signals or definition.value or definition.has_value_latent:
        return None
    return (
        f"model {model.name!r} defines no prediction error. Give it the signal predictionError, a "
        "latent variable named value, or value=...; or set predictionError = false under [signals]"
    )


def _select_by_signals(study: Study, candidates: list[Model]) -> list[Model]:
    """Return the candidates that have every signal that the study maps."""
    required = {term for weights in study.model_signals.values() for term in weights}
    if "predictionError" in required:
        raise_problems(filter(None, map(_explain_undefined_error, candidates)))
    if matching := [model for model in candidates if required <= get_signal_periods(model).keys()]:
        return matching
    offers = (
        f"{model.name!r} has {format_truncated_list(get_signal_periods(model), 20)}"
        for model in candidates
    )
    missing = required.difference(*map(get_signal_periods, candidates)) or required
    raise InputError(
        f"[signals] needs {format_truncated_list(sorted(missing))} from the model that gives the "
        "signals, but "
        f"{'; '.join(offers)}. Correct the name, or change [models].compare or [models].use"
    )


def _select_signal_candidates(
    study: Study, compared: list[Model], extra: ExtraModels, resolver: _NameResolver
) -> list[Model]:
    if (name := study.models.use) is not None:
        model = resolver.resolve(name, "[models].use")
        if not model.has_values and model not in extra:
            raise InputError(f"[models].use = {name!r} has no values; name a model that learns")
        return _select_by_signals(study, [model])
    candidates = [
        model
        for model in compared
        if model.learns or model in extra or (model.definition and model.has_values)
    ]
    candidates = candidates or [resolver.resolve(study.learners.model, "[learners].model")]
    return _select_by_signals(study, _select_by_known_parameters(study, candidates, resolver))


def _select_learning_models(
    study: Study, candidates: Iterable[Model], resolver: _NameResolver
) -> list[Model]:
    """Return the learner rule's model. Its default needs choices, and signals that are learned."""
    learning = [model for model in candidates if model.learns or not model.definition]
    if "model" in study.learners.model_fields_set or (learning and _is_q_learning_task(study)):
        return [resolver.resolve(study.learners.model, "[learners].model")]
    return learning if study.decisions.response else []


def select_models(study: Study, extra: ExtraModels = ()) -> StudyModels:
    """Resolve the study's model names. The ``extra`` models join the comparison.

    Raises
    ------
    InputError
        If a name is unknown, or the models do not suit each other or ``[signals]``.
    """
    _validate_extra_names(extra)
    resolver = _NameResolver(study, extra)
    compared = _resolve_compared(_list_compared_names(study, extra, resolver), resolver)
    candidates = _select_signal_candidates(study, compared, extra, resolver)
    learning = _select_learning_models(study, candidates, resolver)
    rule = get_rule(learning[0]) if learning else Softmax
    against = resolver.resolve(study.learners.against, "[learners].against", rule)
    for model in learning:
        if not model.learns or model.name == against.name or get_rule(against) is not rule:
            raise InputError(
                "[learners].model must be a model that learns, other than [learners].against, and "
                f"fitted to the same data; they are {model.name!r} and {against.name!r}"
            )
    return StudyModels(compared, candidates, learning, against)
