"""Compilation of a model's loop, on dual numbers if possible and else on floats."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Literal

from numba import cfunc, float64, int64, types
from numba.extending import register_jitable

from putamen.models.autodiff import view_as_duals
from putamen.models.base import LearningModel
from putamen.models.compilation import compile_cached
from putamen.models.kernel.dependencies import (
    FunctionCopier,
    find_python_functions,
    hash_dependencies,
)
from putamen.models.kernel.finite_differences import run_lanes
from putamen.models.kernel.layout import KernelBuffers, TrialArrays
from putamen.models.kernel.source import (
    create_trial_loop,
    generate_source,
    get_model_functions,
    get_tuple_fields,
)

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}


def _get_array_type(dtype: Any, dimension_count: int, *, readonly: bool = False) -> Any:
    return types.Array(dtype, dimension_count, "C", readonly=readonly)


_TRIAL_FIELD_TYPES = [
    _get_array_type(dtype, dimension_count, readonly=True)
    for dtype, dimension_count in ((int64, 2), (int64, 2), (float64, 2), (float64, 3), (float64, 1))
]
_SIGNATURE = int64(
    types.NamedTuple([*_TRIAL_FIELD_TYPES, int64, int64], TrialArrays),
    types.NamedTuple([_get_array_type(float64, n) for n in (2, 2, 2, 3, 2)], KernelBuffers),
    int64,
    int64,
    int64,
)
# Each model's entry point is a copy of a function below, with its own value of these globals.
WIDTH = 1
run_trials: Any = None


def _enter_dual_loop(
    trials: TrialArrays, buffers: KernelBuffers, start: int, stop: int, mode: int
) -> int:
    values = view_as_duals(buffers.parameters, WIDTH)
    latents = view_as_duals(buffers.latents, WIDTH)
    option_inputs, outputs, signals = buffers[2:]
    try:
        run_trials(trials, values, latents, option_inputs, outputs, signals, start, stop, mode)
    except Exception:
        return 0
    return 1


def _enter_float_loop(
    trials: TrialArrays, buffers: KernelBuffers, start: int, stop: int, mode: int
) -> int:
    try:
        run_lanes(run_trials, trials, buffers, start, stop, mode)
    except Exception:
        return 0
    return 1


@dataclass(frozen=True)
class Kernel:
    """A compiled model, and if it does not run on dual numbers, the reason."""

    method: Literal["dual", "finite_difference", "interpreted"]
    function: Any = None
    reason: str = ""

    @property
    def address(self) -> int:
        """Of a C function that returns 1, or 0 if the model raised an exception."""
        return self.function.address if self.function else 0


_KERNELS: dict[str, Kernel] = {}
_INLINE_OPTIONS = {"no_cfunc_wrapper": True, "forceinline": True, **_OPTIONS}
register_jitable(**_INLINE_OPTIONS)(run_lanes)


def _compile_entry_point(
    model: LearningModel, entry_point: Callable[..., int], width: int, is_binary: bool, digest: str
) -> Any:
    loop = create_trial_loop(model, width, is_binary)
    copier = FunctionCopier(register_jitable(boundscheck=True, **_INLINE_OPTIONS))
    for name, function in get_model_functions(model).items():
        loop.__globals__[name] = copier.copy_value(function)
    register_jitable(**_INLINE_OPTIONS)(loop)
    copy = FunctionType(entry_point.__code__, globals() | {"run_trials": loop, "WIDTH": width})
    # numba names its cache file, and the compiled symbol, after the function.
    copy.__qualname__ = f"{entry_point.__name__}_{digest}"
    uses_heap = entry_point is _enter_float_loop
    with warnings.catch_warnings(action="ignore"):
        return compile_cached(_SIGNATURE, compiler=cfunc, _nrt=uses_heap, **_OPTIONS)(copy)


def _locate_failure(model: LearningModel, error: Exception) -> str:
    """Return the first line of the model's source that numba's message names."""
    functions = find_python_functions(get_model_functions(model).values())
    filenames = {function.__code__.co_filename for function in functions}
    for filename, line_number in re.findall(r" at (\S.*?) \((\d+)\)", str(error)):
        if filename in filenames:
            return f"{filename}, line {line_number}"
    return type(error).__name__


def _compile_best_method(model: LearningModel, width: int, is_binary: bool, digest: str) -> Kernel:
    # numba reports unsupported code by exceptions of many unrelated types.
    try:
        return Kernel(
            "dual", _compile_entry_point(model, _enter_dual_loop, width, is_binary, digest)
        )
    except Exception as error:
        reason = _locate_failure(model, error)
    try:
        function = _compile_entry_point(model, _enter_float_loop, 1, is_binary, digest)
    except Exception as error:
        return Kernel("interpreted", reason=_locate_failure(model, error))
    return Kernel("finite_difference", function, reason)


def compile_kernel(model: LearningModel, width: int, is_binary: bool) -> Kernel:
    """Compile ``model`` with ``width - 1`` derivatives, or load it from the disk cache."""
    context = (generate_source(model), get_tuple_fields(model), width, is_binary)
    digest = hash_dependencies(get_model_functions(model).values(), context)
    if digest not in _KERNELS:
        _KERNELS[digest] = _compile_best_method(model, width, is_binary, digest)
    return _KERNELS[digest]
