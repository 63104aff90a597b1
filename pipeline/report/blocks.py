"""The blocks that a page is built from. The templates escape every string in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL.Image import Image

from putamen.pipeline.report import formatting

_MAX_ROWS = 1000
_MAX_UNWRAPPED_LENGTH = 34
_P_COLUMNS = ("p", "p_corrected")

Tone = Literal["", "good", "bad", "caution", "strong", "aside"]


@dataclass(frozen=True)
class Cell:
    """A table cell, with an optional link, tone, second line (``note``) and viewer position."""

    text: str
    href: str = ""
    tone: Tone = ""
    note: str = ""
    viewer_position: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Preformatted:
    """Text whose line breaks and spaces are kept."""

    text: str


@dataclass(frozen=True)
class Heading:
    text: str
    anchor: str = ""
    badge: Cell | None = None


@dataclass(frozen=True)
class Item:
    """A list item: ``sentences`` after a bold ``lead``, which links to ``href``."""

    lead: str
    sentences: Sequence[str]
    href: str = ""


@dataclass(frozen=True)
class Items:
    items: Sequence[Item]
    style: Literal["plain", "findings", "caution", "facts"] = "plain"


@dataclass(frozen=True)
class TableBlock:
    title: str
    headers: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    source: str = ""

    @cached_property
    def styles(self) -> list[str]:
        """The CSS class of each column. A column with a long text may wrap."""
        return [
            "number" if numeric else _get_text_style(column)
            for numeric, column in zip(self.numeric, zip(*self.rows, strict=True), strict=True)
        ]


@dataclass(frozen=True)
class Chart:
    """A figure and its ``data``, saved as ``figures/<name>``: an image as PNG, a plot as SVG."""

    name: str
    title: str
    caption: str
    figure: Figure | Image
    data: pd.DataFrame

    @property
    def is_raster(self) -> bool:
        return isinstance(self.figure, Image)

    @property
    def is_wide(self) -> bool:
        return isinstance(self.figure, Image) or bool(self.figure.get_figwidth() > 6)


@dataclass(frozen=True)
class Collapsible:
    """Blocks in a ``<details>`` element, which is closed by default."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Viewer:
    """The volumes of the interactive viewer, as its script reads them."""

    content: Mapping[str, Any]


@dataclass(frozen=True)
class MethodsBlock:
    paragraphs: Sequence[str]
    references: Sequence[str]


Block = (
    Text | Preformatted | Heading | Items | TableBlock | Chart | Collapsible | Viewer | MethodsBlock
)


@dataclass(frozen=True)
class PageSection:
    """A section of a page. It is omitted if it has no blocks."""

    anchor: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """An HTML page. ``tiles`` maps the label of each headline count to its text."""

    title: str
    subtitle: str
    sections: Sequence[PageSection]
    tiles: Mapping[str, str] = field(default_factory=dict)
    back_link: Cell | None = None


def _get_text_style(cells: Sequence[Cell]) -> str:
    return "prose" if any(len(cell.text) > _MAX_UNWRAPPED_LENGTH for cell in cells) else ""


def _format_column(column: pd.Series) -> list[Any]:
    """Format a float column to shared decimals, unless it is all integers or all below 0.01."""
    if column.dtype.kind != "f":
        return list(column)
    if column.name in _P_COLUMNS:
        return list(map(formatting.format_p_value, column))
    largest = column[np.isfinite(column)].abs().max()
    if not largest >= 0.01 or (column.dropna() % 1 == 0).all():
        return list(column)
    decimals = 3
    if largest > 1:
        decimals = 1 if largest >= 10 else 2
    return [formatting.format_fixed(value, decimals) for value in column]


def _convert_to_cell(value: Any) -> Cell:
    return value if isinstance(value, Cell) else Cell(formatting.format_cell(value))


def build_table(
    title: str,
    frame: pd.DataFrame,
    headers: Mapping[str, str] | None = None,
    *,
    caption: str = "",
    source: str = "",
) -> list[Block]:
    """Build a table block.

    Parameters
    ----------
    title : str
    frame : DataFrame
        Values or :class:`Cell` objects. Columns without any value are omitted.
    headers : mapping, optional
        The header of each column to show, in order. By default, every column by its name.
    caption : str
    source : str
        The path of the TSV file to link to, relative to the page.

    Returns
    -------
    list of Block
        One block, or none if ``frame`` is empty.
    """
    if frame.empty:
        return []
    headers = headers or {name: str(name) for name in frame}
    column_names = [name for name in headers if name in frame and frame[name].notna().any()]
    columns = (
        map(_convert_to_cell, _format_column(frame[name].head(_MAX_ROWS))) for name in column_names
    )
    rows = list(zip(*columns, strict=True))
    if len(frame) > _MAX_ROWS:
        caption += f" The first {_MAX_ROWS:,} of {len(frame):,} rows are shown."
    numeric = [frame[name].dtype.kind in "iuf" for name in column_names]
    return [
        TableBlock(title, [headers[name] for name in column_names], numeric, rows, caption, source)
    ]


def build_bullet_list(sentences: Sequence[str], *, caution: bool = False) -> list[Block]:
    """Build a list of the distinct ``sentences``, or no block if there are none."""
    items = [Item("", [sentence]) for sentence in dict.fromkeys(sentences)]
    return [Items(items, "caution" if caution else "plain")] if items else []


def build_collapsible(title: str, blocks: Sequence[Block]) -> list[Block]:
    """Wrap ``blocks`` in a collapsible element, unless there are none."""
    return [Collapsible(title, blocks)] if blocks else []


def prepend_heading(title: str, blocks: Sequence[Block], anchor: str = "") -> list[Block]:
    """Put a heading before ``blocks``, unless there are none."""
    return [Heading(title, anchor), *blocks] if blocks else []
