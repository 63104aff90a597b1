"""First-level maps with planted effects, for the group stage."""

import numpy as np
import pandas as pd

from putamen.pipeline.config.schema import Study
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.writers import create_nifti, write_image

SPACE = "MNI152NLin2009cAsym"


def create_mni_grid(voxel_size, lower=(-42, -30, -18), upper=(42, 30, 30)):
    affine = np.diag([voxel_size, voxel_size, voxel_size, 1.0])
    affine[:3, 3] = lower
    return Grid(tuple(int(steps) + 1 for steps in np.subtract(upper, lower) // voxel_size), affine)


def create_participants(learner_count, nonlearner_count):
    count = learner_count + nonlearner_count
    names = [f"sub-{number:02}" for number in range(1, count + 1)]
    learner = pd.array(np.arange(count) < learner_count, "boolean")
    return pd.DataFrame({"participant_id": names, "learner": learner})


def write_maps(directory, participants, grid, true_effects, rng, present=True):
    """``true_effects`` maps (contrast, series) to a function of a participant's row."""
    rows = []
    for (contrast, series), compute_effect in true_effects.items():
        for participant in participants.itertuples():
            variance = np.full(grid.shape, rng.uniform(0.3, 1.2))
            effect = compute_effect(participant) + rng.normal(size=grid.shape) * np.sqrt(
                variance + 0.25
            )
            row = {
                "participant_id": participant.participant_id,
                "contrast": contrast,
                "series": series,
            }
            for statistic, values in (("effect", effect), ("variance", variance)):
                path = (
                    directory
                    / f"{participant.participant_id}_{contrast}_{series}_{statistic}.nii.gz"
                )
                row[statistic] = write_image(
                    path, create_nifti((values * present).astype("f4"), grid)
                )
            rows.append(row | {"search": not contrast.startswith("ppi")})
    return pd.DataFrame(rows)


def create_group_study(**sections):
    return Study(task="maze", decisions={"choice": "choice", "outcome": "outcome"}, **sections)
