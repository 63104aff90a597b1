"""A model's loop in the Python interpreter, callable from compiled code.

It runs a model that numba cannot compile, and repeats a compiled call that raised an exception, so
that the error can name its line.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from putamen.models.base import LearningModel
from putamen.models.errors import ModelError, describe_exception
from putamen.models.kernel.dependencies import find_python_functions
from putamen.models.kernel.finite_differences import run_lanes
from putamen.models.kernel.layout import PREDICT, UPDATE, KernelBuffers, TrialArrays
from putamen.models.kernel.source import (
    compute_latent_size,
    create_trial_loop,
    get_model_functions,
    get_signal_names,
)

_BUFFER_COUNT = len(KernelBuffers._fields)
_CALLBACK_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * (_BUFFER_COUNT + 4))
_get_trial_loop = cache(create_trial_loop)


class Interpreter:
    """Runs ``model`` on ``trials``, and keeps the first exception for :meth:`check_errors`."""

    def __init__(
        self, model: LearningModel, trials: TrialArrays, width: int, rule_input_count: int
    ) -> None:
        self._model = model
        self._trials = trials
        self._width = width
        self._rule_input_count = rule_input_count
        self._error: BaseException | None = None

    @contextmanager
    def check_errors(self) -> Iterator[int]:
        """Yield the address of a callback for compiled code; afterwards raise what it caught."""
        callback = _CALLBACK_TYPE(self._run_from_addresses)
        yield ctypes.cast(callback, ctypes.c_void_p).value or 0
        error = self._error
        self._error = None
        if error:
            raise self._explain(error) if isinstance(error, Exception) else error

    def run_strictly(self, values: np.ndarray, start: int, stop: int, mode: int) -> np.ndarray:
        """Return the rule inputs at the parameter ``values``; any exception is a ModelError."""
        buffers = KernelBuffers(*map(np.zeros, self._get_shapes(stop - start, 1)))
        buffers.parameters[:, 0] = values
        try:
            self._run(buffers, start, stop, mode | PREDICT | UPDATE)
        except Exception as error:
            raise self._explain(error) from error
        return buffers.outputs[0]

    def _get_shapes(self, length: int, width: int) -> list[tuple[int, ...]]:
        model = self._model
        option_count = self._trials.max_option_count
        return [
            (len(model.parameters), width),
            (compute_latent_size(model, self._trials.max_state_count, option_count), width),
            (len(model.option_inputs), option_count),
            (width, self._rule_input_count, length),
            (len(get_signal_names(model)), length),
        ]

    def _run(self, buffers: KernelBuffers, start: int, stop: int, mode: int) -> None:
        with np.errstate(all="ignore"):
            run_lanes(_get_trial_loop(self._model), self._trials, buffers, start, stop, mode)

    def _run_from_addresses(self, *arguments: int) -> int:
        *addresses, length, start, stop, mode = arguments
        if self._error:
            return 0
        try:
            shapes = self._get_shapes(length, self._width)
            arrays = map(_view_address, addresses, shapes, strict=True)
            self._run(KernelBuffers(*arrays), start, stop, mode)
        except ModelError as error:
            self._error = error
            return 0
        except ArithmeticError, ValueError:
            # Compiled code gives NaN or infinity here: these parameters are invalid.
            return 0
        except BaseException as error:
            self._error = error
            return 0
        return 1

    def _explain(self, error: Exception) -> ModelError:
        functions = find_python_functions(get_model_functions(self._model).values())
        filenames = {function.__code__.co_filename for function in functions}
        description = describe_exception(error, filenames)
        if description.startswith(type(error).__name__):
            description += f". {_describe_interface(self._model)}"
        return ModelError(f"model {self._model.name!r}: {description}")


def _view_address(address: int, shape: tuple[int, ...]) -> Any:
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_double)), shape)


def _describe_function(function: Any) -> str:
    if code := getattr(function, "__code__", None):
        return f"{code.co_name} ({code.co_filename}, line {code.co_firstlineno})"
    return repr(function)


def _describe_interface(model: LearningModel) -> str:
    """Return what the loop expects, for an exception that it raised outside the model's code."""
    signatures = {
        "Softmax": "(parameters, state, trial, option) and return one number",
        "Wiener": "(parameters, state, trial) and return drift, boundary, non_decision_time",
        "Gaussian": "(parameters, state, trial) and return mean, sd",
    }
    predict = _describe_function(model.choice_rule.predict)
    text = f"{predict} must take {signatures[type(model.choice_rule).__name__]}"
    if model.update:
        names = [name for name, signal in model.own_signals.items() if not signal.compute]
        text += f"; {_describe_function(model.update)} must take (parameters, state, trial)"
        text += f" and return {', '.join(names) or 'nothing'}"
    return text
