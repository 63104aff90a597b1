"""``putamen simulate``: a study with known ground truth, written as BIDS."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import format_study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.writers import write_text
from putamen.simulate.bids import SPACE, BidsWriter
from putamen.simulate.cohort import SimulatedParticipant
from putamen.simulate.session import Paradigm
from putamen.workflows.analysis.model_files import ModelPaths
from putamen.workflows.resources import count_available_cpus
from putamen.workflows.simulation.agent.plan import create_agent_plan
from putamen.workflows.simulation.agent.planting import Numbers, SignalRequest
from putamen.workflows.simulation.agent.settings import AgentOptions, read_agent_settings
from putamen.workflows.simulation.designs import (
    TIMING_SETTINGS,
    StudyDesign,
    find_design,
    select_design_settings,
)
from putamen.workflows.simulation.pilot import read_pilot_variants
from putamen.workflows.simulation.plan import SimulationPlan, create_simulation_plan, find_paradigm

_COMPLETION_MARKER = "dataset_description.json"


def simulate(
    out: str | Path,
    *,
    task: str | Paradigm | None = None,
    design: str | StudyDesign | None = None,
    subjects: int | None = None,
    learners: float | None = None,
    runs: int | None = None,
    trials: int | None = None,
    window: float | None = None,
    delay: Numbers = None,
    interval: Numbers = None,
    like: str | Path | None = None,
    like_study: str | Path | None = None,
    agent: str | Path | None = None,
    models: ModelPaths = None,
    signals: SignalRequest = None,
    effect_size: Numbers = None,
    effect_sd: Numbers = None,
    dopamine: str | Iterable[str] | None = None,
    lesions: str | Iterable[str] | None = None,
    null: str | Iterable[str] | None = None,
    rule: str | None = None,
    tr: float | None = None,
    te: float | None = None,
    voxel_size: Numbers = None,
    field_of_view: Iterable[float] | None = None,
    noise: float | None = None,
    motion: float | None = None,
    shared_noise: float | None = None,
    response: str | None = None,
    seed: int = 0,
    nprocs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Simulate a study with known ground truth, and write it as a BIDS dataset.

    A setting that is omitted or None takes its value from ``design``. The defaults below apply
    when there is no ``design``.

    Parameters
    ----------
    out : str or Path
        The output directory, which must be new or empty.
    task : str or Paradigm, optional
        A built-in task's name, or a custom paradigm. Default: ``"maze"``.
    design : str or StudyDesign, optional
        The base design: ``"reference"``, ``"long"``, ``"demo"`` or ``"example"``.
    subjects : int, optional
        The number of participants, up to 5,000. Default: 24.
    learners : float, optional
        The proportion of participants who learn from reward. Default: the task's.
    runs : int, optional
        Runs per participant, up to 100. Default: 1, or those of the recorded participants.
    trials : int, optional
        Trials per run (in the maze, rewards), up to 1,000. Default: the task's.
    window : float, optional
        The minimum duration of the choice period, in seconds. Default: 0.
    delay, interval : float or pair of floats, optional
        Seconds from the response to the outcome, and between trials. A pair gives the limits of
        a uniform jitter. Default: the task's.
    like : str or Path, optional
        A BIDS dataset whose trials and timing are replayed; with ``task``, only its timing.
    like_study : str or Path, optional
        The study file of ``like``. Default: its ``code/study.toml``.
    agent : str or Path, optional
        A behavioural model that replaces the circuit: the output directory of a fit, or a
        model's name.
    models : str, Path or iterable of these, optional
        The Python files that define custom models for ``agent``.
    signals : str, iterable of str or mapping, optional
        The signals of ``agent`` that drive BOLD, each ``NAME`` or ``NAME=REGION``.
        Default: ``value`` and ``predictionError``.
    effect_size, effect_sd : float or iterable of float, optional
        The mean and the between-participant SD of the peak percent signal change per SD of the
        signal: one number, or one per signal. Default: 0.2, and half of ``effect_size``.
    dopamine : str or iterable of str, optional
        ``"intact"`` (default), or Parkinson's disease ``"off"`` or ``"on"`` medication. Several
        states alternate between participants.
    lesions : str or iterable of str, optional
        The parts of the circuit to silence, such as ``"stn"``.
    null : str or iterable of str, optional
        Changes that remove an effect on BOLD and preserve behaviour: ``"frozen-weights"``,
        ``"frozen-surprise"`` or ``"direct-link"``.
    rule : {"additive", "multiplicative"}, optional
        The plasticity rule. Default: the task's.
    tr, te : float, optional
        The repetition and echo times, in seconds. Default: 2.8 and 0.025.
    voxel_size : float or 3 floats, optional
        In millimetres. Default: (3.75, 3.75, 3).
    field_of_view : 6 floats, optional
        The lower and upper limits of x, y and z, in MNI millimetres. Default: the whole brain.
    noise, motion : float, optional
        Multiples of the default scanner noise and head motion. Default: 1.
    shared_noise : float, optional
        The SD, in percent signal change, of a series that is added to every voxel. Default: 0.
    response : {"standard", "fast"}, optional
        The haemodynamic response. Default: ``"standard"``.
    seed : int, default 0
        The random seed.
    nprocs : int, optional
        The number of threads, which does not affect the data. Default: the available CPUs.
    progress : callable, optional
        Called with the number of participants written so far, and their total.

    Returns
    -------
    Path
        The output directory.

    Raises
    ------
    InputError
        If a setting is invalid, ``out`` is not empty, or the disk has too little free space.
    """
    settings = select_design_settings(locals())
    agent_options = AgentOptions(agent, models, signals, effect_size, effect_sd)
    agent_options.validate(settings)
    custom_paradigm = task if isinstance(task, Paradigm) else None
    task_name = None if custom_paradigm else task
    design = find_design(design).replace_settings(task=task_name, **settings)
    if like is None and like_study is not None:
        raise InputError("like_study: it is the study file of a dataset, so name that with like.")
    paradigm = custom_paradigm or (None if task is None else find_paradigm(design.task))
    pilot = None if like is None else Path(like)
    study_file = Path(like_study) if like_study else None
    plan: SimulationPlan
    if agent is not None:
        agent_settings = read_agent_settings(agent_options, paradigm, pilot, study_file, settings)
        plan = create_agent_plan(design, seed, agent_settings, runs)
    elif pilot is not None:
        raise_problems(
            f"{name}: the events of {like} determine this. Omit it."
            for name in ("runs", "trials", *TIMING_SETTINGS)
            if name in settings
        )
        design = design.model_copy(update=dict.fromkeys(("trials", *TIMING_SETTINGS)))
        variants = read_pilot_variants(pilot, study_file, paradigm)
        plan = create_simulation_plan(design, seed, custom_paradigm, variants)
    else:
        plan = create_simulation_plan(design, seed, custom_paradigm)
    with _stage_directory(Path(out)) as directory:
        _write_dataset(directory, plan, seed, nprocs or count_available_cpus(), progress)
    return Path(out)


@contextmanager
def _stage_directory(out: Path) -> Iterator[Path]:
    """Yield a hidden directory whose entries move into ``out`` on success, the marker last."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: this is not an empty directory. Name a new one, or remove it.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        staging_directory = Path(tempfile.mkdtemp(".partial", ".", out))
    except OSError as error:
        raise InputError(f"{out}: cannot write here ({error.strerror}).") from error
    try:
        yield staging_directory
        paths = sorted(
            staging_directory.iterdir(), key=lambda path: path.name == _COMPLETION_MARKER
        )
        for path in paths:
            path.rename(out / path.name)
    finally:
        shutil.rmtree(staging_directory)


def _validate_disk_space(directory: Path, plan: SimulationPlan) -> None:
    """Estimate the size from the first participant's runs, at one byte per voxel and volume."""
    volume_count = sum(run.duration for run in plan.simulate_runs(plan.cohort[0])) / plan.design.tr
    required_bytes = len(plan.cohort) * volume_count * len(plan.phantom.voxels)
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise InputError(
            f"{directory.parent}: the study would take about {required_bytes / 1e9:,.1f} GB, and "
            f"{free_bytes / 1e9:,.1f} GB are free. Reduce subjects, runs or field_of_view."
        )


def _restrict_study_to_view(plan: SimulationPlan) -> Study:
    """Return the plan's study without the analyses of regions outside the field of view."""
    study = plan.create_study()
    grid = Grid(plan.phantom.brain.shape, plan.phantom.affine)

    def is_any_outside(*regions: object) -> bool:
        names = (region for region in regions if isinstance(region, str) and region != "seed")
        return not all(build_region_mask(name, grid, SPACE).any() for name in names)

    changes: dict[str, Any] = {}
    if is_any_outside(study.group.search):
        changes["group"] = study.group.model_copy(update={"search": None})
    if study.connectivity and is_any_outside(*study.connectivity.named_seeds.values()):
        changes |= {"connectivity": None, "mediation": None}
    if study.mediation and is_any_outside(*study.mediation.path):
        changes["mediation"] = None
    return study.model_copy(update=changes)


def _write_dataset(
    directory: Path,
    plan: SimulationPlan,
    seed: int,
    thread_count: int,
    progress: Callable[[int, int], None] | None,
) -> None:
    _validate_disk_space(directory, plan)
    writer = BidsWriter(directory, plan.paradigm, plan.phantom, plan.acquisition)
    study_text = format_study(_restrict_study_to_view(plan), defaults=False)
    write_text(directory / "code" / "study.toml", study_text)
    settings = plan.design.model_dump() | {"task": plan.paradigm.name, "seed": seed}
    writer.write_study(plan.cohort, settings, plan.get_truth())

    def write_participant(participant: SimulatedParticipant) -> None:
        writer.write_participant(participant, plan.simulate_runs(participant))

    # Threads suffice: random number generation, matrix products and gzip all release the GIL.
    with threadpool_limits(1), ThreadPoolExecutor(thread_count) as executor:
        try:
            for completed_count, _ in enumerate(executor.map(write_participant, plan.cohort), 1):
                if progress:
                    progress(completed_count, len(plan.cohort))
        finally:
            executor.shutdown(cancel_futures=True)
