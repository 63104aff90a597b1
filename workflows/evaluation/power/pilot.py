"""A pilot study as the scenario of a power analysis: its trials, its learning and its noise."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.behaviour.stage import Behaviour, analyse_behaviour
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.pipeline.geometry.atlases import is_mni
from putamen.pipeline.report.labels import is_q_learning
from putamen.simulate.circuits.actor import Actor
from putamen.simulate.circuits.paradigms import REVERSAL_LEARNING
from putamen.simulate.session import Paradigm
from putamen.simulate.tasks.interface import Task, Trials
from putamen.workflows.analysis.inputs import (
    AnalysisInputs,
    get_default_derivatives_path,
    read_inputs,
)
from putamen.workflows.analysis.model_files import NO_MODEL_FILES, ModelFiles
from putamen.workflows.evaluation.power.noise import calibrate_phantom_noise
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.evaluation.power.scenario import PowerScenario
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.pilot import read_pilot_variants

_MIN_VOXEL_SIZE = 3.0
"""Millimetres. Smaller voxels are slow to simulate and change little after smoothing."""
_LEARNING_RATE_BOUNDS = (0.01, 0.9)


def create_pilot_scenario(
    bids: Path,
    study_file: Path | None,
    fmriprep: Path | None,
    design: StudyDesign,
    paradigm: Paradigm | None,
    settings: dict[str, Any],
    seed: int,
) -> PowerScenario:
    """Return the scenario with a pilot study's trials, learning rates, methods and noise.

    Parameters
    ----------
    bids : Path
        The pilot dataset.
    study_file, fmriprep : Path or None
        Its study file and derivatives; None selects the default locations.
    design : StudyDesign
    paradigm : Paradigm or None
        A task that replaces the pilot's trials and keeps their timing.
    settings : dict
        Fields of ``StudyDesign`` that override the pilot's.
    seed : int

    Returns
    -------
    PowerScenario
    """
    inputs = read_pilot(bids, study_file, fmriprep)
    variants = read_pilot_variants(bids, study_file, paradigm)
    behaviour = analyse_pilot(inputs, seed)
    paradigms = [
        replace(variant, task=partial(repeat_runs, variant.task, run_count))
        for variant, run_count in variants
    ]
    median_run_count = round(np.median([run_count for _, run_count in variants]))
    design = design.replace_settings(runs=median_run_count)
    notes = [
        f"The timing is that of the {len(variants)} participants in {bids.name}, "
        "repeated as needed."
    ]
    if paradigm is None and inputs.study.fits_models:
        paradigms, learner_proportion, note = _apply_fitted_rates(paradigms, behaviour, bids)
        design = design.replace_settings(learners=learner_proportion)
        notes.append(note)
    scenario = PowerScenario(
        match_pilot_scanner(design, inputs).replace_settings(**settings),
        variants=tuple(paradigms),
        methods=get_pilot_methods(inputs.study, with_where=paradigm is None),
        notes=tuple(notes),
    )
    return apply_pilot_noise(scenario, inputs, behaviour, seed)


def read_pilot(
    bids: Path,
    study_file: Path | None,
    fmriprep: Path | None,
    model_files: ModelFiles = NO_MODEL_FILES,
) -> AnalysisInputs:
    """Read a pilot study, with its scans if it has any."""
    if fmriprep is None and get_default_derivatives_path(bids).is_dir():
        fmriprep = get_default_derivatives_path(bids)
    return read_inputs(bids, study_file, fmriprep, model_files=model_files)


def analyse_pilot(inputs: AnalysisInputs, seed: int) -> Behaviour:
    """Fit the pilot's behaviour, without the simulated checks of its models."""
    models = inputs.study.models.model_copy(update={"simulations": 0})
    study = inputs.study.model_copy(update={"models": models})
    extra = inputs.model_files.load_models()
    decisions = inputs.dataset.decisions
    return analyse_behaviour(decisions, inputs.participants, study, seed=seed, extra=extra)


def apply_pilot_noise(
    scenario: PowerScenario, inputs: AnalysisInputs, behaviour: Behaviour, seed: int
) -> PowerScenario:
    """Return ``scenario`` with a phantom whose noise matches the pilot's scans, if it has any."""
    if inputs.scans is None or not inputs.scans.scans:
        note = "The pilot has no scans, so the noise is the simulator's default."
        return replace(scenario, notes=(*scenario.notes, note))
    plan = scenario.create_plan(1, 1, seed)
    layout = SensorLayout(plan.phantom, scenario.create_study(plan))
    rng = np.random.default_rng(seed)
    phantom, note = calibrate_phantom_noise(inputs, behaviour.trials, layout, rng)
    return replace(scenario, phantom=phantom, notes=(*scenario.notes, note))


def repeat_runs(
    task: Task, run_count: int, rng: np.random.Generator, run_index: int, trial_count: int
) -> Trials:
    """Extend a ``task`` of ``run_count`` runs by repeating them, with new cues each time."""
    repetition, source_run_index = divmod(run_index, run_count)
    trials = task(rng, source_run_index, trial_count)
    trial = next(trials, None)
    while trial is not None:
        if repetition and "epoch" in trial.columns:
            columns = {**trial.columns, "epoch": f"{repetition} {trial.columns['epoch']}"}
            features = tuple(f"{repetition} {feature}" for feature in trial.features)
            trial = replace(trial, features=features, columns=columns)
        response = yield trial
        try:
            trial = trials.send(response)
        except StopIteration:
            return


def _apply_fitted_rates(
    paradigms: list[Paradigm], behaviour: Behaviour, bids: Path
) -> tuple[list[Paradigm], float, str]:
    """Return paradigms with the learners' fitted rates, the proportion of learners, and a note."""
    is_learner = behaviour.participants.set_index("participant_id")["learner"].dropna().astype(bool)
    if not is_learner.any():
        raise InputError(
            f"{bids}: no participant meets the learner rule, so there are no learning rates to "
            "use. Name a task, to use only the pilot's timing and noise."
        )
    parameters = behaviour.tables["parameters"].set_index("participant_id")
    if not is_q_learning(parameters["model"]):
        model = parameters["model"].iloc[0]
        raise InputError(
            f"{bids}: its signals come from {model!r}, and the circuit can follow only Q-learning "
            "rates. Add --agent with the output of putamen fit, or with that model's name."
        )
    mean_rates: pd.Series = parameters.filter(like="alpha").mean(axis=1)
    rates = mean_rates.reindex(is_learner.index)[is_learner].clip(*_LEARNING_RATE_BOUNDS)
    outcome_range = (behaviour.trials["outcome"].min(), behaviour.trials["outcome"].max())
    # A fixed ratio of the striatal to the critic's learning rate preserves the weights' range.
    rate_ratio = REVERSAL_LEARNING.striatum / REVERSAL_LEARNING.critic
    assigned_rates = np.resize(rates.fillna(REVERSAL_LEARNING.critic), len(paradigms)).tolist()
    fitted_paradigms = []
    for paradigm, rate in zip(paradigms, assigned_rates, strict=True):
        learning = replace(
            REVERSAL_LEARNING, critic=rate, striatum=rate_ratio * rate, outcomes=outcome_range
        )
        fitted_paradigms.append(replace(paradigm, agent=partial(Actor, learning=learning)))
    note = (
        "The circuit plays their trials, and learns at the fitted rates of their "
        f"{is_learner.sum()} learners (median {rates.median():.2f})."
    )
    return fitted_paradigms, float(is_learner.mean()), note


def match_pilot_scanner(design: StudyDesign, inputs: AnalysisInputs) -> StudyDesign:
    """Return ``design`` with the pilot's median TR and voxel size, if it has scans."""
    if inputs.scans is None or not inputs.scans.scans:
        return design
    tr = float(np.median([scan.tr for scan in inputs.scans.scans]))
    voxel_size = np.maximum(inputs.scans.grid.voxel_size, _MIN_VOXEL_SIZE)
    return design.replace_settings(tr=tr, voxel_size=voxel_size.round(3).tolist())


def get_pilot_methods(study: Study, *, with_where: bool) -> dict[str, dict[str, Any]]:
    """Return the pilot's imaging and group settings; ``with_where`` adds its trial filter."""
    group = {name: getattr(study.group, name) for name in ("model", "correction", "alpha")}
    group["probability"] = study.group.probability
    if is_mni(study.imaging.space) and (study.atlas is None or study.atlas.image is None):
        group |= {"search": study.group.search, "regions": study.group.regions}
    elif study.group.search is None:
        group["search"] = None
    imaging = {name: getattr(study.imaging, name) for name in ("smoothing", "method", "noise")}
    if with_where:
        where = study.imaging.where
        imaging["where"] = {key: where[key] for key in ("state", "choice") if key in where}
    return {"group": group, "imaging": imaging}
