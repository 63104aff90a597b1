"""One participant's scans and trials, as run models."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from putamen.pipeline.bids.scans import Scan
from putamen.pipeline.config.schema import (
    AVERAGE_EXPECTED_OUTCOME,
    EXPECTED_OUTCOME,
    Study,
    get_average_name,
)
from putamen.pipeline.connectivity.curves import add_learning_curves
from putamen.pipeline.first_level.default_specs import RunModel, build_run_models
from putamen.pipeline.first_level.design import build_run_design
from putamen.pipeline.io.output_paths import ParameterSource


def get_average_columns(study: Study, trials: pd.DataFrame) -> dict[str, str]:
    """Return, for each column of ``trials`` that has one, the average learner's column."""
    names = {name: get_average_name(name) for name in study.model_signals}
    names[EXPECTED_OUTCOME] = AVERAGE_EXPECTED_OUTCOME
    return {name: average for name, average in names.items() if average in trials}


def _split_by_run(table: pd.DataFrame, scans: Sequence[Scan]) -> list[pd.DataFrame]:
    rows = table.groupby("run").indices
    return [table.take(rows.get(scan.run, [])) for scan in scans]


@dataclass(frozen=True)
class ParticipantData:
    """``trials`` are all of the participant's decisions, with their signals."""

    participant_id: str
    scans: Sequence[Scan]
    trials: pd.DataFrame
    nuisance_events: pd.DataFrame

    def build_run_models(self, study: Study) -> list[tuple[RunModel, ...]]:
        """Return each scan's models: with the participant's own signals, then the average's."""
        trials = self.trials.assign(learning_block=self.trials["reset"].cumsum())
        if study.connectivity is not None and study.imaging.method == "joint":
            trials = add_learning_curves(trials, study.connectivity.signal)
        tables = (_split_by_run(table, self.scans) for table in (trials, self.nuisance_events))
        designs = [
            build_run_design(scan.run, scan.times, decisions, events, scan.confounds)
            for scan, decisions, events in zip(self.scans, *tables, strict=True)
        ]
        sources: dict[ParameterSource, dict[str, str]] = {"own": {}}
        if average_columns := get_average_columns(study, trials):
            sources["average"] = average_columns
        models = (
            build_run_models(
                designs,
                study.signal_periods,
                study.imaging.method,
                source,
                split_error=not study.redefines_prediction_error,
                column_names=column_names,
            )
            for source, column_names in sources.items()
        )
        return list(zip(*models, strict=True))
