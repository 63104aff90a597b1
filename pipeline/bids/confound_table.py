"""Reading a confounds table under fMRIPrep's current column names."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import DecisionsSection
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.events.rows import gather_rows
from putamen.pipeline.io.images import validate_fetched
from putamen.pipeline.io.tables import parse_table, read_bytes

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
FD = "framewise_displacement"
_NAMES_BEFORE_1_2 = {
    **dict(zip(("X", "Y", "Z", "rotx", "roty", "rotz"), MOTION, strict=True)),
    "framewisedisplacement": FD,
    "whitematter": "white_matter",
    "globalsignal": "global_signal",
    "nonsteadystateoutlier": "non_steady_state_outlier",
    "acompcor": "a_comp_cor_",
    "tcompcor": "t_comp_cor_",
}
_CURRENT_NAME = re.compile(
    rf"({'|'.join(MOTION)}|{FD}|white_matter|csf|global_signal)(_derivative1)?(_power2)?"
    r"|(cosine|non_steady_state_outlier|[at]_comp_cor|motion_outlier|aroma_motion)_?\d+"
)
_BLOCK_BYTES = 2**18
"""Small enough to stay in the processor's cache."""
_PLAIN_HEADER = re.compile(rb"\w+(?:\t\w+)+(?=\r?\n)")


@lru_cache(maxsize=4096)
def normalize_confound_name(name: str) -> str:
    """Return fMRIPrep's current name for any spelling of one of its columns; else ``name``."""
    joined_name = re.sub(r"[\s.-]+", "_", name.strip())
    stem = joined_name.rstrip("0123456789")
    current_name = _NAMES_BEFORE_1_2.get(stem) or _NAMES_BEFORE_1_2.get(stem.lower(), stem.lower())
    current_name += joined_name[len(stem) :]
    return current_name if _CURRENT_NAME.fullmatch(current_name) else name


def _read_float_columns(content: bytes, names: list[str]) -> pa.Table:
    return csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.float64()),
            null_values=["n/a"],
        ),
    )


class ConfoundTable:
    """A confounds table. ``header_names`` maps each normalized name to its name in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = read_bytes(path)
        if header_match := _PLAIN_HEADER.match(self._content):
            header = header_match[0].decode().split("\t")
        else:
            validate_fetched(path)
            header = parse_table(path, MOTION).header
        self._names = list(map(normalize_confound_name, header))
        if self._names != header:
            # If the table has trans_x, a column X is user-defined and keeps its name.
            existing_names = set(header)
            self._names = [
                name if normalized in existing_names and normalized != name.lower() else normalized
                for name, normalized in zip(header, self._names, strict=True)
            ]
        self.header_names = dict(zip(self._names, header, strict=True))
        self.header_names.pop("", None)

    def read_columns(
        self, names: Iterable[str], bold: Path, volume_count: int
    ) -> dict[str, Floats]:
        """Return the columns ``names``, which must have a row for each volume of ``bold``."""
        requested = {name: self.header_names[name] for name in names}
        if len(self.header_names) < len(self._names):
            raise_problems(
                f"{self.path}: {self._names.count(name)} columns could be {name}. Keep only one."
                for name in requested
                if self._names.count(name) > 1
            )
        # Arrow reads a well-formed TSV; the general reader takes other layouts and names bad cells.
        with suppress(pa.ArrowException):
            table = _read_float_columns(self._content, list(dict.fromkeys(requested.values())))
            if table.num_rows == volume_count:
                return {name: table[column].to_numpy() for name, column in requested.items()}
        rows = gather_rows([parse_table(self.path, MOTION)], requested.values(), DecisionsSection())
        if len(rows) != volume_count:
            raise InputError(
                f"{self.path}: the table has {len(rows)} rows, but {bold} has {volume_count} "
                "volumes. If volumes were removed from the image, remove the same rows."
            )
        columns = {name: rows.read_numbers(column) for name, column in requested.items()}
        raise_problems(rows.problems)
        return columns
