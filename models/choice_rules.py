"""From rule inputs to each observation's likelihood and its derivatives, and to random draws.

Given the inputs, decisions are independent. Each function takes the ``count`` decisions from
``start`` on, in loops that the compiler can vectorise.
"""

import math

import numpy as np

from putamen.models.arrays import Floats
from putamen.models.autodiff import create_variable, get_lane
from putamen.models.compilation import jit_inline, jit_nonallocating
from putamen.models.kernel.layout import (
    CHOSEN,
    GAUSSIAN,
    OPTION_COUNT,
    RESPONSE,
    SOFTMAX,
    WIENER,
    CohortArrays,
    RuleBuffers,
)
from putamen.models.wiener import (
    compute_absorption_probability,
    compute_log_density,
    draw_first_passage,
)

_PRODUCT_LENGTH = 192
_LOG_2 = math.log(2)
_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(12))


@jit_inline
def compute_clipped_exp(x: float) -> float:
    """Return the exponential of ``x`` clipped to [-100, 600], to 13 digits. NaN stays NaN.

    Unlike the C library's function, this one vectorises, which saves a sixth of a fit's time.
    It is a power of two, written into a float's exponent, times a Taylor series.
    """
    x = -100.0 if x < -100.0 else x
    x = 600.0 if x > 600.0 else x
    exponent = np.rint(x / _LOG_2)
    remainder = x - exponent * _LOG_2
    even = 0.0
    odd = 0.0
    for power in range(10, -1, -2):
        even = even * (remainder * remainder) + _TAYLOR_COEFFICIENTS[power]
        odd = odd * (remainder * remainder) + _TAYLOR_COEFFICIENTS[power + 1]
    biased_exponent = np.float64(exponent + (2.0**52 + 1023)).view(np.int64)
    return (even + remainder * odd) * np.int64(biased_exponent << 52).view(np.float64)


@jit_inline
def _evaluate_softmax(
    cohort: CohortArrays, start: int, count: int, lapse: float, buffers: RuleBuffers
) -> None:
    chance = cohort.rule.lapse_densities[start:]
    probabilities = buffers.likelihoods
    lapse_gradients = buffers.lapse_gradients
    # Until the last loop, `input_gradients` holds each option's odds against the chosen one.
    factors = buffers.inputs[0]
    for i in range(count):
        probabilities[i] = 1.0
    for row in range(buffers.inputs.shape[0]):
        differences = buffers.inputs[row]
        odds = buffers.input_gradients[row]
        is_offered = cohort.rule.is_offered[row, start:]
        for i in range(count):
            odds[i] = is_offered[i] * compute_clipped_exp(differences[i])
            probabilities[i] += odds[i]
    for i in range(count):
        softmax = 1 / probabilities[i]
        probabilities[i] = (1 - lapse) * softmax + lapse * chance[i]
        inverse = 1 / max(probabilities[i], 1e-100)
        factors[i] = -softmax * ((1 - lapse) * softmax * inverse if lapse > 0 else 1.0)
        lapse_gradients[i] = (chance[i] - softmax) * inverse
    for row in range(buffers.inputs.shape[0]):
        odds = buffers.input_gradients[row]
        for i in range(count):
            odds[i] *= factors[i]


@jit_inline
def _mix_lapses(
    log_density: float, lapse: float, lapse_density: float, buffers: RuleBuffers, i: int
) -> None:
    """Write the mixture's log density, and scale the derivatives by the model's responsibility."""
    density = math.exp(log_density)
    mixture = (1 - lapse) * density + lapse * lapse_density
    buffers.lapse_gradients[i] = (lapse_density - density) / max(mixture, 1e-100)
    buffers.likelihoods[i] = log_density
    if lapse > 0:
        buffers.likelihoods[i] = math.log(mixture)
        for row in range(buffers.input_gradients.shape[0]):
            buffers.input_gradients[row, i] *= (1 - lapse) * density / mixture


@jit_inline
def _evaluate_wiener(cohort: CohortArrays, t: int, buffers: RuleBuffers, i: int) -> float:
    """Return the log density of a choice and its time, or without a time, of the choice alone."""
    sign = 1.0 - 2 * cohort.trials.codes[t, CHOSEN]
    drift = sign * create_variable(buffers.inputs[0, i], 1, 8)
    boundary = create_variable(buffers.inputs[1, i], 2, 8)
    time = cohort.rule.responses[t] - create_variable(buffers.inputs[2, i], 3, 8)
    start = 1 / (1 + math.exp(-sign * create_variable(buffers.inputs[3, i], 4, 8)))
    if math.isnan(cohort.rule.responses[t]):
        log_density = math.log(compute_absorption_probability(drift, boundary, start))
    elif time <= 0:
        log_density = -math.inf
    else:
        log_density = compute_log_density(time, drift, boundary, start)
    for row in range(4):
        buffers.input_gradients[row, i] = get_lane(log_density, row + 1)
    return get_lane(log_density, 0) if boundary > 0 else math.nan


@jit_inline
def _evaluate_gaussian(cohort: CohortArrays, t: int, buffers: RuleBuffers, i: int) -> float:
    """Return the log density of a response; a missing one has a density of 1."""
    response = cohort.rule.responses[t]
    if math.isnan(response):
        buffers.input_gradients[0, i] = buffers.input_gradients[1, i] = 0.0
        return 0.0
    sd = buffers.inputs[1, i]
    score = (response - buffers.inputs[0, i]) / sd
    buffers.input_gradients[0, i] = score / sd
    buffers.input_gradients[1, i] = (score * score - 1) / sd
    return -0.5 * score * score - math.log(sd * math.sqrt(2 * math.pi))


@jit_nonallocating
def evaluate_rule(
    cohort: CohortArrays, start: int, count: int, lapse: float, buffers: RuleBuffers
) -> None:
    """Fill ``buffers`` from its ``inputs``, which a softmax overwrites."""
    if cohort.rule.kind == SOFTMAX:
        _evaluate_softmax(cohort, start, count, lapse, buffers)
        return
    for i in range(count):
        if cohort.rule.kind == WIENER:
            log_density = _evaluate_wiener(cohort, start + i, buffers, i)
        else:
            log_density = _evaluate_gaussian(cohort, start + i, buffers, i)
        _mix_lapses(log_density, lapse, cohort.rule.lapse_densities[start + i], buffers, i)


@jit_nonallocating
def sum_log_likelihoods(kind: int, likelihoods: Floats) -> float:
    """Return the total. One logarithm serves many probabilities, barring underflow."""
    total = 0.0
    if kind != SOFTMAX:
        for i in range(likelihoods.size):
            total += likelihoods[i]
        return total
    for start in range(0, likelihoods.size, _PRODUCT_LENGTH):
        batch = likelihoods[start : start + _PRODUCT_LENGTH]
        product = 1.0
        for i in range(batch.size):
            product *= batch[i]
        if product > 1e-300:
            total += math.log(product)
        else:
            for i in range(batch.size):
                total += math.log(batch[i])
    return total


@jit_inline
def _draw_softmax(
    cohort: CohortArrays, t: int, lapse: float, differences: Floats, rng: np.random.Generator
) -> int:
    reference = cohort.trials.codes[t, CHOSEN]
    option_count = cohort.trials.codes[t, OPTION_COUNT]
    largest = 0.0
    for row in range(option_count - 1):
        largest = max(largest, differences[row])
    total = math.exp(-largest)
    for row in range(option_count - 1):
        differences[row] = math.exp(differences[row] - largest)
        total += differences[row]
    remainder = rng.random()
    for row in range(option_count - 1):
        remainder -= (1 - lapse) * differences[row] / total + lapse / option_count
        if remainder < 0:
            return row + (row >= reference)
    return reference


@jit_inline
def draw_observation(
    cohort: CohortArrays, t: int, lapse: float, inputs: Floats, rng: np.random.Generator
) -> tuple[int, float]:
    """Return a chosen position and a response for decision ``t``, given its rule ``inputs``."""
    if cohort.rule.kind == SOFTMAX:
        return _draw_softmax(cohort, t, lapse, inputs, rng), cohort.trials.numbers[t, RESPONSE]
    if rng.random() < lapse:
        position = int(rng.random() * cohort.trials.codes[t, OPTION_COUNT])
        lower = cohort.rule.lapse_bounds[0]
        return position, lower + (cohort.rule.lapse_bounds[1] - lower) * rng.random()
    if cohort.rule.kind == GAUSSIAN:
        return 0, inputs[0] + inputs[1] * rng.standard_normal()
    start = 1 / (1 + math.exp(-inputs[3]))
    is_upper, time = draw_first_passage(inputs[0], inputs[1], start, rng)
    return 0 if is_upper else 1, inputs[2] + time
