"""The Balloon-Windkessel model, integrated by an adaptive ODE solver."""

import numpy as np
from scipy.integrate import solve_ivp

from putamen.simulate.arrays import Floats
from putamen.simulate.scanner.haemodynamics import Balloon

STEP = 0.05
TOLERANCE = 0.001


def draw_inputs(seconds: int, region_count: int, seed: int) -> Floats:
    """Return random inputs that are constant for a second, of shape (n_steps, region_count)."""
    rng = np.random.default_rng(seed)
    levels = rng.uniform(-0.1, 0.5, (seconds, region_count)) * (
        rng.random((seconds, region_count)) < 0.3
    )
    return np.repeat(levels, round(1 / STEP), axis=0)


def solve_adaptively(
    inputs: Floats, balloon: Balloon, weights: tuple[float, float, float]
) -> Floats:
    """Return one region's percent signal change after each step, of shape (n_steps,)."""

    def compute_derivatives(_: float, state: Floats, drive: float) -> list[float]:
        s, f, v, q = state
        outflow = v ** (1 / balloon.stiffness)
        extracted = f * (1 - (1 - balloon.extraction) ** (1 / f)) / balloon.extraction
        return [
            drive - balloon.decay * s - balloon.feedback * (f - 1),
            s,
            (f - outflow) / balloon.transit,
            (extracted - outflow * q / v) / balloon.transit,
        ]

    steps_per_second = round(1 / STEP)
    states = [np.array([[0.0], [1], [1], [1]])]
    sample_times = np.arange(1, steps_per_second + 1) / steps_per_second
    for drive in inputs[::steps_per_second]:
        start = states[-1][:, -1]
        states.append(
            solve_ivp(
                compute_derivatives, (0, 1), start, "DOP853", sample_times, args=(drive,), rtol=1e-9
            ).y
        )
    _, _, v, q = np.hstack(states[1:])
    return 4 * (weights[0] * (1 - q) + weights[1] * (1 - q / v) + weights[2] * (1 - v))
