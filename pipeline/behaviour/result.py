"""What the behaviour stage finds."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from putamen.pipeline.io.facts import BehaviourFacts
from putamen.pipeline.io.record import Record

if TYPE_CHECKING:
    import xarray as xr


@dataclass
class Behaviour:
    """``tables`` are written as ``group/<name>.tsv``, and ``posteriors`` as NetCDF files."""

    trials: pd.DataFrame
    participants: pd.DataFrame
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    record: Record[BehaviourFacts] = field(default_factory=lambda: Record(facts=BehaviourFacts()))
    posteriors: dict[str, xr.DataTree] = field(default_factory=dict)

    def add_participant_columns(self, columns: pd.DataFrame) -> None:
        """Join columns indexed by participant; a user's column of the same name is kept aside."""
        clashes = {name: f"{name}_given" for name in columns if name in self.participants}
        self.record.notes += [
            f"The participants' column {name!r} is kept as {new!r}."
            for name, new in clashes.items()
        ]
        renamed = self.participants.rename(columns=clashes)
        self.participants = renamed.join(columns, on="participant_id")
