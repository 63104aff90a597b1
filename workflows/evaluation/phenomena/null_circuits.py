"""How often the default methods report the maze's findings in circuits that lack them."""

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.group.regional import run_regional_tests
from putamen.pipeline.mediation.multilevel import estimate_group_paths
from putamen.pipeline.stats.samples import build_comparison
from putamen.simulate.circuits.readout import NULL_CIRCUITS
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    phenomenon,
    summarize_series,
)
from putamen.workflows.evaluation.phenomena.reference_findings import (
    EXTENSION_SOURCE,
    LARGE_GROUP_SIZE,
    MEDIATION_PATH,
)
from putamen.workflows.evaluation.regional_effects import (
    RegionalEffects,
    estimate_regional_effects,
    fit_behaviour,
    select_signal_source,
)
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import create_simulation_plan
from putamen.workflows.simulation.regional import create_regional_sensor, play_study

_NULL_REGIONS = {
    "putamen": "posterior putamen",
    "thalamus": "lateral thalamus",
    "presma": "sma",
    "context": "somatosensory cortex",
    "critic": "ventral striatum",
}
_NULL_TESTS = {
    "value": ("value", "putamen"),
    "sensory coupling": ("ppi", "context"),
    "limbic coupling": ("ppi", "critic"),
}
_COHORT_SIZE = 15


def _compute_p_values(
    effects: RegionalEffects, members: pd.Index, rng: np.random.Generator
) -> Floats:
    """Return one cohort's p-values of ``_NULL_TESTS`` and of the indirect path."""
    means = effects.table.loc[members, list(_NULL_TESTS.values())].to_numpy()
    samples = build_comparison([np.arange(len(members))])
    tests = run_regional_tests(means, list(_NULL_TESTS), samples, 20, rng)
    paths = estimate_group_paths(
        [effects.paths[label] for label in members if label in effects.paths], 1000, rng
    )
    return np.append(tests["p"], paths["p"][paths["path"] == "ab"])


@phenomenon(
    42,
    "Null circuits",
    EXTENSION_SOURCE,
    "Not tested",
    "False positives ≤ 7% at a nominal 5%, over 1,000 cohorts (of 15, drawn from 2,000 learners)",
)
def measure_null_circuits(replicates: Replicates) -> Measurement:
    design = StudyDesign(
        subjects=max(replicates.scale_count(LARGE_GROUP_SIZE), _COHORT_SIZE),
        learners=1,
        null=NULL_CIRCUITS,
    )
    simulated = play_study(create_simulation_plan(design, replicates.seed))
    behaviour = fit_behaviour(simulated, simulated.study, replicates.seed)
    trials = select_signal_source(behaviour.trials, simulated.study, average=False)
    sensor = create_regional_sensor(simulated.plan, _NULL_REGIONS)
    effects = estimate_regional_effects(
        simulated, trials, simulated.study, sensor, {"seed": "putamen"}, MEDIATION_PATH
    )
    # Many single runs are too short for a PPI, and omitted tests would lower the rate.
    participant_ids = effects.table[list(_NULL_TESTS.values())].dropna().index
    p_values = [
        _compute_p_values(
            effects,
            participant_ids[rng.choice(len(participant_ids), _COHORT_SIZE, replace=False)],
            rng,
        )
        for rng in replicates.spawn_generators(1000)
    ]
    false_positives = dict(
        zip([*_NULL_TESTS, "mediation"], np.transpose(p_values) <= 0.05, strict=True)
    )
    return Measurement(
        ", ".join(
            f"{name} {is_significant.mean():.1%}"
            for name, is_significant in false_positives.items()
        )
        + f"; from the {len(participant_ids):,} participants whose run allows every test",
        all(is_significant.mean() <= 0.07 for is_significant in false_positives.values()),
        summarize_series({"": false_positives}),
        MeasurementPlot("bar", "Test", "False positives", 0.05),
    )
