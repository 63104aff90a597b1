"""Small BIDS datasets with fMRIPrep-shaped derivatives.

``create_dataset`` writes a whole one; ``write_events`` and ``write_scan`` write single runs.
"""

import json
import tomllib
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from putamen.pipeline.config.study_file import parse_study

SPACE = "MNI152NLin2009cAsym"
AFFINE = np.array([[4.0, 0, 0, -8], [0, 4, 0, -8], [0, 0, 4, -8], [0, 0, 0, 1]])
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
STUDY = """\
task = "bandit"

[periods.outcome]
onset = "outcome_onset"

[decisions]
choice = "choice"
outcome = "reward"
"""


def parse_test_study(text=STUDY):
    """Parse TOML as a study. Lines appended to ``STUDY`` fall under [decisions]."""
    return parse_study(tomllib.loads(text), Path())


def get_run_path(root, run, suffix, datatype="func"):
    """Return the path of ``<run>_<suffix>``, for a run such as ``sub-01_task-bandit_run-1``."""
    directories = [part for part in run.split("_") if part.startswith(("sub-", "ses-"))]
    path = Path(root, *directories, datatype, f"{run}_{suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_tsv(path, table):
    """``table`` is a DataFrame, a dict of columns, or text with spaces between its cells."""
    if isinstance(table, str):
        lines = ("\t".join(line.split()) for line in table.strip().splitlines())
        path.write_text("\n".join(lines) + "\n")
    else:
        pd.DataFrame(table).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def write_events(root, run, table):
    return write_tsv(get_run_path(root, run, "events.tsv"), table)


def write_nifti(path, data, *, affine=AFFINE, tr=None, unit="sec"):
    """Without ``tr``, the header keeps nibabel's default of 1 with no unit."""
    image = nib.Nifti1Image(data, affine)
    if tr is not None:
        image.header.set_zooms((*image.header.get_zooms()[:3], tr))
        image.header.set_xyzt_units("mm", unit)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def simulate_bandit_events(rng, n_trials=12, spacing=8.0):
    """A two-armed bandit played by a Q-learner, with its true value and prediction error."""
    values = np.full(2, 0.5)
    rows = []
    for trial in range(n_trials):
        arm = int(rng.random() < 1 / (1 + np.exp(-5 * (values[1] - values[0]))))
        best_arm = trial // 20 % 2
        reward = int(rng.random() < (0.8 if arm == best_arm else 0.2))
        onset = 2 + spacing * trial + rng.uniform(0, 1)
        error = reward - values[arm]
        rows.append((onset, 1.0, "AB"[arm], reward, onset + rng.uniform(2, 5), values[arm], error))
        values[arm] += 0.4 * error
    names = ["onset", "duration", "choice", "reward", "outcome_onset", "q", "error"]
    return pd.DataFrame(rows, columns=names).round(4)


def create_confounds_table(rng, n_volumes, *, fd=0.1, non_steady=0, cosines=0):
    table = pd.DataFrame(rng.normal(0, 0.01, (n_volumes, 6)), columns=MOTION)
    table["framewise_displacement"] = np.r_[np.nan, np.broadcast_to(fd, n_volumes)[1:]]
    for index in range(cosines):
        table[f"cosine{index:02d}"] = np.cos(
            np.pi * (index + 1) * (np.arange(n_volumes) + 0.5) / n_volumes
        )
    for index in range(non_steady):
        table[f"non_steady_state_outlier{index:02d}"] = (np.arange(n_volumes) == index) * 1
    return table


def write_scan(
    fmriprep,
    run,
    data,
    *,
    tr=2.0,
    affine=AFFINE,
    space=f"_space-{SPACE}",
    mask=True,
    confounds=None,
    sidecar=None,
    extension=".nii.gz",
):
    """One preprocessed run. ``mask`` is an array, True for every voxel, or None for no file.

    ``sidecar`` adds to RepetitionTime, by default a StartTime of 0; False writes none. Returns the
    image's path.
    """
    bold = get_run_path(fmriprep, run + space, f"desc-preproc_bold{extension}")
    write_nifti(bold, data, affine=affine, tr=tr)
    if sidecar is not False:
        content = json.dumps(
            {"RepetitionTime": tr, **({"StartTime": 0} if sidecar is None else sidecar)}
        )
        get_run_path(fmriprep, run + space, "desc-preproc_bold.json").write_text(content)
    if mask is not None:
        voxels = np.ones(data.shape[:3]) if mask is True else mask
        path = get_run_path(fmriprep, run + space, f"desc-brain_mask{extension}")
        write_nifti(path, voxels.astype(np.uint8), affine=affine)
    if confounds is not None:
        write_tsv(get_run_path(fmriprep, run, "desc-confounds_timeseries.tsv"), confounds)
    return bold


def create_dataset(
    root,
    *,
    participant_count=2,
    runs=2,
    n_trials=12,
    shape=(4, 4, 4),
    tr=2.0,
    seed=0,
    signal=None,
    extra="",
):
    """A bandit study in ``root``, with ``code/study.toml`` and ``derivatives/fmriprep``.

    Images are 1000 plus unit noise, plus ``signal(events, times, rng)`` if given, which returns
    anything that broadcasts to voxels by volumes. ``extra`` is appended to ``STUDY``.
    """
    root = Path(root)
    rng = np.random.default_rng(seed)
    (root / "code").mkdir(parents=True, exist_ok=True)
    (root / "code" / "study.toml").write_text(STUDY + extra)
    (root / "dataset_description.json").write_text('{"Name": "bandit", "BIDSVersion": "1.10.0"}')
    participant_ids = [f"sub-{index + 1:02d}" for index in range(participant_count)]
    write_tsv(
        root / "participants.tsv",
        {"participant_id": participant_ids, "age": rng.integers(18, 60, participant_count)},
    )
    for run in (
        f"{participant_id}_task-bandit_run-{run_index + 1}"
        for participant_id in participant_ids
        for run_index in range(runs)
    ):
        events = simulate_bandit_events(rng, n_trials)
        write_events(root, run, events)
        times = tr * np.arange(int((8 * n_trials + 24) / tr))
        data = 1000 + rng.normal(size=(*shape, len(times)))
        if signal:
            data += signal(events, times, rng)
        confounds = create_confounds_table(rng, len(times))
        write_scan(root / "derivatives/fmriprep", run, np.float32(data), tr=tr, confounds=confounds)
    return root
