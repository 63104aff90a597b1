"""Derivatives by forward differences, for a model that cannot run on dual numbers."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from putamen.models.kernel.layout import PREDICT, RECORD_SIGNALS, KernelBuffers, TrialArrays

_RELATIVE_STEP = 1e-7
_MIN_MAGNITUDE = 0.01


@register_jitable
def _choose_step(buffers: KernelBuffers, lane: int) -> float:
    """Return a step that points inwards from 0 and from 1, the usual bounds; 0 if unused."""
    for slot in range(buffers.parameters.shape[0]):
        if buffers.parameters[slot, lane] != 0:
            value = buffers.parameters[slot, 0]
            step = _RELATIVE_STEP * max(abs(value), _MIN_MAGNITUDE)
            return -step if value > _MIN_MAGNITUDE else step
    return 0.0


def run_lanes(
    run_trials: Any, trials: TrialArrays, buffers: KernelBuffers, start: int, stop: int, mode: int
) -> None:
    """Run the model at its parameters, and once more for each lane with a parameter displaced."""
    for lane in range(buffers.outputs.shape[0]):
        step = _choose_step(buffers, lane) if lane else 0.0
        if lane and step == 0:
            continue
        values = buffers.parameters[:, 0] + step * buffers.parameters[:, lane]
        latents = np.ascontiguousarray(buffers.latents[:, lane])
        outputs = buffers.outputs[lane : lane + 1]
        lane_mode = mode & ~RECORD_SIGNALS if lane else mode
        option_inputs = buffers.option_inputs
        run_trials(
            trials, values, latents, option_inputs, outputs, buffers.signals, start, stop, lane_mode
        )
        for index in range(latents.size):
            buffers.latents[index, lane] = latents[index]
        if lane and mode & PREDICT:
            for row in range(outputs.shape[1]):
                for i in range(stop - start):
                    outputs[0, row, i] = (outputs[0, row, i] - buffers.outputs[0, row, i]) / step
