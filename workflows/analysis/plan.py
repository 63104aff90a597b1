"""The steps of a study's analysis, their dependencies and their cache keys."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from putamen.pipeline.bids.scans import Scans
from putamen.pipeline.config.base import FilePath
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.seeds import build_region_masks, get_peak_seeds
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.report.pages import DRAWING_MODULES, write_participant_pages, write_report
from putamen.workflows.analysis import memory
from putamen.workflows.analysis.behaviour import fit_cohort
from putamen.workflows.analysis.group import find_seed_clusters, run_group_level, run_mediation
from putamen.workflows.analysis.inputs import AnalysisInputs
from putamen.workflows.analysis.participant import (
    ParticipantInputs,
    run_first_level,
    run_peak_connectivity,
)
from putamen.workflows.engine.code_fingerprint import compute_code_fingerprint
from putamen.workflows.engine.steps import WorkflowStep, compute_fingerprint

_PAGES_PER_STEP = 16


@dataclass
class AnalysisPlan:
    """Every step of an analysis.

    Attributes
    ----------
    behaviour_step : WorkflowStep
        The fit of all participants' choices.
    cohort : list of str
        The IDs of the requested participants.
    participant_steps : dict
        The first-level step of each requested participant, by ID.
    group_steps : list of WorkflowStep
        The steps that depend on more than one participant.
    retained_steps : list of WorkflowStep
        The first-level steps of the other participants, whose existing results remain valid.
    """

    behaviour_step: WorkflowStep
    cohort: list[str]
    participant_steps: dict[str, WorkflowStep] = field(default_factory=dict)
    group_steps: list[WorkflowStep] = field(default_factory=list)
    retained_steps: list[WorkflowStep] = field(default_factory=list)

    @property
    def steps(self) -> list[WorkflowStep]:
        """The steps of a full run, in dependency order."""
        return [self.behaviour_step, *self.participant_steps.values(), *self.group_steps]


def _create_step(
    name: str,
    function: Callable[..., Any],
    arguments: Mapping[str, Any],
    key_inputs: Sequence[Any],
    **step_fields: Any,
) -> WorkflowStep:
    """Return a step whose key is the fingerprint of its code and ``key_inputs``."""
    key = compute_fingerprint(compute_code_fingerprint(function), key_inputs)
    return WorkflowStep(name, function, arguments, key, **step_fields)


def _get_keys(steps: Sequence[WorkflowStep]) -> list[str]:
    return [step.key for step in steps]


def find_named_files(settings: Any) -> Iterator[Path]:
    """Yield the masks and atlases that a study, or any part of one, names."""
    if isinstance(settings, FilePath):
        yield Path(settings)
    elif isinstance(settings, BaseModel | dict):
        yield from find_named_files(list(dict(settings).values()))
    elif isinstance(settings, list | tuple):
        for item in settings:
            yield from find_named_files(item)


def _hash_settings(study: Study, *ignored: str) -> str:
    """Return a digest of ``study`` and the files that it names, without ``ignored`` sections."""
    return compute_fingerprint({name: section for name, section in study if name not in ignored})


def _remove_input_paths(value: Any, inputs: AnalysisInputs) -> str:
    """Return ``value`` as JSON, without the dataset's path, which messages may contain."""
    text = json.dumps(value, default=lambda item: getattr(item, "__dict__", str(item)))
    for source in sorted(map(str, inputs.sources), key=len, reverse=True):
        text = text.replace(json.dumps(source)[1:-1], "")
    return text


def _split_by_participant(
    inputs: AnalysisInputs, scans: Scans, outputs: OutputPaths
) -> Iterator[ParticipantInputs]:
    regions = build_region_masks(inputs.study, scans.grid)
    nuisance_events = inputs.dataset.nuisance_events
    scans_by_participant = defaultdict(list)
    for scan in scans.scans:
        scans_by_participant[scan.participant_id].append(scan)
    for participant_id, participant_scans in scans_by_participant.items():
        events = nuisance_events[nuisance_events["participant_id"] == participant_id]
        yield ParticipantInputs(
            participant_id, participant_scans, events, regions, inputs.study, scans.grid, outputs
        )


def _compute_signals_key(inputs: AnalysisInputs, seed: int) -> str:
    """Return the key of the trial-wise signals, which are all that first levels use of the fit."""
    ignored_sections = ("imaging", "connectivity", "group", "mediation", "atlas")
    return compute_fingerprint(
        compute_code_fingerprint(fit_cohort),
        _hash_settings(inputs.study, *ignored_sections),
        inputs.dataset.decisions,
        seed,
        inputs.model_files.contents,
    )


def _create_behaviour_step(
    inputs: AnalysisInputs,
    shared_arguments: Mapping[str, Any],
    excluded: Mapping[str, str],
    signals_key: str,
) -> WorkflowStep:
    dataset = inputs.dataset
    participants = inputs.participants
    records: dict[str, Record[Any]] = {"events": dataset.record}
    if inputs.scans is not None:
        excluded = {**excluded, **inputs.scans.excluded}
        records["scans"] = inputs.scans.record
    arguments = {
        **shared_arguments,
        "participants": participants,
        "excluded": excluded,
        "records": records,
        "decisions": dataset.decisions,
        "model_files": inputs.model_files,
    }
    key_inputs = [
        signals_key,
        participants,
        _remove_input_paths([excluded, records], inputs),
        inputs.study.imaging.where,
        inputs.model_files.saved_names,
    ]
    mem_gb = memory.estimate_behaviour_memory(inputs.study, len(dataset.decisions))
    return _create_step(
        "behaviour", fit_cohort, arguments, key_inputs, mem_gb=mem_gb, multithreaded=True
    )


def _create_participant_steps(
    inputs: AnalysisInputs,
    scans: Scans,
    outputs: OutputPaths,
    behaviour_step: WorkflowStep,
    signals_key: str,
    voxel_count: float,
) -> Iterator[WorkflowStep]:
    shared_key = compute_fingerprint(signals_key, _hash_settings(inputs.study, "group"))
    trial_counts = inputs.dataset.decisions.groupby(["participant_id", "run"]).size()
    for participant in _split_by_participant(inputs, scans, outputs):
        max_trial_count = trial_counts[participant.participant_id].max()
        yield _create_step(
            participant.participant_id,
            run_first_level,
            {"inputs": participant},
            [shared_key, participant.scans, participant.nuisance_events],
            after=[behaviour_step],
            mem_gb=memory.estimate_participant_memory(participant, voxel_count, max_trial_count),
            imports=DRAWING_MODULES,
        )


def _create_group_steps(
    plan: AnalysisPlan, voxel_count: float, shared_arguments: Mapping[str, Any]
) -> Iterator[WorkflowStep]:
    study = shared_arguments["study"]
    participant_count = len(plan.participant_steps)
    group_gb = memory.estimate_group_memory(study, voxel_count, participant_count)
    mediation_gb = memory.estimate_mediation_memory(study, voxel_count, participant_count)

    def create_group_step(
        name: str, function: Callable[..., Any], result_steps: list[WorkflowStep], mem_gb: float
    ) -> WorkflowStep:
        return _create_step(
            name,
            function,
            shared_arguments,
            [plan.behaviour_step.key, _get_keys(result_steps), _hash_settings(study)],
            uses={"participants": plan.behaviour_step, "results": result_steps},
            mem_gb=mem_gb,
        )

    result_steps = list(plan.participant_steps.values())
    if get_peak_seeds(study):
        cluster_step = create_group_step("seeds", find_seed_clusters, result_steps, group_gb)
        connectivity_steps = [
            _create_step(
                f"{step.name}_coupling",
                run_peak_connectivity,
                step.arguments,
                [step.key, cluster_step.key],
                uses={"clusters": cluster_step},
                mem_gb=step.mem_gb,
            )
            for step in result_steps
        ]
        yield from (cluster_step, *connectivity_steps)
        result_steps = result_steps + connectivity_steps
    yield create_group_step("group", run_group_level, result_steps, group_gb)
    yield create_group_step("mediation", run_mediation, result_steps, mediation_gb)


def _create_page_steps(
    plan: AnalysisPlan, out: Path, study: Study, mem_gb: float
) -> Iterator[WorkflowStep]:
    """Yield the steps that write participants' pages when there is no first level to do so."""
    for index, participants in enumerate(batched(plan.cohort, _PAGES_PER_STEP, strict=False), 1):
        yield _create_step(
            f"pages_{index}",
            write_participant_pages,
            {"out": out, "participant_ids": participants},
            [plan.behaviour_step.key, _hash_settings(study), participants],
            after=[plan.behaviour_step],
            mem_gb=mem_gb,
            imports=DRAWING_MODULES,
        )


def plan_analysis(
    inputs: AnalysisInputs, out: Path, seed: int, requested_ids: Collection[str] = ()
) -> AnalysisPlan:
    """Create every step of the analysis.

    Parameters
    ----------
    inputs : AnalysisInputs
        The validated study.
    out : Path
        The output directory.
    seed : int
        The seed of every random stream.
    requested_ids : collection of str, optional
        The participants whose scans are analysed; by default all. All choices are fitted.

    Returns
    -------
    AnalysisPlan
    """
    study = inputs.study
    scans = inputs.scans
    outputs = OutputPaths(out, study.task, study.imaging.space)
    shared_arguments = {"study": study, "outputs": outputs, "seed": seed}
    all_ids = inputs.dataset.participants["participant_id"]
    excluded = {
        name: "not requested" for name in all_ids if requested_ids and name not in requested_ids
    }
    signals_key = _compute_signals_key(inputs, seed)
    behaviour_step = _create_behaviour_step(inputs, shared_arguments, excluded, signals_key)
    plan = AnalysisPlan(behaviour_step, [name for name in all_ids if name not in excluded])
    voxel_count = 0 if scans is None else memory.estimate_voxel_count(scans)
    report_gb = memory.estimate_report_memory(voxel_count, len(inputs.dataset.decisions))
    if scans is None:
        plan.group_steps += _create_page_steps(plan, out, study, report_gb)
    else:
        for step in _create_participant_steps(
            inputs, scans, outputs, behaviour_step, signals_key, voxel_count
        ):
            if step.name in excluded:
                plan.retained_steps.append(step)
            else:
                plan.participant_steps[step.name] = step
        plan.group_steps += _create_group_steps(plan, voxel_count, shared_arguments)
    key_inputs = [_get_keys(plan.steps), _hash_settings(study)]
    report_step = _create_step(
        "report", write_report, {"out": out}, key_inputs, mem_gb=report_gb, after=plan.steps
    )
    plan.group_steps.append(report_step)
    return plan
