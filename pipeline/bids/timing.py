"""The acquisition time of each volume, from the sidecars and the image header."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.bids.headers import ImageHeader
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.cells import parse_number

Metadata = Mapping[str, tuple[Any, Path]]
"""Each sidecar key's value, and the file that supplies it."""

_MIN_TR = 0.02
_MAX_TR = 30.0
_DURATION_KEYS = ("FrameAcquisitionDuration", "AcquisitionDuration")


@dataclass(frozen=True)
class VolumeTiming:
    """When a run's volumes were acquired, in seconds from the start of the first stored volume.

    Attributes
    ----------
    tr : float
        The repetition time; under VolumeTiming, the median interval between volumes.
    times : ndarray of shape (n_volumes,)
        The time that each volume represents.
    duration : float
        The end of the last volume.
    is_uniform : bool
        Whether all volumes are ``tr`` apart.
    notes : list of str
        Whatever was inferred or overridden.
    """

    tr: float
    times: Floats
    duration: float
    is_uniform: bool
    notes: list[str]


def resolve_volume_timing(
    bold: Path,
    header: ImageHeader,
    sidecar: Metadata,
    raw_sidecar: Metadata,
    onset_shift: float | None,
) -> VolumeTiming:
    """Determine the time of each volume of a preprocessed run.

    Parameters
    ----------
    bold : Path
        The image, for error messages.
    header : ImageHeader
        Its header.
    sidecar, raw_sidecar : Metadata
        The metadata of the image and of the raw data. The image's takes precedence.
    onset_shift : float or None
        The study's ``imaging.onset_shift``. It is not applied here, but it must be set if
        VolumeTiming does not start at 0.

    Returns
    -------
    VolumeTiming

    Raises
    ------
    InputError
        If the timing is missing, invalid or contradictory.
    """
    metadata = {
        key: item for key, item in {**raw_sidecar, **sidecar}.items() if item[0] is not None
    }
    notes: list[str] = []
    if "VolumeTiming" in metadata:
        starts = _read_volume_timing(bold, header.n_volumes, metadata, onset_shift)
        tr = round(float(np.median(np.diff(starts))), 9)
        _validate_nominal_tr(tr, metadata)
        notes.append("The volumes' times are from VolumeTiming")
    else:
        tr = _resolve_repetition_time(bold, header, sidecar, raw_sidecar, notes)
        starts = tr * np.arange(header.n_volumes)
    if start_time := _read_seconds(sidecar, "StartTime"):
        offset, path = start_time
        if abs(offset) > _MAX_TR:
            raise InputError(f"{path}: StartTime is {offset:g}. Give it in seconds.")
    else:
        offset, source = _compute_mid_acquisition(float(np.diff(starts).min()), metadata)
        notes.append(
            "There is no StartTime, so each volume is timed at the middle of its acquisition, "
            f"according to {source}"
        )
    is_uniform = bool(np.abs(np.diff(starts) - tr).max() < 1e-3)
    return VolumeTiming(tr, starts + offset, float(starts[-1]) + tr, is_uniform, notes)


def _read_seconds(metadata: Metadata, key: str) -> tuple[float, Path] | None:
    value, path = metadata.get(key, (None, Path()))
    if value is None:
        return None
    seconds = None if isinstance(value, bool) else parse_number(str(value).strip())
    if seconds is None or math.isnan(seconds):
        raise InputError(f"{path}: {key} is {value!r:.40}, not a number of seconds.")
    return seconds, path


def _read_seconds_list(metadata: Metadata, key: str) -> Floats:
    values, path = metadata[key]
    try:
        seconds = np.atleast_1d(np.array(values, float))
    except TypeError, ValueError, OverflowError:
        seconds = np.array([np.nan])
    if seconds.ndim > 1 or not np.isfinite(seconds).all():
        raise InputError(f"{path}: {key} is {values!r:.40}, not a list of seconds.")
    return seconds


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=5e-4)


def _is_plausible_tr(seconds: float) -> bool:
    return _MIN_TR <= seconds <= _MAX_TR


def _resolve_repetition_time(
    bold: Path, header: ImageHeader, sidecar: Metadata, raw_sidecar: Metadata, notes: list[str]
) -> float:
    """Return the TR, on which both sidecars and any credible header must agree."""
    sidecar_tr = _read_seconds(sidecar, "RepetitionTime")
    raw_tr = _read_seconds(raw_sidecar, "RepetitionTime")
    tr_and_source = sidecar_tr or raw_tr or (header.time_step and (header.time_step, bold))
    if not tr_and_source:
        raise InputError(
            f"{bold}: neither the header nor a sidecar gives the repetition time. "
            'Put { "RepetitionTime": <seconds> } in a .json file of the same name.'
        )
    tr, source = tr_and_source
    if not _is_plausible_tr(tr):
        raise InputError(
            f"{source}: the repetition time is {tr:g}. Give it in seconds, as RepetitionTime in "
            "the sidecar."
        )
    if raw_tr and not _is_close(tr, raw_tr[0]):
        raise InputError(
            f"{source}: RepetitionTime is {tr:g} s, but {raw_tr[0]:g} s in {raw_tr[1]}. "
            "Correct whichever is wrong."
        )
    if not sidecar_tr:
        origin = "raw data's sidecar" if raw_tr else "image header alone"
        notes.append(f"The repetition time is from the {origin}")
    if header.time_step is None or _is_close(tr, header.time_step):
        return tr
    # fMRIPrep 23.2.0 wrote 1 s; versions to 20.2.7 could label milliseconds as seconds.
    if _is_plausible_tr(header.time_step) and not (sidecar_tr and header.time_step == 1):
        fix = " If the header is, put RepetitionTime in the image's own sidecar."
        raise InputError(
            f"{source}: RepetitionTime is {tr:g} s, but {header.time_step:g} s in the header of "
            f"{bold}. Correct whichever is wrong.{fix if header.time_step == 1 else ''}"
        )
    notes.append(
        f"The header gives a repetition time of {header.time_step:g} s, a known fault of some "
        f"preprocessing versions; the sidecar's {tr:g} s is used"
    )
    return tr


def _read_volume_timing(
    bold: Path, volume_count: int, metadata: Metadata, onset_shift: float | None
) -> Floats:
    """Return the start of each volume, relative to the first."""
    starts = _read_seconds_list(metadata, "VolumeTiming")
    path = metadata["VolumeTiming"][1]
    if len(starts) != volume_count:
        raise InputError(
            f"{path}: VolumeTiming has {len(starts)} entries, but {bold} has {volume_count} "
            "volumes. If volumes were removed from the image, remove the same entries."
        )
    intervals = np.diff(starts)
    if (intervals <= 0).any():
        index = int(np.argmax(intervals <= 0))
        raise InputError(
            f"{path}: VolumeTiming must increase, but entry {index + 2} is {starts[index + 1]:g} "
            f"after {starts[index]:g}."
        )
    if not _is_plausible_tr(interval := float(np.median(intervals))):
        raise InputError(
            f"{path}: VolumeTiming rises in steps of {interval:g}. Give it in seconds."
        )
    if starts[0] != 0 and onset_shift is None:
        raise InputError(
            f"{path}: VolumeTiming starts at {starts[0]:g} s, not 0. Set imaging.onset_shift = 0 "
            f"if onsets count from the first stored volume, or {-starts[0]:g} if they are on the "
            "clock of VolumeTiming."
        )
    return starts - starts[0]


def _validate_nominal_tr(interval: float, metadata: Metadata) -> None:
    """Refuse a RepetitionTime that contradicts the median ``interval`` of VolumeTiming."""
    tr_and_source = _read_seconds(metadata, "RepetitionTime")
    if tr_and_source and not _is_close(tr_and_source[0], interval):
        raise InputError(
            f"{tr_and_source[1]}: RepetitionTime is {tr_and_source[0]:g} s, but VolumeTiming in "
            f"{metadata['VolumeTiming'][1]} rises in steps of {interval:g} s. Remove one of them."
        )


def _compute_mid_acquisition(interval: float, metadata: Metadata) -> tuple[float, str]:
    """Return the seconds from a volume's start to the middle of its acquisition, and their source.

    ``interval`` is the shortest time between the starts of two volumes.
    """
    limit = interval + 1e-3
    if "SliceTiming" in metadata:
        slice_times = _read_seconds_list(metadata, "SliceTiming")
        if len(slice_times) > 1 and 0 <= slice_times.min() < slice_times.max() <= limit:
            return float(slice_times.min() + slice_times.max()) / 2, "SliceTiming"
    for key in _DURATION_KEYS:
        # dcm2niix stores the length of the whole run as AcquisitionDuration.
        if (duration := _read_seconds(metadata, key)) and 0 < duration[0] <= limit:
            return duration[0] / 2, key
    if "VolumeTiming" in metadata and "RepetitionTime" not in metadata:
        raise InputError(
            f"{metadata['VolumeTiming'][1]}: VolumeTiming needs SliceTiming or "
            f"FrameAcquisitionDuration, in seconds and at most {interval:g}."
        )
    if delay := _read_seconds(metadata, "DelayTime"):
        if not 0 <= delay[0] < interval:
            raise InputError(
                f"{delay[1]}: DelayTime is {delay[0]:g}, but it must be at least 0 and less than "
                f"the repetition time of {interval:g} s."
            )
        return round(interval - delay[0], 9) / 2, "DelayTime"
    return round(interval, 9) / 2, "the repetition time"
