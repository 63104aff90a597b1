"""The source files that a putamen module imports, directly or through others."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

# Parsing every file would take a second of each command.
_IMPORT = re.compile(r"(?:from|import) (putamen[\w.]+)(?: import (\([^)]*|.*))?")


@cache
def _find_source_file(module: str) -> Path | None:
    """The file of one of putamen's modules, found without importing it."""
    parts = module.split(".")
    if parts[0] != "putamen" or len(parts) < 3:
        return None
    path = Path(import_module(".".join(parts[:2])).__path__[0], *parts[2:])
    return next((p for p in (path.with_suffix(".py"), path / "__init__.py") if p.is_file()), None)


@cache
def _find_direct_imports(path: Path) -> list[Path]:
    """putamen's modules that a file imports, at its top or inside functions."""
    names = []
    for module, members in _IMPORT.findall(path.read_text(encoding="utf-8")):
        names += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    return [source for name in names if (source := _find_source_file(name))]


def find_imported_files(path: Path) -> set[Path]:
    """Return the source file ``path`` and every putamen module that it imports transitively."""
    reached: set[Path] = set()
    pending = [path]
    while pending:
        if (source := pending.pop()) not in reached:
            reached.add(source)
            pending += _find_direct_imports(source)
    return reached
