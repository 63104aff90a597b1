"""Reading and validating a study's inputs before any step runs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from putamen.pipeline.behaviour.inputs import resolve_study
from putamen.pipeline.behaviour.stage import check_behaviour
from putamen.pipeline.bids.dataset import Dataset, read_choice_table, read_dataset
from putamen.pipeline.bids.scans import Scans, find_scans
from putamen.pipeline.bids.table_sources import is_table_source
from putamen.pipeline.config.base import Region, parse_path
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.presets import apply_preset
from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import get_default_study_path, read_study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.first_level.volumes import check_scaling
from putamen.pipeline.geometry.region_masks import check_region
from putamen.workflows.analysis.model_files import NO_MODEL_FILES, ModelFiles

_LOGGER = logging.getLogger(__name__)

StudySource = Study | Path | str | None


@dataclass(frozen=True)
class AnalysisInputs:
    """A study that has passed its checks. ``scans`` is None for behaviour alone."""

    dataset: Dataset
    scans: Scans | None
    sources: list[Path]
    preset: str | None
    model_files: ModelFiles = NO_MODEL_FILES

    @property
    def study(self) -> Study:
        return self.dataset.study

    @property
    def participants(self) -> pd.DataFrame:
        """The participants table, with motion summaries if there are scans."""
        table = self.dataset.participants
        if self.scans is None:
            return table
        return table.merge(self.scans.motion, "left", "participant_id", suffixes=("_given", ""))


def get_default_derivatives_path(bids: Path) -> Path:
    """Return the default directory of the preprocessed scans of ``bids``."""
    return bids / "derivatives" / "fmriprep"


def read_behaviour(
    source: Path, study: StudySource, model_files: ModelFiles = NO_MODEL_FILES
) -> Dataset:
    """Read the decisions in ``source``, with the periods of the study's model signals resolved."""
    definitions = model_files.load_models()
    if not source.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    if study is None:
        default_path = get_default_study_path(source)
        if default_path.exists() or not is_table_source(source):
            study = read_study(default_path)
    elif not isinstance(study, Study):
        study = read_study(parse_path(study, "study"))
    if study is not None:
        study = resolve_study(study, definitions)
        if definitions and not study.fits_models:
            raise InputError(
                f"models: the study fits no model, so {definitions[0].name!r} would not be used. "
                "Name it in [models].compare, and give value and predictionError no column in "
                "[signals]."
            )
    if study is None or is_table_source(source):
        return read_choice_table(source, study)
    return read_dataset(source, study)


def _apply_dataset_preset(dataset: Dataset, scans: Scans | None, preset: str) -> Dataset:
    study = dataset.study

    def is_imaged(region: Region) -> bool:
        return scans is not None and not check_region(
            region, scans.grid, study.imaging.space, study.atlas, preset
        )

    has_binary_outcomes = set(dataset.decisions["outcome"].dropna()) == {0, 1}
    return replace(
        dataset,
        study=apply_preset(study, preset, binary_outcomes=has_binary_outcomes, imaged=is_imaged),
    )


def _find_imaging_errors(study: Study, participants: pd.DataFrame, scans: Scans) -> list[str]:
    # These import scipy.optimize, which a check of behaviour alone does not need.
    from putamen.pipeline.connectivity.seeds import check_seeds
    from putamen.pipeline.group.stage import check_group
    from putamen.pipeline.mediation.stage import check_mediation

    if study.imaging.scaling == "percent" and scans.scans:
        check_scaling(scans.scans[0].bold)
    # The fit will add these columns, which the study file may already name.
    fitted_columns = []
    if "value" in study.signal_periods:
        fitted_columns.append("value_change")
    if study.fits_models:
        fitted_columns += ["aic_advantage", "n_choices"]
    participants = participants.assign(
        **dict.fromkeys(fitted_columns, np.arange(float(len(participants))))
    )
    return [
        *check_seeds(study, scans.grid),
        *check_group(study, participants, scans.grid),
        *check_mediation(study, participants),
    ]


def read_inputs(
    source: Path,
    study: StudySource,
    fmriprep: Path | None,
    preset: str | None = None,
    model_files: ModelFiles = NO_MODEL_FILES,
) -> AnalysisInputs:
    """Read a BIDS directory or a table of choices, and the scans in ``fmriprep`` if it is given."""
    if fmriprep is not None and source.is_file():
        raise InputError(
            f"{source} is a file. Name a BIDS directory, or use `putamen fit` for a table."
        )
    dataset = read_behaviour(source, study, model_files)
    return check_inputs(dataset, source, fmriprep, preset, model_files)


def check_inputs(
    dataset: Dataset,
    source: Path,
    fmriprep: Path | None,
    preset: str | None,
    model_files: ModelFiles = NO_MODEL_FILES,
) -> AnalysisInputs:
    """Add the scans to the behaviour that was read from ``source``, and check them together."""
    definitions = model_files.load_models()
    try:
        scans = None if fmriprep is None else find_scans(fmriprep, dataset)
    except InputError as error:
        raise InputError(*check_behaviour(dataset, definitions), *error.problems) from None
    if preset is not None:
        dataset = _apply_dataset_preset(dataset, scans, preset)
    inputs = AnalysisInputs(
        dataset, scans, [source, *([fmriprep] if fmriprep else [])], preset, model_files
    )
    imaging_errors = _find_imaging_errors(inputs.study, inputs.participants, scans) if scans else []
    raise_problems(check_behaviour(dataset, definitions) + imaging_errors)
    _LOGGER.info(
        "inputs are valid: %d participants, %d decisions, %d scans",
        len(dataset.participants),
        len(dataset.decisions),
        len(scans.scans) if scans else 0,
    )
    return inputs


def select_participants(inputs: AnalysisInputs, labels: Sequence[str]) -> list[str]:
    """Return the IDs that ``labels`` name, with or without ``sub-``; all IDs if it is empty."""
    participant_ids = inputs.dataset.participants["participant_id"].tolist()
    requested_ids = dict.fromkeys(f"sub-{str(label).removeprefix('sub-')}" for label in labels)
    raise_problems(
        f"--participant-label: {name} has no decisions in task {inputs.study.task}."
        + suggest_name(name, participant_ids)
        for name in requested_ids
        if name not in participant_ids
    )
    return list(requested_ids) or participant_ids
