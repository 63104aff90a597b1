"""The pipeline's fit and first level, run on a simulated cohort's regional series."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from putamen.models.base import LearningModel
from putamen.pipeline.behaviour.stage import Behaviour, analyse_behaviour
from putamen.pipeline.config.schema import Study
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.estimation import ContrastMap, FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.fixed_effects import FixedEffectsAccumulator
from putamen.pipeline.first_level.participant import get_average_columns
from putamen.pipeline.group.conjunction import select_majority_conjunction
from putamen.pipeline.mediation.multilevel import ParticipantCovariance
from putamen.pipeline.mediation.stage import summarize_participant
from putamen.simulate.scanner.sensors import RegionalSensor
from putamen.workflows.simulation.regional import SimulatedStudy


@dataclass(frozen=True)
class RegionalEffects:
    """A cohort's first-level estimates in regions.

    Attributes
    ----------
    table, variances : DataFrame
        Participants by (contrast, region); NaN where the contrast is not estimable.
    paths : dict of str to ParticipantCovariance
        Each participant's summary for mediation.
    conjunctions : mapping
        The signs of the component contrasts of each contrast that is tested as a conjunction.
    """

    table: pd.DataFrame
    paths: dict[str, ParticipantCovariance]
    variances: pd.DataFrame
    conjunctions: Mapping[str, Mapping[str, int]]

    def get_components(self, contrast: str) -> Mapping[str, int]:
        """Return the contrasts that the group test of ``contrast`` needs, with their signs."""
        return self.conjunctions.get(contrast) or {contrast: 1}


def fit_behaviour(
    simulated: SimulatedStudy, study: Study, seed: int, extra: Sequence[LearningModel] = ()
) -> Behaviour:
    """Run the behaviour stage without model checks. ``extra`` holds the user's models."""
    return analyse_behaviour(
        simulated.decisions, simulated.participants, study, seed=seed, extra=extra, checks=False
    )


def select_signal_source(trials: pd.DataFrame, study: Study, *, average: bool) -> pd.DataFrame:
    """Return ``trials`` with only the individual signals, or only the average learner's."""
    average_columns = get_average_columns(study, trials)
    if average:
        trials = trials.assign(**{name: trials[column] for name, column in average_columns.items()})
    return trials.drop(columns=list(average_columns.values()))


def estimate_regional_effects(
    simulated: SimulatedStudy,
    trials: pd.DataFrame,
    study: Study,
    sensor: RegionalSensor,
    seeds: Mapping[str, str],
    mediation_path: Sequence[str] = (),
    *,
    maps: bool = True,
) -> RegionalEffects:
    """Scan the participants in ``trials``, and fit their first level in every channel.

    Parameters
    ----------
    simulated : SimulatedStudy
    trials : DataFrame
        The decisions of the participants to analyse, with their signals.
    study : Study
    sensor : RegionalSensor
    seeds : mapping of str to str
        The sensor channel of each PPI seed.
    mediation_path : sequence of str, optional
        The three channels of the mediation. Default: no mediation.
    maps : bool, default True
        Whether to estimate the contrasts.

    Returns
    -------
    RegionalEffects
    """
    estimates = {}
    paths = {}
    for participant, series in simulated.scan_participants(sensor, trials):
        models = (runs[0] for runs in participant.build_run_models(study))
        runs = list(zip(models, series, strict=True))
        if maps:
            estimates[participant.participant_id] = _estimate_contrasts(runs, study, seeds)
        if mediation_path and study.mediation:
            indices = [sensor.names.index(name) for name in mediation_path]
            path_series = [(model, table.to_numpy()[:, indices]) for model, table in runs]
            if result := summarize_participant(path_series, study.mediation):
                paths[participant.participant_id] = result.summary
    specs = defaultdict(list)
    for contrast_map in chain.from_iterable(estimates.values()):
        specs[contrast_map.contrast.name].append(contrast_map.contrast)
    conjunctions = {name: select_majority_conjunction(specs[name]) for name in specs}
    effects = _tabulate_statistic(estimates, sensor.names, "effect")
    variances = _tabulate_statistic(estimates, sensor.names, "variance")
    return RegionalEffects(effects, paths, variances, conjunctions)


def _estimate_contrasts(
    runs: Sequence[tuple[RunModel, pd.DataFrame]], study: Study, seeds: Mapping[str, str]
) -> list[ContrastMap]:
    """Return one participant's maps over the regions. No finding needs the time control."""
    region_count = runs[0][1].shape[1]
    accumulator = FixedEffectsAccumulator(region_count)
    for model, table in runs:
        glms = tuple(glm for glm in model.glms if glm.name != "timeControl")
        options = FirstLevelOptions(seeds={name: table[seeds[name]].to_numpy() for name in seeds})
        data = np.ascontiguousarray(table.to_numpy().T)
        effects = estimate_run(data, [replace(model, glms=glms)], study.imaging, options)
        accumulator.add_run(effects.maps, np.arange(region_count))
    return list(accumulator.compute_maps())


def _tabulate_statistic(
    estimates: Mapping[str, Sequence[ContrastMap]], regions: Sequence[str], statistic: str
) -> pd.DataFrame:
    rows = [
        {
            (contrast_map.contrast.name, region): value
            for contrast_map in maps
            for region, value, variance in zip(
                regions, getattr(contrast_map, statistic), contrast_map.variance, strict=True
            )
            if variance > 0
        }
        for maps in estimates.values()
    ]
    return pd.DataFrame(rows, list(estimates))
