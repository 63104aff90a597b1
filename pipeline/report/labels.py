"""Display names and units of a study's parameters, contrasts and seeds."""

import re
from collections.abc import Iterable

from putamen.pipeline.config.base import Region
from putamen.pipeline.config.imaging import PeakSeed
from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.geometry.region_masks import format_region_label
from putamen.pipeline.io.facts import ContrastFacts
from putamen.pipeline.report import formatting
from putamen.pipeline.report.results import Results

Q_LEARNING_RULES = {
    "none": "has no values",
    "zero": "learns only from outcomes worse than expected",
    "single": "has one learning rate",
    "double": "has one rate for outcomes better than expected and one for worse",
}


def get_base_model(label: str) -> str:
    """Return a model's name without its switches and its no-reward coding."""
    return re.split(r"[+(]", label)[0]


def is_q_learning(models: Iterable[str]) -> bool:
    """Return whether all of the model labels in ``models`` are of the Q-learning family."""
    return all(get_base_model(label) in Q_LEARNING_RULES for label in models)


def get_parameter_label(parameter: str, *models: str) -> str:
    """Return a parameter's meaning in the Q-learning family, and its name in any other model.

    Names such as ``alpha`` and ``beta`` have other meanings in other models.
    """
    return (
        formatting.capitalize_word(formatting.format_measure_name(parameter))
        if is_q_learning(models)
        else parameter
    )


def get_contrast_label(results: Results, contrast: str, spec: ContrastFacts) -> str:
    """Return the display name of ``contrast``, which ``spec`` describes."""
    kind = spec.kind
    if kind in ("ppi", "covariance"):
        measure = "coupling" if kind == "ppi" else "covariance"
        return f"{measure} with {get_seed_label(results, str(spec.seed))}"
    if kind == "time_control":
        return "value with time in the model"
    if kind == "either_period":
        return "value at the choice or at the outcome"
    return split_camel_case(contrast)


def get_seed_label(results: Results, name: str) -> str:
    """Return the display name of a seed of the study file, or else of the region ``name``."""
    connectivity = results.settings.connectivity
    if connectivity is not None and name in connectivity.named_seeds:
        return f"{_describe_region(connectivity.named_seeds[name])} ({split_camel_case(name)})"
    return formatting.format_region_name(name)


def _describe_region(region: Region | PeakSeed) -> str:
    if isinstance(region, PeakSeed):
        return f"the {split_camel_case(region.peak)} peak in {_describe_region(region.within)}"
    return formatting.format_region_name(format_region_label(region))


def get_effect_unit(results: Results, spec: ContrastFacts) -> str:
    """Return the unit of the effect of the contrast that ``spec`` describes."""
    unit = "% signal" if results.settings.imaging.scaling == "percent" else "signal units"
    if results.settings.imaging.method == "beta_series":
        unit = "SD of the betas"
    elif results.format_version > 1:
        unit += " at the peak"
    if spec.signal is None:
        return unit
    seed_unit = "SD of seed × " if spec.seed else ""
    return f"{unit} per {seed_unit}SD of {split_camel_case(spec.signal)}"
