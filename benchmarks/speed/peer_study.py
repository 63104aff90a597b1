"""A simulated bandit study, analysed as one would with SciPy, nilearn and pingouin.

It makes the maps and tests that ``putamen run`` makes, by those libraries' usual methods;
docs/benchmarks.md lists what it leaves out. Each run is read, smoothed and masked once for all
its models, which is quicker than a ``FirstLevelModel`` for each.
"""

import warnings
from itertools import product
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
import pingouin
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import (
    compute_regressor,
    make_first_level_design_matrix,
    mean_scaling,
    run_glm,
)
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from nilearn.reporting import get_clusters_table
from support.agents import Agent, create_bandit, simulate_agents

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.bids.scans import Scan
from speed.scipy_peer import fit_q_model

MODELS = ("zero", "single", "double")
PERIODS = {"choice": "value", "outcome": "predictionError"}
SERIES = {
    "own": ("value", "predictionError"),
    "average": ("averageValue", "averagePredictionError"),
}
SEEDS = {"ppi": "seed_seed", "ppiControl": "seed_control"}
CONTRASTS = (*PERIODS.values(), "valueTime", *SEEDS)
warnings.simplefilter("ignore")


def fit_choices(decisions: pd.DataFrame) -> None:
    for model_name in MODELS:
        fit_q_model(decisions, model_name)


def fit_agents(agent_count: int, n_trials: int, beta: float, models: tuple[str, ...]) -> None:
    """Simulate and fit agents: guessers for the learner rule's margin, or learners for recovery."""
    decisions = simulate_agents(
        create_bandit(n_trials), [Agent(0.3, 0.3, beta) for _ in range(agent_count)], 0
    )
    for model_name in models:
        fit_q_model(decisions, model_name)


def _standardize(values: Any) -> Any:
    return (values - values.mean()) / values.std()


class _MaskedRun:
    def __init__(self, scan: Scan, trials: pd.DataFrame, regions: dict[str, Mask]) -> None:
        image = nib.load(scan.bold)
        values = image.get_fdata(dtype=np.float32)
        self.scan = scan
        self.trials = trials
        self.masker = NiftiMasker(scan.mask, smoothing_fwhm=6).fit()
        self.data, _ = mean_scaling(self.masker.transform(nib.Nifti1Image(values, image.affine)))
        self.series = {
            name: _standardize(values[mask].mean(axis=0)) for name, mask in regions.items()
        }

    def compute_regressor(self, period: str, weights: Any) -> Floats:
        onsets, durations = (self.trials[f"{period}_{key}"] for key in ("onset", "duration"))
        timing = onsets, durations, np.broadcast_to(weights, len(onsets))
        return compute_regressor(timing, "spm", self.scan.times)[0][:, 0]

    def fit(self, columns: Any, names: list[str], noise: str = "ar1") -> dict[str, Floats]:
        """Return the effect and variance of each of ``names``. The confounds include drifts."""
        design = pd.DataFrame(columns).reset_index(drop=True).join(self.scan.confounds)
        design["constant"] = 1.0
        labels, results = run_glm(self.data, design.to_numpy(float), noise)
        contrasts = (
            compute_contrast(labels, results, 1.0 * (design.columns == name)) for name in names
        )
        return {
            name: np.array([contrast.effect_size(), contrast.effect_variance()], np.float32)
            for name, contrast in zip(names, contrasts, strict=True)
        }

    def write(self, stem: Path, estimates: Floats) -> None:
        for stat, values in zip(("effect", "variance"), estimates, strict=True):
            self.masker.inverse_transform(values).to_filename(f"{stem}_{stat}.nii.gz")


def _build_single_trial_design(run: _MaskedRun) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return the LSA design, and the names of each period's columns."""
    names = {
        period: [f"{period}{index:03d}" for index in range(len(run.trials))] for period in PERIODS
    }
    events = pd.concat(
        pd.DataFrame({key: run.trials[f"{period}_{key}"] for key in ("onset", "duration")}).assign(
            trial_type=names[period]
        )
        for period in PERIODS
    )
    return make_first_level_design_matrix(run.scan.times, events, "spm", drift_model=None), names


def estimate_unwhitened_betas(scan: Scan, trials: pd.DataFrame, trial_count: int) -> Any:
    """Return the OLS betas of the first ``trial_count`` choices, as an image."""
    run = _MaskedRun(scan, trials, {})
    design, names = _build_single_trial_design(run)
    estimates = run.fit(design, names["choice"][:trial_count], "ols")
    return run.masker.inverse_transform(np.array([effect for effect, _ in estimates.values()]))


def estimate_effect(scan: Scan, trials: pd.DataFrame, task: pd.DataFrame, name: str) -> Any:
    """Return the effect image of the column ``name`` of the regressors ``task``."""
    run = _MaskedRun(scan, trials, {})
    return run.masker.inverse_transform(run.fit(task, [name])[name][0])


def _write_beta_series(run: _MaskedRun, output_directory: Path) -> Floats:
    """Write both periods' series, and return the choices' betas."""
    design, names = _build_single_trial_design(run)
    estimates = run.fit(design, [*names["choice"], *names["outcome"]])
    for period in reversed(PERIODS):
        series = np.stack([estimates[name] for name in names[period]], axis=1)
        run.write(output_directory / f"{run.scan.run}_{period}", series)
    return series[0]


def _estimate_maps(run: _MaskedRun, signals: tuple[str, ...]) -> dict[str, Floats]:
    z = {
        period: _standardize(run.trials[name])
        for period, name in zip(PERIODS, signals, strict=True)
    }
    task = {period: run.compute_regressor(period, 1.0) for period in PERIODS}
    task |= {name: run.compute_regressor(period, z[period]) for period, name in PERIODS.items()}
    maps = run.fit(task, list(PERIODS.values()))
    time = {
        f"{period}_time": run.compute_regressor(period, _standardize(run.trials[f"{period}_onset"]))
        for period in PERIODS
    }
    maps["valueTime"] = run.fit(task | time, ["value"])["value"]
    for name, region in SEEDS.items():
        seed = run.series[region]
        maps |= run.fit(task | {"seed": seed, name: seed * task["value"]}, [name])
    return maps


def analyse_participant(
    scan: Scan, trials: pd.DataFrame, regions: dict[str, Mask], output_directory: Path
) -> float:
    """Write the beta series and ten maps; return the indirect effect from x through m to y."""
    run = _MaskedRun(scan, trials, regions)
    betas = _write_beta_series(run, output_directory)
    mask = run.masker.mask_img_.get_fdata() > 0
    for series, signals in SERIES.items():
        for contrast, estimates in _estimate_maps(run, signals).items():
            run.write(output_directory / f"{scan.participant_id}_{series}_{contrast}", estimates)
    path = pd.DataFrame({name: betas[:, regions[name][mask]].mean(axis=1) for name in "xmy"})
    a = pingouin.linear_regression(path["x"], path["m"], coef_only=True)[1]
    return a * pingouin.linear_regression(path[["m", "x"]], path["y"], coef_only=True)[1]


def bootstrap_mediation(indirect: Floats, learners: Mask, resamples: int) -> None:
    for rows in (np.ones_like(learners), learners, ~learners):
        finite_effects = indirect[rows & np.isfinite(indirect)]
        pingouin.compute_bootci(finite_effects, func="mean", n_boot=resamples, seed=0)


class GroupMaps:
    """One contrast's maps, by series, within the ``search`` mask and as regional means."""

    def __init__(self, maps: dict[str, list[Path]], search: Any, regions: list[Mask]) -> None:
        self.masker = NiftiMasker(search).fit()
        self.data = {}
        mask = self.masker.mask_img_.get_fdata() > 0
        for series, paths in maps.items():
            values = np.stack([nib.load(path).get_fdata(dtype=np.float32) for path in paths])
            self.data[series, "voxels"] = values[:, mask]
            self.data[series, "regions"] = np.column_stack(
                [values[:, region].mean(1) for region in regions]
            )

    def run_tests(self, learners: Mask, permutations: int) -> dict[tuple[str, str], Any]:
        all_rows = np.ones_like(learners)
        ones = np.ones(len(learners))
        contrasts = {
            "all": ("average", all_rows, ones),
            "learners": ("own", learners, ones),
            "nonlearners": ("average", ~learners, ones),
            "difference": ("average", all_rows, 1.0 * learners),
        }
        return {
            (name, kind): permuted_ols(
                predictor[rows, None],
                self.data[series, kind][rows],
                model_intercept=name == "difference",
                n_perm=permutations,
            )
            for (name, (series, rows, predictor)), kind in product(
                contrasts.items(), ("voxels", "regions")
            )
        }

    def write(self, tests: dict[tuple[str, str], Any], stem: Path) -> None:
        for name in (name for name, kind in tests if kind == "voxels"):
            t, logp = (tests[name, "voxels"][stat][0] for stat in ("t", "logp_max_t"))
            for stat, values in (("t", t), ("logp", logp)):
                self.masker.inverse_transform(values).to_filename(f"{stem}_{name}_{stat}.nii.gz")
            significant = self.masker.inverse_transform(t * (logp >= -np.log10(0.05)))
            clusters = get_clusters_table(significant, 1e-6, two_sided=True)
            clusters.to_csv(f"{stem}_{name}.tsv", sep="\t")
