"""The Balloon-Windkessel model beside neurolib's, in error and CPU time.

Both use neurolib's constants. The error is the largest departure from an adaptive solver, as a
share of the peak. neurolib runs at its own step of 0.1 ms and at coarser ones.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from support.reference_balloon import STEP, TOLERANCE, draw_inputs, solve_adaptively

from putamen.simulate.arrays import Floats
from putamen.simulate.scanner.haemodynamics import HRF_PRESETS, integrate_balloon

# neurolib's weights, halved because its resting volume is 2% and ours is 4%.
_WEIGHTS = (7 * 0.34 / 2, 1.0, (2 * 0.34 - 0.2) / 2)


def _measure_min_cpu_time(call: Callable[[], Floats]) -> tuple[float, Floats]:
    seconds = []
    for _ in range(4):  # The first call compiles.
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def main() -> None:
    from neurolib.models.bold.timeIntegration import simulateBOLD

    print("size\tmethod\tstep (ms)\terror (% of peak)\tCPU ms\ttimes ours")
    for seconds, region_count in ((120, 14), (600, 80)):
        inputs = draw_inputs(seconds, region_count, 1)
        size = f"{region_count} x {seconds} s"
        expected = solve_adaptively(inputs[:, 0], HRF_PRESETS["fast"], _WEIGHTS)
        cpu_seconds, bold = _measure_min_cpu_time(
            partial(integrate_balloon, inputs, STEP, HRF_PRESETS["fast"], _WEIGHTS)
        )
        error = np.abs(bold[1:, 0] - expected).max() / expected.max()
        assert error < TOLERANCE, error
        print(f"{size}\tputamen\t{1000 * STEP:g}\t{100 * error:.3f}\t{1000 * cpu_seconds:.1f}\t1")
        for substeps in (500, 50, 25, 10) if region_count < 20 else (50, 25, 10):
            upsampled_inputs = np.repeat(inputs.T, substeps, axis=1)
            resting_state = np.ones(region_count)
            call = partial(
                simulateBOLD,
                upsampled_inputs,
                STEP / substeps,
                resting_state,
                0 * resting_state,
                resting_state,
                resting_state,
                resting_state,
            )
            peer_seconds, (bold, *_) = _measure_min_cpu_time(call)
            error = (
                np.abs(100 * bold[0, substeps - 1 :: substeps] - expected).max() / expected.max()
            )
            print(
                f"{size}\tneurolib\t{1000 * STEP / substeps:g}\t{100 * error:.3f}\t"
                f"{1000 * peer_seconds:.1f}\t{peer_seconds / cpu_seconds:.0f}"
            )


if __name__ == "__main__":
    main()
