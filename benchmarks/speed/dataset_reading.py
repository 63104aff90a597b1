"""Time of `putamen check` on a large cohort, and of file indexing against bids2table and PyBIDS.

    python -m speed.dataset_reading [--participants 1000]

Each participant has two runs of 150 trials, with full-size fMRIPrep files: a 97 x 115 x 97 x 300
image, its mask, and a confounds table of 250 columns. Large files are hard links to one copy.
Times are CPU seconds without imports, except for three runs of the whole command. A peer that is
not installed is skipped.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
import tomli_w
from isal import igzip

from putamen.pipeline.bids.confounds import MOTION, build_cosine_drifts
from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.bids.layout import BidsLayout
from putamen.pipeline.bids.scans import find_scans
from putamen.pipeline.bids.summary_text import describe_dataset
from putamen.pipeline.config.study_file import parse_study
from speed.timing import PUTAMEN, measure_command, measure_cpu_time

SHAPE = (97, 115, 97, 300)
N_TRIALS = 150
SPACE = "space-MNI152NLin2009cAsym_res-2"
STUDY = {
    "task": "bandit",
    "decisions": {"choice": "choice", "outcome": "reward"},
    "periods": {"outcome": {"onset": "feedback_onset"}},
}


def write_zeros(path: Path, shape: tuple[int, ...]) -> Path:
    header = nib.Nifti1Header()
    header.set_data_dtype(np.uint8)
    header.set_data_shape(shape)
    header.set_data_offset(352)
    with igzip.open(path, "wb") as stream:
        stream.write(header.binaryblock + bytes(4))
        stream.writelines(bytes(shape[0] * shape[1]) for _ in range(np.prod(shape[2:])))
    return path


def write_cohort(root: Path, participant_count: int) -> None:
    rng = np.random.default_rng(0)
    names = [*(f"a_comp_cor_{i:02d}" for i in range(234)), "framewise_displacement", *MOTION]
    confounds = pd.DataFrame(rng.uniform(0, 0.2, (SHAPE[3], len(names))), columns=names)
    confounds = confounds.assign(**build_cosine_drifts(SHAPE[3], 2.0, 128))
    confounds.to_csv(root / "confounds", sep="\t", index=False, float_format="%.10f")
    (root / "sidecar").write_text('{"RepetitionTime": 2.0}')
    shared_files = {
        f"{SPACE}_desc-preproc_bold.nii.gz": write_zeros(root / "bold", SHAPE),
        f"{SPACE}_desc-preproc_bold.json": root / "sidecar",
        f"{SPACE}_desc-brain_mask.nii.gz": write_zeros(root / "mask", SHAPE[:3]),
        "desc-confounds_timeseries.tsv": root / "confounds",
    }
    for run in (
        f"sub-{participant:04d}_task-bandit_run-{run_number}"
        for participant in range(participant_count)
        for run_number in (1, 2)
    ):
        raw_directory, derivatives_directory = (
            root / dataset_name / run[:8] / "func" for dataset_name in ("raw", "prep")
        )
        raw_directory.mkdir(parents=True, exist_ok=True)
        derivatives_directory.mkdir(parents=True, exist_ok=True)
        onsets = 3.8 * np.arange(N_TRIALS) + rng.uniform(0, 1, N_TRIALS)
        columns = (onsets, rng.uniform(0.3, 1, N_TRIALS), *rng.integers(0, 2, (2, N_TRIALS)))
        header = "onset\tduration\tchoice\treward\tfeedback_onset"
        table = np.column_stack([*columns, onsets + 2])
        np.savetxt(
            raw_directory / f"{run}_events.tsv", table, "%.7g", "\t", header=header, comments=""
        )
        for suffix, source in shared_files.items():
            (derivatives_directory / f"{run}_{suffix}").hardlink_to(source)
    for dataset_name in ("raw", "prep"):
        description = {"Name": dataset_name, "BIDSVersion": "1.10.0"}
        (root / dataset_name / "dataset_description.json").write_text(json.dumps(description))


def measure_and_print(
    name: str, function: Callable[..., Any], *arguments: Any
) -> tuple[Any, float]:
    result, seconds = measure_cpu_time(function, *arguments)
    print(f"{name:<28}{seconds:7.2f} s", flush=True)
    return result, seconds


def list_bold_files(directory: Path) -> list[str]:
    index = BidsLayout(directory)
    return [
        file.name
        for label in index.participant_labels
        for file in index.find_files(label, "bold", ".nii.gz")
    ]


def get_peer_indexers(directory: Path) -> dict[str, Callable[[], list[str]]]:
    peers = {}
    if find_spec("bids2table"):
        from bids2table import index_dataset

        peers["bids2table"] = lambda: index_dataset(directory)["path"].to_pylist()
    if find_spec("bids"):
        from bids import BIDSLayout

        peers["PyBIDS"] = lambda: list(
            BIDSLayout(directory, validate=False, config=["bids", "derivatives"]).get_files()
        )
    return peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=1000)
    participant_count = parser.parse_args().participants
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        write_cohort(root, participant_count)
        study = parse_study(STUDY, root)
        dataset, _ = measure_and_print("events", read_dataset, root / "raw", study)
        scans, _ = measure_and_print("scans and confounds", find_scans, root / "prep", dataset)
        measure_and_print("description", describe_dataset, dataset, scans)
        assert (
            len(dataset.decisions)
            == N_TRIALS * len(scans.scans)
            == N_TRIALS * 2 * participant_count
        )
        (root / "study.toml").write_text(tomli_w.dumps(STUDY))
        options = "--study", root / "study.toml", "--fmriprep", root / "prep"
        wall_times = [
            measure_command(PUTAMEN, "check", root / "raw", *options).wall for _ in range(3)
        ]
        print(f"{'putamen check, wall':<28}{', '.join(f'{wall:.2f}' for wall in wall_times)} s\n")

        file_names, seconds = measure_and_print("index: ours", list_bold_files, root / "prep")
        for name, list_files in get_peer_indexers(root / "prep").items():
            paths, peer_seconds = measure_and_print(f"index: {name}", list_files)
            assert {Path(path).name for path in paths if path.endswith("_bold.nii.gz")} == set(
                file_names
            )
            print(f"{'':<28}{peer_seconds / seconds:7.1f} x ours")


if __name__ == "__main__":
    main()
