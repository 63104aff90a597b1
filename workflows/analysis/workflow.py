"""Building the Nipype workflow of a validated study, without writing anything."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from putamen.pipeline.config.run_logs import format_run_logs
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.manifest import ManifestEntry
from putamen.pipeline.io.output_directory import (
    validate_disjoint_paths,
    validate_not_output_directory,
    validate_output_directory,
)
from putamen.pipeline.io.output_update import OutputUpdate
from putamen.pipeline.io.provenance import RunState, read_run_state
from putamen.pipeline.io.superseded import Archive
from putamen.workflows.analysis.dataset_summary import summarise_dataset
from putamen.workflows.analysis.inputs import AnalysisInputs, select_participants
from putamen.workflows.analysis.plan import AnalysisPlan, find_named_files, plan_analysis
from putamen.workflows.engine.nodes import StepWorkflow, build_workflow
from putamen.workflows.engine.steps import WorkflowStep, compute_fingerprint

_LOGGER = logging.getLogger(__name__)

Level = Literal["participant", "group"] | None


def _select_steps(
    plan: AnalysisPlan, inputs: AnalysisInputs, level: Level, requested: Sequence[str]
) -> list[WorkflowStep]:
    if level == "participant":
        steps = plan.participant_steps | {step.name: step for step in plan.retained_steps}
        return [plan.behaviour_step, *(steps[name] for name in requested if name in steps)]
    if inputs.scans is not None and not plan.participant_steps:
        reasons = (f"{name}: {inputs.scans.excluded[name]}" for name in requested)
        raise InputError("Every requested participant is excluded.", *reasons)
    return plan.steps


def _has_group_results(plan: AnalysisPlan, out: Path) -> bool:
    entries = (
        ManifestEntry(out, step.name, step.key) for step in plan.group_steps if step.name == "group"
    )
    return any(entry.marker_path.exists() for entry in entries)


def _select_plan(
    inputs: AnalysisInputs,
    out: Path,
    seed: int,
    level: Level,
    requested: list[str],
    keep_group: bool,
) -> tuple[AnalysisPlan, Level]:
    """Return the plan and the level to run.

    With ``keep_group``, current group results that include unrequested participants stay as they
    are, and only the requested participants' own steps run.
    """
    # Participant runs share one plan, whatever their labels, so that they can share the directory.
    cohort = select_participants(inputs, ()) if level == "participant" else requested
    state = read_run_state(out)
    if keep_group and state is not None and set(state.cohort) != set(cohort):
        omitted = [name for name in state.cohort if name not in requested]
        if omitted or level == "participant":
            plan = plan_analysis(inputs, out, seed, state.cohort)
            if _has_group_results(plan, out):
                _report_kept_group(out, level, omitted)
                return plan, "participant"
    return plan_analysis(inputs, out, seed, cohort), level


def _report_kept_group(out: Path, level: Level, omitted: Sequence[str]) -> None:
    message = (
        f"The group results in {out} are current and also include "
        f"{format_truncated_list(omitted)}, so they are kept. Add --replace-results to analyse "
        "only the named participants as a group."
    )
    if level == "group":
        raise InputError(message)
    if level is None:
        _LOGGER.warning(message)


def _create_update(
    inputs: AnalysisInputs, plan: AnalysisPlan, out: Path, seed: int, replace_results: bool
) -> OutputUpdate:
    dataset = summarise_dataset(inputs)
    state = RunState(
        plan_key=compute_fingerprint([(step.name, step.key) for step in plan.steps]),
        task=inputs.study.task,
        dataset=dataset,
        cohort=plan.cohort,
        model_files=inputs.model_files.saved_names,
    )
    facts = {
        "input": dataset.path,
        "derivatives": dataset.derivatives_path,
        "imaging": inputs.scans is not None,
        "seed": seed,
        "preset": inputs.preset,
        "model_files": inputs.model_files.saved_names,
    }
    entries = frozenset(
        ManifestEntry(out, step.name, step.key) for step in plan.steps + plan.retained_steps
    )
    logs = format_run_logs(inputs.study, facts)
    return OutputUpdate(Archive(out), state, entries, logs, replace_results)


def _validate_memory(steps: Sequence[WorkflowStep], mem_gb: float | None) -> None:
    largest = max(steps, key=lambda step: step.mem_gb)
    if mem_gb is not None and largest.mem_gb > mem_gb:
        raise InputError(
            f"The step {largest.name} needs about {largest.mem_gb:.1f} GB, "
            f"but --mem-gb is {mem_gb:g}. Raise the limit."
        )


def prepare_workflow(
    inputs: AnalysisInputs,
    out: Path,
    work_directory: Path,
    *,
    seed: int,
    level: Level = None,
    labels: Sequence[str] = (),
    mem_gb: float | None = None,
    replace_results: bool = False,
) -> StepWorkflow:
    """Check that the study may be written to ``out``, and return the workflow that writes it."""
    if level not in (None, "participant", "group"):
        raise InputError(f"The level is {level!r}. Give 'participant', 'group' or None.")
    for directory in (out, work_directory):
        validate_disjoint_paths(directory, inputs.sources)
    validate_output_directory(out, inputs.study.task, imaging=inputs.scans is not None)
    named_files = [*find_named_files(inputs.study), *inputs.model_files.paths]
    validate_not_output_directory(out, [*inputs.sources, *named_files])
    requested = select_participants(inputs, labels)
    keep_group = level == "participant" or (bool(labels) and not replace_results)
    plan, level = _select_plan(inputs, out, seed, level, requested, keep_group)
    steps = _select_steps(plan, inputs, level, requested)
    _validate_memory(steps, mem_gb)
    update = _create_update(inputs, plan, out, seed, replace_results)
    update.validate()
    return build_workflow(steps, update, work_directory)
