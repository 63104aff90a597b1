"""Framewise displacement, from a confounds table's own column or its motion parameters."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.bids.confound_table import MOTION, normalize_confound_name
from putamen.pipeline.bids.timing import Metadata
from putamen.pipeline.errors import InputError

_HEAD_RADIUS = 50.0
_MILLIMETRES = {"mm": 1.0, "millimeter": 1.0, "millimetre": 1.0, "cm": 10.0, "m": 1000.0}
_RADIANS = {"rad": 1.0, "radian": 1.0} | dict.fromkeys(("deg", "degree", "°"), math.pi / 180)
# Real rotations displace about as much as translations do; degrees read as radians, 57 times more.
_MAX_ROTATION_RATIO = 10.0
_NEGLIGIBLE_MM = 0.25


def has_variation(values: Floats) -> bool:
    """Return whether ``values`` hold two different numbers other than NaN."""
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def compute_displacement(columns: Mapping[str, Floats], metadata: Metadata, path: Path) -> Floats:
    """Compute framewise displacement (Power et al. 2012) from the six motion parameters.

    Parameters
    ----------
    columns : mapping of str to ndarray of shape (n_volumes,)
        Must include the names in ``MOTION``.
    metadata : Metadata
        The table's sidecar. Without ``Units``, columns are in millimetres and radians.
    path : Path
        The table, for error messages.

    Returns
    -------
    ndarray of shape (n_volumes,)
        Millimetres; NaN for the first volume.

    Raises
    ------
    InputError
        If a unit is unknown, or if rotations without a unit are implausible as radians.
    """
    entries = {normalize_confound_name(name): entry for name, entry in metadata.items()}
    scales = [_read_scale(name, *entries.get(name, (None, path))) for name in MOTION]
    steps = np.abs(np.diff([columns[name] for name in MOTION], prepend=np.nan))
    steps *= np.array([scale or 1.0 for scale in scales])[:, None]
    translation = steps[:3].sum(axis=0)
    rotation = _HEAD_RADIUS * steps[3:].sum(axis=0)
    translation_mean, rotation_mean = np.nansum([translation, rotation], axis=1) / len(rotation)
    limit = max(_MAX_ROTATION_RATIO * translation_mean, _NEGLIGIBLE_MM)
    if None in scales[3:] and rotation_mean > limit:
        raise InputError(
            f"{path}: read as radians, the rotations move the head {rotation_mean:.3g} mm a volume "
            f"and the translations {translation_mean:.3g} mm, so the rotations may be in degrees. "
            f'In {path.with_suffix(".json").name}, give rot_x, rot_y and rot_z {{"Units": "deg"}} '
            'or {"Units": "rad"}.'
        )
    return translation + rotation


def _read_scale(name: str, entry: Any, path: Path) -> float | None:
    """Return the factor from a column's ``Units`` to millimetres or radians; None if unstated."""
    units = entry.get("Units") if isinstance(entry, dict) else None
    if units in (None, "", "n/a"):
        return None
    scales = _RADIANS if name.startswith("rot") else _MILLIMETRES
    key = str(units).strip().casefold()
    if (scale := scales.get(key) or scales.get(key.removesuffix("s"))) is None or key == "ms":
        expected = '"rad" or "deg"' if scales is _RADIANS else '"mm"'
        raise InputError(f"{path}: the Units of {name} are {units!r:.40}. Give {expected}.")
    return scale
