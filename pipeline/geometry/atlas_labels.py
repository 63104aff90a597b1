"""Reading the file that names an atlas's regions."""

import re
from pathlib import Path

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.tables import read_table, read_text

_NUMBERED_LINE = re.compile(r'"?(\d+)(?:\.0*)?"?[\s,;]+(.+)')
# Further columns, or a colour, may follow a name.
_TRAILING_COLUMNS = re.compile(r"[\t,;].*|(?:\s+[\d.]+){3,4}$")
# A first line that stands for label 0, or heads the column.
_NO_REGION = re.compile(r"background|unknown|none|(region|roi|label)?[ _]?(name)?s?", re.IGNORECASE)


def read_labels(path: Path, max_label: int) -> dict[int, str]:
    """Read the region names of an atlas.

    Parameters
    ----------
    path : Path
        A table, a look-up table, a Workbench label list, or one name on each line.
    max_label : int
        The image's largest label. Unnumbered names must end at it, or they could be off by one.

    Returns
    -------
    dict of int to str
        The name of each non-zero label.
    """
    stripped = (line.strip(" \t,;") for line in read_text(path).splitlines())
    lines = [line for line in stripped if line and not line.startswith("#")]
    numbered = [match for line in lines if (match := _NUMBERED_LINE.fullmatch(line))]
    if len(numbered) == len(lines):
        pairs = [(int(match[1]), _parse_name(match[2])) for match in numbered]
    elif [match[0] for match in numbered] == lines[1::2] != [] and _are_colours(numbered):
        pairs = [(int(match[1]), name) for match, name in zip(numbered, lines[::2], strict=False)]
    elif numbered or re.search(r"[\t,;]", lines[0]):
        pairs = _read_label_table(path)
    else:
        pairs = list(enumerate(lines, start=int(not _NO_REGION.fullmatch(lines[0]))))
        if pairs[-1][0] != max_label:
            raise InputError(
                f"{path} lists {pairs[-1][0]} names without numbers, but the atlas's labels run "
                f"to {max_label}. Put each label's number before its name."
            )
    if not pairs or len({index for index, name in pairs if name}) < len(pairs):
        raise InputError(f"{path}: give each of the atlas's labels one line: its number and name.")
    return {index: name for index, name in pairs if index}


def _parse_name(text: str) -> str:
    if quoted := re.match(r'"([^"]*)"', text):
        return quoted[1]
    return _TRAILING_COLUMNS.sub("", text).strip()


def _are_colours(numbered: list[re.Match[str]]) -> bool:
    return all(re.fullmatch(r"[\d\s]+", match[2]) for match in numbered)


def _read_label_table(path: Path) -> list[tuple[int, str]]:
    table = read_table(path).dropna(how="all").astype(str)
    integer_columns = [name for name in table if table[name].str.fullmatch(r"\d+(\.0*)?").all()]
    text_columns = [name for name in table if name not in integer_columns]
    index_column = _select_column(integer_columns, ("index", r"(^|[\W_])id$", "label", "value"))
    name_column = _select_column(text_columns, ("name", "label", "region"))
    if index_column is None or name_column is None:
        raise InputError(
            f"{path}: the atlas's labels need a column of numbers (index) and one of names "
            f"(name); the columns are {', '.join(map(str, table))}."
        )
    rows = zip(table[index_column], table[name_column], strict=True)
    return [(int(float(index)), name) for index, name in rows]


def _select_column(columns: list[str], patterns: tuple[str, ...]) -> str | None:
    """Return the column that matches the earliest of ``patterns``, or else the first column."""
    matches = (
        name for pattern in patterns for name in columns if re.search(pattern, name, re.IGNORECASE)
    )
    return next(matches, next(iter(columns), None))
