"""Render rows of slices as one image."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from putamen.pipeline.arrays import Floats
from putamen.pipeline.report import charts, formatting
from putamen.pipeline.report.brain.slices import EFFECT_COLORMAP, BackgroundImage, Overlay, Plane

_AXIAL_CUT_COUNT = 5
_MIN_CUT_DISTANCE_MM = 7
_FONT_SIZE_POINTS = 9
# The layout, in hundredths of an inch.
_WIDTH = 1000
_MAX_HEIGHT = 190
_GAP = 8
_LABEL_HEIGHT = 24
_HEADER_HEIGHT = 34
_FOOTER_HEIGHT = 62


class SliceCut(NamedTuple):
    axis: int
    position: float

    def __str__(self) -> str:
        return f"{'xyz'[self.axis]} = {formatting.format_millimetres(self.position)}"


class ColourScale(NamedTuple):
    """A colour bar from ``-limit`` to ``limit``."""

    limit: float
    label: str


def choose_cuts(coverage: Floats, peaks: Floats) -> list[SliceCut]:
    """Choose the slices of a montage.

    Parameters
    ----------
    coverage : ndarray of shape (n_voxels, 3)
        Coordinates of the analysed voxels, in mm.
    peaks : ndarray of shape (n_peaks, 3)
        Coordinates in mm, in order of priority.

    Returns
    -------
    list of Cut
        A sagittal and a coronal cut through the first peak, then up to five axial cuts: through
        the peaks, and the remainder spread over ``coverage``.
    """
    # The 0.4 quantile avoids the midline, which lies between the hemispheres.
    centre = np.quantile(coverage, 0.4, axis=0, method="nearest")
    x, y, _ = peaks[0] if len(peaks) else centre
    candidates = np.quantile(coverage[:, 2], np.linspace(0.1, 0.94, 30), method="nearest")
    z_positions: list[float] = []
    for z in peaks[:, 2] if len(peaks) else centre[2:]:
        if len(z_positions) < _AXIAL_CUT_COUNT and all(
            abs(z - other) >= _MIN_CUT_DISTANCE_MM for other in z_positions
        ):
            z_positions.append(z)
    while len(z_positions) < _AXIAL_CUT_COUNT:
        distances = np.abs(np.subtract.outer(candidates, z_positions)).min(axis=1)
        if distances.max() < 1:
            break
        z_positions.append(candidates[distances.argmax()])
    return [SliceCut(0, x), SliceCut(1, y), *(SliceCut(2, z) for z in sorted(z_positions))]


@cache
def _load_font(pixels: float, bold: bool) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts", "ttf", name), pixels)


class _MontageCanvas:
    """A white image. Positions are in hundredths of an inch from its top left corner."""

    def __init__(self, height: float, dpi: int) -> None:
        self.pixels_per_unit = dpi / 100
        self.image = Image.new(
            "RGB", (int(_WIDTH * self.pixels_per_unit), int(height * self.pixels_per_unit)), "white"
        )
        self.image.info["dpi"] = dpi, dpi
        self._draw = ImageDraw.Draw(self.image)

    def paste(self, x: float, centre_y: float, pixels: Floats) -> None:
        corner = (
            int(x * self.pixels_per_unit),
            int(centre_y * self.pixels_per_unit - len(pixels) / 2) - 1,
        )
        self.image.paste(Image.fromarray((pixels * 255).astype(np.uint8)), corner)

    def draw_text(
        self,
        x: float,
        centre_y: float,
        text: str,
        colour: str = charts.TEXT_COLOUR,
        *,
        heading: bool = False,
    ) -> None:
        """Draw ``text`` centred on ``x`` or, if ``heading``, in bold and starting at ``x``."""
        font = _load_font(_FONT_SIZE_POINTS / 0.72 * self.pixels_per_unit, heading)
        position = round(x * self.pixels_per_unit), round(centre_y * self.pixels_per_unit)
        self._draw.text(position, text, colour, font, "lm" if heading else "mm")

    def draw_colour_bar(self, centre_y: float, scale: ColourScale) -> None:
        """Draw a colour bar whose pointed ends represent values beyond the limits."""
        left = 75
        width = 350
        tip_length = 15
        half_height = 5
        x = (
            np.arange(int((width + 2 * tip_length) * self.pixels_per_unit)) / self.pixels_per_unit
            - tip_length
        )
        y = np.linspace(-1, 1, int(2 * half_height * self.pixels_per_unit))[:, None]
        overshoot = np.maximum(-x, x - width) / tip_length
        opacity = np.clip(
            (1 - overshoot - np.abs(y)) * half_height * self.pixels_per_unit + 1, 0, 1
        )[..., None]
        self.paste(
            left - tip_length, centre_y, 1 - opacity * (1 - EFFECT_COLORMAP(x / width)[:, :3])
        )
        locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
        for tick in np.asarray(locator.tick_values(-scale.limit, scale.limit)):
            if abs(tick) <= scale.limit:
                tick_x = left + width * (0.5 + tick / scale.limit / 2)
                ends = (
                    np.array(
                        [tick_x, centre_y + half_height - 1, tick_x, centre_y + 2 * half_height]
                    )
                    * self.pixels_per_unit
                )
                self._draw.line(ends.round().tolist(), charts.GREY)
                self.draw_text(tick_x, centre_y + 19, f"{tick:g}".replace("-", "−"))
        self.draw_text(left + width / 2, centre_y + 36, scale.label)


def draw_montage(
    background: BackgroundImage,
    cuts: Sequence[SliceCut],
    rows: Mapping[str, Sequence[Overlay]],
    scale: ColourScale | None = None,
    *,
    box: Floats | None = None,
    dpi: int = 150,
) -> Image.Image:
    """Draw one row of ``cuts`` for each label in ``rows``, with its overlays on ``background``.

    ``box`` is the field of view in mm, of shape (2, 3); by default, that of ``background``.
    """
    box = background.box if box is None else box
    pixels_per_unit = dpi / 100
    widths, heights = np.transpose([Plane.compute_extent(cut.axis, box) for cut in cuts])
    units_per_mm = min(
        (_WIDTH - _GAP * (len(cuts) + 1)) / widths.sum(), _MAX_HEIGHT / heights.max()
    )
    planes = [Plane(*cut, box, units_per_mm * pixels_per_unit) for cut in cuts]
    row_height = round(units_per_mm * heights.max()) + _LABEL_HEIGHT
    height = _HEADER_HEIGHT + row_height * len(rows) + (_FOOTER_HEIGHT if scale else _GAP)
    canvas = _MontageCanvas(height, dpi)
    left = float(_GAP)
    for cut, plane, width in zip(cuts, planes, units_per_mm * widths, strict=True):
        canvas.draw_text(left + width / 2, _HEADER_HEIGHT / 2, str(cut))
        for side, x in zip("PA" if cut.axis == 0 else "LR", (0.1, 0.9), strict=True):
            canvas.draw_text(left + x * width, _HEADER_HEIGHT / 2, side, charts.GREY)
        anatomy = background.draw(plane)
        for row, overlays in enumerate(rows.values()):
            pixels = anatomy.copy()
            for overlay in overlays:
                overlay.apply(plane, pixels)
            canvas.paste(
                left, _HEADER_HEIGHT + row * row_height + (row_height + _LABEL_HEIGHT) / 2, pixels
            )
        left += width + _GAP
    for row, label in enumerate(rows):
        y = _HEADER_HEIGHT + row * row_height + _LABEL_HEIGHT / 2
        canvas.draw_text(_GAP, y, formatting.truncate_label(label, 110), heading=True)
    if scale:
        canvas.draw_colour_bar(height - 47, scale)
    return canvas.image
