"""The Balloon-Windkessel model, which converts synaptic input to the simulated BOLD signal."""

from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats


class Balloon(NamedTuple):
    """Parameters of the Balloon-Windkessel model.

    Attributes
    ----------
    decay, feedback : float
        Rate constants of signal decay and of flow autoregulation, per second.
    transit : float
        Mean transit time in seconds.
    stiffness : float
        Grubb's exponent.
    extraction : float
        Resting oxygen extraction fraction.
    """

    decay: float
    feedback: float
    transit: float
    stiffness: float
    extraction: float


HRF_PRESETS = {
    "standard": Balloon(0.64, 0.32, 2.0, 0.32, 0.4),  # Stephan et al. 2007
    "fast": Balloon(0.65, 0.41, 0.98, 0.32, 0.34),  # Friston et al. 2003
}

_RESTING_VOLUME_PERCENT = 4.0
_MIN_FLOW = 0.05


def compute_signal_weights(balloon: Balloon, echo_time: float) -> tuple[float, float, float]:
    """Compute the coefficients of the BOLD signal equation at 3 T.

    Parameters
    ----------
    balloon : Balloon
        Provides the resting extraction fraction.
    echo_time : float
        In seconds.

    Returns
    -------
    tuple of float
        Weights of the extravascular, intravascular and volume terms.
    """
    frequency_offset = 80.6
    relaxation_slope = 110.0
    signal_ratio = 0.47
    dephasing = balloon.extraction * echo_time
    return (
        4.3 * frequency_offset * dephasing,
        signal_ratio * relaxation_slope * dephasing,
        1 - signal_ratio,
    )


@compile_cached(fastmath=True, error_model="numpy")
def _compute_derivatives(
    f: float, v: float, q: float, balloon: Balloon, log_unextracted: float
) -> tuple[float, float]:
    """Return the time derivatives of volume ``v`` and deoxyhaemoglobin ``q`` at flow ``f``."""
    outflow = np.exp(np.log(v) / balloon.stiffness)
    extracted = f * (1 - np.exp(log_unextracted / f)) / balloon.extraction
    return (f - outflow) / balloon.transit, (extracted - q * outflow / v) / balloon.transit


@compile_cached(fastmath=True, error_model="numpy", nogil=True)
def integrate_balloon(
    inputs: Floats, dt: float, balloon: Balloon, weights: tuple[float, float, float]
) -> Floats:
    """Integrate the model as in :func:`compute_bold_response`, with explicit signal ``weights``.

    The state variables have their published symbols: vasodilatory signal ``s``, flow ``f``,
    volume ``v`` and deoxyhaemoglobin content ``q``.
    """
    step_count, region_count = inputs.shape
    bold = np.zeros((step_count + 1, region_count))
    state = np.ones((region_count, 4))
    state[:, 0] = 0
    log_unextracted = np.log(1 - balloon.extraction)
    for step in range(step_count):
        for region in range(region_count):
            s = state[region, 0]
            f = state[region, 1]
            v = state[region, 2]
            q = state[region, 3]
            # Midpoint rule. With Euler steps of 50 ms the error would exceed 1% of the peak.
            dv, dq = _compute_derivatives(f, v, q, balloon, log_unextracted)
            s_mid = s + dt / 2 * (
                inputs[step, region] - balloon.decay * s - balloon.feedback * (f - 1)
            )
            f_mid = max(f + dt / 2 * s, _MIN_FLOW)
            dv, dq = _compute_derivatives(
                f_mid, v + dt / 2 * dv, q + dt / 2 * dq, balloon, log_unextracted
            )
            s += dt * (
                inputs[step, region] - balloon.decay * s_mid - balloon.feedback * (f_mid - 1)
            )
            f = max(f + dt * s_mid, _MIN_FLOW)
            v = v + dt * dv
            q = q + dt * dq
            state[region, 0] = s
            state[region, 1] = f
            state[region, 2] = v
            state[region, 3] = q
            change = weights[0] * (1 - q) + weights[1] * (1 - q / v) + weights[2] * (1 - v)
            bold[step + 1, region] = _RESTING_VOLUME_PERCENT * change
    return bold


def compute_bold_response(
    inputs: Floats, dt: float, balloon: Balloon = HRF_PRESETS["standard"], echo_time: float = 0.025
) -> Floats:
    """Compute the BOLD response to synaptic input, starting from rest.

    Parameters
    ----------
    inputs : ndarray, shape (n_steps, n_regions)
        Synaptic input, constant within each step.
    dt : float
        Step duration in seconds.
    balloon : Balloon
        Haemodynamic parameters.
    echo_time : float
        In seconds.

    Returns
    -------
    ndarray, shape (n_steps + 1, n_regions)
        Percent signal change at the boundaries of the steps.
    """
    weights = compute_signal_weights(balloon, echo_time)
    return integrate_balloon(np.ascontiguousarray(inputs, float), float(dt), balloon, weights)
