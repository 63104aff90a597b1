"""Compiled passes over participants' decisions, which serve every model.

They reach the model's kernel by its address, so they are compiled once.
"""

import math
from typing import Any

from llvmlite import ir
from numba import int64
from numba.extending import intrinsic

from putamen.models.arrays import Floats
from putamen.models.choice_rules import evaluate_rule
from putamen.models.compilation import jit_entry_point, jit_inline, jit_nonallocating
from putamen.models.kernel.layout import (
    PREDICT,
    RECORD_SIGNALS,
    SOFTMAX,
    UPDATE,
    CohortArrays,
    KernelBuffers,
    RuleBuffers,
    create_buffers,
)


@intrinsic
def _call_address(typing_context: Any, address_type: Any, arguments_type: Any) -> Any:
    """Call the C function at an address with a tuple of arguments; it returns an integer."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        arguments = [builder.extract_value(operands[1], i) for i in range(len(arguments_type))]
        function_type = ir.FunctionType(ir.IntType(64), [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(operands[0], function_type.as_pointer()), arguments)

    return int64(address_type, arguments_type), generate


@jit_nonallocating
def run_kernel(
    cohort: CohortArrays, buffers: KernelBuffers, start: int, stop: int, mode: int
) -> bool:
    """Run the model from decision ``start`` to ``stop``; False if it raised an exception."""
    arguments = (cohort.trials, buffers, start, stop, mode)
    if cohort.kernel_address and _call_address(cohort.kernel_address, arguments):
        return True
    addresses = (
        buffers.parameters.ctypes.data,
        buffers.latents.ctypes.data,
        buffers.option_inputs.ctypes.data,
        buffers.outputs.ctypes.data,
        buffers.signals.ctypes.data,
    )
    extent = (buffers.outputs.shape[2], start, stop, mode)
    return _call_address(cohort.interpreter_address, addresses + extent) != 0


@jit_inline
def get_decision_range(cohort: CohortArrays, participant: int) -> tuple[int, int]:
    """Return the participant's first decision and their number of decisions."""
    # An index that is known not to be negative needs no wraparound test.
    start = max(cohort.offsets[participant], 0)
    return start, cohort.offsets[participant + 1] - start


@jit_inline
def set_parameters(buffers: KernelBuffers, slots: Floats) -> None:
    for slot in range(buffers.parameters.shape[0]):
        buffers.parameters[slot, 0] = slots[slot]


@jit_nonallocating
def fill_rule_inputs(
    cohort: CohortArrays, start: int, count: int, slots: Floats, outputs: Floats, inputs: Floats
) -> None:
    """Fill ``inputs`` with the model's ``outputs`` plus the weighted features."""
    features = cohort.rule.features
    for row in range(inputs.shape[0]):
        target = inputs[row]
        source = outputs[row]
        for i in range(count):
            target[i] = source[i]
        for feature in range(features.shape[0]):
            weight = slots[cohort.lanes.size + 1 + feature]
            values = features[feature, row, start:]
            for i in range(count):
                target[i] += weight * values[i]


@jit_inline
def _record_participant(
    cohort: CohortArrays,
    participant: int,
    slots: Floats,
    mode: int,
    buffers: tuple[KernelBuffers, RuleBuffers],
    series: Floats,
) -> None:
    kernel_buffers, rule_buffers = buffers
    start, count = get_decision_range(cohort, participant)
    set_parameters(kernel_buffers, slots)
    if not run_kernel(cohort, kernel_buffers, start, start + count, mode):
        return
    fill_rule_inputs(cohort, start, count, slots, kernel_buffers.outputs[0], rule_buffers.inputs)
    evaluate_rule(cohort, start, count, slots[cohort.lanes.size], rule_buffers)
    for i in range(count):
        likelihood = rule_buffers.likelihoods[i]
        series[0, start + i] = math.log(likelihood) if cohort.rule.kind == SOFTMAX else likelihood
        for row in range(1, series.shape[0]):
            series[row, start + i] = kernel_buffers.signals[row - 1, i]


@jit_entry_point
def record_cohort(cohort: CohortArrays, slots: Floats, series: Floats) -> None:
    """Fill ``series`` with each decision's log likelihood and, in any further rows, its signals.

    ``slots`` has shape (participants, slots), and ``series`` (1 or 1 + signals, decisions).
    """
    buffers = create_buffers(cohort)
    mode = PREDICT | UPDATE | (RECORD_SIGNALS if series.shape[0] > 1 else 0)
    for participant in range(slots.shape[0]):
        _record_participant(cohort, participant, slots[participant], mode, buffers, series)
