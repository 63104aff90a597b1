"""The findings of Horga et al., tested in simulated participants with the pipeline's estimators.

They are measured by the published methods. Groups are the circuit's true learners and nonlearners.
"""

from functools import cache
from typing import NamedTuple

import pandas as pd

from putamen.pipeline.behaviour.stage import Behaviour
from putamen.pipeline.config.schema import Study
from putamen.pipeline.mediation.multilevel import estimate_group_paths
from putamen.simulate.phenomena.maze import GROUP_SIZE, SOURCE, describe_run
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_greater,
    phenomenon,
    summarize_series,
)
from putamen.simulate.scanner.sensors import RegionalSensor
from putamen.workflows.evaluation.power.scenario import apply_simulated_preset
from putamen.workflows.evaluation.regional_effects import (
    RegionalEffects,
    estimate_regional_effects,
    fit_behaviour,
    select_signal_source,
)
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import SimulationPlan, create_simulation_plan
from putamen.workflows.simulation.regional import PlayedStudy, play_study

MEDIATION_PATH = ("putamen", "thalamus", "presma")
LARGE_GROUP_SIZE = 2000
EXTENSION_SOURCE = f"Our extension of {SOURCE}"

_RECORDED_POPULATIONS = ("context", "critic", "hippocampus", *MEDIATION_PATH)
_SEEDS = {"seed": "putamen", "cortex": "context"}
_NOISE_PERCENT = 0.25


class FittedCohort(NamedTuple):
    """A simulated cohort and its behavioural fit under the published methods."""

    simulated: PlayedStudy
    study: Study
    behaviour: Behaviour

    def estimate_effects(
        self, noise: float, *, learners: bool, path: tuple[str, ...] = ()
    ) -> RegionalEffects:
        """Return one group's effects of the average learner's signals; ``noise`` is in percent."""
        truth = self.simulated.truth
        trials = select_signal_source(self.behaviour.trials, self.simulated.study, average=True)
        participant_ids = truth["participant_id"][truth["learner"] == learners]
        trials = trials[trials["participant_id"].isin(participant_ids)]
        sensor = RegionalSensor.from_populations(_RECORDED_POPULATIONS, noise)
        return estimate_regional_effects(self.simulated, trials, self.study, sensor, _SEEDS, path)


def fit_as_published(plan: SimulationPlan, seed: int) -> FittedCohort:
    """Simulate the plan's cohort, and fit its choices with the ``horga2015`` preset."""
    simulated = play_study(plan)
    study = apply_simulated_preset(simulated.study, "horga2015")
    return FittedCohort(simulated, study, fit_behaviour(simulated, study, seed))


def _fit_motionless_cohort(
    seed: int, size: int, learners: float, null: tuple[str, ...] = ()
) -> FittedCohort:
    design = StudyDesign(subjects=size, learners=learners, null=null, motion=0)
    return fit_as_published(create_simulation_plan(design, seed), seed)


@cache
def _estimate_noisy_effects(seed: int, size: int) -> dict[str, pd.DataFrame]:
    fitted = _fit_motionless_cohort(seed, 2 * size, 0.5)
    groups = {"learners": True, "nonlearners": False}
    return {
        name: fitted.estimate_effects(_NOISE_PERCENT, learners=is_learner).table
        for name, is_learner in groups.items()
    }


@cache
def _estimate_noise_free_effects(seed: int, size: int) -> dict[str, RegionalEffects]:
    fitted = _fit_motionless_cohort(seed, 2 * size, 0.5)
    frozen = _fit_motionless_cohort(seed + 1, size, 1, ("frozen-weights",))
    return {
        "learners": fitted.estimate_effects(0, learners=True, path=MEDIATION_PATH),
        "nonlearners": fitted.estimate_effects(0, learners=False),
        "frozen weights": frozen.estimate_effects(0, learners=True),
    }


def _get_standardized_effects(
    replicates: Replicates, contrast: str, **regions: str
) -> dict[str, dict[str, pd.Series]]:
    """Return effects divided by their SD, by group and region. Their mean is Cohen's d."""
    groups = _estimate_noisy_effects(replicates.seed, replicates.scale_count(GROUP_SIZE))
    return {
        group: {
            name: table[contrast, region] / table[contrast, region].std()
            for name, region in regions.items()
        }
        for group, table in groups.items()
    }


def _get_standardized_coupling(
    replicates: Replicates, contrast: str, region: str
) -> dict[str, pd.Series]:
    groups = _estimate_noise_free_effects(replicates.seed, replicates.scale_count(LARGE_GROUP_SIZE))
    changes = {name: effects.table[contrast, region] for name, effects in groups.items()}
    return {name: change / change.std() for name, change in changes.items()}


def _format_means(groups: dict[str, pd.Series]) -> str:
    return ", ".join(f"{name} {sizes.mean():.2f}" for name, sizes in groups.items())


@phenomenon(
    35,
    "The fit tracks behaviour",
    SOURCE,
    "Change in value against second-half entries, ρ = 0.92; "
    "two rates fit best, with no reward as −1",
    "ρ ≥ 0.6; the AIC winner is reported",
)
def measure_fit_and_behaviour(replicates: Replicates) -> Measurement:
    size = replicates.scale_count(2 * GROUP_SIZE)
    simulated, _, behaviour = fit_as_published(
        create_simulation_plan(StudyDesign(subjects=size), replicates.seed), replicates.seed
    )
    entries = pd.Series([describe_run(run)["late"] for run in simulated.list_runs()])
    change = behaviour.participants["value_change"]
    rho = entries.corr(change, method="spearman")
    best_model = behaviour.tables["fits"].groupby("model")["aic"].sum().idxmin()
    bins = {round(level, 1): rows for level, rows in change.groupby((5 * entries).round() / 5)}
    return Measurement(
        f"ρ = {rho:.2f}; {best_model} wins",
        rho >= 0.6,
        summarize_series({"": bins}),
        MeasurementPlot("line", "Lit arms entered in the second half", "Change in fitted value", 0),
    )


@phenomenon(
    36,
    "Ventral prediction error",
    SOURCE,
    "Posterior probability ≥ 0.95 in the ventral striatum",
    "Effect size ≥ 1 in learners at 0.25% noise",
)
def measure_ventral_error(replicates: Replicates) -> Measurement:
    sizes = _get_standardized_effects(
        replicates, "predictionError", ventral="critic", putamen="putamen"
    )
    size = sizes["learners"]["ventral"].mean()
    plot = MeasurementPlot("bar", "Striatum", "Effect size of prediction error", 1)
    return Measurement(f"{size:.2f}", size >= 1, summarize_series(sizes), plot)


@phenomenon(
    37,
    "Value in putamen and SMA, in learners only",
    SOURCE,
    "Group difference t(52) = 1.68",
    "Putamen effect size ≥ 0.6 in learners at 0.25% noise, and within ±0.2 in nonlearners",
)
def measure_putamen_value(replicates: Replicates) -> Measurement:
    sizes = _get_standardized_effects(replicates, "value", putamen="putamen", SMA="presma")
    learners, nonlearners = sizes.values()
    return Measurement(
        f"learners: {_format_means(learners)}; nonlearners: {_format_means(nonlearners)}",
        learners["putamen"].mean() >= 0.6 and abs(nonlearners["putamen"].mean()) <= 0.2,
        summarize_series(sizes),
        MeasurementPlot("bar", "Region", "Effect size of value", 0),
    )


@phenomenon(
    38,
    "Sensorimotor coupling grows",
    SOURCE,
    "The putamen's coupling with sensorimotor cortex grows with value",
    "In 2,000 noise-free learners, seeded in cortex: positive, "
    "and above nonlearners and frozen weights",
)
def measure_sensory_coupling(replicates: Replicates) -> Measurement:
    # The weights carry cortex to putamen. The reverse slope also depends on the putamen's other
    # inputs, and without noise it peaks and falls as the weights grow.
    sizes = _get_standardized_coupling(replicates, "ppiCortex", "putamen")
    reverse_sizes = _get_standardized_coupling(replicates, "ppi", "context")
    learners, nonlearners, frozen = sizes.values()
    return Measurement(
        f"effect sizes: {_format_means(sizes)}. Seeded in the putamen, as the study was, and not "
        f"scored: {_format_means(reverse_sizes)}",
        is_significantly_greater(learners)
        and is_significantly_greater(learners, nonlearners)
        and is_significantly_greater(learners, frozen),
        summarize_series({"cortical seed": sizes, "putamen seed": reverse_sizes}),
        MeasurementPlot("bar", "Group", "Effect size of the interaction", 0),
    )


@phenomenon(
    39,
    "Limbic coupling falls",
    SOURCE,
    "Putamen and ventral striatum: r = 0.615 early, not significant late",
    "In the same learners: negative",
)
def measure_limbic_coupling(replicates: Replicates) -> Measurement:
    sizes = _get_standardized_coupling(replicates, "ppi", "critic")
    plot = MeasurementPlot("bar", "Group", "Effect size of the interaction", 0)
    is_negative = is_significantly_greater(-sizes["learners"])
    return Measurement(
        f"effect sizes: {_format_means(sizes)}", is_negative, summarize_series({"": sizes}), plot
    )


@phenomenon(
    40,
    "Thalamic mediation",
    SOURCE,
    "Indirect path Z = 4.61; direct path P = 0.8",
    "Noise-free: the indirect path is positive, and the direct one under 20% of the total",
)
def measure_thalamic_mediation(replicates: Replicates) -> Measurement:
    summaries = _estimate_noise_free_effects(
        replicates.seed, replicates.scale_count(LARGE_GROUP_SIZE)
    )["learners"].paths
    rows = estimate_group_paths(list(summaries.values()), 2000, replicates.spawn_generators()[0])
    table = rows.rename(columns={"path": "x", "estimate": "mean"}).assign(series="")
    total, direct, indirect = (table.set_index("x").loc[path] for path in ("c", "c'", "ab"))
    return Measurement(
        f"indirect {indirect['mean']:.2f}, direct {direct['mean']:.2f}",
        indirect["lower"] > 0 and abs(direct["mean"]) < 0.2 * total["mean"],
        table[["series", "x", "mean", "lower", "upper"]],
        MeasurementPlot("bar", "Path", "Standardised coefficient", 0),
    )


@phenomenon(
    41,
    "Hippocampal activity falls in learners",
    EXTENSION_SOURCE,
    "Hippocampal activity falls as value grows",
    "A negative slope on value in learners at 0.25% noise",
)
def measure_hippocampal_decline(replicates: Replicates) -> Measurement:
    by_group = _get_standardized_effects(replicates, "value", size="hippocampus")
    sizes = {group: regions["size"] for group, regions in by_group.items()}
    plot = MeasurementPlot("bar", "Group", "Effect size of value", 0)
    is_negative = is_significantly_greater(-sizes["learners"])
    return Measurement(
        f"effect sizes: {_format_means(sizes)}", is_negative, summarize_series({"": sizes}), plot
    )


PHENOMENA_BY_SAMPLE = (
    (measure_sensory_coupling, measure_limbic_coupling, measure_thalamic_mediation),
    (measure_ventral_error, measure_putamen_value, measure_hippocampal_decline),
    (measure_fit_and_behaviour,),
)
"""The phenomena, grouped by the simulated sample that they share, slowest first."""
