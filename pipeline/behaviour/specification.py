"""A model's equations and priors, for the methods text."""

import inspect
from collections.abc import Iterable
from textwrap import dedent

import pandas as pd

from putamen.models.base import LearningModel, Softmax, Wiener
from putamen.models.instance import ModelInstance
from putamen.models.kernel.dependencies import find_python_functions
from putamen.models.kernel.source import get_model_functions
from putamen.models.parameters import Parameter


def _read_source(definition: LearningModel) -> str:
    functions = find_python_functions(get_model_functions(definition).values())
    try:
        return "\n".join(dedent(inspect.getsource(function)) for function in functions).strip()
    except OSError:
        return "The model's source is not available."


def _list_rule_equations(instance: ModelInstance) -> list[str]:
    rule = instance.definition.choice_rule
    weights = list(instance.slots)[len(instance.definition.parameters) + 1 :]
    features = [name for name in weights if name in instance.choices.feature_scales]
    biases = [name for name in weights if name not in (*features, "perseveration")]
    has_lapse = "lapse" in (*instance.model.terms, *(instance.known or ()))
    if isinstance(rule, Softmax):
        terms = [f"{name} · [a is at position {i + 1}]" for i, name in enumerate(biases)]
        if "perseveration" in weights:
            terms.append("perseveration · [a was chosen when last offered]")
        terms += [f"{name} · {name}(a)" for name in features]
        equations = [f"P(a) ∝ exp({' + '.join(['U(a)', *terms])})"]
        return [*equations, "P(a) ← (1 − lapse) P(a) + lapse / options"] if has_lapse else equations
    if isinstance(rule, Wiener):
        drift = " + ".join(["v", *(f"{name} · Δ{name}" for name in features)])
        start = "logistic(bias)" if biases else "0.5"
        return [
            f"(choice, time) ~ Wiener(drift {drift}, boundary, non-decision time, start {start})",
            f"A fraction {'lapse' if has_lapse else 0.05} of trials is uniform in choice and time",
        ]
    equations = ["response ~ Normal(μ, σ)"]
    return [*equations, "A fraction lapse of responses is uniform"] if has_lapse else equations


def format_equations(instance: ModelInstance) -> str:
    """Return the model's equations, or else its source, followed by those of its choice rule."""
    model_equations = dedent(instance.definition.equations).strip() or _read_source(
        instance.definition
    )
    return "\n".join([model_equations, *_list_rule_equations(instance)])


def _format_prior(parameter: Parameter, scale: float) -> str:
    unit = scale if parameter.unbounded else 1
    return (
        f"group mean ~ Normal({parameter.prior_mean * unit:.3g}, {parameter.prior_sd * unit:.3g}), "
        f"SD ~ HalfNormal({parameter.between_participant_scale * unit:.3g})"
        + ("" if parameter.unbounded else ", on the logit scale")
    )


def tabulate_priors(instances: Iterable[ModelInstance]) -> pd.DataFrame:
    """Return the bounds, in the data's units, and the prior of each model's free parameters."""
    rows = [
        (x.model.label, name, p.lower * scale, p.upper * scale, _format_prior(p, scale))
        for x in instances
        for name, p, scale in zip(x.free_names, x.free_parameters, x.scales, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["model", "parameter", "lower", "upper", "prior"])
    return table.drop_duplicates(ignore_index=True)
