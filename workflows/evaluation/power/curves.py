"""The power of every analysis, by run count and cohort size."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from putamen.workflows.analysis.model_files import convert_model_errors
from putamen.workflows.evaluation.power.cohorts import estimate_recovery_rates, scan_pool
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.evaluation.power.scenario import PowerScenario, apply_simulated_preset
from putamen.workflows.evaluation.power.sessions import (
    RecordedSessions,
    ScannedStudy,
    scan_sessions,
)
from putamen.workflows.evaluation.regional_effects import fit_behaviour
from putamen.workflows.jobs import run_jobs
from putamen.workflows.resources import Resources
from putamen.workflows.simulation.agent.plan import AgentPlan
from putamen.workflows.simulation.plan import SimulationPlan

_MIN_POOL_SIZE = 200


def compute_power_curves(
    scenario: PowerScenario,
    run_counts: Sequence[int],
    cohort_sizes: Sequence[int],
    resources: Resources,
    *,
    cohorts: int,
    seed: int,
    preset: str | None = None,
    regional: bool = False,
    pool: int | None = None,
) -> pd.DataFrame:
    """Estimate the power to detect each finding, at each run count and cohort size.

    Parameters
    ----------
    scenario : PowerScenario
    run_counts, cohort_sizes : sequence of int
    resources : Resources
    cohorts : int
        The number of cohorts drawn for each combination.
    seed : int
    preset : str, optional
        The name of published methods that replace the defaults.
    regional : bool, default False
        Test anatomical regions instead of voxels.
    pool : int, optional
        The number of participants simulated. Default: twice the largest cohort, and at least 200.

    Returns
    -------
    DataFrame
        The columns ``finding, people, runs, trials, minutes, power, lower, upper``.
    """
    pool_size = pool or max(2 * max(cohort_sizes), _MIN_POOL_SIZE)
    longest_plan = scenario.create_plan(pool_size, max(run_counts), seed)
    study = apply_simulated_preset(scenario.create_study(longest_plan), preset)
    layout = scenario.create_layout(longest_plan, study, regional=regional)
    sessions = scan_sessions(longest_plan, layout.sensor, resources)
    jobs = []
    for run_count in sorted(run_counts, reverse=True):
        plan = scenario.create_plan(pool_size, run_count, seed)
        first_runs = {participant_id: runs[:run_count] for participant_id, runs in sessions.items()}
        jobs.append(partial(_compute_curve, plan, first_runs, layout, cohort_sizes, cohorts, seed))
    return pd.concat(run_jobs(jobs, "analysing", resources)[::-1], ignore_index=True)


def _compute_curve(
    plan: SimulationPlan,
    sessions: RecordedSessions,
    layout: SensorLayout,
    cohort_sizes: Sequence[int],
    cohort_count: int,
    seed: int,
) -> pd.DataFrame:
    """Return the rows of one run count."""
    scanned = ScannedStudy.from_sessions(plan, sessions)
    if isinstance(plan, AgentPlan):
        with convert_model_errors():
            definitions = plan.agent.model_files.load_models()
            behaviour = fit_behaviour(scanned, layout.study, seed, definitions)
        pool = scan_pool(scanned, behaviour, layout, all_participants=True)
    else:
        pool = scan_pool(scanned, fit_behaviour(scanned, layout.study, seed), layout)
    pool_size = len(plan.cohort)
    volume_count = sum(len(recording.series) for runs in sessions.values() for _, recording in runs)
    session_length = {
        "runs": plan.design.runs,
        "trials": round(scanned.decisions["choice_onset"].count() / pool_size),
        "minutes": round(volume_count * plan.acquisition.tr / 60 / pool_size, 1),
    }
    rows = [
        {"finding": name, "people": size, **session_length, "power": rate.mean}
        | {"lower": rate.lower, "upper": rate.upper}
        for size, rates in estimate_recovery_rates(pool, cohort_sizes, cohort_count, seed).items()
        for name, rate in rates.items()
    ]
    return pd.DataFrame(rows)


def compute_run_minutes(plan: SimulationPlan) -> float:
    """Return the mean scan duration of a run in minutes, which slightly exceeds the task's."""
    acquisition = plan.acquisition
    runs = (run for participant in plan.cohort for run in plan.simulate_runs(participant))
    return float(np.mean([acquisition.count_volumes(run) for run in runs])) * acquisition.tr / 60
