"""Loading of users' models from Python files."""

import hashlib
import linecache
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from putamen.models.base import LearningModel
from putamen.models.errors import ModelError, describe_exception
from putamen.models.family.catalogue import LIBRARY


def load_model_files(paths: Iterable[Path]) -> list[LearningModel]:
    """Run each Python file, and return the models that it defines at its top level.

    Raises
    ------
    ModelError
        If a file cannot be read, raises an exception or defines no model.
    """
    return [model for path in dict.fromkeys(map(Path, paths)) for model in _load_model_file(path)]


def _load_model_file(path: Path) -> list[LearningModel]:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model file {path}: {error.strerror}") from None
    # The compiled model's cache refers to its module, so the name must be reproducible.
    name = f"putamen_models_{hashlib.sha256(bytes(path.absolute()) + source).hexdigest()[:16]}"
    module = sys.modules.get(name) or _execute_module(name, path, source)
    members = [value for value in vars(module).values() if isinstance(value, LearningModel)]
    models = [model for model in dict.fromkeys(members) if model not in LIBRARY.values()]
    if not models:
        raise ModelError(
            f'{path} defines no model; assign one at its top level: model = LearningModel("name", '
            "...)"
        )
    return models


def _execute_module(name: str, path: Path, source: bytes) -> ModuleType:
    """Compile ``source`` itself: cached bytecode misses an edit made within the same second."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        description = describe_exception(error, [str(path)])
        raise ModelError(f"cannot load {path.name}: {description}") from error
    return module
