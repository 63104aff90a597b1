"""The point-neuron core beside leabra-psyneulink, on one three-layer network.

A trial is 75 free cycles, 25 with the target clamped, and a weight change. The peer also keeps
membrane potentials and learns by a running-average rule, so the two are compared on the hidden
layer's settled rates before any learning.
"""

import time
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.neuron import (
    CLAMPED,
    add_projection,
    build_rate_table,
    compute_projection_scale,
    enhance_contrast,
    step_layer,
    update_weights,
)


@njit
def run_trial(
    inputs: Floats,
    target: Floats,
    weights: Floats,
    effective_weights: Floats,
    scale: float,
    rate_table: Floats,
) -> Floats:
    """Run a trial, recomputing net inputs each cycle. Return the free-phase hidden rates."""
    rates = np.zeros((3, len(inputs)))
    feedback = np.zeros(2)
    excitation = np.zeros(len(inputs))
    rates[0] = inputs
    free_rates = rates.copy()
    for cycle in range(100):
        if cycle == 75:
            free_rates[:] = rates
            rates[2] = target
        for layer in range(2 if cycle < 75 else 1):
            excitation[:] = 0
            add_projection(excitation, rates[layer], effective_weights[layer], scale)
            _, feedback[layer] = step_layer(
                rates[layer + 1], excitation, feedback[layer], rate_table, 1.8, 1.0, 1.4
            )
    for layer in range(2):
        minus = free_rates[layer:]
        plus = rates[layer:]
        update_weights(
            weights[layer],
            effective_weights[layer],
            minus[0],
            minus[1],
            plus[0],
            plus[1],
            0.04,
            0.01,
        )
    return free_rates[1]


def _create_peer_network(effective_weights: Floats) -> Any:
    import leabra

    # Its kernel is exp(-x^2 / sd^2), so this is a deviation of about 0.005.
    units = leabra.UnitSpec(act_sd=0.007)
    inhibition = leabra.LayerSpec(avg_act_targ_init=0.15)
    layers = [
        leabra.Layer(effective_weights.shape[1], inhibition, units, layer_type, name)
        for layer_type, name in enumerate(("input", "hidden", "output"))
    ]
    spec = leabra.ConnectionSpec(proj="full", lrule="leabra", lrate=0.04)
    connections = [leabra.Connection(*pair, spec) for pair in pairwise(layers)]
    for connection, matrix in zip(connections, effective_weights, strict=True):
        connection.weights = matrix.tolist()
    return leabra.Network(layers=layers, connections=connections)


def main() -> None:
    print("units a layer\tlargest difference\tpeer ms\tputamen ms\tratio")
    for unit_count in (25, 49, 100):
        rng = np.random.default_rng(unit_count)
        inputs, target = (
            CLAMPED * (rng.permutation(unit_count) < round(0.15 * unit_count)) for _ in range(2)
        )
        weights = rng.uniform(0.25, 0.75, (2, unit_count, unit_count))
        effective_weights = enhance_contrast(weights, 1.0)
        peer = _create_peer_network(effective_weights)
        peer.set_inputs({"input": inputs})
        peer.set_outputs({"output": target})
        start = time.process_time()
        peer.trial()
        peer_seconds = time.process_time() - start

        arguments = (
            inputs,
            target,
            weights,
            effective_weights,
            compute_projection_scale(unit_count),
            build_rate_table(),
        )
        settled_rates = run_trial(*arguments)
        difference = np.abs(settled_rates - [unit.act_m for unit in peer.layers[1].units]).max()
        assert difference < 0.1, difference
        start = time.process_time()
        for _ in range(1000):
            run_trial(*arguments)
        seconds = (time.process_time() - start) / 1000
        print(
            f"{unit_count}\t{difference:.3f}\t{1e3 * peer_seconds:.0f}\t"
            f"{1e3 * seconds:.3f}\t{peer_seconds / seconds:.0f}"
        )


if __name__ == "__main__":
    main()
