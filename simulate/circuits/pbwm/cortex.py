"""Posterior cortex, which maps the stimulus, the cue and the exposed stripes to a response."""

from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats, Mask
from putamen.simulate.circuits.neuron import (
    CLAMPED,
    add_projection,
    compute_projection_scale,
    enhance_contrast,
    step_layer,
    update_weights,
)
from putamen.simulate.circuits.pbwm.settings import Settings

_TOP_DOWN_SCALE = 0.15


class CorticalLayer(NamedTuple):
    """The state of a layer. Every field has shape (n_units,).

    Attributes
    ----------
    rates, minus_rates : ndarray
        Firing rates now and at the end of the minus phase.
    excitation, input_excitation : ndarray
        Total excitation, and the part that comes from the input layer.
    """

    rates: Floats
    minus_rates: Floats
    excitation: Floats
    input_excitation: Floats


class Projection(NamedTuple):
    """Linear weights and their contrast-enhanced values, shape (n_senders, n_receivers)."""

    weights: Floats
    effective_weights: Floats


class Cortex(NamedTuple):
    """The state and weights of posterior cortex.

    Attributes
    ----------
    inputs : ndarray, shape (n_inputs,)
        Clamped input rates.
    hidden_gains, direct_gains : ndarray, shape (n_inputs,)
        Relative contribution of each input to the excitation of the hidden and the output layer.
    hidden, output : CorticalLayer
        Layer states.
    to_hidden, to_output : Projection
        Weights from the inputs.
    reciprocal : Projection
        Symmetric weights between the layers, shape (n_outputs, n_hidden).
    hidden_scale : float
        Scale of the projection from the hidden to the output layer.
    """

    inputs: Floats
    hidden_gains: Floats
    direct_gains: Floats
    hidden: CorticalLayer
    output: CorticalLayer
    to_hidden: Projection
    to_output: Projection
    reciprocal: Projection
    hidden_scale: float


def create_cortex(n_inputs: int, n_hidden: int, n_outputs: int, rng: np.random.Generator) -> Cortex:
    """Create a cortex at rest, with weights uniform between 0.25 and 0.75."""

    def create_layer(size: int) -> CorticalLayer:
        return CorticalLayer(*(np.zeros(size) for _ in CorticalLayer._fields))

    def draw_projection(*shape: int) -> Projection:
        weights = rng.uniform(0.25, 0.75, shape)
        return Projection(weights, enhance_contrast.py_func(weights, 1.0))

    return Cortex(
        inputs=np.zeros(n_inputs),
        hidden_gains=np.zeros(n_inputs),
        direct_gains=np.zeros(n_inputs),
        hidden=create_layer(n_hidden),
        output=create_layer(n_outputs),
        to_hidden=draw_projection(n_inputs, n_hidden),
        to_output=draw_projection(n_inputs, n_outputs),
        reciprocal=draw_projection(n_outputs, n_hidden),
        hidden_scale=compute_projection_scale(n_hidden),
    )


@compile_cached(fastmath=True, error_model="numpy")
def run_minus_phase(
    cortex: Cortex, available: Mask, settings: Settings, table: Floats
) -> tuple[float, float, float]:
    """Settle ``cortex`` from rest, in place.

    Parameters
    ----------
    cortex : Cortex
        With its inputs clamped.
    available : ndarray of bool, shape (n_outputs,)
        The responses available on this trial.
    settings : Settings
        Network constants.
    table : ndarray
        The cortical rate table.

    Returns
    -------
    latency : float
        Interpolated number of cycles until the rate of an available response exceeded 0.5.
    hidden_inhibition, output_inhibition : float
        Inhibition of each layer in the last cycle.
    """
    hidden, _, hidden_excitation, hidden_input = cortex.hidden
    output, _, output_excitation, output_input = cortex.output
    reciprocal = cortex.reciprocal.effective_weights
    for array in (hidden, hidden_input, output, output_input):
        array[:] = 0.0
    add_projection(
        hidden_input, cortex.hidden_gains, cortex.to_hidden.effective_weights, 1 - _TOP_DOWN_SCALE
    )
    add_projection(
        output_input, cortex.direct_gains, cortex.to_output.effective_weights, settings.direct
    )
    bottom_up_scale = (1 - settings.direct) * cortex.hidden_scale
    latency = float(settings.minus_cycles)
    peak = hidden_inhibition = output_inhibition = 0.0
    for cycle in range(settings.minus_cycles):
        for unit in range(len(hidden)):
            hidden_excitation[unit] = hidden_input[unit]
        add_projection(hidden_excitation, output, reciprocal, _TOP_DOWN_SCALE)
        for response in range(len(output)):
            total = 0.0
            for unit in range(len(hidden)):
                total += reciprocal[response, unit] * hidden[unit]
            output_excitation[response] = output_input[response] + bottom_up_scale * total
        hidden_inhibition, _ = step_layer(
            hidden, hidden_excitation, 0.0, table, settings.hidden_inhibition, 0.5, 1.0
        )
        output_inhibition, _ = step_layer(
            output, output_excitation, 0.0, table, settings.output_inhibition, 0.5, 1.0
        )
        previous_peak = peak
        peak = 0.0
        for response in range(len(output)):
            peak = max(peak, output[response] * available[response])
        if peak > 0.5 and cycle < latency:
            latency = cycle + (0.5 - previous_peak) / (peak - previous_peak)
    return latency, hidden_inhibition, output_inhibition


@compile_cached(error_model="numpy")
def select_response(output: CorticalLayer, available: Mask) -> tuple[int, float]:
    """Return the most active available response, and the response conflict.

    Conflict is the highest excitation of another available response, relative to that of the
    selected one. Rates are unsuitable because inhibition silences the other responses.
    """
    rates, _, excitation, _ = output
    selected = 0
    best_score = -1.0
    for response in range(len(rates)):
        score = rates[response] + 1e-6 * excitation[response]  # Excitation breaks ties at rate 0.
        if available[response] and score > best_score:
            selected = response
            best_score = score
    competing_excitation = 0.0
    for response in range(len(rates)):
        if available[response] and response != selected:
            competing_excitation = max(competing_excitation, excitation[response])
    return selected, competing_excitation / max(excitation[selected], competing_excitation, 1e-9)


@compile_cached(fastmath=True, error_model="numpy")
def run_plus_phase(cortex: Cortex, target: int, settings: Settings, table: Floats) -> None:
    """Settle with output unit ``target`` clamped, then learn from the difference between phases."""
    hidden, hidden_minus, hidden_excitation, hidden_input = cortex.hidden
    output, output_minus, _, _ = cortex.output
    for unit in range(len(hidden)):
        hidden_minus[unit] = hidden[unit]
        hidden_excitation[unit] = hidden_input[unit]
    for response in range(len(output)):
        output_minus[response] = output[response]
        output[response] = CLAMPED if response == target else 0.0
    add_projection(hidden_excitation, output, cortex.reciprocal.effective_weights, _TOP_DOWN_SCALE)
    for _ in range(settings.plus_cycles):
        step_layer(hidden, hidden_excitation, 0.0, table, settings.hidden_inhibition, 0.5, 1.0)
    inputs = cortex.inputs
    rate = settings.cortex_rate
    hebbian = settings.hebbian
    weights, effective = cortex.to_hidden
    update_weights(weights, effective, inputs, hidden_minus, inputs, hidden, rate, hebbian)
    weights, effective = cortex.to_output
    update_weights(weights, effective, inputs, output_minus, inputs, output, rate, hebbian)
    weights, effective = cortex.reciprocal
    update_weights(weights, effective, output_minus, hidden_minus, output, hidden, rate, hebbian)
