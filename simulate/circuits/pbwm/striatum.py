"""The gates: Matrix Go and NoGo units, the pallidum and thalamus, and their learning rules.

A gate has a Go and a NoGo unit for each cue. Only the current cue's units receive input, so only
they are simulated. The inactive units are included in the layer means.
"""

from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats, Mask
from putamen.simulate.circuits.neuron import (
    CLAMPED,
    DEFAULT_MEMBRANE,
    apply_soft_bounds,
    compute_activation,
    compute_fffb_inhibition,
    compute_kwta_inhibition,
    compute_threshold_excitation,
    step_layer,
    step_unit,
)
from putamen.simulate.circuits.pbwm.settings import Settings

GO, NOGO, GPE, THALAMUS = range(4)
_SETTLING_CYCLES = 25


class Striatum(NamedTuple):
    """The state and weights of the gating circuit. Maintenance gates precede output gates.

    Attributes
    ----------
    weights, traces : ndarray, shape (2, n_cues, n_gates)
        Synaptic weights and eligibility traces of the Go and the NoGo pathway.
    rates, excitation : ndarray, shape (4, n_gates)
        Indexed by ``GO``, ``NOGO``, ``GPE`` and ``THALAMUS``.
    inhibition : ndarray, shape (4,)
        Inhibition of each layer.
    opened : ndarray of bool, shape (n_gates,)
        The gates that are open on this trial.
    """

    weights: Floats
    traces: Floats
    rates: Floats
    excitation: Floats
    inhibition: Floats
    opened: Mask


def create_striatum(n_cues: int, n_gates: int, rng: np.random.Generator) -> Striatum:
    """Create a striatum at rest, with weights uniform between 0.4 and 0.6."""
    weights = rng.uniform(0.4, 0.6, (2, n_cues, n_gates))
    return Striatum(
        weights=weights,
        traces=np.zeros_like(weights),
        rates=np.zeros((4, n_gates)),
        excitation=np.zeros((4, n_gates)),
        inhibition=np.zeros(4),
        opened=np.zeros(n_gates, bool),
    )


@compile_cached(fastmath=True, error_model="numpy")
def _step_matrix(
    rates: Floats, excitation: Floats, feedback: float, active_fraction: float, table: Floats
) -> tuple[float, float]:
    """Advance a Matrix layer like ``step_layer``, with self-inhibition and inactive units."""
    total_excitation = total_rate = 0.0
    for gate in range(len(rates)):
        total_excitation += excitation[gate]
        total_rate += rates[gate]
    scale = active_fraction / len(rates)
    inhibition, feedback = compute_fffb_inhibition(
        scale * total_excitation, scale * total_rate, feedback, 2.2, 1.0, 1.4
    )
    for gate in range(len(rates)):
        unit_inhibition = inhibition + 0.4 * rates[gate]
        rates[gate] = step_unit(
            rates[gate], excitation[gate], unit_inhibition, table, DEFAULT_MEMBRANE.rate
        )
    return inhibition, feedback


@compile_cached(fastmath=True, error_model="numpy")
def choose_gates(striatum: Striatum, cue: int, settings: Settings, table: Floats) -> None:
    """Settle ``striatum`` from rest, and open the gates whose thalamic rate exceeds threshold."""
    weights, _, rates, excitation, inhibition, opened = striatum
    go = rates[GO]
    nogo = rates[NOGO]
    gpe = rates[GPE]
    thalamus = rates[THALAMUS]
    go_input = excitation[GO]
    nogo_input = excitation[NOGO]
    gpe_input = excitation[GPE]
    thalamus_input = excitation[THALAMUS]
    active_fraction = settings.matrix_share or 1 / weights.shape[1]
    rates[:] = 0.0
    excitation[:] = 0.0
    for gate in range(len(go)):
        go_input[gate] = CLAMPED * weights[GO, cue, gate] * (0.5 + settings.tonic)
        nogo_input[gate] = CLAMPED * weights[NOGO, cue, gate] * (1.5 - settings.tonic)
    go_feedback = nogo_feedback = gpe_feedback = thalamus_feedback = 0.0
    for _ in range(_SETTLING_CYCLES):
        if not settings.third_phase:
            for gate in range(len(go)):
                gpe_input[gate] = 0.8 * settings.gate_scale * nogo[gate]
                net_input = 4.25 * (0.4 * settings.gate_scale * go[gate] - 0.5 * gpe[gate])
                thalamus_input[gate] += (max(net_input, 0.0) - thalamus_input[gate]) / 3
            inhibition[GPE], gpe_feedback = step_layer(
                gpe, gpe_input, gpe_feedback, table, 2.4, 0.5, 3.0
            )
            inhibition[THALAMUS], thalamus_feedback = step_layer(
                thalamus, thalamus_input, thalamus_feedback, table, 1.8, 1.0, 1.4
            )
        inhibition[GO], go_feedback = _step_matrix(
            go, go_input, go_feedback, active_fraction, table
        )
        inhibition[NOGO], nogo_feedback = _step_matrix(
            nogo, nogo_input, nogo_feedback, active_fraction, table
        )
    if settings.third_phase:
        inhibition[THALAMUS] = _disinhibit_thalamus(go, nogo, thalamus_input, thalamus, table)
    for gate in range(len(go)):
        opened[gate] = thalamus[gate] > (0.1 if settings.third_phase else 0.25)


@compile_cached(fastmath=True, error_model="numpy")
def _disinhibit_thalamus(
    go: Floats, nogo: Floats, excitation: Floats, rates: Floats, table: Floats
) -> float:
    """Update the 2006 model's SNrThal layer, where half the gates win; return its inhibition."""
    for gate in range(len(go)):
        excitation[gate] = max(go[gate] - nogo[gate], 0.0) / (go[gate] + nogo[gate] + 1e-9)
    inhibition = 0.0
    if len(go) > 1:
        inhibition = max(
            compute_kwta_inhibition(excitation, len(go) // 2, 0.25, False, DEFAULT_MEMBRANE), 0.0
        )
    for gate in range(len(go)):
        drive = excitation[gate] - compute_threshold_excitation(inhibition, DEFAULT_MEMBRANE)
        rates[gate] = compute_activation(table, drive)
    return inhibition


@compile_cached()
def update_traces(striatum: Striatum, cue: int) -> None:
    """Update the traces of ``cue``: upwards if the gate opened, and downwards otherwise."""
    traces = striatum.traces
    for pathway in (GO, NOGO):
        for gate in range(len(striatum.opened)):
            rate = striatum.rates[pathway, gate]
            increment = 2 * rate * (1 - rate) * (1.0 if striatum.opened[gate] else -0.7)
            decay = min(1.0, abs(increment))
            traces[pathway, cue, gate] += increment - decay * traces[pathway, cue, gate]


@compile_cached(fastmath=True)
def reinforce_traces(striatum: Striatum, step: float) -> None:
    """Convert every trace to a weight change; ``step`` is the learning rate times dopamine."""
    weights = striatum.weights
    traces = striatum.traces
    for pathway in (GO, NOGO):
        signed_step = step if pathway == GO else -step
        for cue in range(weights.shape[1]):
            for gate in range(weights.shape[2]):
                weight = weights[pathway, cue, gate]
                change = signed_step * traces[pathway, cue, gate]
                weights[pathway, cue, gate] += apply_soft_bounds(weight, change)


@compile_cached()
def reinforce_gate(
    striatum: Striatum, cue: int, gate: int, dopamine: float, rate: float, table: Floats
) -> None:
    """Run the third phase: weights follow the change that ``dopamine`` causes in firing rates."""
    weights, _, rates, excitation, inhibition, _ = striatum
    for pathway in (GO, NOGO):
        rate_before = rate_after = rates[pathway, gate]
        modulation = abs(dopamine) * (0.5 * rate_before + 0.5)
        is_excited = (dopamine > 0) == (pathway == GO)
        g_e = excitation[pathway, gate] + (modulation if is_excited else 0.0)
        g_i = inhibition[pathway] + (0.0 if is_excited else modulation)
        for _ in range(_SETTLING_CYCLES):
            rate_after = step_unit(
                rate_after, g_e, g_i + 0.4 * rate_after, table, DEFAULT_MEMBRANE.rate
            )
        change = rate * CLAMPED * (rate_after - rate_before)
        weights[pathway, cue, gate] += apply_soft_bounds(weights[pathway, cue, gate], change)
