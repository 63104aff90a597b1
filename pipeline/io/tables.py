"""Parsing users' delimited text tables, as programs and spreadsheets save them."""

import csv
import io
import re
import stat
from _csv import Reader
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from ftfy import guess_bytes

from putamen.pipeline.errors import InputError

MAX_TABLE_BYTES = 2**26
_SEPARATORS = "\t;,| "
_MAX_TITLE_ROWS = 30
_NON_EMPTY_LINE = re.compile(rf'\n[{_SEPARATORS}"]*+(?=[^\n#])')
_WORD = re.compile(r"[^\W\d_]")

# Browser experiments log whole pages and images in one cell.
csv.field_size_limit(MAX_TABLE_BYTES)


@dataclass(frozen=True)
class TextTable:
    """A header, rows of the same width, and the line number at which each row starts."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]


def read_bytes(path: Path, limit: int = MAX_TABLE_BYTES) -> bytes:
    """Return the content of a regular file of at most ``limit`` bytes."""
    try:
        status = path.stat()
        if (size := status.st_size) > limit:
            raise InputError(
                f"{path}: the file has {size:,} bytes and the limit is {limit:,}. "
                "Check that it is the right file."
            )
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: this is not a file.")
        return path.read_bytes()
    except OSError as error:
        hint = " It links to content that has not been fetched." if path.is_symlink() else ""
        raise InputError(f"{path}: the file cannot be read ({error.strerror}).{hint}") from error


def read_text(path: Path, limit: int = MAX_TABLE_BYTES) -> str:
    """Decode a UTF-8, UTF-16 or Windows-1252 file, and normalize its line endings."""
    text, _ = guess_bytes(read_bytes(path, limit))
    if "\0" in text:
        raise InputError(f"{path}: this is not plain text. Save it as UTF-8 text.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def count_rows(path: Path, limit: int = MAX_TABLE_BYTES) -> int:
    """Count the lines after the first that are neither empty nor comments, without parsing."""
    return sum(1 for _ in _NON_EMPTY_LINE.finditer(read_text(path, limit)))


def normalize_column_name(name: str) -> str:
    """Return ``name`` without letter case, spaces, underscores, full stops and hyphens."""
    return re.sub(r"[\s_.-]+", "", name.casefold())


def read_table(path: Path, expected: Collection[str] = ()) -> pd.DataFrame:
    """Read a delimited text file as a table of strings.

    Parameters
    ----------
    path : Path
    expected : collection of str
        Column names that identify the header. Columns that differ from them only in letter case
        or spacing are renamed to them.

    Returns
    -------
    DataFrame
        Stripped cells, indexed by line number. Unnamed columns are dropped.
    """
    table = parse_table(path, expected)
    spelling = {normalize_column_name(name): name for name in expected if name not in table.header}
    header = [spelling.get(normalize_column_name(name), name) for name in table.header]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]!r}. Rename one.")
    cells = {name: [row[i].strip() for row in table.rows] for i, name in enumerate(header) if name}
    return pd.DataFrame(cells, index=pd.Index(table.lines, name="line"), dtype=str)


def parse_table(
    path: Path,
    expected: Collection[str] = (),
    limit: int = MAX_TABLE_BYTES,
    *,
    repeating: Collection[str] = (),
) -> TextTable:
    """Split a file into cells, skipping titles, empty rows, comments and repeated headers.

    Parameters
    ----------
    path : Path
    expected : collection of str
        Column names that identify the header.
    limit : int
        The maximum file size in bytes.
    repeating : collection of str
        Columns whose values are never all distinct, unlike R's row names.

    Returns
    -------
    TextTable
    """
    return parse_text(path, read_text(path, limit), expected, repeating)


def parse_text(
    path: Path, text: str, expected: Collection[str] = (), repeating: Collection[str] = ()
) -> TextTable:
    """Parse ``text`` as :func:`parse_table` parses a file. ``path`` names it in errors."""
    if not text.strip():
        raise InputError(f"{path}: the file is empty.")
    separator, start = _find_header(text, {normalize_column_name(name) for name in expected})
    *_, body = text.split("\n", start)
    (_, *lines), (header, *rows) = _parse_rows(path, body, separator, start)
    column_names = [name.strip() for name in header]
    is_regular = set(map(len, rows)) == {len(header)} and "#" not in body and header not in rows
    if is_regular and all(map(str.strip, map("".join, rows))):
        return TextTable(path, column_names, rows, lines)
    records = [
        (line, row)
        for line, row in zip(lines, rows, strict=True)
        if row != header and "".join(row).strip() and not _is_padded_comment(row)
    ]
    if _has_row_names(path, header, [row for _, row in records], body, separator, repeating):
        records = [(line, row[1:]) for line, row in records if not row[0].startswith("#")]
    # Some programs leave off a row's last cells if they are empty. In any other file, a short
    # row has lost cells, and those that remain may be in the wrong columns.
    omits_trailing_cells = f"{separator}\n" not in body and "n/a" not in body
    rows = []
    lines = []
    for line, row in records:
        if len(row) != len(header):
            if row[0].startswith("#"):
                continue
            is_truncated = not text.endswith("\n") and line > text.count("\n")
            row = _resize_row(
                path, line, row, header, may_pad=omits_trailing_cells and not is_truncated
            )
        rows.append(row)
        lines.append(line)
    return TextTable(path, column_names, rows, lines)


def _is_padded_comment(row: list[str]) -> bool:
    """Return whether ``row`` is a comment that a spreadsheet has padded with empty cells."""
    return row[0].startswith("# ") and len(row) > 1 and not any(row[1:])


def _has_row_names(
    path: Path,
    header: list[str],
    rows: list[list[str]],
    text: str,
    separator: str,
    repeating: Collection[str],
) -> bool:
    """Return whether each row starts with a name without a heading, as R's write.table saves."""
    if not all(len(row) == len(header) + 1 or row[0].startswith("#") for row in rows):
        return False
    names = [row[0] for row in rows if not row[0].startswith("#")]
    if len(names) < 2 or len(set(names)) < len(names):
        return False
    if normalize_column_name(header[0]) in map(normalize_column_name, repeating):
        return True
    if not any(row[-1].strip() for row in rows):
        return False
    # R quotes its row numbers, but not the numbers in the table.
    if re.search(rf'^"\d+"[{separator}](.*[{separator}])?-?\d', text, re.MULTILINE):
        return True
    raise InputError(
        f"{path}: every row has one cell more than the header, so either the first or the last "
        "column has no name. Name it; or, in R, save the table with row.names = FALSE."
    )


def _create_reader(text: str, separator: str, *, strict: bool) -> Reader:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(text: str, expected: set[str]) -> tuple[str, int]:
    """Return the separator and line index with the most ``expected`` names, else most words."""
    first_lines = text[: 2**17 - 1].split("\n", _MAX_TITLE_ROWS)[:_MAX_TITLE_ROWS]
    best_score = (0, 0)
    best_header = ("\t", next((index for index, line in enumerate(first_lines) if line.strip()), 0))
    for separator in _SEPARATORS:
        if separator == " " and (best_score[0] or not expected):
            break
        for index, line in enumerate(first_lines):
            cells = next(_create_reader(line, separator, strict=False), [])
            names = {normalize_column_name(cell) for cell in cells if _WORD.search(cell)}
            score = (len(names & expected), len(names) if separator != " " else 0)
            if len(cells) > 1 and score > best_score:
                best_score = score
                best_header = (separator, index)
                if expected and expected <= names and separator == "\t":
                    return best_header
    return best_header


def _parse_rows(
    path: Path, text: str, separator: str, offset: int
) -> tuple[list[int], list[list[str]]]:
    """Return the first line number of each row, and the rows. ``offset`` lines precede ``text``."""
    reader = _create_reader(text, separator, strict=True)
    lines = []
    rows = []
    line_count = 0
    try:
        if '"' not in text:
            rows = list(reader)
            return list(range(offset + 1, offset + 1 + len(rows))), rows
        for row in reader:
            if reader.line_num > line_count + 1 and _contains_whole_rows(row, separator):
                raise csv.Error("it runs on into the next row")
            lines.append(offset + line_count + 1)
            rows.append(row)
            line_count = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {offset + line_count + 1}: a quotation mark is not closed properly "
            f"({error}). Remove it."
        ) from error
    return lines, rows


def _contains_whole_rows(row: list[str], separator: str) -> bool:
    """Return whether every line of a multi-line ``row`` has its width, as between stray quotes."""
    lines = filter(None, separator.join(row).split("\n"))
    widths = [line.count(separator) + 1 for line in lines]
    return len(widths) > 1 and set(widths) == {len(row)}


def _resize_row(
    path: Path, line: int, row: list[str], header: list[str], may_pad: bool
) -> list[str]:
    """Return ``row`` at the width of ``header``, if only empty cells are dropped or added."""
    unmatched = row[len(header) :] or header[len(row) :]
    if any(map(str.strip, unmatched)) and (len(row) > len(header) or not may_pad):
        raise InputError(
            f"{path}, line {line}: the row has {len(row)} cells and the header {len(header)}. "
            "Repair or remove the row; write n/a in empty cells."
        )
    return (row + [""] * len(header))[: len(header)]
