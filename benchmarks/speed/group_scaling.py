"""The group stage, or the search for mediators, on 2 mm maps of many participants.

``speed.scaling`` runs this module in a separate process to measure its memory.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from scipy.ndimage import gaussian_filter

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.schema import Study
from putamen.pipeline.group.stage import analyse_group
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import create_nifti, write_image
from putamen.pipeline.mediation.search import search_mediators
from putamen.workflows.analysis import memory

KINDS = ("voxel", "tfce", "search")
GRID = Grid((97, 115, 97), from_matvec(2 * np.eye(3), (-96, -132, -78)))
_RADIUS = np.sqrt(sum(a**2 for a in np.ix_(*(np.linspace(-1, 1, n) for n in GRID.shape))))
_MASK_RADIUS = 0.76
"""Holds 242,000 voxels, as an fMRIPrep mask does."""
_DISTINCT_IMAGE_COUNT = 25
_IMAGE_GENERATORS: dict[str, Callable[[np.random.Generator], Floats]] = {
    "effect": lambda rng: gaussian_filter(rng.normal(size=GRID.shape), 1.3),
    "variance": lambda rng: rng.uniform(0.002, 0.01, GRID.shape),
    "moments": lambda rng: rng.uniform(0.5, 1, (*GRID.shape, 10)),
}


def _get_paths(directory: Path, name: str, participant_count: int) -> list[Path]:
    """Return a path for each participant, cycling through the distinct images."""
    return [
        directory / f"{name}{index % _DISTINCT_IMAGE_COUNT}.nii.gz"
        for index in range(participant_count)
    ]


def write_inputs(directory: Path, kind: str) -> None:
    """Write the distinct images, each with a differently perturbed mask boundary."""
    for name in ["moments"] if kind == "search" else ["effect", "variance"]:
        for index, path in enumerate(_get_paths(directory, name, _DISTINCT_IMAGE_COUNT)):
            rng = np.random.default_rng(index)
            is_outside = (
                _RADIUS + gaussian_filter(rng.normal(size=GRID.shape), 3) / 2 > _MASK_RADIUS
            )
            values = _IMAGE_GENERATORS[name](rng).astype(np.float32)
            values[is_outside] = 0
            write_image(path, create_nifti(values, GRID))


def _create_study(kind: str) -> Study:
    # Memory does not depend on the number of flips, and TFCE's are slow.
    test_settings = {"correction": "tfce", "permutations": 100} if kind == "tfce" else {}
    return Study(
        task="bandit",
        decisions={"choice": "choice", "outcome": "outcome"},
        group={"correlate": ["age"], **test_settings},
        mediation={"path": ["putamen", "thalamus", "sma"], "search": True},
    )


def estimate_memory_gb(participant_count: int, kind: str) -> float:
    estimate = (
        memory.estimate_mediation_memory if kind == "search" else memory.estimate_group_memory
    )
    return estimate(
        _create_study(kind), memory.MASK_MARGIN * (_RADIUS <= _MASK_RADIUS).sum(), participant_count
    )


def main(directory: Path, participant_count: int, kind: str) -> None:
    """Compute four group maps and two correlations, or search two groups for mediators."""
    rng = np.random.default_rng(0)
    study = _create_study(kind)
    names = [f"sub-{index:03}" for index in range(participant_count)]
    participants = pd.DataFrame(
        {"participant_id": names, "learner": rng.random(participant_count) < 0.7}
    )
    participants["age"] = rng.uniform(18, 60, participant_count)
    outputs = OutputPaths(directory / "out", study.task, study.imaging.space)
    if kind == "search":
        files = dict(zip(names, _get_paths(directory, "moments", participant_count), strict=True))
        search_mediators(files, participants, study, outputs, seed=0)
    else:
        images = {
            name: _get_paths(directory, name, participant_count) for name in ("effect", "variance")
        }
        maps = participants.assign(contrast="ppi", series="own", search=False, **images)
        analyse_group(maps, participants, study, outputs, seed=0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
