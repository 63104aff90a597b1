"""Named sets of methods."""

from collections.abc import Callable
from typing import Any

from putamen.pipeline.config.base import Region, Section, is_image_name
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.group import AtlasSection
from putamen.pipeline.config.imaging import ConnectivitySection, PeakSeed
from putamen.pipeline.config.mediation import MediationSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError

PRESETS = ("horga2015",)

_SEED_REGION = "AAL:Putamen"
_CONTROL_REGION = "ventral striatum"
_MEDIATOR = "lateral thalamus"
_TARGET = ["premotor", "sma"]


def _replace[Settings: Section](section: Settings, **changes: Any) -> Settings:
    return section.model_copy(update=changes)


def _build_connectivity(
    study: Study, imaged: Callable[[Region], bool]
) -> ConnectivitySection | None:
    """Replace a named seed region by the peak inside it. A mask or a sphere is unchanged."""
    section = study.connectivity
    if section is None:
        if "value" not in study.signal_periods or not imaged(_SEED_REGION):
            return None
        section = ConnectivitySection(seed=_SEED_REGION)
    if isinstance(section.seed, str) and not is_image_name(section.seed):
        section = _replace(section, seed=PeakSeed(peak=section.signal, within=section.seed))
    return _replace(
        section, control=section.control or (_CONTROL_REGION if imaged(_CONTROL_REGION) else None)
    )


def apply_preset(
    study: Study, name: str, *, binary_outcomes: bool, imaged: Callable[[Region], bool]
) -> Study:
    """Return ``study`` with its methods replaced by those of Horga et al. (2015).

    Regions that the study names are kept. The others are the published ones, if they are imaged.

    Parameters
    ----------
    study : Study
    name : str
        One of ``PRESETS``.
    binary_outcomes : bool
        Whether the outcomes are binary, so that both codings of no reward are compared.
    imaged : callable
        Returns whether the scans cover a region.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If ``name`` is not a preset.
    """
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}.{suggest_name(name, PRESETS)}")
    connectivity = _build_connectivity(study, imaged)
    mediation = study.mediation
    if mediation is None and connectivity and imaged(_MEDIATOR) and imaged(_TARGET):
        mediation = MediationSection(path=("seed", _MEDIATOR, _TARGET))
    correlate = study.group.correlate
    if "value" in study.signal_periods:
        correlate = ["value_change", *correlate]
    return _replace(
        study,
        models=_replace(
            study.models,
            compare=["zero", "single", "double"],
            bias=False,
            estimator="ml",
            use="double",
            no_reward=[0.0, -1.0] if binary_outcomes else [],
        ),
        learners=_replace(study.learners, model="double", against="zero", rule="aic"),
        imaging=_replace(study.imaging, method="beta_series"),
        atlas=_replace(study.atlas or AtlasSection(), subcortex="AAL3"),
        connectivity=connectivity,
        group=_replace(
            study.group,
            search=study.group.search or ("striatum" if imaged("striatum") else None),
            model="precision_weighted",
            correction="none",
            probability=0.95,
            correlate=list(dict.fromkeys(correlate)),
            correlation_p=0.01,
        ),
        mediation=mediation and _replace(mediation, method="beta_series"),
    )
