"""Reading and writing the study file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from putamen.pipeline.config.base import parse_path
from putamen.pipeline.config.error_messages import format_validation_error
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.tables import read_text

MAX_STUDY_BYTES = 2**18


def get_default_study_path(source: Path) -> Path:
    """Return where ``init`` writes the study file of a directory or a table."""
    if source.is_file():
        return source.with_name(f"{source.stem}.study.toml")
    return source / "code" / "study.toml"


def read_study(path: Path | str) -> Study:
    """Read a study file.

    Parameters
    ----------
    path : Path or str
        A TOML file. Paths in it are relative to its directory.

    Returns
    -------
    Study
        The validated settings, with defaults filled in and paths made absolute.

    Raises
    ------
    InputError
        If the file is missing, larger than 256 KiB or invalid. ``problems`` names each invalid key.
    """
    path = parse_path(path, "path")
    if not path.exists():
        raise InputError(
            f"{path}: there is no study file. Draft one with `putamen init`, or give --study."
        )
    text = read_text(path, MAX_STUDY_BYTES)
    try:
        content = tomllib.loads(text)
    except ValueError as error:
        raise InputError(
            f"{path}: this is not valid TOML: {error}. Put text in straight quotes, "
            "write paths with forward slashes, and give each key once."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}: the brackets are nested too deeply.") from error
    try:
        return parse_study(content, path.parent)
    except InputError as error:
        raise InputError(*(f"{path}: {problem}" for problem in error.problems)) from error


def parse_study(content: Mapping[str, Any], directory: Path) -> Study:
    """Validate the keys in ``content`` as a study. Its paths are relative to ``directory``."""
    try:
        return Study.model_validate(content, context={"directory": directory})
    except ValidationError as error:
        raise InputError(*format_validation_error(error, content)) from error


def format_study(study: Study, *, defaults: bool = True, directory: Path | None = None) -> str:
    """Return TOML that parses to a study equal to ``study``.

    Parameters
    ----------
    study : Study
    defaults : bool
        Whether to write the keys that have their default value.
    directory : Path, optional
        Paths inside it are written relative to it, so that a dataset can move with its study file.

    Returns
    -------
    str
    """
    content = study.model_dump(mode="json", exclude_none=True, exclude_defaults=not defaults)
    # Explicit confounds are required, whereas the default confounds are optional.
    imaging = content.setdefault("imaging", {})
    imaging.pop("confounds", None)
    if "confounds" in study.imaging.model_fields_set:
        imaging["confounds"] = study.imaging.confounds
    # An explicit reset = "never" confirms that values carry across blocks.
    if study.decisions.has_explicit_reset:
        content.setdefault("decisions", {}).setdefault("reset", "never")
    prefix = f"{directory.absolute()}{os.sep}" if directory else ""
    return tomli_w.dumps(
        {key: _clean_value(value, prefix) for key, value in content.items() if value}
    )


def _clean_value(value: Any, prefix: str) -> Any:
    """Recursively drop empty tables, and remove the path ``prefix`` from strings."""
    if isinstance(value, dict):
        return {key: _clean_value(item, prefix) for key, item in value.items() if item != {}}
    if isinstance(value, list):
        return [_clean_value(item, prefix) for item in value]
    return value.removeprefix(prefix) if isinstance(value, str) else value
