"""False positives and power of mediation, beside the published method on single-trial betas.

python -m validation.mediation [STUDIES]
"""

import sys

import numpy as np
import pandas as pd
from support.error_rates import compute_rate_limit
from support.mediation_rates import (
    CHAINS,
    DESIGNS,
    NULLS,
    PARTIAL,
    measure_rejection_rates,
)
from support.mediation_studies import (
    SCHEDULES,
    load_resting_series,
)


def main(study_count: int) -> bool:
    nulls = {
        name: truth for name, truth in NULLS.items() if load_resting_series() or not truth.resting
    }
    if len(nulls) < len(NULLS):
        print("neurolib is not installed, so its resting noise is skipped.")
    rate_limit = compute_rate_limit(study_count, len(nulls) * len(DESIGNS))
    rows = []
    for schedule_name in DESIGNS:
        schedule = SCHEDULES[schedule_name]
        for name, truth in (nulls | CHAINS | PARTIAL).items():
            rng = np.random.default_rng(len(rows))
            rates = measure_rejection_rates(truth, schedule, study_count, rng)
            row = {"design": schedule_name, "truth": name, **rates[["a", "b", "c'", "ab"]]}
            row["passed"] = (name not in nulls or rates["ab"] <= rate_limit) and (
                name not in CHAINS or rates["c'"] <= 0.1
            )
            if name in ("shared noise", "chain, noisy mediator"):
                published_rates = measure_rejection_rates(truth, schedule, 50, rng, published=True)
                row |= {
                    "published c'": published_rates["c'"],
                    "published ab": published_rates["ab"],
                }
            rows.append(row)
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, na_rep=""))
    print(f"{study_count} studies of 15 participants each (50 by the published method).")
    print(f"Limits: ab at most {rate_limit:.3f} in a null, c' at most 0.1 in a chain.")
    return bool(table["passed"].all())


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if len(sys.argv) > 1 else 500))
