"""Users' model files, in a form that can be sent to another process and be part of a cache key."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from putamen.models.base import LearningModel
from putamen.models.errors import ModelError
from putamen.models.loading import load_model_files
from putamen.pipeline.config.base import parse_path
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.writers import write_atomically

SAVED_DIRECTORY = "logs/models"
"""Where an output directory keeps copies of the files, which are never run."""
MAX_MODEL_FILE_BYTES = 2**20

type ModelPaths = Path | str | Iterable[Path | str] | None


@contextmanager
def convert_model_errors() -> Iterator[None]:
    """Raise a ModelError of the block as an InputError with the same message."""
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from error


@dataclass(frozen=True)
class ModelFiles:
    """Python files that define models.

    Attributes
    ----------
    paths : tuple of Path
        Absolute paths.
    contents : tuple of bytes
        The content of each when the command started.
    """

    paths: tuple[Path, ...] = ()
    contents: tuple[bytes, ...] = ()

    @property
    def saved_names(self) -> list[str]:
        """The path of each file's copy, relative to the output directory."""
        names = [path.name for path in self.paths]
        if len({name.casefold() for name in names}) < len(names):
            names = [f"{number}_{name}" for number, name in enumerate(names, 1)]
        return [f"{SAVED_DIRECTORY}/{name}" for name in names]

    def load_models(self) -> list[LearningModel]:
        """Run the files in this process, and return their models.

        Raises
        ------
        InputError
            If a file fails, or has changed since the command started: its results would then be
            recorded as those of the earlier content.
        """
        for path, content in zip(self.paths, self.contents, strict=True):
            if _read_model_file(path) != content:
                raise InputError(f"{path} changed after the command started. Run it again.")
        with convert_model_errors():
            return load_model_files(self.paths)

    def write_copies(self, out: Path) -> None:
        """Write each file's content to its path in ``saved_names``, under ``out``."""
        for name, content in zip(self.saved_names, self.contents, strict=True):
            with write_atomically(out / name) as partial:
                partial.write_bytes(content)


NO_MODEL_FILES = ModelFiles()


def _read_model_file(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(
            f"models: {path} is not a file. Give a Python file that defines a LearningModel; "
            "built-in models are named in the study file, under [models]."
        )
    if (size := path.stat().st_size) > MAX_MODEL_FILE_BYTES:
        raise InputError(
            f"models: {path} has {size:,} bytes, and the limit is {MAX_MODEL_FILE_BYTES:,}. Give "
            "the Python file that defines the model."
        )
    return path.read_bytes()


def read_model_files(models: ModelPaths) -> ModelFiles:
    """Read the files of the argument ``models``, without running them.

    Parameters
    ----------
    models : Path, str, iterable of them, or None

    Returns
    -------
    ModelFiles
    """
    if models is None:
        return NO_MODEL_FILES
    is_single = isinstance(models, str | os.PathLike) or not isinstance(models, Iterable)
    items: list[object] = [models] if is_single else [*models]  # type: ignore[misc]
    if any(isinstance(item, LearningModel) for item in items):
        raise InputError(
            "models must be the paths of Python files, as each step loads them in its own "
            "process. Save the model in a file, or give the object to fit_choices."
        )
    parsed_paths = [parse_path(item, "models") for item in items]
    paths = tuple({path.resolve(): path for path in parsed_paths}.values())
    return ModelFiles(paths, tuple(map(_read_model_file, paths)))
