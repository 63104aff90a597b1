"""Reading of the labels and columns that ``[models]`` names."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats
from putamen.models.choices import tabulate_options
from putamen.pipeline.config.base import Label
from putamen.pipeline.formatting import format_truncated_list


def find_label(requested: Label, labels: Collection[str]) -> str | None:
    """Return the label as the data spell it: ``1`` finds ``1.0``; letter case is a last resort."""
    text = str(requested).strip()
    if text in labels:
        return text
    spellings = pd.Series(list(labels), dtype=str)
    is_equal = pd.to_numeric(spellings, errors="coerce") == pd.to_numeric(text, errors="coerce")
    matches = spellings[is_equal | (spellings.str.casefold() == text.casefold())]
    return matches.iloc[0] if len(matches) == 1 else None


class ColumnReader:
    """Reads a table of decisions as the models require, and collects every problem."""

    def __init__(self, decisions: pd.DataFrame) -> None:
        self.decisions = decisions
        self.is_answered = decisions["choice"].notna().to_numpy()
        offered = tabulate_options(decisions["options"][self.is_answered])
        self.options = np.full((len(decisions), offered.shape[1]), None, dtype=object)
        self.options[self.is_answered] = offered
        self.labels = list(pd.unique(offered[pd.notna(offered)]))
        self.problems: list[str] = []

    def has_values(self, column: str) -> bool:
        """Return whether any answered decision has a value in ``column``."""
        return column in self.decisions and self.decisions[column][self.is_answered].notna().any()

    def resolve_label(self, label: Label, key: str, states: Collection[str] | None = None) -> str:
        """Return an option, or one of ``states``, as the data spell it."""
        kind, labels = ("options", self.labels) if states is None else ("states", states)
        if (match := find_label(label, labels)) is None:
            self.problems.append(
                f"{key}: {label!r} is not among the {kind} ({format_truncated_list(labels)})"
            )
        return match or ""

    def _read_source(self, source: float | str) -> Floats:
        if isinstance(source, str):
            return self.decisions[f"column:{source}"].to_numpy(float)
        return np.full(len(self.decisions), source, float)

    def _describe_row(self, index: int) -> str:
        row = self.decisions.iloc[index]
        return f"{row.get('run', row['participant_id'])}, line {row.get('line', '?')}"

    def read_by_trial(self, source: float | str, key: str) -> Floats:
        """Return a number for each decision."""
        values = self._read_source(source)
        if (is_missing := ~np.isfinite(values) & self.is_answered).any():
            row = self._describe_row(int(is_missing.argmax()))
            self.problems.append(
                f"{key}: {source!r} has no number in {row} ({is_missing.sum()} decisions in all)"
            )
        return values

    def read_by_option(
        self,
        sources: Sequence[float | str] | Mapping[str, float | str],
        key: str,
        *,
        required: bool,
    ) -> Floats:
        """Return (decisions, positions) from a source for each position, or for each label."""
        values = np.full(self.options.shape, np.nan)
        if isinstance(sources, Mapping):
            for label, source in sources.items():
                is_shown = self.options == self.resolve_label(label, key)
                values = np.where(is_shown, self._read_source(source)[:, None], values)
        elif len(sources) == values.shape[1]:
            values = np.column_stack([self._read_source(source) for source in sources])
        else:
            self.problems.append(
                f"{key}: names {len(sources)} columns for {values.shape[1]} options; give one each"
            )
            return values
        is_missing = ~np.isfinite(values) & pd.notna(self.options)
        if required and is_missing.any():
            row, position = np.argwhere(is_missing)[0]
            self.problems.append(
                f"{key}: option {self.options[row, position]!r} has no number in "
                f"{self._describe_row(row)} ({is_missing.any(axis=1).sum()} decisions in all); "
                "one is needed for every option on offer"
            )
        return values

    def read_by_participant(
        self, source: float | str, key: str, bounds: tuple[float, float]
    ) -> Floats:
        """Return one number for each participant. One who never answered needs none."""
        participants = self.decisions["participant_id"]
        cells = pd.Series(self._read_source(source)).where(self.is_answered)
        by_participant = cells.groupby(participants.to_numpy(), sort=False)
        minima = by_participant.min()
        maxima = by_participant.max()
        lower, upper = bounds
        faults = {
            "has no number": maxima.isna() & maxima.index.isin(participants[self.is_answered]),
            "is not one number a participant: it varies": maxima - minima > 1e-9 * maxima.abs(),
            f"lies outside {lower:g} to {upper:g}": (minima < lower) | (maxima > upper),
        }
        for fault, is_affected in faults.items():
            if is_affected.any():
                affected = format_truncated_list(is_affected.index[is_affected])
                self.problems.append(f"{key}: {source!r} {fault} for {affected}")
        return maxima.fillna(0).to_numpy()
