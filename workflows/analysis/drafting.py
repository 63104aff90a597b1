"""The ``init`` and ``check`` commands: drafting a study file, and validating it on the data."""

import re
from pathlib import Path

from putamen.pipeline.bids.summary_text import describe_dataset
from putamen.pipeline.config.base import parse_path
from putamen.pipeline.config.study_file import get_default_study_path
from putamen.pipeline.drafts.draft import draft_study
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.writers import write_text
from putamen.workflows.analysis.inputs import (
    StudySource,
    check_inputs,
    get_default_derivatives_path,
    read_behaviour,
)
from putamen.workflows.analysis.model_files import ModelPaths, read_model_files


def init(bids: Path | str, *, task: str | None = None, study: Path | str | None = None) -> Path:
    """Draft a commented study file that reads the data without error.

    Parameters
    ----------
    bids : Path or str
        A BIDS dataset, a table of choices, or a directory of such tables.
    task : str, optional
        The task's label. By default, the task that is likeliest to be a learning task.
    study : Path or str, optional
        The file to write: by default ``code/study.toml`` in a directory, and ``NAME.study.toml``
        beside the table ``NAME.csv``.

    Returns
    -------
    Path
        The study file.

    Raises
    ------
    InputError
        If the file exists, or no draft reads the data. The best draft is then a note on the error.
    """
    source = parse_path(bids, "bids")
    if not source.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    if task is not None and not (isinstance(task, str) and re.fullmatch(r"[A-Za-z0-9+]+", task)):
        raise InputError(f"task is {task!r:.80}, but should be a label of letters and digits.")
    if study is not None:
        parse_path(study, "study")
    path = get_default_study_path(Path(bids)) if study is None else Path(study)
    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or name a new file with --study.")
    text = draft_study(source, task)
    try:
        return write_text(path, text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name another file with --study.") from error


def check(
    source: Path | str,
    *,
    study: StudySource = None,
    models: ModelPaths = None,
    fmriprep: Path | str | None = None,
    preset: str | None = None,
) -> str:
    """Validate a study file against the data, and describe what it reads. Nothing is written.

    Parameters
    ----------
    source : Path or str
        A BIDS dataset, a table of choices, or a directory of such tables.
    study : Study, Path or str, optional
        The study file, or the result of :func:`read_study`. By default, the file that :func:`init`
        writes for ``source``.
    models : Path, str or iterable of them, optional
        Python files that define further models. They are executed.
    fmriprep : Path or str, optional
        The directory of preprocessed scans, which are then validated too. By default
        ``source/derivatives/fmriprep``, if it exists.
    preset : {"horga2015"}, optional
        Published methods that replace those of the study file.

    Returns
    -------
    str
        A summary of the participants, runs, decisions and scans.

    Raises
    ------
    InputError
        With every error in ``problems``. The summary of whatever was read is a note on it.
    """
    source = parse_path(source, "source")
    if preset is not None and not isinstance(preset, str):
        raise InputError(f"preset is {preset!r:.80}, but should be the name of a preset.")
    if fmriprep is not None:
        fmriprep = parse_path(fmriprep, "fmriprep")
        if not source.is_dir():
            raise InputError(f"{source} is not a BIDS dataset, so fmriprep does not apply.")
    if fmriprep is None and get_default_derivatives_path(source).is_dir():
        fmriprep = get_default_derivatives_path(source)
    model_files = read_model_files(models)
    dataset = read_behaviour(source, study, model_files)
    try:
        inputs = check_inputs(
            dataset, source, Path(fmriprep) if fmriprep else None, preset, model_files
        )
    except InputError as error:
        error.add_note(describe_dataset(dataset, is_refused=fmriprep is not None))
        raise
    return describe_dataset(inputs.dataset, inputs.scans)
