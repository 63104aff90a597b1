"""Beta series compared with nilearn, and a participant's analysis with decompressing the scan.

    python -m speed.first_level [--small] [--rounds N]

The run has 2 mm voxels (4 mm with --small), 300 float32 volumes and 160 events. Each method runs
in its own process, so that its memory can be measured. Only the command-line row includes imports,
checking the study and fitting the choices. Figures are medians over rounds, in which the methods
are interleaved. A round takes three minutes, or one with --small.
"""

import json
import shutil
import sys
import tempfile
import warnings
from argparse import ArgumentParser
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from speed.timing import PUTAMEN, measure_command, measure_cpu_time

TR = 2.0
VOLUME_COUNT = 300
TRIAL_COUNT = 80
LSS_TIMED_TRIAL_COUNT = 3
RUN = "sub-01_task-bandit"
_COMMAND = (sys.executable, "-m", "speed.first_level")
STUDY = """task = "bandit"
decisions = { choice = "choice", outcome = "outcome" }
periods.choice = { onset = "choice_onset", duration = "choice_duration" }
periods.outcome = { onset = "outcome_onset", duration = 0.5 }
connectivity = { seed = "putamen" }
models = { simulations = 0 }
"""


def get_paths(root: Path) -> dict[str, Path]:
    func_directory = root / "derivatives/fmriprep/sub-01/func"
    space = "space-MNI152NLin2009cAsym"
    return {
        "events": root / f"sub-01/func/{RUN}_events.tsv",
        "bold": func_directory / f"{RUN}_{space}_desc-preproc_bold.nii.gz",
        "mask": func_directory / f"{RUN}_{space}_desc-brain_mask.nii.gz",
        "confounds": func_directory / f"{RUN}_desc-confounds_timeseries.tsv",
    }


def write_study(root: Path, voxel_size_mm: int) -> None:
    """Write a dataset. As in fMRIPrep's output, every voxel of the image contains noise."""
    from support.planted_series import simulate_bandit_trials

    from putamen.pipeline.bids.confounds import MOTION
    from putamen.pipeline.geometry.region_masks import build_brain_mask
    from putamen.pipeline.io import writers
    from putamen.pipeline.io.images import Grid

    rng = np.random.default_rng(0)
    paths = get_paths(root)
    shape = tuple(int(np.ceil(n / voxel_size_mm)) for n in (193, 229, 193))
    grid = Grid(shape, nib.affines.from_matvec(voxel_size_mm * np.eye(3), (-96.5, -132.5, -78.5)))
    brain = build_brain_mask(grid)
    trials = simulate_bandit_trials(rng, TRIAL_COUNT, (1, 4)).filter(regex="^[^:]*$")
    times = ["choice_onset", "outcome_onset"]
    trials[times] *= (VOLUME_COUNT * TR - 16) / trials["outcome_onset"].max()
    writers.write_table(paths["events"], trials.assign(onset=trials["choice_onset"], duration=1))
    noise = rng.standard_normal((VOLUME_COUNT, brain.size), np.float32)
    for volume in range(1, VOLUME_COUNT):
        noise[volume] += 0.3 * noise[volume - 1]
    noise *= 10
    noise += np.where(brain.ravel(order="F"), 1000, 100).astype(np.float32)
    writers.write_volumes(paths["bold"], noise, VOLUME_COUNT, np.arange(brain.size), grid)
    writers.write_image(paths["mask"], writers.create_nifti(brain.astype(np.uint8), grid))
    writers.write_table(
        paths["confounds"], pd.DataFrame(rng.normal(0, 1e-3, (VOLUME_COUNT, 6)), columns=MOTION)
    )
    writers.write_json(
        root / "derivatives/fmriprep/task-bandit_bold.json", {"RepetitionTime": TR, "StartTime": 0}
    )
    writers.write_text(root / "code/study.toml", STUDY)


def _read_tables(paths: dict[str, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    trials, confounds = (pd.read_csv(paths[name], sep="\t") for name in ("events", "confounds"))
    return trials.assign(outcome_duration=0.5), confounds


def _build_events(trials: pd.DataFrame) -> pd.DataFrame:
    onsets = np.r_[trials["choice_onset"], trials["outcome_onset"]]
    durations = np.r_[trials["choice_duration"], trials["outcome_duration"]]
    periods = np.repeat(["choice", "outcome"], len(trials))
    return pd.DataFrame({"onset": onsets, "duration": durations, "trial_type": periods})


def fit_with_putamen(paths: dict[str, Path], lss: bool, noise: str = "ar1") -> tuple[Any, float]:
    from putamen.pipeline.first_level.single_run import FirstLevel

    trials, confounds = _read_tables(paths)
    bold = nib.load(paths["bold"])
    if lss:
        bold = nib.Nifti1Image(np.asarray(bold.dataobj), bold.affine)
    model = FirstLevel(bold, trials, tr=TR, mask=paths["mask"], confounds=confounds, noise=noise)
    images, seconds = measure_cpu_time(
        lambda: [series.effect for series in model.beta_series(lss=lss).values()]
    )
    return images[0].dataobj[..., :LSS_TIMED_TRIAL_COUNT], seconds


def fit_with_nilearn(paths: dict[str, Path], lss: bool, noise: str = "ar1") -> tuple[Any, float]:
    from nilearn.glm.first_level import FirstLevelModel

    warnings.simplefilter("ignore")
    (trials, confounds) = _read_tables(paths)
    bold = nib.load(paths["bold"])
    events = _build_events(trials)
    names = pd.Series([f"t{n:03d}" for n in events.index])

    def estimate_betas(image: Any, trial_names: pd.Series) -> list[Any]:
        model = FirstLevelModel(
            TR,
            hrf_model="spm",
            high_pass=1 / 128,
            mask_img=paths["mask"],
            smoothing_fwhm=6,
            noise_model=noise,
        )
        model.fit(
            image,
            events.assign(trial_type=trial_names.combine_first(events["trial_type"])),
            confounds,
        )
        return [model.compute_contrast(name, output_type="effect_size") for name in trial_names]

    if lss:
        bold = nib.Nifti1Image(np.asarray(bold.dataobj), bold.affine)
        maps, seconds = measure_cpu_time(
            lambda: [estimate_betas(bold, names[[n]])[0] for n in range(LSS_TIMED_TRIAL_COUNT)]
        )
        seconds *= len(events) / LSS_TIMED_TRIAL_COUNT
    else:
        maps, seconds = measure_cpu_time(estimate_betas, bold, names)
    return np.stack([image.dataobj for image in maps[:LSS_TIMED_TRIAL_COUNT]], axis=-1), seconds


def run_participant_step(paths: dict[str, Path]) -> tuple[Any, float]:
    """Time one participant's step of ``putamen run``: all maps, both series and the page."""
    from putamen.workflows.analysis.inputs import get_default_derivatives_path, read_inputs
    from putamen.workflows.analysis.plan import plan_analysis

    root = paths["events"].parents[2]
    inputs = read_inputs(root, None, get_default_derivatives_path(root))
    step = plan_analysis(inputs, root / "out", 0).participant_steps["sub-01"]
    for module in step.imports:
        import_module(module)
    return np.zeros(0), measure_cpu_time(step.function, **step.arguments)[1]


def decompress_bold(paths: dict[str, Path]) -> tuple[Any, float]:
    def read_stream() -> None:
        with igzip.open(paths["bold"]) as stream:
            while stream.read(1 << 22):
                pass

    return np.zeros(0), measure_cpu_time(read_stream)[1]


METHODS: dict[str, Callable[[dict[str, Path]], tuple[Any, float]]] = {
    "inflate with isal": decompress_bold,
    "whole participant": run_participant_step,
    "LSA": lambda paths: fit_with_putamen(paths, lss=False),
    "LSA, nilearn": lambda paths: fit_with_nilearn(paths, lss=False),
    "LSS": lambda paths: fit_with_putamen(paths, lss=True),
    "LSS, nilearn": lambda paths: fit_with_nilearn(paths, lss=True),
}


def check_agreement(root: Path) -> None:
    """Compare betas on coarse voxels without whitening, as nilearn's AR estimate is biased."""
    write_study(root, 8)
    for lss in (False, True):
        actual, expected = (
            method(get_paths(root), lss, "ols")[0]
            for method in (fit_with_putamen, fit_with_nilearn)
        )
        correlation = np.corrcoef(actual[actual != 0], expected[actual != 0])[0, 1]
        print(f"{'LSS' if lss else 'LSA'}: r = {correlation:.4f} with nilearn's", file=sys.stderr)
        assert correlation > 0.99
    measure_command(PUTAMEN, "run", root, root / "out", "participant")  # Fills the numba cache.


def measure_round(root: Path) -> pd.DataFrame:
    shutil.rmtree(root / "out", ignore_errors=True)
    cost = measure_command(PUTAMEN, "run", root, root / "out", "participant")
    rows = {"command line": {"cpu_s": cost.cpu, "peak_gb": cost.peak_gb}}
    for name in METHODS:
        cost = measure_command(*_COMMAND, "--method", name, "--root", root)
        rows[name] = {
            "cpu_s": json.loads((root / f"{name}.json").read_text()),
            "peak_gb": cost.peak_gb,
        }
    return pd.DataFrame(rows).T


def summarize_rounds(rounds: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the medians over ``rounds``, the range of CPU times, and the time ratios."""
    by_method = pd.concat(rounds).groupby(level=0, sort=False)
    table = by_method.median().assign(
        min_s=by_method.min()["cpu_s"], max_s=by_method.max()["cpu_s"]
    )
    seconds = table["cpu_s"]
    for kind in ("LSA", "LSS"):
        table.loc[kind, "ratio"] = seconds[f"{kind}, nilearn"] / seconds[kind]
    for name in ("whole participant", "command line"):
        table.loc[name, "ratio"] = seconds[name] / seconds["inflate with isal"]
    return table


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument(
        "--method", choices=["write", *METHODS], help="run one, on the study in --root"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--root", type=Path)
    options = parser.parse_args()
    if options.method == "write":
        check_agreement(options.root / "coarse")
        write_study(options.root, 4 if options.small else 2)
    elif options.method:
        _, seconds = METHODS[options.method](get_paths(options.root))
        (options.root / f"{options.method}.json").write_text(json.dumps(seconds))
    else:
        with tempfile.TemporaryDirectory() as root:
            measure_command(*_COMMAND, *sys.argv[1:], "--method", "write", "--root", root)
            rounds = [measure_round(Path(root)) for _ in range(options.rounds)]
            print(summarize_rounds(rounds).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
