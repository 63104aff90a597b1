"""A simulated study and its analysis, in one call."""

import uuid
from pathlib import Path

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.locks import register_run
from putamen.pipeline.io.manifest import MANIFEST_DIRECTORY
from putamen.pipeline.io.output_directory import validate_disjoint_paths, validate_output_directory
from putamen.pipeline.io.provenance import read_run_state
from putamen.pipeline.io.superseded import Archive
from putamen.pipeline.io.writers import write_text
from putamen.workflows.analysis.commands import run
from putamen.workflows.engine.code_fingerprint import compute_code_fingerprint
from putamen.workflows.engine.steps import compute_fingerprint
from putamen.workflows.progress import show_progress_bar
from putamen.workflows.resources import Resources, count_available_cpus
from putamen.workflows.simulation.dataset import simulate

_DATASET_PATH = Path("sourcedata", "simulated")


def _get_marker_path(out: Path) -> Path:
    return out / MANIFEST_DIRECTORY / "demo"


def _simulate_dataset(out: Path, seed: int, resources: Resources) -> Path:
    """Return the demo dataset, simulating it unless it exists for this ``seed`` and code."""
    bids = out / _DATASET_PATH
    marker = _get_marker_path(out)
    key = compute_fingerprint(compute_code_fingerprint(simulate), seed)
    is_complete = (bids / "dataset_description.json").exists()
    if marker.exists() and marker.read_text() == key and is_complete:
        return bids
    # A unique key excludes every concurrent run, which may be reading the old dataset.
    with register_run(out, uuid.uuid4().hex):
        if marker.exists() and bids.exists():
            Archive(out).move(bids)
        if not bids.exists():
            write_text(marker, key)
        with show_progress_bar("simulating", resources.progress) as update_progress:
            nprocs = resources.nprocs or count_available_cpus()
            return simulate(bids, design="demo", seed=seed, nprocs=nprocs, progress=update_progress)


def demo(
    out: Path | str, *, seed: int = 0, nprocs: int | None = None, progress: bool = False
) -> Path:
    """Simulate learners and nonlearners in the maze task, and analyse them.

    Parameters
    ----------
    out : Path or str
        The output directory. The dataset is written to ``out/sourcedata/simulated``.
    seed : int, default=0
        The seed of the simulation and of the analysis.
    nprocs : int, optional
        The number of worker processes. By default, one per available CPU.
    progress : bool, default=False
        Whether to draw progress bars on standard error.

    Returns
    -------
    Path
        The report, ``out/report.html``.

    Raises
    ------
    InputError
        If ``out`` holds other results, or an argument is invalid.
    RunError
        If a step fails for another reason.
    """
    out = Path(out).absolute()
    validate_disjoint_paths(out, [])
    validate_output_directory(out, "maze", imaging=True)
    state = read_run_state(out)
    if state is not None and Path(state.dataset.path).parts[-2:] != _DATASET_PATH.parts:
        raise InputError(
            f"{out} holds the results of {state.dataset.path}. Name another output directory."
        )
    holds_demo = _get_marker_path(out).exists()
    bids = _simulate_dataset(out, seed, Resources(nprocs, progress=progress))
    return run(bids, out, seed=seed, nprocs=nprocs, replace_results=holds_demo, progress=progress)
