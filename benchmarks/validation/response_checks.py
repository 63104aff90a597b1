"""False-alarm rate and power of the checks on timing.

Usage: python -m validation.response_checks
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from support.responses import TIMES, simulate_patterns

from putamen.pipeline.first_level.response_checks import estimate_cohort_lag, score_run_responses
from putamen.pipeline.first_level.response_patterns import ResponsePatterns

POOL_SIZE = 100
COHORT_COUNT = 100
COHORT_SIZES = (6, 8, 20)
CONDITIONS: dict[str, dict[str, Any]] = {
    "no response": {"amplitude": 0},
    "no response, no jitter": {"amplitude": 0, "jitter": False},
    "on time": {},
    "on time, weak": {"amplitude": 0.4},
    "on time, strong": {"amplitude": 3},
    "on time, no jitter": {"jitter": False},
    "peak at 3.8 s": {"peak_seconds": 3.8},
    "peak at 7 s": {"peak_seconds": 7},
    "8 s early": {"lag": -8},
    "8 s early, weak": {"lag": -8, "amplitude": 0.4},
    "8 s early, no jitter": {"lag": -8, "jitter": False},
    "4 s early": {"lag": -4},
    "6 s late": {"lag": 6},
}


def simulate_pool(rng: np.random.Generator, prefix: str, **options: Any) -> list[ResponsePatterns]:
    return [simulate_patterns(rng, f"{prefix}{index}", **options) for index in range(POOL_SIZE)]


def draw_cohorts(
    rng: np.random.Generator, pool: list[ResponsePatterns], size: int
) -> Iterator[list[ResponsePatterns]]:
    for _ in range(COHORT_COUNT):
        yield [pool[index] for index in rng.choice(len(pool), size, replace=False)]


def find_absent_responses(cohort: list[ResponsePatterns]) -> pd.Series:
    return score_run_responses(cohort, defaultdict(lambda: len(TIMES)))["no_response"]


def main() -> None:
    rng = np.random.default_rng(0)
    print("condition, participants, called shifted, lag within 1 s, any run named, swap named")
    for name, options in CONDITIONS.items():
        pool = simulate_pool(rng, "valid", **options)
        lag = options.get("lag", 0)
        swapped = None
        if name.startswith("on time"):
            swapped = simulate_pool(rng, "swapped", swapped=True, **options)
        for size in COHORT_SIZES:
            rows = []
            for index, cohort in enumerate(draw_cohorts(rng, pool, size)):
                estimate = estimate_cohort_lag(cohort)
                assert estimate is not None
                is_named = not estimate.is_shifted and find_absent_responses(cohort).any()
                row = [estimate.is_shifted, abs(estimate.best_lag - lag) <= 1, is_named]
                if swapped:
                    row.append(find_absent_responses([swapped[index], *cohort[1:]]).iloc[0])
                rows.append(row)
            print(name, size, *np.mean(rows, axis=0).round(2), sep=", ", flush=True)


if __name__ == "__main__":
    main()
