"""How often `putamen run` finds the demo's and the example's results, over seeds.

Usage: python -m validation.named_designs DESIGN [FIRST_SEED [SEEDS]]

Only a box around the striatum is simulated, which leaves the striatal search as it is.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.io.images import read_image
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import read_output_table
from putamen.simulate.bids import SPACE, TRUTH_DIRECTORY
from putamen.workflows.analysis.commands import run
from putamen.workflows.simulation.dataset import simulate

_STRIATUM = (-45, 45, -36, 39, -24, 36)
_FINDINGS = {"value": "posterior putamen", "predictionError": "ventral striatum"}


def measure_design(design: str, seed: int, **settings: Any) -> dict[str, float]:
    """Return the learner classification rates, and each finding's voxel count and peak t."""
    field_of_view = {"field_of_view": _STRIATUM} if design != "example" else {}
    with tempfile.TemporaryDirectory() as directory:
        bids = simulate(
            Path(directory, "bids"), design=design, seed=seed, nprocs=1, **field_of_view | settings
        )
        outputs = OutputPaths(Path(directory, "out"), "maze", SPACE)
        run(bids, outputs.root, nprocs=1)
        is_learner = read_output_table(outputs.get_group_table_path("participants"))["learner"]
        is_true_learner = pd.read_csv(bids / TRUTH_DIRECTORY / "participants.tsv", sep="\t")[
            "learner"
        ]
        row = {
            "learners found": is_learner[is_true_learner].mean(),
            "false learners": is_learner[~is_true_learner].mean(),
        }
        for contrast, region in _FINDINGS.items():
            significant, grid = read_image(
                outputs.get_group_map_path("learners", contrast, "significant")
            )
            t, _ = read_image(outputs.get_group_map_path("learners", contrast, "t"))
            region_mask = build_region_mask(region, grid, SPACE)
            row |= {
                f"{contrast} voxels": np.sum(significant[region_mask] > 0),
                f"{contrast} t": t[region_mask].max(),
            }
    return row


def main(design: str, first_seed: str = "0", seed_count: str = "10") -> None:
    seeds = range(int(first_seed), int(first_seed) + int(seed_count))
    for seed in seeds:
        row = measure_design(design, seed)
        print(seed, *(f"{name} {value:.3g}" for name, value in row.items()), sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
