"""The rate-coded point neuron, layer inhibition and synaptic learning that the circuits share.

The equations are Leabra's (O'Reilly & Frank 2006). Apart from the set-up functions, everything is
compiled so that a circuit's compiled loop can call it. Weight matrices have shape
(n_senders, n_receivers).
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats

CLAMPED = 0.95
"""Firing rate of a unit that is clamped on."""

_TABLE_MIN = -0.05
_TABLE_MAX = 2.0
_TABLE_STEP = 0.0005

# Without explicit options, numba compiles a function with those of its first caller. Networks
# amplify rounding errors, so a seed's result would depend on which circuit had run first.
_compile = compile_cached(fastmath=True, error_model="numpy")


class Membrane(NamedTuple):
    """Membrane constants, in Leabra's normalized units.

    Attributes
    ----------
    excitatory, leak, inhibitory : float
        Reversal potentials.
    leak_conductance : float
        Constant conductance of the leak channel.
    threshold : float
        Firing threshold of the membrane potential.
    gain : float
        Gain of the activation function.
    rate : float
        Integration rate per cycle.
    """

    excitatory: float
    leak: float
    inhibitory: float
    leak_conductance: float
    threshold: float
    gain: float
    rate: float


DEFAULT_MEMBRANE = Membrane(1.0, 0.3, 0.25, 0.1, 0.5, 100.0, 1 / 3.3)


@cache
def build_rate_table(gain: float = DEFAULT_MEMBRANE.gain, noise: float = 0.005) -> Floats:
    """Tabulate the activation function x / (x + 1), convolved with Gaussian noise.

    Parameters
    ----------
    gain : float
        x is ``gain`` times the excitation above threshold.
    noise : float
        SD of the noise, in units of excitation.

    Returns
    -------
    ndarray, shape (n_samples,)
        Firing rate at equally spaced drives from -0.05 to 2.
    """
    radius = round(5 * noise / _TABLE_STEP)
    size = round((_TABLE_MAX - _TABLE_MIN) / _TABLE_STEP) + 1
    drive = gain * np.maximum(_TABLE_MIN + _TABLE_STEP * np.arange(-radius, size + radius), 0)
    kernel = np.exp(-0.5 * (_TABLE_STEP * np.arange(-radius, radius + 1) / noise) ** 2)
    return np.convolve(drive / (drive + 1), kernel / kernel.sum(), "valid")


def compute_projection_scale(
    senders: int, activity: float = 0.15, connections: int | None = None
) -> float:
    """Return the reciprocal of the expected number of active inputs to a receiver.

    Parameters
    ----------
    senders : int
        Size of the sending layer.
    activity : float
        Expected fraction of active senders.
    connections : int, optional
        Connections per receiver. The default is full connectivity.
    """
    active_count = max(1, round(activity * senders))
    if connections is not None and connections < senders:
        active_count = min(max(1, round(activity * connections)) + 2, connections, active_count)
    return 1 / active_count


@_compile
def compute_activation(table: Floats, drive: float) -> float:
    """Interpolate the firing rate at ``drive`` above threshold in a :func:`build_rate_table`."""
    if drive <= _TABLE_MIN:
        return 0.0
    if drive >= _TABLE_MAX - _TABLE_STEP:
        return table[-1]
    position = (drive - _TABLE_MIN) * (1 / _TABLE_STEP)
    index = int(position)
    return table[index] + (position - index) * (table[index + 1] - table[index])


@_compile
def compute_threshold_excitation(inhibition: float, membrane: Membrane) -> float:
    """Return the excitatory conductance at which the equilibrium potential is the threshold."""
    inhibitory_current = inhibition * (membrane.threshold - membrane.inhibitory)
    leak_current = membrane.leak_conductance * (membrane.threshold - membrane.leak)
    return (inhibitory_current + leak_current) / (membrane.excitatory - membrane.threshold)


@_compile
def step_unit(
    rate: float, excitation: float, inhibition: float, table: Floats, integration_rate: float
) -> float:
    """Return a unit's firing rate one cycle after ``rate``, with the default membrane."""
    drive = excitation - compute_threshold_excitation(inhibition, DEFAULT_MEMBRANE)
    return rate + integration_rate * (compute_activation(table, drive) - rate)


@_compile
def compute_fffb_inhibition(
    mean_excitation: float,
    mean_rate: float,
    feedback: float,
    gain: float,
    feedback_gain: float,
    feedback_tau: float,
) -> tuple[float, float]:
    """Compute a layer's feedforward and feedback (FFFB) inhibition.

    Parameters
    ----------
    mean_excitation, mean_rate : float
        Means over the layer's units.
    feedback : float
        The feedback term of the previous cycle.
    gain, feedback_gain : float
        Overall gain and feedback gain. Leabra's defaults are 1.8 and 1.
    feedback_tau : float
        Time constant of the feedback term in cycles. Leabra's default is 1.4; 1 is unfiltered.

    Returns
    -------
    inhibition, feedback : float
        The inhibitory conductance and the updated feedback term.
    """
    feedback += (feedback_gain * mean_rate - feedback) / feedback_tau
    return gain * (max(mean_excitation - 0.1, 0.0) + feedback), feedback


@_compile
def compute_kwta_inhibition(
    excitation: Floats, k: int, q: float, average: bool, membrane: Membrane
) -> float:
    """Compute the k-winners-take-all inhibition, which leaves about ``k`` units above threshold.

    Parameters
    ----------
    excitation : ndarray, shape (n_units,)
        Excitatory conductances.
    k : int
        Number of winners, less than n_units.
    q : float
        Position between the inhibition that silences the losers (0) and the winners (1).
        Leabra uses 0.25, or 0.6 with ``average``.
    average : bool
        Use the means of the two groups instead of their nearest members.
    membrane : Membrane
        Membrane constants.

    Returns
    -------
    float
        The inhibitory conductance.
    """
    ranked = np.sort(excitation)
    split = len(ranked) - k
    winners = ranked[split:].mean() if average else ranked[split]
    losers = ranked[:split].mean() if average else ranked[split - 1]
    inward = float(losers + q * (winners - losers)) * (membrane.excitatory - membrane.threshold)
    leak_current = membrane.leak_conductance * (membrane.leak - membrane.threshold)
    return (inward + leak_current) / (membrane.threshold - membrane.inhibitory)


@_compile
def step_layer(
    rates: Floats,
    excitation: Floats,
    feedback: float,
    table: Floats,
    gain: float,
    feedback_gain: float,
    feedback_tau: float,
) -> tuple[float, float]:
    """Advance ``rates``, shape (n_units,), by one cycle in place.

    The scalar parameters and the result are those of :func:`compute_fffb_inhibition`.
    """
    total_excitation = total_rate = 0.0
    for unit in range(len(rates)):
        total_excitation += excitation[unit]
        total_rate += rates[unit]
    mean_excitation = total_excitation / len(rates)
    mean_rate = total_rate / len(rates)
    inhibition, feedback = compute_fffb_inhibition(
        mean_excitation, mean_rate, feedback, gain, feedback_gain, feedback_tau
    )
    for unit in range(len(rates)):
        rates[unit] = step_unit(
            rates[unit], excitation[unit], inhibition, table, DEFAULT_MEMBRANE.rate
        )
    return inhibition, feedback


@_compile
def add_projection(excitation: Floats, sender_rates: Floats, weights: Floats, scale: float) -> None:
    """Add ``scale * sender_rates @ weights`` to ``excitation``, skipping inactive senders."""
    for sender in range(len(sender_rates)):
        if sender_rates[sender] > 1e-6:
            scaled_rate = scale * sender_rates[sender]
            for receiver in range(len(excitation)):
                excitation[receiver] += scaled_rate * weights[sender, receiver]


@_compile
def apply_soft_bounds(weight: float, change: float) -> float:
    """Scale ``change`` by the distance from ``weight`` to the bound, 0 or 1, that it approaches."""
    return change * (1.0 - weight) if change > 0 else change * weight


@_compile
def enhance_contrast(weight: float, offset: float) -> float:
    """Return the effective weight, a sigmoid of ``weight``. Also accepts an array."""
    # Avoids **, which numba compiles once per process with the options of its first caller.
    complement = offset * (1.0 - weight)
    weight_cubed = weight * weight * weight
    complement_cubed = complement * complement * complement
    numerator = weight_cubed * weight_cubed
    return numerator / (numerator + complement_cubed * complement_cubed)


@_compile
def update_weights(
    weights: Floats,
    effective_weights: Floats,
    x_minus: Floats,
    y_minus: Floats,
    x_plus: Floats,
    y_plus: Floats,
    learning_rate: float,
    hebbian: float,
) -> None:
    """Apply one step of combined error-driven and Hebbian learning, in place.

    Parameters
    ----------
    weights, effective_weights : ndarray, shape (n_senders, n_receivers)
        The linear weights and their :func:`enhance_contrast`. Both are updated.
    x_minus, x_plus : ndarray, shape (n_senders,)
        Sender rates in the minus phase (free settling) and the plus phase (target clamped).
    y_minus, y_plus : ndarray, shape (n_receivers,)
        Receiver rates in the same phases.
    learning_rate : float
        Step size.
    hebbian : float
        Fraction of the update that is Hebbian.
    """
    for i in range(len(x_plus)):
        if hebbian == 0.0 and max(x_minus[i], x_plus[i]) <= 1e-6:
            continue
        for j in range(len(y_plus)):
            weight = weights[i, j]
            error = apply_soft_bounds(weight, x_plus[i] * y_plus[j] - x_minus[i] * y_minus[j])
            weight += learning_rate * (
                hebbian * y_plus[j] * (x_plus[i] - weight) + (1.0 - hebbian) * error
            )
            weights[i, j] = weight
            effective_weights[i, j] = enhance_contrast(weight, 1.0)
