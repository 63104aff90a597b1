"""One run's image and trial table in, images out, with no study file."""

import math
import mmap
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from nibabel import Nifti1Image

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.schema import MODEL_SIGNALS
from putamen.pipeline.connectivity.curves import add_learning_curves
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.beta_series import get_series_rows
from putamen.pipeline.first_level.contrast_sources import (
    EXTRA_KEY,
    ContrastSource,
    mark_conjunction,
)
from putamen.pipeline.first_level.default_specs import RunModel, build_run_models
from putamen.pipeline.first_level.design import build_run_design
from putamen.pipeline.first_level.estimation import ContrastMap, FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.outliers import censor_volumes
from putamen.pipeline.first_level.single_run_inputs import (
    get_missed_events,
    prepare_confounds,
    prepare_trials,
    validate_settings,
    validate_signals,
)
from putamen.pipeline.first_level.volumes import RunData, read_run
from putamen.pipeline.geometry.region_masks import resample_mask_image
from putamen.pipeline.io.images import Grid, ImageSource, open_image
from putamen.pipeline.io.writers import create_nifti

Signals = Mapping[str, PeriodName]
_DEFAULTS = ImagingSection()


class Images:
    """An effect and its variance, zero outside the analysed voxels; each is built on first use."""

    def __init__(self, effect: Floats, variance: Floats, voxels: Ints, grid: Grid) -> None:
        self._effect = effect
        self._variance = variance
        self._voxels = voxels
        self._grid = grid

    @cached_property
    def effect(self) -> Nifti1Image:
        return self.build_image(self._effect)

    @cached_property
    def variance(self) -> Nifti1Image:
        return self.build_image(self._variance)

    def build_image(self, values: Floats) -> Nifti1Image:
        """Return the image of ``values``, whose last axis is the analysed voxels."""
        rows = np.atleast_2d(values)
        # Unlike the huge pages of np.zeros, mapped ones take no memory outside the brain.
        zeros = mmap.mmap(-1, 4 * len(rows) * math.prod(self._grid.shape), access=mmap.ACCESS_COPY)
        volumes = np.frombuffer(zeros, np.float32).reshape(len(rows), -1)
        for volume, row in zip(volumes, rows, strict=True):
            volume[self._voxels] = row
        return create_nifti(
            volumes.reshape(*values.shape[:-1], *self._grid.shape[::-1]).T, self._grid
        )


def _build_contrast_images(maps: list[ContrastMap], voxels: Ints, grid: Grid) -> dict[str, Images]:
    """Each effect image carries what ``group_map`` needs to make the test that ``run`` makes."""
    images = {}
    sources = {}
    for _, spec, effect, variance, *latency_effects in maps:
        images[spec.name] = pair = Images(effect, variance, voxels, grid)
        early, late = (None if x is None else pair.build_image(x) for x in latency_effects)
        sources[spec.name] = ContrastSource(
            mark_conjunction(pair.effect, spec), pair.variance, early, late, spec
        )
    for _, spec, *_ in maps:
        components = {name: sources[name] for name in spec.conjunction if name in sources}
        source = replace(sources[spec.name], components=components)
        images[spec.name].effect.extra[EXTRA_KEY] = source
    return images


class FirstLevel:
    """The first-level models of one run. Each method reads the image once.

    Parameters
    ----------
    bold : path or image
        A 4D image.
    trials : DataFrame
        A row for each decision: ``onset`` and ``duration`` (or ``choice_onset`` and
        ``choice_duration``) in seconds, and signals such as ``value`` and ``predictionError``.
        Optional columns are ``outcome_onset``, ``outcome_duration``, ``outcome``,
        ``expected_outcome``, ``second_stage_onset``, ``second_stage_duration``,
        ``response_time``, ``missed`` and ``of_interest``.
    tr : float
        The repetition time, in seconds.
    mask : path or image, optional
    confounds : DataFrame, optional
        A row for each volume. A high-pass filter is added unless it has ``cosine`` columns.
    start_time : float
        The time that the first volume stands for, in seconds.
    smoothing : float
        The FWHM of the Gaussian kernel, in millimetres.
    scaling : {"percent", "none"}
        Whether each voxel becomes percent change from its mean.
    high_pass : float
        The cutoff period, in seconds.
    censor_spikes : bool
        Whether volumes with spikes in the image are censored.
    noise : {"ar", "ar1", "ols"}
        The noise model. The order of ``"ar"`` follows ``tr``.
    method : {"joint", "beta_series"}
        Whether signals are fitted to the series, or regressed on single-trial betas.
    response : {"canonical", "fitted"}
        Whether the HRF's time scale is fixed or estimated.
    """

    def __init__(
        self,
        bold: ImageSource,
        trials: pd.DataFrame,
        *,
        tr: float,
        mask: ImageSource | None = None,
        confounds: pd.DataFrame | None = None,
        start_time: float = 0.0,
        smoothing: float = _DEFAULTS.smoothing,
        scaling: Literal["percent", "none"] = _DEFAULTS.scaling,
        high_pass: float = _DEFAULTS.high_pass,
        censor_spikes: bool = _DEFAULTS.censor_spikes,
        noise: Literal["ar", "ar1", "ols"] = _DEFAULTS.noise,
        method: Literal["joint", "beta_series"] = _DEFAULTS.method,
        response: Literal["canonical", "fitted"] = _DEFAULTS.response,
    ) -> None:
        settings = {
            "smoothing": smoothing, "scaling": scaling, "high_pass": high_pass,
            "censor_spikes": censor_spikes, "noise": noise, "method": method, "response": response,
        }  # fmt: skip
        image = open_image(bold)
        if image.ndim < 4 or math.prod(image.shape[4:]) != 1:
            raise InputError(f"bold must be a 4D image, but has shape {image.shape}.")
        self._imaging = validate_settings(settings, tr, start_time)
        self._bold = bold
        self._mask = mask
        self._grid = Grid.from_image(image)
        if mask is not None and not self._grid.matches(other := Grid.from_image(open_image(mask))):
            raise InputError(f"The mask has {other}, but the image has {self._grid}.")
        volume_count = image.shape[3]
        self._times = start_time + tr * np.arange(volume_count)
        self._trials = prepare_trials(trials, volume_count * tr)
        self._confounds = prepare_confounds(confounds, volume_count, tr, self._imaging.high_pass)

    def beta_series(self, *, lss: bool = False) -> dict[PeriodName, Images]:
        """Estimate the amplitude of each trial.

        Parameters
        ----------
        lss : bool
            Whether to fit least squares separate, in place of least squares all.

        Returns
        -------
        dict of str to Images
            For each period, images of shape (x, y, z, trials), in peak percent signal change.
        """
        run = self._build_run_model(None)
        data = self._read_run({})
        options = FirstLevelOptions(activation=False, beta_series=("lss" if lss else "lsa",))
        run = censor_volumes(run, data.outlier_volumes)
        effects = estimate_run(data.data, [run], self._imaging, options)
        effect, variance = effects.beta_series[options.beta_series[0]]
        rows = get_series_rows(run.design)
        spans = {period: slice(x[0], x[-1] + 1) for period, x in rows.items() if len(x)}
        return {
            period: Images(effect[span], variance[span], data.voxels, self._grid)
            for period, span in spans.items()
        }

    def signal_maps(self, signals: Signals | None = None) -> dict[str, Images]:
        """Return the default GLM's maps by contrast, in percent signal change per SD.

        Parameters
        ----------
        signals : mapping of str to {"choice", "second_stage", "outcome"}, optional
            Columns of the trials, and the period that each modulates. By default, ``value`` and
            ``predictionError``, where present.

        Returns
        -------
        dict of str to Images
            Images of shape (x, y, z), by contrast.
        """
        requested = validate_signals(self._trials, signals, require_timing=True)
        run = self._build_run_model(requested)
        maps = self._estimate_maps(self._read_run({}), run, FirstLevelOptions())
        varying = [name for name in requested if name in run.signals.weights]
        if absent := [name for name in varying if name not in maps]:
            raise InputError(f"The run cannot identify {absent}.")
        if not run.signals.weights or not maps:
            raise InputError("The run cannot identify any signal.")
        return maps

    def ppi(
        self, seed: ImageSource, signal: str = "value", signals: Signals | None = None
    ) -> Images:
        """Estimate how each voxel's slope on a seed changes with a signal.

        Parameters
        ----------
        seed : path or image
            A mask.
        signal : str
            The column of the trials that moderates the coupling.
        signals : mapping of str to str, optional
            The signals of the GLM, as in :meth:`signal_maps`.

        Returns
        -------
        Images
            Of shape (x, y, z): the change in slope per SD of ``signal``.
        """
        return self.connectivity_maps(seed, signal, signals)["ppi"]

    def connectivity_maps(
        self, seed: ImageSource, signal: str = "value", signals: Signals | None = None
    ) -> dict[str, Images]:
        """Return the ``ppi`` and ``covariance`` maps. The arguments are those of :meth:`ppi`."""
        periods = validate_signals(self._trials, signals)
        moderator = {signal: periods.get(signal, MODEL_SIGNALS.get(signal, "choice"))}
        periods |= validate_signals(self._trials, moderator, require_timing=True)
        run = self._build_run_model(periods, signal)
        data = self._read_run({"seed": resample_mask_image(open_image(seed), self._grid)})
        if "seed" not in data.regions:
            raise InputError("The seed has no usable voxel in the image.")
        seeds = {"seed": data.regions["seed"].to_numpy()}
        options = FirstLevelOptions(activation=False, seeds=seeds, ppi_signal=signal)
        if "ppi" not in (maps := self._estimate_maps(data, run, options)):
            raise InputError(f"The run has too few trials, or {signal} is flat, for a PPI.")
        return maps

    def _build_run_model(self, signals: Signals | None, ppi_signal: str | None = None) -> RunModel:
        periods = validate_signals(self._trials, signals)
        trials = self._trials
        if ppi_signal is not None:
            trials = add_learning_curves(trials, ppi_signal)
        missed_events = get_missed_events(trials)
        design = build_run_design("run", self._times, trials, missed_events, self._confounds)
        return build_run_models([design], periods, self._imaging.method)[0]

    def _read_run(self, regions: Mapping[str, Mask]) -> RunData:
        percent = self._imaging.scaling == "percent"
        return read_run(
            self._bold,
            self._mask,
            regions,
            fwhm=self._imaging.smoothing,
            percent=percent,
            censor_spikes=self._imaging.censor_spikes,
        )

    def _estimate_maps(
        self, data: RunData, run: RunModel, options: FirstLevelOptions
    ) -> dict[str, Images]:
        run = censor_volumes(run, data.outlier_volumes)
        maps = estimate_run(data.data, [run], self._imaging, options).maps
        return _build_contrast_images(maps, data.voxels, self._grid)
