"""Each run's preprocessed image, mask and confounds table, paired by their entities."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from putamen.pipeline.bids.headers import HeaderReader
from putamen.pipeline.bids.layout import (
    IMAGE_EXTENSIONS,
    BidsFile,
    BidsLayout,
    RunIdentity,
    normalize_entity,
)
from putamen.pipeline.bids.runs import BidsRun
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.cells import normalize_label
from putamen.pipeline.io.record import Record

# The space of an image without a space entity, and the resolution of one without res.
NATIVE = "native"
_UNPAIRED_KEYS = {"desc", "space", "cohort"}


def open_derivatives(directory: Path, task: str) -> BidsLayout:
    """Index ``directory``, or its ``fmriprep`` subdirectory, which versions before 21 wrote."""
    if not directory.is_dir():
        candidates = [path.parent for path in directory.parent.glob("*/sub-*")]
        if any(directory.parent.glob("sub-*")):
            candidates.append(directory.parent)
        hint = (
            f" There are derivatives in {format_truncated_list(sorted(candidates))}."
            if candidates
            else ""
        )
        raise InputError(
            f"{directory}: there is no such directory.{hint} Name the preprocessed data with "
            "--fmriprep, or use `putamen fit`, which needs no images."
        )
    layout = BidsLayout(directory, task)
    subdirectory = directory / "fmriprep"
    return (
        BidsLayout(subdirectory, task)
        if not layout.participant_labels and subdirectory.is_dir()
        else layout
    )


def pair_images(
    layout: BidsLayout,
    runs: Sequence[BidsRun],
    imaging: ImagingSection,
    header_reader: HeaderReader,
    record: Record,
) -> dict[str, BidsFile]:
    """Return the image of each run that has one, by run name."""
    bold_files = [
        file
        for participant_label in layout.participant_labels
        for file in layout.find_files(participant_label, "bold", *IMAGE_EXTENSIONS)
        if "task" in file.keys and file.keys.get("part", "mag") == "mag"
    ]
    task = runs[0].file.entities["task"]
    images = _select_space(layout, _select_preprocessed(layout, bold_files, task), imaging.space)
    images_by_participant: dict[str, list[BidsFile]] = {}
    for file in _select_resolution(images, imaging, header_reader, record):
        images_by_participant.setdefault(file.keys["sub"], []).append(file)
    paired = {}
    problems = []
    run_identities = {run.file.identity for run in runs}
    for run in runs:
        matches = _find_candidate_images(
            run, images_by_participant.get(run.file.keys["sub"], []), run_identities
        )
        if len(matches) > 1:
            problems.append(
                f"{run.events}: more than one image fits this run "
                f"({format_truncated_list(file.name for file in matches)}). Give the events file "
                "the entities of its image, or move the other images away."
            )
        elif matches:
            paired[run.name] = matches[0]
    for image, run_count in Counter(paired.values()).items():
        if run_count > 1:
            sharing = format_truncated_list(name for name in paired if paired[name] is image)
            problems.append(f"{image.path}: the image fits {sharing}. Give it its run's entities.")
    raise_problems(problems)
    if not paired:
        raise InputError(
            f"{layout.root}: no image belongs to a run with decisions. The runs are "
            f"{format_truncated_list((run.name for run in runs), 3)}; the images are "
            f"{format_truncated_list((file.name for file in images), 3)}."
        )
    return paired


def _select_preprocessed(layout: BidsLayout, images: list[BidsFile], task: str) -> list[BidsFile]:
    """Select fMRIPrep's ``desc-preproc`` images, or all images if none has that description."""
    if not images:
        other_tasks = sorted(layout.tasks - {task})
        raise InputError(
            f"{layout.root}: there is no preprocessed BOLD image of task {task!r} "
            f"(sub-*/func/*_task-{task}_*desc-preproc_bold.nii.gz)."
            + (f" The tasks there are {format_truncated_list(other_tasks)}." if other_tasks else "")
            + " fMRIPrep writes them with --level full, and not with --level minimal."
        )
    return [file for file in images if file.keys.get("desc") == "preproc"] or images


def _get_space(file: BidsFile) -> str:
    """Return the space as fMRIPrep 26 labels it, with any cohort: MNIPediatricAsym+2."""
    space = file.keys.get("space", NATIVE)
    # fMRIPrep 26 labels a run's own space "run" in the mask's name, but not in the image's.
    if space == "run":
        return NATIVE
    return f"{space}+{file.keys['cohort']}" if "cohort" in file.keys else space


def _select_space(layout: BidsLayout, images: list[BidsFile], space: str) -> list[BidsFile]:
    requested = NATIVE if space == "run" else space
    spaces = sorted({_get_space(file) for file in images})
    cohorts = [label for label in spaces if label.partition("+")[0] == requested]
    if requested not in spaces and len(cohorts) == 1:
        requested = cohorts[0]
    if requested in spaces:
        return [file for file in images if _get_space(file) == requested]
    raise InputError(
        f"{layout.root}: imaging.space is {space!r}, but the images are in "
        f"{format_truncated_list(spaces)}.{suggest_name(space, spaces)} Give one of these under "
        f"[imaging], or preprocess to {space}."
    )


def _select_resolution(
    images: list[BidsFile], imaging: ImagingSection, header_reader: HeaderReader, record: Record
) -> list[BidsFile]:
    groups: dict[str, list[BidsFile]] = {}
    for file in images:
        groups.setdefault(file.keys.get("res", NATIVE), []).append(file)
    if imaging.resolution is not None:
        requested = normalize_entity(
            "res", normalize_label(imaging.resolution).removeprefix("res-")
        )
        if requested not in groups:
            raise InputError(
                f"imaging.resolution is {requested!r}, but the {imaging.space} images have "
                f"{format_truncated_list(groups)}. Give one of these."
            )
        return groups[requested]
    # If no run has two resolutions, there is nothing to select; the grids are compared later.
    if len(groups) == 1 or len({file.identity for file in images}) == len(images):
        return images
    sizes = {
        resolution: header_reader.read(files[0].path).grid.voxel_size.prod()
        for resolution, files in groups.items()
    }
    best = max(groups, key=lambda resolution: (len(groups[resolution]), sizes[resolution]))
    record.notes.append(
        f"The images come in resolutions {format_truncated_list(groups)}; {best} was used. "
        "imaging.resolution chooses another."
    )
    return groups[best]


def _find_candidate_images(
    run: BidsRun, images: list[BidsFile], run_identities: set[RunIdentity]
) -> list[BidsFile]:
    """Return the images with the run's entities, or else the compatible ones of no other run."""
    identity = run.file.identity
    matches = [file for file in images if file.identity == identity] or [
        file
        for file in images
        if all(file.keys.get(key, value) == value for key, value in identity)
        and file.identity not in run_identities
    ]
    return [file for file in matches if "echo" not in file.keys] or matches


def _find_associated_file(
    bold: BidsFile, files: Iterable[BidsFile], required_entities: Iterable[str]
) -> BidsFile | None:
    """Return the most specific file that applies to ``bold`` and has its ``required_entities``."""
    matches = [
        file
        for file in files
        if all(bold.keys.get(key) == file.keys[key] for key in file.keys.keys() - _UNPAIRED_KEYS)
        and all(file.keys.get(key) == bold.keys.get(key) for key in required_entities)
    ]
    return max(matches, key=lambda file: len(file.keys), default=None)


def find_mask(layout: BidsLayout, bold: BidsFile) -> Path | None:
    """Return the brain mask of ``bold`` in the same space, if there is one."""
    space = _get_space(bold)
    masks = [
        file
        for participant_label in (bold.keys["sub"], None)
        for file in layout.find_files(participant_label, "mask", *IMAGE_EXTENSIONS)
        if file.keys.get("desc", "brain") == "brain"
        and _get_space(file) in (space, bold.keys.get("space"))
    ]
    mask = _find_associated_file(bold, masks, [])
    return mask.path if mask else None


def find_confounds(layout: BidsLayout, bold: BidsFile) -> BidsFile | None:
    """Return the confounds table of ``bold``, if there is one."""
    participant_label = bold.keys["sub"]
    tables = layout.find_files(participant_label, "timeseries", ".tsv") + layout.find_files(
        participant_label, "regressors", ".tsv"
    )
    tables = [
        file
        for file in tables
        if file.keys.get("desc") == "confounds" and _get_space(file) in (NATIVE, _get_space(bold))
    ]
    return _find_associated_file(bold, tables, ["ses", "task", "run"])
