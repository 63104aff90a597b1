"""Parsing of the signals that the events files supply as columns."""

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.schema import Study
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.formatting import format_count
from putamen.pipeline.io.record import Record


def read_supplied_signals(
    answered: Trials, study: Study, problems: list[str], record: Record
) -> dict[str, Floats]:
    """Return each supplied signal's value per decision; NaN where missed or missing."""
    signals = {}
    for name, column in study.supplied_signals.items():
        problem_count = len(problems)
        period = study.signal_periods[name]
        values = answered.read_numbers(column, period, f"signals.{name}", problems)
        is_missing = np.isnan(values) & answered.decision.is_present
        if np.isnan(values).all() and len(problems) == problem_count:
            problems.append(f"signals.{name}: {column} is n/a at every answered decision.")
        elif is_missing.any():
            record.notes.append(
                f"The signal {name} is n/a at {format_count(is_missing.sum(), 'decision')}."
            )
        signals[name] = values
    return signals
