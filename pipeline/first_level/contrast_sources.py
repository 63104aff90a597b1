"""A participant's contrast images, with everything that the group test of the contrast needs."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from nibabel import Nifti1Header, Nifti1Image

from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.specs import ContrastSpec, GlmSpec
from putamen.pipeline.io.images import ImageSource, get_image_path, open_image
from putamen.pipeline.io.writers import write_json

STATISTICS = ("effect", "variance", "early", "late")
EXTRA_KEY = "putamen"
"""Where an effect image in memory holds its :class:`ContrastSource`, in nibabel's ``extra``."""

CONJUNCTION_INTENT = "conjunction"
"""The NIfTI intent name of an effect image that is not to be tested alone."""


@dataclass(frozen=True)
class ContrastSource:
    """Images or paths. ``components`` are the sources of ``spec.conjunction``, by name."""

    effect: ImageSource
    variance: ImageSource | None = None
    early: ImageSource | None = None
    late: ImageSource | None = None
    spec: ContrastSpec | None = None
    components: Mapping[str, ContrastSource] = field(default_factory=dict)


def _get_sidecar_path(effect_path: Path) -> Path:
    return effect_path.with_name(effect_path.name.removesuffix(".nii.gz") + ".json")


def _list_file_names(source: ContrastSource) -> dict[str, str]:
    paths = {statistic: getattr(source, statistic) for statistic in STATISTICS}
    return {statistic: path.name for statistic, path in paths.items() if path is not None}


def write_sidecar(source: ContrastSource, glm: GlmSpec) -> None:
    """Describe the contrast, its GLM and its files beside the effect image."""
    assert source.spec is not None
    assert isinstance(source.effect, Path)
    components = source.components.items()
    content = {
        "ContrastSpec": asdict(source.spec),
        "GlmSpec": {name: value for name, value in asdict(glm).items() if name != "contrasts"},
        "Files": _list_file_names(source),
        "Components": {name: _list_file_names(part)["effect"] for name, part in components},
    }
    write_json(_get_sidecar_path(source.effect), content)


def _read_sidecar(effect_path: Path, *, with_components: bool = True) -> ContrastSource | None:
    """Return None if the image has no sidecar of putamen's."""
    path = _get_sidecar_path(effect_path)
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
        if "ContrastSpec" not in content:
            return None
        files = {statistic: path.with_name(name) for statistic, name in content["Files"].items()}
        names = content["Components"] if with_components else {}
        spec = ContrastSpec(**content["ContrastSpec"])
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path}: the sidecar cannot be read ({error!r}).") from error
    components = {}
    for name, file_name in names.items():
        component = _read_sidecar(path.with_name(file_name), with_components=False)
        if component is None:
            raise InputError(
                f"{path}: the test of {spec.name} needs {file_name} and its sidecar in the same "
                "directory."
            )
        components[name] = component
    return ContrastSource(**files, spec=spec, components=components)


def mark_conjunction(image: Nifti1Image, spec: ContrastSpec) -> Nifti1Image:
    """Record in the header of an effect ``image`` whether its test needs other contrasts."""
    if spec.conjunction:
        image.header["intent_name"] = CONJUNCTION_INTENT
    return image


def warn_of_lost_conjunction(effect: ImageSource) -> None:
    header = open_image(effect).header
    if isinstance(header, Nifti1Header) and header["intent_name"] == CONJUNCTION_INTENT.encode():
        warnings.warn(
            "These effect images need a conjunction test, but have lost their parts, so they are "
            "tested alone: the outcome can then pass for prediction error. Pass the images that "
            "FirstLevel returned, or the files of `run` beside their sidecars.",
            stacklevel=2,
        )


def resolve_contrast_source(effect: ImageSource, variance: ImageSource | None) -> ContrastSource:
    """Add to two images what their sidecar, or ``FirstLevel``, recorded about their contrast."""
    known = getattr(effect, "extra", {}).get(EXTRA_KEY)
    if known is None and (path := get_image_path(effect)) is not None:
        known = _read_sidecar(path)
    if known is None:
        warn_of_lost_conjunction(effect)
        return ContrastSource(effect, variance)
    return replace(known, effect=effect, variance=variance)
