"""A behavioural model as the agent of a power analysis."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from putamen.workflows.evaluation.power.pilot import (
    analyse_pilot,
    apply_pilot_noise,
    get_pilot_methods,
    match_pilot_scanner,
    read_pilot,
)
from putamen.workflows.evaluation.power.scenario import PowerScenario
from putamen.workflows.simulation.agent.settings import AgentSettings
from putamen.workflows.simulation.designs import StudyDesign


def create_agent_scenario(agent: AgentSettings, design: StudyDesign) -> PowerScenario:
    """Return the scenario in which ``agent`` plays its trials.

    The pool is fitted with the agent's model alone, and by empirical Bayes in place of sampling.
    """
    models = agent.study.models
    changes: dict[str, Any] = {"compare": [models.use]}
    if models.estimator == "hierarchical":
        changes["estimator"] = "map"
    notes: tuple[str, ...] = ()
    if agent.recorded is not None:
        design = design.replace_settings(runs=agent.recorded.get_median_run_count())
        participant_count = len(agent.recorded.participant_ids)
        notes = (f"The trials are those of {participant_count} participants, repeated as needed.",)
    return PowerScenario(design, methods={"models": changes}, notes=notes, agent=agent)


def apply_pilot(
    scenario: PowerScenario,
    bids: Path,
    study_file: Path | None,
    fmriprep: Path | None,
    settings: Mapping[str, Any],
    seed: int,
) -> PowerScenario:
    """Return an agent's ``scenario`` with the scanner, methods and noise of the pilot ``bids``."""
    assert scenario.agent is not None
    inputs = read_pilot(bids, study_file, fmriprep, scenario.agent.model_files)
    scenario = replace(
        scenario,
        design=match_pilot_scanner(scenario.design, inputs).replace_settings(**settings),
        methods=scenario.methods | get_pilot_methods(inputs.study, with_where=False),
    )
    return apply_pilot_noise(scenario, inputs, analyse_pilot(inputs, seed), seed)
