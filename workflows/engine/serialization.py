"""Step results as data: a JSON tree and NumPy arrays in one ``.npz`` file, without pickle.

Reading such a file runs no code from it. The only classes that it can name are putamen's own
dataclasses and named tuples, and these are rebuilt without calling their constructors.
"""

import dataclasses
import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.writers import write_atomically

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def write_result(path: Path, value: Any) -> None:
    """Write ``value`` to ``path``.

    Parameters
    ----------
    path : Path
        The file to write.
    value : object
        Any nesting of None, strings, numbers, paths, lists, tuples, sets, dicts, NumPy arrays,
        pandas tables, and putamen's dataclasses and named tuples.
        Anything else raises TypeError.
    """
    encoder = _Encoder()
    tree = np.frombuffer(json.dumps(encoder.encode(value)).encode(), np.uint8)
    with write_atomically(path) as partial, partial.open("wb") as file:
        np.savez(file, *encoder.arrays, tree=tree, allow_pickle=False)


def read_result(path: Path) -> Any:
    """Return the value that :func:`write_result` wrote, or raise InputError for any other file."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return _Decoder(arrays).decode(json.loads(arrays["tree"].tobytes()))
    except (ValueError, TypeError, LookupError, ImportError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a step's result ({error}). Delete it, and run the command again."
        ) from error


def _get_field_names(cls: Any) -> list[str] | None:
    """The fields of one of putamen's dataclasses or named tuples; None for anything else."""
    if not isinstance(cls, type) or not cls.__module__.startswith("putamen."):
        return None
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls._fields) if issubclass(cls, tuple) and hasattr(cls, "_fields") else None


class _Encoder:
    """Encodes a value as a JSON scalar or ``[tag, *content]``, and collects its arrays."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return self._encode_array(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Path):
            return ["path", str(value)]
        if value is pd.NA:
            return ["NA"]
        if type(value) in _CONTAINERS.values():
            return [type(value).__name__, *map(self.encode, value)]
        if isinstance(value, dict):
            return ["dict", *map(self.encode, value.items())]
        if (names := _get_field_names(type(value))) is not None:
            fields = {name: getattr(value, name) for name in names}
            return ["record", type(value).__module__, type(value).__name__, self.encode(fields)]
        tag, *parts = _split_pandas_object(value)
        return [tag, *map(self.encode, parts)]

    def _encode_array(self, value: Any) -> list[Any]:
        if value.dtype == object:
            return ["objects", self.encode(value.shape), self.encode(value.ravel().tolist())]
        self.arrays.append(np.asarray(value))
        return ["scalar" if isinstance(value, np.generic) else "array", len(self.arrays) - 1]


def _split_pandas_object(value: Any) -> tuple[Any, ...]:
    """A tag, and the arguments from which ``_BUILDERS[tag]`` rebuilds ``value``."""
    match value:
        case pd.DataFrame():
            return "frame", value.index, value.columns, [item.array for _, item in value.items()]
        case pd.Series():
            return "series", value.array, value.index, value.name
        case pd.RangeIndex():
            return "range", value.start, value.stop, value.step, value.name
        case pd.MultiIndex():
            return "levels", [value.get_level_values(level) for level in range(value.nlevels)]
        case pd.Index():
            return "index", value.array, value.name
        case pd.Categorical():
            return "categorical", value.codes, value.categories, value.ordered
        case pd.api.extensions.ExtensionArray():
            if isinstance(pd.api.types.pandas_dtype(str(value.dtype)), np.dtype):
                return "column", np.asarray(value), str(value.dtype)
            return "column", value.tolist(), str(value.dtype)
    raise TypeError(f"A step's result cannot hold a value of type {type(value).__qualname__}.")


def _build_frame(index: pd.Index, columns: pd.Index, arrays: list[Any]) -> pd.DataFrame:
    series = {number: _build_series(array, None, None) for number, array in enumerate(arrays)}
    frame = pd.DataFrame(series, index=pd.RangeIndex(len(index)))
    return frame.set_axis(index, axis=0).set_axis(columns, axis=1)


def _build_series(array: Any, index: pd.Index | None, name: Any) -> pd.Series:
    return pd.Series(array, index, array.dtype, name)


_BUILDERS: dict[str, Any] = {
    "path": Path,
    "NA": lambda: pd.NA,
    "frame": _build_frame,
    "series": _build_series,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "levels": pd.MultiIndex.from_arrays,
    "index": lambda array, name: pd.Index(array, array.dtype, name=name, tupleize_cols=False),
    "categorical": pd.Categorical.from_codes,
    "column": lambda values, dtype: (
        values if isinstance(values, np.ndarray) else pd.array(values, dtype)
    ),
}


class _Decoder:
    def __init__(self, arrays: Any) -> None:
        self.arrays = arrays

    def decode(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        tag, *parts = map(self.decode, node)
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](parts)
        if tag == "dict":
            return dict(parts)
        if tag in ("array", "scalar"):
            array = self.arrays[f"arr_{parts[0]}"]
            return array[()] if tag == "scalar" else array
        if tag == "objects":
            return np.fromiter(parts[1], object).reshape(parts[0])
        if tag == "record":
            return _build_record(*parts)
        return _BUILDERS[tag](*parts)


def _build_record(module: str, class_name: str, fields: dict[str, Any]) -> Any:
    is_putamen_module = str(module).startswith("putamen.")
    cls = vars(import_module(module))[class_name] if is_putamen_module else None
    if cls is None or _get_field_names(cls) != list(fields):
        raise TypeError(f"{module}.{class_name} is not a putamen dataclass with these fields")
    if issubclass(cls, tuple):
        return tuple.__new__(cls, fields.values())
    record = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record
