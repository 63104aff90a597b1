"""Family-wise false positives of the group maps, on simulated and on real null studies.

python -m validation.group_maps [STUDIES]
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from support.error_rates import compute_rate_limit
from support.group_nulls import (
    NULLS,
    flip_signs,
    measure_false_positive_rate,
    split_sample,
)

from putamen.pipeline.config.group import GroupSection


def main(study_count: int) -> bool:
    voxel, tfce = (GroupSection(correction=kind, permutations=199) for kind in ("voxel", "tfce"))
    cases = [(name, null, voxel) for name, null in NULLS.items()]
    cases += [(name, NULLS[name], tfce) for name in ("15 participants", "15 v 39, SD 3:1")]
    if directory := os.environ.get("PUTAMEN_TEST_DATA"):
        data_directory = Path(directory)
        cases += [
            ("CANlab, signs flipped", partial(flip_signs, data=data_directory), voxel),
            ("CANlab, split 8 v 22", partial(split_sample, data=data_directory, first=8), voxel),
        ]
    else:
        print("PUTAMEN_TEST_DATA is not set, so the real images are skipped.")
    rate_limit = compute_rate_limit(study_count, len(cases))
    rows = []
    for seed, (name, null, settings) in enumerate(cases):
        rate = measure_false_positive_rate(null, settings, study_count, np.random.default_rng(seed))
        rows.append((name, settings.correction, rate, rate <= rate_limit))
    table = pd.DataFrame(rows, columns=["null", "correction", "false positives", "passed"])
    print(
        table.to_string(index=False),
        f"\n{study_count} studies each; the limit is {rate_limit:.3f}.",
    )
    published = GroupSection(model="precision_weighted", correction="none")
    rate = measure_false_positive_rate(
        NULLS["15 participants"], published, 100, np.random.default_rng(0)
    )
    print(f"The published threshold marks some voxel in {rate:.0%} of 100 null studies.")
    return bool(table["passed"].all())


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if len(sys.argv) > 1 else 500))
