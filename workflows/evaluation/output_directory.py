"""The output directory of ``validate``, ``power`` and ``phenomena``."""

from pathlib import Path

from putamen.pipeline.errors import InputError

_RESULTS_HEADER = b"name\tmeasured\tcriterion"


def prepare_scorecard_directory(directory: Path) -> None:
    """Create ``directory``. Raise InputError unless it is new, empty or an earlier scorecard's."""
    if directory.is_file():
        raise InputError(f"{directory}: this is a file. Name a new or empty directory.")
    results_path = directory / "results.tsv"
    has_scorecard = results_path.is_file() and results_path.read_bytes().startswith(_RESULTS_HEADER)
    if directory.exists() and not has_scorecard and any(directory.iterdir()):
        raise InputError(
            f"{directory}: this directory contains other files. Name a new or empty one."
        )
    directory.mkdir(parents=True, exist_ok=True)
