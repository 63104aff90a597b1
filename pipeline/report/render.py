"""Render a page as one HTML file, and write its figures and their data beside it."""

import io
import re
from base64 import b64encode
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from PIL.Image import Image

from putamen.pipeline.io.writers import write_atomically, write_table, write_text
from putamen.pipeline.report.blocks import Chart, Page

# Spaces at which a line should not end: in "p = 0.05", and within "[0.1, 0.2]".
_NON_BREAKING_SPACES = re.compile(r" (?=[=≤<] )|(?<= [=≤<]) |(?<=\d,) (?=−?[\d.]+\])")
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class SavedChart(NamedTuple):
    """A chart's image as a data URL, and the paths of its files relative to the page."""

    data_url: str
    image_path: str
    data_path: str


def write_page(path: Path, page: Page) -> Path:
    """Write ``page`` to ``path``, and its charts to ``figures/`` in the same directory."""
    html = _load_template().render(
        page=page, save=partial(_save_chart, path.parent), version=_get_version()
    )
    return write_text(path, html)


@cache
def _get_version() -> str:
    return version("putamen")


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("putamen.pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["macro_name"] = lambda block: type(block).__name__.lower()
    environment.filters["prevent_line_breaks"] = partial(
        _NON_BREAKING_SPACES.sub, "\N{NO-BREAK SPACE}"
    )
    return environment.get_template("page.html")


def _save_chart(output_directory: Path, chart: Chart) -> SavedChart:
    image_path = f"figures/{chart.name}.{'png' if chart.is_raster else 'svg'}"
    data_path = f"figures/{chart.name}.tsv"
    write_table(output_directory / data_path, chart.data)
    path = output_directory / image_path
    figure = chart.figure
    image_type, content = (
        _write_png(path, figure) if isinstance(figure, Image) else _write_svg(path, figure)
    )
    return SavedChart(
        f"data:image/{image_type};base64,{b64encode(content).decode()}", image_path, data_path
    )


def _write_svg(path: Path, figure: Figure) -> tuple[str, bytes]:
    stream = io.StringIO()
    # savefig would draw the figure twice.
    FigureCanvasSVG(figure).print_svg(stream, metadata={"Date": None})
    text = _INVALID_XML_CHARACTERS.sub(" ", stream.getvalue())
    write_text(path, text)
    return "svg+xml", text.encode()


def _write_png(path: Path, image: Image) -> tuple[str, bytes]:
    """Write a lossless PNG, and return a JPEG for the page, which is a fifth of the size."""
    with write_atomically(path) as temporary_path:
        image.save(temporary_path, "png", compress_level=1, dpi=image.info["dpi"])
    stream = io.BytesIO()
    image.save(stream, "jpeg", quality=82, subsampling=0)
    return "jpeg", stream.getvalue()
