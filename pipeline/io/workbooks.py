"""The tables in a spreadsheet workbook."""

import csv
import io
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.cells import match_label, normalize_label
from putamen.pipeline.io.tables import TextTable, normalize_column_name, parse_text, read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNCOMPRESSED_BYTES = 2**29
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_HEADER_ROW_COUNT = 30

_Cells = list[list[str]]


def is_workbook(path: Path) -> bool:
    """Return whether ``path`` has a workbook's signature. Some programs save text as .xls."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) in (_ZIP_SIGNATURE, _XLS_SIGNATURE)
    except OSError:
        return False


def read_workbook(
    path: Path, expected: Collection[str], sheet_patterns: Sequence[str | float]
) -> dict[str, TextTable]:
    """Read the sheets of a workbook that hold decisions.

    Parameters
    ----------
    path : Path
        An Excel or OpenDocument workbook.
    expected : collection of str
        Column names that identify the header.
    sheet_patterns : sequence of str
        Names or globs of the sheets to read. If empty, exactly one visible sheet must have the
        most ``expected`` columns.

    Returns
    -------
    dict of str to TextTable
        The tables by sheet name. Line numbers are the sheet's row numbers.
    """
    sheets = _read_sheets(path, sheet_patterns)
    if not sheets:
        raise InputError(f"{path}: the workbook is empty.")
    if not sheet_patterns:
        counts = {name: _count_expected_columns(cells, expected) for name, cells in sheets.items()}
        sheets = {name: sheets[name] for name in sheets if counts[name] == max(counts.values())}
        if len(sheets) > 1:
            raise InputError(
                f"{path}: the sheets {format_truncated_list(sheets)} could each hold the "
                "decisions. Name one as "
                'decisions.sheet, or give sheet = "*" to read them all.'
            )
    return {
        name: parse_text(
            Path(f"{path}[{name}]") if len(sheets) > 1 else path, _format_text(cells), expected
        )
        for name, cells in sheets.items()
    }


def _read_sheets(path: Path, sheet_patterns: Sequence[str | float]) -> dict[str, _Cells]:
    content = read_bytes(path)
    try:
        _validate_size(path, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in _select_sheets(path, workbook, sheet_patterns)
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: the workbook cannot be read ({error}). Save it again as .xlsx or CSV, "
            "without a password."
        ) from error
    return {
        name: [list(map(_format_cell, row)) for row in rows]
        for name, rows in sheets.items()
        if rows
    }


def _validate_size(path: Path, content: bytes) -> None:
    if not content.startswith(_ZIP_SIGNATURE):
        return
    size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    if size > MAX_UNCOMPRESSED_BYTES:
        raise InputError(
            f"{path}: the workbook has {size:,} bytes uncompressed and the limit is "
            f"{MAX_UNCOMPRESSED_BYTES:,}. Save the sheet as CSV."
        )


def _select_sheets(
    path: Path, workbook: CalamineWorkbook, patterns: Sequence[str | float]
) -> list[str]:
    """Return the visible sheets that match ``patterns``, and hidden ones that are named in full."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible_names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not patterns:
        return visible_names
    names = []
    for pattern in patterns:
        matching_names = [sheet.name for sheet in sheets if sheet.name == str(pattern)] or [
            name for name in visible_names if match_label(normalize_label(name), pattern)
        ]
        if not matching_names:
            raise InputError(
                f"{path}: no sheet matches decisions.sheet = {pattern!r}. The sheets are "
                f"{format_truncated_list(workbook.sheet_names, 30)}."
            )
        names += matching_names
    return names


def _format_cell(value: object) -> str:
    """Return the text of a cell, on one line so that line numbers remain row numbers."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    text = value.value if isinstance(value, CellError) else str(value)
    return " ".join(text.splitlines())


def _count_expected_columns(cells: _Cells, expected: Collection[str]) -> int:
    keys = set(map(normalize_column_name, expected))
    return max(
        len(keys & set(map(normalize_column_name, row))) for row in cells[:_HEADER_ROW_COUNT]
    )


def _format_text(cells: _Cells) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells)
    return text.getvalue()
