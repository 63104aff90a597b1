"""Atomic writers of text, tables and images, and the reader of output tables."""

import csv
import io
import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from numpy.typing import NDArray

from putamen.pipeline.arrays import Ints
from putamen.pipeline.io.images import Grid

# Text that a spreadsheet would run as a formula; a plain signed number is harmless.
_FORMULA = re.compile(r"^(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$)(?='*[=+\-@\t\r])")
_FORMULA_ESCAPE = re.compile(r"^'(?='*[=+\-@\t\r])")
_TEXT_COLUMNS = (
    "participant_id", "run", "state", "choice", "options", "second_state", "second_choice",
    "second_options",
)  # fmt: skip


_write_observer: ContextVar[Callable[[Path], None] | None] = ContextVar("observer", default=None)


@contextmanager
def observe_writes(observer: Callable[[Path], None]) -> Iterator[None]:
    """Within the block, call ``observer`` with the path of each file before it is written."""
    token = _write_observer.set(observer)
    try:
        yield
    finally:
        _write_observer.reset(token)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to ``path`` only if the block succeeds."""
    if observer := _write_observer.get():
        observer(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial_path
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> Path:
    """Write ``text`` atomically as UTF-8, and return ``path``."""
    with write_atomically(path) as partial_path:
        partial_path.write_text(text, encoding="utf-8")
    return path


def write_json(path: Path, content: Any) -> Path:
    """Write ``content`` atomically as indented JSON, and return ``path``."""
    return write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def _format_cell(value: Any) -> Any:
    if pd.api.types.is_bool(value):
        return "true" if value else "false"
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def _format_column(column: pd.Series) -> list[Any]:
    format_value = "{:.10g}".format if column.dtype.kind == "f" else _format_cell
    missing_flags = pd.isna(column.array).tolist()
    return [
        "n/a" if is_missing else format_value(value)
        for value, is_missing in zip(column.tolist(), missing_flags, strict=True)
    ]


def write_table(path: Path, table: pd.DataFrame) -> Path:
    """Write a BIDS TSV file, with ``n/a``, ``true`` and ``false``, and formulas escaped."""
    columns = [_format_column(column) for _, column in table.items()]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_format_cell, table))
    writer.writerows(zip(*columns, strict=True))
    return write_text(path, text.getvalue())


def read_output_table(path: Path) -> pd.DataFrame:
    """Read a table that :func:`write_table` wrote, and undo its escaping."""
    content = path.read_bytes()
    table = pd.read_csv(
        io.BytesIO(content),
        sep="\t",
        dtype=dict.fromkeys(_TEXT_COLUMNS, str),
        na_values=["n/a"],
        keep_default_na=False,
    )
    if b"'" not in content:
        return table
    return table.replace(_FORMULA_ESCAPE, "", regex=True).rename(
        columns=lambda name: _FORMULA_ESCAPE.sub("", name)
    )


def create_nifti(values: NDArray[Any], grid: Grid) -> Any:
    """Return ``values`` as a NIfTI-1 image on ``grid``, keeping their data type."""
    image = nib.Nifti1Image(values, grid.affine, dtype=values.dtype)
    sform_code, qform_code = grid.xform_codes
    image.header["sform_code"] = sform_code
    image.header["qform_code"] = qform_code
    image.header.set_xyzt_units("mm")
    return image


@contextmanager
def _open_gzip_writer(path: Path) -> Iterator[igzip.IGzipFile]:
    """Yield a gzip stream without name or timestamp, so that its bytes are reproducible."""
    with (
        write_atomically(path) as partial_path,
        partial_path.open("wb") as file,
        igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream,
    ):
        yield stream


def write_image(path: Path, image: Any) -> Path:
    """Write a NIfTI image atomically as .nii.gz, and return ``path``."""
    with _open_gzip_writer(path) as stream:
        image.to_stream(stream)
    return path


def write_volumes(
    path: Path, values: Iterable[NDArray[Any]], volume_count: int, voxels: Ints, grid: Grid
) -> Path:
    """Write a 4D float32 image with one volume in memory at a time.

    Parameters
    ----------
    path : Path
        A .nii.gz file.
    values : iterable of ndarray of shape (n_voxels,)
        Each volume's values at ``voxels``. All other voxels are 0.
    volume_count : int
        The length of ``values``.
    voxels : int ndarray of shape (n_voxels,)
        Flat indices into ``grid``, in Fortran order.
    grid : Grid

    Returns
    -------
    Path
    """
    shape = (*grid.shape, volume_count)
    header = create_nifti(np.broadcast_to(np.float32(0), shape), grid).header
    header.set_slope_inter(1, 0)
    volume = np.zeros(np.prod(grid.shape), np.float32)
    with _open_gzip_writer(path) as stream:
        header.write_to(stream)
        for row in values:
            volume[voxels] = row
            stream.write(volume.data.cast("B"))
    return path
