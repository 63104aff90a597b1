"""A run's nuisance regressors: chosen confounds, one high-pass, and spikes for bad volumes."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import filter as glob_filter
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.bids.confound_table import FD, MOTION, ConfoundTable, normalize_confound_name
from putamen.pipeline.bids.displacement import compute_displacement, has_variation
from putamen.pipeline.bids.layout import read_json
from putamen.pipeline.bids.timing import Metadata
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.cells import get_natural_sort_key

_EXPANSIONS = ("_derivative1", "_power2", "_derivative1_power2")
STRATEGIES: Mapping[str, tuple[str, ...]] = {
    "none": (),
    "motion": MOTION,
    "motion12": tuple(name + part for part in ("", "_derivative1") for name in MOTION),
    "motion24": tuple(name + part for part in ("", *_EXPANSIONS) for name in MOTION),
    "wm_csf": ("white_matter", "csf"),
    "global": ("global_signal",),
    "acompcor": ("a_comp_cor_*",),
    "tcompcor": ("t_comp_cor_*",),
    "aroma": ("aroma_motion_*",),
    "motion_outliers": ("motion_outlier*",),
}
N_COMPONENTS = 6
FMRIPREP_CUTOFF = 128.0
# Families whose number of columns varies by run, and may be zero.
_COSINES = "cosine"
_NON_STEADY = "non_steady_state"
_OUTLIERS = "motion_outlier"
_DRIFT = re.compile(r"cosine_?\d+", re.IGNORECASE)
_OPEN_ENDED = (_COSINES, _NON_STEADY, _OUTLIERS, "aroma_motion")


@dataclass(frozen=True)
class Confounds:
    """A run's nuisance regressors and motion.

    Attributes
    ----------
    regressors : DataFrame of shape (n_volumes, n_regressors)
    framewise_displacement : ndarray of shape (n_volumes,) or None
        In millimetres; None if unknown.
    non_steady, motion_outliers : bool ndarray of shape (n_volumes,)
        The volumes that are censored for each reason. No volume is in both.
    has_generated_cosines : bool
        Whether the drift terms were computed here, and not read from the table.
    absent : list of str
        The default confounds that the table lacks.
    constant_motion : list of str
        The motion parameters with zero variance.
    motion_checksum : int or None
        A CRC-32 of the other motion parameters.
    """

    regressors: pd.DataFrame
    framewise_displacement: Floats | None
    non_steady: Mask
    motion_outliers: Mask
    has_generated_cosines: bool
    absent: list[str]
    constant_motion: list[str]
    motion_checksum: int | None


def is_drift(name: str) -> bool:
    """Return whether a column is a drift term, as cosine01 is and cosine_similarity is not."""
    return bool(_DRIFT.fullmatch(name))


def build_cosine_drifts(
    n_volumes: int, tr: float, cutoff: float, times: Floats | None = None
) -> dict[str, Floats]:
    """Build the discrete cosine basis of a high-pass filter, without the constant.

    Parameters
    ----------
    n_volumes : int
    tr : float
        The repetition time in seconds.
    cutoff : float
        The shortest period to include, in seconds.
    times : ndarray of shape (n_volumes,), optional
        The volumes' times in seconds, if they are not ``tr`` apart.

    Returns
    -------
    dict of str to ndarray of shape (n_volumes,)
        The regressors ``cosine00``, ``cosine01`` and so on, by increasing frequency.
    """
    positions = np.arange(n_volumes) if times is None else (times - times[0]) / tr
    length = positions[-1] + 1
    order = min(n_volumes - 1, int(2 * length * tr / cutoff))
    phases = np.pi * (positions + 0.5) / length
    scale = np.sqrt(2 / n_volumes)
    return {f"cosine{k:02d}": scale * np.cos((k + 1) * phases) for k in range(order)}


def load_confounds(
    path: Path | None,
    bold: Path,
    volume_count: int,
    tr: float,
    imaging: ImagingSection,
    *,
    times: Floats | None = None,
    uncovered: Mask | None = None,
    read_metadata: Callable[[], Metadata] | None = None,
) -> Confounds:
    """Build a run's nuisance regressors.

    Parameters
    ----------
    path : Path or None
        The confounds table, if there is one.
    bold : Path
        The image, for error messages.
    volume_count : int
        The number of volumes.
    tr : float
        The repetition time in seconds.
    imaging : ImagingSection
    times : ndarray of shape (volume_count,), optional
        The volumes' seconds, if they are not ``tr`` apart.
    uncovered : bool ndarray of shape (volume_count,), optional
        Further volumes to censor.
    read_metadata : callable, optional
        Returns the table's metadata when it is needed. By default, reads the JSON beside it.

    Returns
    -------
    Confounds
    """
    read_metadata = read_metadata or partial(_read_sidecar, path)
    table = ConfoundTable(path) if path else None
    header_names = table.header_names if table else {}
    names, absent = _resolve_confound_names(header_names, imaging.confounds, path, read_metadata)
    if absent and "confounds" in imaging.model_fields_set:
        raise InputError(_format_absent_error(absent, header_names, path, bold))
    prefixed_names = [name for name in header_names if name.startswith((_COSINES, _NON_STEADY))]
    cosines = list(filter(is_drift, prefixed_names))
    automatic_names = [*cosines, *(name for name in prefixed_names if name.startswith(_NON_STEADY))]
    required_names = [
        name if name in header_names else _get_base_name(name)
        for name in (*names, *automatic_names)
    ]
    if FD in header_names:
        required_names.append(FD)
    columns = table.read_columns(required_names, bold, volume_count) if table else {}

    displacement = (
        _read_displacement(table, columns, bold, volume_count, read_metadata) if table else None
    )
    non_steady = _find_flagged_volumes(columns, _NON_STEADY, volume_count)
    motion_outliers = _find_flagged_volumes(columns, _OUTLIERS, volume_count)
    if imaging.censor_fd is not None:
        if FD not in header_names and not set(MOTION) <= set(header_names):
            raise InputError(
                f"{path or bold}: imaging.censor_fd needs a confounds table with {FD} or the six "
                "motion parameters."
            )
        if displacement is not None:
            motion_outliers |= displacement > imaging.censor_fd
    motion_outliers &= ~non_steady

    selected_names = [
        name for name in names if name not in automatic_names and not name.startswith(_OUTLIERS)
    ]
    regressor_columns = {name: _compute_column(columns, name) for name in selected_names}
    has_generated_cosines = not cosines or imaging.high_pass != FMRIPREP_CUTOFF
    if cosines and has_generated_cosines and any("comp_cor" in name for name in selected_names):
        raise InputError(
            f"imaging.high_pass is {imaging.high_pass:g} s, but CompCor confounds hold only with "
            f"the table's own {FMRIPREP_CUTOFF:g} s cosines. Drop one of the two settings."
        )
    if has_generated_cosines:
        regressor_columns |= build_cosine_drifts(volume_count, tr, imaging.high_pass, times)
    else:
        regressor_columns |= {name: columns[name] for name in cosines}
    censored = non_steady | motion_outliers | (False if uncovered is None else uncovered)
    regressors = _build_regressors(regressor_columns, censored, path)
    motion = _summarise_motion(columns)
    return Confounds(
        regressors,
        displacement,
        non_steady,
        motion_outliers,
        has_generated_cosines,
        absent,
        *motion,
    )


def _read_sidecar(path: Path | None) -> Metadata:
    if path is None or not (sidecar := path.with_suffix(".json")).exists():
        return {}
    return {key: (value, sidecar) for key, value in read_json(sidecar).items()}


def _read_displacement(
    table: ConfoundTable,
    columns: dict[str, Floats],
    bold: Path,
    volume_count: int,
    read_metadata: Callable[[], Metadata],
) -> Floats | None:
    """Return the table's displacement or else compute it, adding the motion to ``columns``.

    A column of zeros or n/a is a placeholder, not a measurement. None means unknown.
    """
    if FD in columns and (columns[FD] > 0).any():
        return columns[FD]
    if not set(MOTION) <= set(table.header_names):
        return None
    if missing := [name for name in MOTION if name not in columns]:
        columns |= table.read_columns(missing, bold, volume_count)
    if not any(has_variation(columns[name]) for name in MOTION):
        return None
    return compute_displacement(columns, read_metadata(), table.path)


def _summarise_motion(columns: Mapping[str, Floats]) -> tuple[list[str], int | None]:
    """Return the constant motion parameters, and a checksum of the others if there are any."""
    names = [name for name in MOTION if name in columns]
    constant = [name for name in names if not has_variation(columns[name])]
    content = b"".join(columns[name].tobytes() for name in names if name not in constant)
    return constant, zlib.crc32(content) if content else None


def _get_base_name(name: str) -> str:
    return name.removesuffix("_power2").removesuffix("_derivative1")


def _resolve_confound_names(
    header_names: Mapping[str, str],
    requested: Iterable[str],
    path: Path | None,
    read_metadata: Callable[[], Metadata],
) -> tuple[list[str], list[str]]:
    """Expand strategies, names and globs to columns; also return those that match nothing."""
    names = []
    absent = []
    for item in requested:
        name = item if item in header_names else normalize_confound_name(item)
        for pattern in STRATEGIES.get(item.casefold(), (name,)):
            if pattern in header_names or _get_base_name(pattern) in header_names:
                matches = [pattern]
            else:
                matches = sorted(_match_columns(header_names, pattern), key=get_natural_sort_key)
            if path and item.casefold() == "acompcor":
                matches = _select_combined_components(matches, header_names, read_metadata(), path)
            if item.casefold() in ("acompcor", "tcompcor"):
                matches = matches[:N_COMPONENTS]
            names += matches
            if not matches and not (path and pattern.startswith(_OPEN_ENDED)):
                absent.append(pattern)
    return list(dict.fromkeys(names)), absent


def _match_columns(header_names: Mapping[str, str], pattern: str) -> list[str]:
    """Return the columns whose normalized or original name matches the glob ``pattern``."""
    matches = set(glob_filter([*header_names, *header_names.values()], pattern))
    return [
        name for name, original in header_names.items() if name in matches or original in matches
    ]


def _select_combined_components(
    components: list[str], header_names: Iterable[str], metadata: Metadata, path: Path
) -> list[str]:
    """Return the anatomical components of the combined CSF and white-matter mask.

    From fMRIPrep 1.4 to 20.2, the components of three masks were all named a_comp_cor, with
    those of CSF first. Earlier versions wrote only six, and later ones name the others apart.
    """
    masks = {
        normalize_confound_name(name): str(entry["Mask"]).casefold()
        for name, (entry, _) in metadata.items()
        if isinstance(entry, dict) and "Mask" in entry
    }
    if combined := [name for name in components if masks.get(name) == "combined"]:
        return combined
    has_mask_prefixes = any(
        name.casefold().startswith(("c_comp", "w_comp")) for name in header_names
    )
    is_described = any(name in masks for name in components)
    if not is_described and (has_mask_prefixes or len(components) <= N_COMPONENTS):
        return components
    raise InputError(
        f"{path}: acompcor needs the components of the combined mask, but "
        f"{path.with_suffix('.json').name} is missing or gives that Mask to none of the "
        f"{len(components)} a_comp_cor columns; the first may be from CSF alone. Restore "
        "fMRIPrep's sidecar, or name the columns in imaging.confounds."
    )


def _format_absent_error(
    absent: list[str], header_names: Iterable[str], path: Path | None, bold: Path
) -> str:
    if path is None:
        return (
            f"{bold}: imaging.confounds asks for {format_truncated_list(absent)}, but the run has "
            "no desc-confounds_timeseries.tsv. Add the table, or give confounds = []."
        )
    needs_compcor = any("comp_cor" in name for name in absent)
    level_advice = " fMRIPrep writes CompCor only with --level full." if needs_compcor else ""
    return (
        f"{path}: imaging.confounds asks for {format_truncated_list(absent)}, which the table "
        f"lacks.{suggest_name(absent[0], [*STRATEGIES, *header_names])} Name its columns, or any "
        f"of {', '.join(STRATEGIES)}.{level_advice}"
    )


def _compute_column(columns: Mapping[str, Floats], name: str) -> Floats:
    """Return the table's column, or else the derivative or square that ``name`` describes."""
    if name in columns:
        return columns[name]
    values = columns[_get_base_name(name)]
    values = np.diff(values, prepend=np.nan) if "_derivative1" in name else values
    return values**2 if name.endswith("_power2") else values


def _find_flagged_volumes(columns: Mapping[str, Floats], family: str, volume_count: int) -> Mask:
    flags = [values > 0 for name, values in columns.items() if name.startswith(family)]
    return np.any(flags, axis=0) if flags else np.zeros(volume_count, bool)


def _build_regressors(
    columns: Mapping[str, Floats], censored: Mask, path: Path | None
) -> pd.DataFrame:
    """Impute missing values, drop constant and duplicate columns, and add the spike regressors."""
    names = list(columns)
    values = np.array(list(columns.values())).reshape(-1, len(censored))
    if (is_missing := ~np.isfinite(values)).any():
        # A derivative is undefined at the first volume, and censored volumes do not affect the fit.
        if len(invalid_cells := np.argwhere(is_missing[:, 1:] & ~censored[1:])):
            column, volume = invalid_cells[0]
            raise InputError(
                f"{path}: {names[column]} has no value for volume {volume + 2} of {len(censored)}. "
                "Correct the cell, or leave the column out of imaging.confounds."
            )
        sums = np.where(is_missing, 0, values).sum(axis=1)
        means = sums / np.maximum((~is_missing).sum(axis=1), 1)
        values = np.where(is_missing, means[:, None], values)
    uncensored = values.compress(~censored, axis=1) if not censored.all() else values
    distinct: dict[bytes, int] = {}
    for index in np.flatnonzero(np.ptp(uncensored, axis=1) > 1e-12 * np.abs(values.mean(axis=1))):
        distinct.setdefault(uncensored[index].tobytes(), int(index))
    indices = list(distinct.values())
    volumes = np.flatnonzero(censored)
    spikes = volumes[:, None] == np.arange(len(censored))
    labels = _get_column_index(
        *(names[index] for index in indices), *(f"spike{volume:04d}" for volume in volumes)
    )
    return pd.DataFrame(np.vstack([values[indices], spikes]).T, columns=labels.view())


@lru_cache(maxsize=64)
def _get_column_index(*names: str) -> pd.Index:
    """Return a cached index, as most runs have the same columns and it is slow to build."""
    return pd.Index(list(names))
