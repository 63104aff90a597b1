"""How often the analysis recovers the intact circuit's true effects."""

from collections.abc import Mapping
from typing import Any

from putamen.pipeline.report.scorecard import ScoreRow
from putamen.workflows.evaluation.power.cohorts import estimate_recovery_rates, scan_pool
from putamen.workflows.evaluation.power.findings import WRONG_SIGN_COUPLING
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.evaluation.power.scenario import apply_simulated_preset
from putamen.workflows.evaluation.regional_effects import fit_behaviour
from putamen.workflows.evaluation.validation.behaviour import (
    create_behaviour_rows,
    estimate_classification_rates,
    estimate_signal_recovery_rates,
)
from putamen.workflows.evaluation.validation.scores import (
    METHOD_PRESETS,
    RateCriterion,
    create_rate_row,
)
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import create_simulation_plan
from putamen.workflows.simulation.regional import play_study


def score_recovery(
    title: str,
    design: StudyDesign,
    pool_size: int,
    *,
    cohort_count: int,
    seed: int,
    scored: bool,
    scanner_settings: Mapping[str, Any] | None = None,
) -> list[ScoreRow]:
    """Measure how often the analysis recovers the circuit's behaviour and imaging effects.

    Parameters
    ----------
    title : str
        The prefix of the rows' names.
    design : StudyDesign
        Its ``subjects`` is the cohort size.
    pool_size, cohort_count : int
        The numbers of participants simulated, and of cohorts drawn from them.
    seed : int
    scored : bool
        Whether the rows pass or fail, or are only reported.
    scanner_settings : mapping, optional
        Changes to the design's scanner. They do not affect behaviour, so its rows are omitted.

    Returns
    -------
    list of ScoreRow
    """
    pool_design = design.replace_settings(subjects=pool_size, **scanner_settings or {})
    simulated = play_study(create_simulation_plan(pool_design, seed))
    is_learner = simulated.truth["learner"].to_numpy(bool)
    learner_ids = simulated.truth["participant_id"][is_learner]
    # The smaller cohort sizes only raise the lower confidence limits.
    cohort_sizes = [design.subjects // divisor for divisor in (4, 2, 1)]
    behaviour_rates = {}
    imaging_rates = {}
    for method, preset in METHOD_PRESETS.items():
        study = apply_simulated_preset(simulated.study, preset)
        behaviour = fit_behaviour(simulated, study, seed)
        behaviour_rates[method] = estimate_classification_rates(behaviour.participants, is_learner)
        behaviour_rates[method] |= estimate_signal_recovery_rates(
            behaviour.trials, simulated.tabulate_true_signals(), learner_ids
        )
        pool = scan_pool(simulated, behaviour, SensorLayout(simulated.plan.phantom, study))
        rates_by_size = estimate_recovery_rates(pool, cohort_sizes, cohort_count, seed)
        imaging_rates[method] = rates_by_size[design.subjects]
    runs = "one run" if design.runs == 1 else f"{design.runs} runs"
    section = f"{title}: {design.subjects} participants, {runs} of the {design.task}"
    rows = []
    if not scanner_settings:
        rows += create_behaviour_rows(behaviour_rates, title, section, scored=scored)
    for measure in imaging_rates["default"]:
        is_wrong_sign = measure == WRONG_SIGN_COUPLING
        rows.append(
            create_rate_row(
                f"{title}: {measure.lower()}",
                imaging_rates,
                measure,
                RateCriterion.FALSE_POSITIVE if is_wrong_sign else RateCriterion.RECOVERY,
                section,
                scored=scored and not is_wrong_sign,
            )
        )
    return rows
