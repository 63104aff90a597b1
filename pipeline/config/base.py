"""Types shared by the study file's sections."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from putamen.pipeline.errors import InputError

Label = str | int | float
Where = dict[str, Label | list[Label]]
"""Column to a value, a glob or a list of them; a row must match every column."""

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9+]+$")]
"""A label that is valid in a BIDS file name."""


class Section(BaseModel):
    """A table of the study file. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_path(value: object, parameter: str) -> Path:
    """Return the argument ``value`` as an absolute path, or raise InputError."""
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise InputError(f"{parameter} is {value!r:.80}, but should be a path.")
    return Path(value).absolute()


def is_image_name(text: str) -> bool:
    """Return whether ``text`` ends in .nii or .nii.gz, in any letter case."""
    return text.lower().endswith((".nii", ".nii.gz"))


class FilePath(str):
    """The value of a key that names a file, whose content is then part of the cache keys."""


def _resolve_file_path(text: str, info: ValidationInfo) -> str:
    return FilePath((Path((info.context or {}).get("directory", ".")) / text).absolute())


def _resolve_region_name(text: str, info: ValidationInfo) -> str:
    return _resolve_file_path(text, info) if is_image_name(text) else text


File = Annotated[str, AfterValidator(_resolve_file_path)]
"""A path, made absolute against the validation context's ``directory``."""


class Sphere(Section):
    """A region with its centre, ``sphere``, and its ``radius`` in millimetres."""

    sphere: tuple[float, float, float]
    radius: float = Field(6.0, gt=0, le=50)


RegionName = Annotated[str, AfterValidator(_resolve_region_name)]
Region = RegionName | Sphere | list[RegionName]
"""A mask file, an atlas region, a sphere in millimetres, or the union of several names."""
