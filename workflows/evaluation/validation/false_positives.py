"""False positives in circuits that lack a finding, with the default scanner and under stress.

Each test is made in the region where the finding would be, at 5% and without correction. A bias
that is too small to be significant in a corrected map is still detected there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.group.conjunction import Component
from putamen.pipeline.group.estimates import MaskedEstimates
from putamen.pipeline.group.inference import fit_group_map
from putamen.pipeline.group.regional import run_regional_tests
from putamen.pipeline.report.scorecard import ScoreRow
from putamen.pipeline.stats.samples import build_comparison
from putamen.workflows.evaluation.power.cohorts import CohortScorer, ParticipantPool, scan_pool
from putamen.workflows.evaluation.power.findings import (
    LIMBIC_COUPLING,
    MEDIATION,
    PREDICTION_ERROR,
    SENSORIMOTOR_COUPLING,
    VALUE,
    Finding,
    adapt_finding,
)
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.evaluation.power.scenario import apply_simulated_preset
from putamen.workflows.evaluation.regional_effects import fit_behaviour
from putamen.workflows.evaluation.validation.behaviour import (
    FALSE_LEARNERS,
    estimate_classification_rates,
)
from putamen.workflows.evaluation.validation.scores import (
    METHOD_PRESETS,
    RateCriterion,
    create_rate_row,
)
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import create_simulation_plan
from putamen.workflows.simulation.regional import play_study

STRESSES: dict[str, dict[str, Any]] = {
    "motion": {"motion": 3.0},
    "a fast response": {"response": "fast"},
    "shared noise": {"shared_noise": 0.3},
}
"""The scanner settings of each stress condition."""
ALL_STRESSES = {name: value for stress in STRESSES.values() for name, value in stress.items()}


@dataclass(frozen=True)
class NullScenario:
    """A circuit in which some findings are absent.

    Attributes
    ----------
    name : str
    design : StudyDesign
        Its ``subjects`` is the cohort size.
    absent_findings : sequence of Finding
        If it is empty, mediation is tested instead.
    stresses : mapping
        Scanner settings, by name, that are tested in addition to the default scanner.
    all_participants : bool
        Analyse every participant, for a circuit that cannot learn.
    """

    name: str
    design: StudyDesign
    absent_findings: Sequence[Finding]
    stresses: Mapping[str, Mapping[str, Any]]
    all_participants: bool = False


_BASE_DESIGN = StudyDesign(task="bandit", subjects=20, learners=1)
_SENSORIMOTOR_PPI = replace(SENSORIMOTOR_COUPLING, name="Sensorimotor PPI", contrast="ppi")

# Surprise is frozen too, because the seed's limbic input declines with it.
FROZEN_WEIGHTS = NullScenario(
    "Frozen weights",
    _BASE_DESIGN.replace_settings(null=("frozen-weights", "frozen-surprise")),
    (VALUE, SENSORIMOTOR_COUPLING, _SENSORIMOTOR_PPI, LIMBIC_COUPLING),
    STRESSES,
)
DIRECT_LINK = NullScenario(
    "Direct link", _BASE_DESIGN.replace_settings(null="direct-link", runs=2), (), STRESSES
)
NO_DOPAMINE = NullScenario(
    "No dopamine",
    _BASE_DESIGN.replace_settings(lesions="dopamine"),
    (PREDICTION_ERROR, VALUE),
    {"all three stresses": ALL_STRESSES},
    all_participants=True,
)
WRONG_REGION = NullScenario(
    "Wrong place",
    _BASE_DESIGN,
    (
        replace(PREDICTION_ERROR, name="Value in the ventral striatum", contrast=VALUE.contrast),
        replace(VALUE, name="Prediction error in the putamen", contrast=PREDICTION_ERROR.contrast),
    ),
    {"a fast response": STRESSES["a fast response"]},
)


def _test_columns(
    components: list[Component], settings: GroupSection, rng: np.random.Generator
) -> Mask:
    """Return which columns of (n_participants, n_tests) estimates are significant, two-sided."""
    effects = components[0].effects
    variances = components[0].variances
    samples = build_comparison([np.arange(len(effects))])
    names = list(map(str, range(effects.shape[1])))
    if settings.correction == "none":
        assert variances is not None
        estimates = MaskedEstimates(
            np.nan_to_num(effects), np.nan_to_num(variances), np.ones(len(names), bool)
        )
        return fit_group_map(estimates, samples, settings, rng).volumes["significant"] != 0
    unweighted = [replace(component, variances=None) for component in components]
    tests = run_regional_tests(effects, names, samples, 1, rng, unweighted).set_index("region")
    return (tests["p"].reindex(names) <= 0.05).to_numpy()


def _stack_cohorts(values: Floats | None, cohorts: list[Ints]) -> Floats:
    """Return a column of ``values`` per cohort, padded with NaN, so that one call tests all."""
    assert values is not None
    table = np.full((max(map(len, cohorts)), len(cohorts)), np.nan)
    for column, members in zip(table.T, cohorts, strict=True):
        column[: len(members)] = values[members, 0]
    return table


def _create_false_positive_scorer(
    pool: ParticipantPool, absent_findings: Sequence[Finding]
) -> CohortScorer:
    """Return a scorer of whether each absent finding, or else mediation, is significant."""
    study = pool.layout.study
    findings = [adapt_finding(finding, study) for finding in absent_findings]

    def score_cohorts(cohorts: list[Ints], rng: np.random.Generator) -> dict[str, ArrayLike]:
        if not findings:
            paths = (pool.estimate_indirect_path(members, rng) for members in cohorts)
            return {MEDIATION: [p_value <= 0.05 for _, p_value in paths]}
        detections: dict[str, ArrayLike] = {}
        for finding in findings:
            components = [
                Component(
                    component.name,
                    _stack_cohorts(component.effects, cohorts),
                    _stack_cohorts(component.variances, cohorts),
                )
                for component in pool.get_components(finding.contrast, [finding.region])
            ]
            detections[finding.name] = _test_columns(components, study.group, rng)
        return detections

    return score_cohorts


def score_false_positives(
    scenario: NullScenario, pool_size: int, *, cohort_count: int, seed: int
) -> list[ScoreRow]:
    """Measure the false positive rate of each absent finding in each scanner condition.

    Parameters
    ----------
    scenario : NullScenario
    pool_size, cohort_count : int
        The numbers of participants simulated, and of cohorts drawn from them.
    seed : int

    Returns
    -------
    list of ScoreRow
    """
    design = scenario.design.replace_settings(subjects=pool_size)
    simulated = play_study(create_simulation_plan(design, seed))
    layouts = {}
    behaviours = {}
    for method, preset in METHOD_PRESETS.items():
        study = apply_simulated_preset(simulated.study, preset)
        layouts[method] = SensorLayout(simulated.plan.phantom, study, "true_regions")
        behaviours[method] = fit_behaviour(simulated, study, seed)
    section = f"False positives: {scenario.name.lower()}"
    criterion = RateCriterion.FALSE_POSITIVE
    rows = []
    if scenario.all_participants:
        is_learner = np.zeros(pool_size, bool)
        rates = {
            method: estimate_classification_rates(behaviour.participants, is_learner)
            for method, behaviour in behaviours.items()
        }
        name = f"{scenario.name}: called learners"
        rows.append(create_rate_row(name, rates, FALSE_LEARNERS, criterion, section))
    for stress, scanner_settings in {"": {}, **scenario.stresses}.items():
        plan = replace(simulated.plan, design=design.replace_settings(**scanner_settings))
        rates = {}
        for method, layout in layouts.items():
            pool = scan_pool(
                replace(simulated, plan=plan),
                behaviours[method],
                layout,
                all_participants=scenario.all_participants,
                maps=bool(scenario.absent_findings),
                coupling=any(finding.is_coupling for finding in scenario.absent_findings),
                mediation=not scenario.absent_findings,
            )
            scorer = _create_false_positive_scorer(pool, scenario.absent_findings)
            rng = np.random.default_rng(seed)
            rates[method] = pool.estimate_rates(scorer, scenario.design.subjects, cohort_count, rng)
        title = f"{scenario.name}, with {stress}" if stress else scenario.name
        rows += [
            create_rate_row(f"{title}: {measure.lower()}", rates, measure, criterion, section)
            for measure in rates["default"]
        ]
    return rows
