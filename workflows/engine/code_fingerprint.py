"""A digest of the code that a function can reach. Nipype's cache keys do not include code."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from putamen.models.sources import find_imported_files
from putamen.pipeline.io.output_directory import get_library_versions


def _find_data_files(directory: Path) -> Iterator[Path]:
    """Yield the templates and other data files of the package in ``directory``."""
    for path in directory.iterdir():
        if path.is_file() and path.suffix != ".py":
            yield path
        elif path.is_dir() and path.name != "__pycache__" and not (path / "__init__.py").exists():
            yield from _find_data_files(path)


def find_reachable_files(function: Callable[..., Any]) -> list[Path]:
    """Return the module of ``function``, its transitive putamen imports, and their data files."""
    modules = find_imported_files(Path(function.__code__.co_filename))
    directories = {path.parent for path in modules}
    return sorted(
        modules | {file for directory in directories for file in _find_data_files(directory)}
    )


@cache
def compute_code_fingerprint(function: Callable[..., Any]) -> str:
    """Return a digest of the files that ``function`` can reach, and of the library versions."""
    digest = hashlib.sha256(repr(get_library_versions()).encode())
    for path in find_reachable_files(function):
        digest.update(path.read_bytes())
    return digest.hexdigest()
