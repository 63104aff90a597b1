"""A pool of simulated participants, analysed once, and the cohorts that are drawn from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from putamen.pipeline.arrays import Ints, Mask
from putamen.pipeline.behaviour.stage import Behaviour
from putamen.pipeline.connectivity.seeds import MEDIATION_ROLES
from putamen.pipeline.group.conjunction import Component
from putamen.pipeline.group.regional import run_regional_tests
from putamen.pipeline.mediation.multilevel import MIN_PARTICIPANT_COUNT, estimate_group_paths
from putamen.pipeline.stats.samples import MIN_DF, build_comparison
from putamen.workflows.evaluation.power.findings import (
    ALL_FINDINGS,
    EMPTY_MAP,
    MEDIATION,
    WRONG_SIGN_COUPLING,
    Finding,
    ThresholdedMap,
    is_mediated,
)
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.evaluation.power.rates import Rate, draw_cohorts, estimate_pooled_rate
from putamen.workflows.evaluation.power.voxel_tests import VoxelTester
from putamen.workflows.evaluation.regional_effects import (
    RegionalEffects,
    estimate_regional_effects,
    select_signal_source,
)
from putamen.workflows.simulation.regional import SimulatedStudy

_RESAMPLE_COUNT = 1000

CohortScorer = Callable[[list[Ints], np.random.Generator], Mapping[str, ArrayLike]]
"""Maps cohorts (row indices of a pool's estimates) to a boolean per cohort, by finding name."""


@dataclass(frozen=True)
class ParticipantPool:
    """The first-level estimates of a pool of simulated participants.

    Attributes
    ----------
    layout : SensorLayout
    effects : RegionalEffects
        A row for each analysed participant.
    is_learner, is_analysed : ndarray of bool, shape (n_pool,)
        Who truly learns, and who has a row in ``effects``.
    analysed_ids : list of str
        The participant ID of each row.
    """

    layout: SensorLayout
    effects: RegionalEffects
    is_learner: Mask
    is_analysed: Mask
    analysed_ids: list[str]

    def estimate_rates(
        self, scorer: CohortScorer, cohort_size: int, cohort_count: int, rng: np.random.Generator
    ) -> dict[str, Rate]:
        """Return the rate of each result of ``scorer`` when ``cohort_size`` are recruited."""
        row_indices = self.is_analysed.cumsum() - 1
        cohorts: list[Ints] = [
            row_indices[recruited[self.is_analysed[recruited]]]
            for recruited in draw_cohorts(self.is_learner, cohort_size, cohort_count, rng)
        ]
        disjoint_cohort_count = len(self.is_analysed) / cohort_size
        return {
            name: estimate_pooled_rate(successes, disjoint_cohort_count)
            for name, successes in scorer(cohorts, rng).items()
        }

    def get_components(self, contrast: str, regions: Sequence[str]) -> list[Component]:
        """Return the components of ``contrast``, as participants by regions; NaN where absent."""
        components = []
        for name, sign in self.effects.get_components(contrast).items():
            columns = [(name, region) for region in regions]
            effects = self.effects.table.reindex(columns=columns).to_numpy(float)
            variances = self.effects.variances.reindex(columns=columns).to_numpy(float)
            components.append(Component(name, sign * effects, variances))
        return components

    def estimate_indirect_path(
        self, members: Ints, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Return the cohort's estimate of the path ab and its p-value; NaN if it is too small."""
        paths = self.effects.paths
        participant_ids = (self.analysed_ids[index] for index in members)
        summaries = [paths[label] for label in participant_ids if label in paths]
        if len(summaries) < MIN_PARTICIPANT_COUNT:
            return np.nan, np.nan
        indirect_path = estimate_group_paths(summaries, _RESAMPLE_COUNT, rng).iloc[-1]
        return indirect_path["estimate"], indirect_path["p"]


def scan_pool(
    simulated: SimulatedStudy,
    behaviour: Behaviour,
    layout: SensorLayout,
    *,
    all_participants: bool = False,
    maps: bool = True,
    coupling: bool = True,
    mediation: bool = True,
) -> ParticipantPool:
    """Scan the participants whom ``behaviour`` classifies as learners, and fit their first level.

    Parameters
    ----------
    simulated : SimulatedStudy
    behaviour : Behaviour
    layout : SensorLayout
    all_participants : bool, default False
        Analyse every participant, with the average learner's signals.
    maps, coupling, mediation : bool, default True
        Whether to estimate contrasts, their coupling terms, and mediation summaries.

    Returns
    -------
    ParticipantPool
    """
    study = layout.study
    participants = behaviour.participants
    is_classified_learner = participants["learner"].fillna(not study.fits_models).to_numpy(bool)
    is_analysed = is_classified_learner | all_participants
    analysed_ids = participants["participant_id"][is_analysed]
    trials = select_signal_source(behaviour.trials, study, average=all_participants)
    trials = trials[trials["participant_id"].isin(analysed_ids)]
    seeds = {"seed": "seed"} if study.connectivity and coupling else {}
    mediation_path = MEDIATION_ROLES if mediation else ()
    effects = estimate_regional_effects(
        simulated, trials, study, layout.sensor, seeds, mediation_path, maps=maps
    )
    is_learner = simulated.truth["learner"].to_numpy(bool)
    return ParticipantPool(layout, effects, is_learner, is_analysed, analysed_ids.tolist())


class RegionTester:
    """The pipeline's group tests of anatomical regions, corrected over the regions."""

    def __init__(self, pool: ParticipantPool) -> None:
        self._regions = list(pool.layout.tested_regions)
        self._alpha = pool.layout.study.group.alpha
        self._components = {
            finding: pool.get_components(finding.contrast, self._regions)
            for finding in pool.layout.findings
        }

    def test_cohort(
        self, finding: Finding, members: Ints, rng: np.random.Generator
    ) -> ThresholdedMap:
        """Return the test of the finding's region only, since no peak criterion applies."""
        components = [
            Component(component.name, component.effects[members], None)
            for component in self._components[finding]
        ]
        means = components[0].effects
        if len(members) <= MIN_DF or np.isnan(means).all():
            return EMPTY_MAP
        samples = build_comparison([np.arange(len(members))])
        tests = run_regional_tests(means, self._regions, samples, _RESAMPLE_COUNT, rng, components)
        tests = tests[tests["region"] == finding.region]
        is_significant = tests["p_corrected"].to_numpy() <= self._alpha
        return ThresholdedMap(tests["t"].to_numpy(), is_significant, np.ones(len(tests), bool))


def _create_recovery_scorer(pool: ParticipantPool, rng: np.random.Generator) -> CohortScorer:
    """Return a scorer of whether a cohort detects each finding, and all of them."""
    layout = pool.layout
    is_voxelwise = layout.test_unit == "voxels"
    tester = VoxelTester(layout, pool.effects, rng) if is_voxelwise else RegionTester(pool)

    def score_cohorts(cohorts: list[Ints], rng: np.random.Generator) -> dict[str, ArrayLike]:
        detections: dict[str, Any] = {}
        wrong_signs = []
        for finding in layout.findings:
            maps = [tester.test_cohort(finding, members, rng) for members in cohorts]
            detections[finding.name] = [group_map.detects_finding(finding) for group_map in maps]
            if finding.is_coupling:
                wrong_signs.append(
                    [group_map.has_significant_effect(-finding.sign) for group_map in maps]
                )
        if layout.study.mediation is not None:
            detections[MEDIATION] = [
                is_mediated(*pool.estimate_indirect_path(members, rng)) for members in cohorts
            ]
        if len(detections) > 1:
            detections[ALL_FINDINGS] = np.all(list(detections.values()), axis=0)
        if wrong_signs:
            detections[WRONG_SIGN_COUPLING] = np.any(wrong_signs, axis=0)
        return detections

    return score_cohorts


def estimate_recovery_rates(
    pool: ParticipantPool, cohort_sizes: Iterable[int], cohort_count: int, seed: int
) -> dict[int, dict[str, Rate]]:
    """Estimate how often cohorts drawn from ``pool`` detect each finding.

    Intervals are narrower for small cohorts, and power increases with cohort size, so a rate of
    100% inherits the lower limit of the next smaller size if that is higher.

    Parameters
    ----------
    pool : ParticipantPool
    cohort_sizes : iterable of int
        The numbers of participants recruited.
    cohort_count : int
        The number of cohorts of each size.
    seed : int

    Returns
    -------
    dict
        Rates by cohort size, then by finding name.
    """
    scorer = _create_recovery_scorer(pool, np.random.default_rng(seed))
    rates_by_size = {}
    lower_limits: dict[str, float] = {}
    for size in sorted(cohort_sizes):
        rates = pool.estimate_rates(scorer, size, cohort_count, np.random.default_rng([seed, size]))
        for name, rate in rates.items():
            inherited_limit = lower_limits.get(name, 0) if rate.mean == 1 else 0
            lower_limits[name] = max(rate.lower, inherited_limit)
            rates[name] = rate._replace(lower=lower_limits[name])
        rates_by_size[size] = rates
    return rates_by_size
