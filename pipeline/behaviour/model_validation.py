"""Checks that a model suits its own terms, the study's settings and the task."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from putamen.models.base import BUILT_IN_OPTION_INPUTS, Gaussian, LearningModel, Softmax, Wiener
from putamen.models.family.catalogue import Q_PARAMETERS, RULE_TERMS, Model
from putamen.models.parameters import LAPSE_RATE, WEIGHT
from putamen.pipeline.behaviour.columns import ColumnReader
from putamen.pipeline.config.learning import ModelsSection
from putamen.pipeline.events.options import MAX_OPTIONS
from putamen.pipeline.formatting import format_truncated_list

Q_RATES = ("alpha_gain", "alpha_loss")
_MAX_MEDIAN_RESPONSE_TIME = 30


def get_valid_range(model: Model, name: str) -> tuple[float, float]:
    """Return the range that a user may give a parameter, which exceeds the bounds of a fit."""
    parameters = model.definition.parameters if model.definition else Q_PARAMETERS
    parameter = {**parameters, "lapse": LAPSE_RATE}.get(name, WEIGHT)
    if parameter.lower < 0:
        return -np.inf, np.inf
    has_unit = parameter.outcome_power or parameter.response_power
    return 0, 1 if parameter.upper <= 1 and not has_unit else np.inf


def find_data_problems(reader: ColumnReader, settings: ModelsSection) -> Iterator[str]:
    """Yield what makes the decisions unfit for any model."""
    if not reader.is_answered.any():
        yield "every decision was missed, so nothing can be fitted; check [decisions].choice"
    if reader.options.shape[1] > MAX_OPTIONS:
        yield (
            f"a decision has {reader.options.shape[1]} options, and the limit is {MAX_OPTIONS}; "
            "name those on offer in [decisions].options"
        )
    outcomes = reader.decisions["outcome"][reader.is_answered].dropna()
    if settings.no_reward and not (is_binary := outcomes.isin([0, 1])).all():
        yield (
            "[models].no_reward recodes outcomes of 0 and 1, but there is also "
            f"{outcomes[~is_binary].iloc[0]:g}; remove the key or map the outcomes to 0 and 1"
        )


def _find_diffusion_problems(name: str, reader: ColumnReader) -> Iterator[str]:
    option_counts = pd.notna(reader.options[reader.is_answered]).sum(axis=1)
    if (option_counts != 2).any() or "second_choice" in reader.decisions:
        yield f"model {name!r} is a diffusion, which needs one choice between two options a trial"
    if not reader.has_values("response_time"):
        yield (
            f"model {name!r} needs response times in seconds; name them, as in [decisions] "
            'response_time = { column = "rt", scale = 0.001 }'
        )
    elif (median := reader.decisions["response_time"].median()) > _MAX_MEDIAN_RESPONSE_TIME:
        yield (
            f"model {name!r} needs response times in seconds, but their median is {median:g}; "
            "give [decisions].response_time a scale"
        )


def find_task_problems(model: Model, reader: ColumnReader) -> Iterator[str]:
    """Yield what the model needs and the task lacks."""
    definition = model.resolve_definition()
    has_options = reader.options.shape[1] > 1
    if definition.update and not reader.has_values("outcome"):
        yield "no decision has an outcome, so nothing can be learned; check [decisions].outcome"
    elif isinstance(definition.choice_rule, Gaussian):
        if has_options:
            yield f"model {model.name!r} fits a continuous response; give [decisions].response"
    elif reader.labels == [""]:
        yield f"model {model.name!r} fits choices, but there is no [decisions].choice"
    elif not has_options:
        yield (
            f"only {format_truncated_list(reader.labels)} was ever on offer, so there is no choice "
            "to model; "
            "name the alternatives in [decisions].options"
        )
    elif isinstance(definition.choice_rule, Wiener):
        yield from _find_diffusion_problems(model.name, reader)
    if definition.stage_count == 2 and not reader.has_values("second_choice"):
        yield f"model {model.name!r} needs two stages; give [decisions].second_stage"


def _find_input_problems(definition: LearningModel, settings: ModelsSection) -> Iterator[str]:
    option_inputs = [x for x in definition.option_inputs if x not in BUILT_IN_OPTION_INPUTS]
    for name in (*definition.inputs, *option_inputs):
        is_by_option = name in option_inputs
        example = '["left_column", "right_column"]' if is_by_option else '"column"'
        valid_types = (list, dict, float) if is_by_option else (str, float)
        if not isinstance(settings.inputs.get(name), valid_types):
            yield (
                f"model {definition.name!r} needs {name} for each "
                f"{'option' if is_by_option else 'trial'}; give it under [models], as in "
                f"inputs.{name} = {example}"
            )


def find_setting_problems(
    model: Model, reader: ColumnReader, settings: ModelsSection
) -> Iterator[str]:
    """Yield what the model needs and ``[models]`` lacks."""
    definition = model.resolve_definition()
    yield from _find_input_problems(definition, settings)
    if settings.go is None and "is_go" in definition.option_inputs:
        kind = "a pavlovian model" if model.definition is None else f"model {model.name!r}"
        labels = format_truncated_list(reader.labels)
        yield f"{kind} needs [models].go, the active response ({labels})"
    if clashes := definition.parameters.keys() & settings.features.keys():
        yield f"[models].features: {clashes.pop()!r} is a parameter of {model.name!r}; rename it"


def _find_inert_terms(model: Model, settings: ModelsSection) -> Iterator[str]:
    """Yield a problem if a Q-learning model has parameters that cannot affect its choices."""
    active_terms = {*model.free, *(name for name, value in model.held.items() if value != 0)}
    rates = active_terms & {"alpha", *Q_RATES}
    value_terms = rates | active_terms & {"forgetting", "unchosen", "sensitivity"}
    if value_terms and not active_terms & {"beta", "pavlovian"}:
        yield (
            f"model {model.name!r} has {format_truncated_list(sorted(value_terms))}, but beta is "
            "0, so values "
            "cannot affect its choices; free beta, or hold it above 0"
        )
    elif "beta" in model.free and not rates and not settings.fixed:
        yield (
            f"model {model.name!r} frees beta but has no learning rate, so its values never "
            "differ; free alpha, or hold it above 0"
        )


def find_term_problems(model: Model, settings: ModelsSection) -> Iterator[str]:
    """Yield the faults in ``free`` and ``held`` of a ``Model`` made in Python."""
    definition = model.definition
    rule_terms = RULE_TERMS[type(definition.choice_rule) if definition else Softmax]
    valid_terms = [*(definition.parameters if definition else Q_PARAMETERS), *rule_terms]
    valid_terms += settings.features if "bias" in rule_terms else []
    if unknown := [name for name in model.terms if name not in valid_terms]:
        yield (
            f"model {model.name!r} has the unknown term {unknown[0]!r}; the terms are "
            f"{', '.join(valid_terms)}, and any key of [models].features"
        )
        return
    terms = list(model.terms)
    if not definition:
        yield from _find_inert_terms(model, settings)
        terms = [term for name in terms for term in (Q_RATES if name == "alpha" else [name])]
    if repeated := [name for name in dict.fromkeys(terms) if terms.count(name) > 1]:
        yield (
            f"model {model.name!r} sets {format_truncated_list(repeated)} twice; free or hold each "
            "parameter "
            "once (alpha stands for both rates)"
        )
    for name, value in model.held.items():
        lower, upper = get_valid_range(model, name)
        if not (np.isfinite(value) and lower <= value <= upper):
            yield f"model {model.name!r} holds {name} at {value:g}, outside {lower:g} to {upper:g}"
