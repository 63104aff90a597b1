"""The arrays that compiled code reads and writes.

A model gives the choice rule a few *rule inputs* for each decision. For a softmax these are the
utility of each unchosen option minus that of the chosen one. For a diffusion they are the drift,
boundary, non-decision time and logit of the starting point; for a Gaussian, the mean and SD.

A participant's *slots* are the model's parameters, then the lapse rate, then the feature weights.
"""

from typing import NamedTuple

import numpy as np

from putamen.models.arrays import Floats, Ints
from putamen.models.compilation import jit_allocating

SOFTMAX, WIENER, GAUSSIAN = range(3)
# Flags for what a call of the kernel does at each decision.
PREDICT, UPDATE, RECORD_SIGNALS = 1, 2, 4
# Columns of TrialArrays.codes. CHOSEN is a position among the options.
STATE, CHOSEN, OPTION_COUNT, STARTS_BLOCK, STAGE, FIRST_STATE, FIRST_CHOICE, STATE_COUNT = range(8)
# Columns of TrialArrays.numbers. The model's inputs follow.
OUTCOME, RESPONSE, FIRST_INPUT = range(3)


class TrialArrays(NamedTuple):
    """What a model reads. The first axis of each table is the cohort's decisions."""

    codes: Ints
    options: Ints  # (decisions, positions)
    numbers: Floats
    option_inputs: Floats  # (decisions, positions, inputs)
    constants: Floats  # initial_value, outcome_midpoint, outcome_range and response_mean
    max_state_count: int
    max_option_count: int  # of a state


class KernelBuffers(NamedTuple):
    """What a model writes. Lane 0 holds values, and the other lanes derivatives."""

    parameters: Floats  # (parameters, lanes)
    latents: Floats  # (latent size, lanes)
    option_inputs: Floats  # (inputs, options of a state), for the present decision
    outputs: Floats  # (lanes, rule inputs, decisions)
    signals: Floats  # (signals, decisions)


class RuleArrays(NamedTuple):
    """What the choice rule reads. Decisions are the last axis, so that its loops vectorise."""

    kind: int
    lapse_densities: Floats  # of the observation on a lapse
    is_offered: Floats  # (rule inputs, decisions): 1, or 0 for padding
    features: Floats  # (features, rule inputs, decisions): each weight's effect on the inputs
    lapse_bounds: Floats  # of the uniform distribution of a lapse's response
    responses: Floats  # continuous responses, or response times


class CohortArrays(NamedTuple):
    """A model on a cohort's decisions."""

    offsets: Ints  # each participant's first decision, and the total
    trials: TrialArrays
    rule: RuleArrays
    lanes: Ints  # for each of the model's parameters, the lane of its derivative, or 0
    width: int  # the number of lanes
    latent_size: int
    signal_count: int
    kernel_address: int  # 0 if the model is not compiled
    interpreter_address: int


class RuleBuffers(NamedTuple):
    """The choice rule's inputs and results for one participant. Decisions are the last axis."""

    inputs: Floats  # (rule inputs, decisions)
    input_gradients: Floats  # each log likelihood's derivative by the inputs
    lapse_gradients: Floats
    likelihoods: Floats  # probabilities for a softmax, and else log densities


@jit_allocating
def create_buffers(cohort: CohortArrays) -> tuple[KernelBuffers, RuleBuffers]:
    """Allocate buffers that are large enough for any one participant."""
    length = 1
    for participant in range(cohort.offsets.size - 1):
        length = max(length, cohort.offsets[participant + 1] - cohort.offsets[participant])
    input_count = cohort.rule.is_offered.shape[0]
    kernel_buffers = KernelBuffers(
        np.zeros((cohort.lanes.size, cohort.width)),
        np.zeros((cohort.latent_size, cohort.width)),
        np.zeros((cohort.trials.option_inputs.shape[2], cohort.trials.max_option_count)),
        np.zeros((cohort.width, input_count, length)),
        np.zeros((cohort.signal_count, length)),
    )
    for slot in range(cohort.lanes.size):
        kernel_buffers.parameters[slot, cohort.lanes[slot]] = 1.0
    input_gradients = np.zeros((2, input_count, length))
    by_decision = np.zeros((2, length))
    return kernel_buffers, RuleBuffers(
        input_gradients[0], input_gradients[1], by_decision[0], by_decision[1]
    )
