"""Reads each run's header, sidecars, mask and confounds, and checks them against its events."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from putamen.pipeline.arrays import Mask
from putamen.pipeline.bids import derivatives
from putamen.pipeline.bids.confound_table import MOTION
from putamen.pipeline.bids.confounds import Confounds, load_confounds
from putamen.pipeline.bids.coverage import (
    Coverage,
    collect_run_events,
    compute_coverage,
    validate_event_range,
)
from putamen.pipeline.bids.dataset import Dataset
from putamen.pipeline.bids.duplicate_scans import Fingerprint
from putamen.pipeline.bids.headers import HeaderReader
from putamen.pipeline.bids.layout import BidsFile, BidsLayout
from putamen.pipeline.bids.runs import BidsRun
from putamen.pipeline.bids.timing import VolumeTiming, resolve_volume_timing
from putamen.pipeline.errors import InputError
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.images import Grid, is_gzipped

MAX_RUN_DECISIONS = 5000
_THREAD_COUNT = 2
"""Arrow parses one run's confounds, without the interpreter lock, while another run is checked."""

# Images with the same header share one grid, so few pairs need comparing.
is_same_grid = lru_cache(maxsize=64)(Grid.matches)


@dataclass(frozen=True)
class ValidatedRun:
    """A valid run. ``uncovered`` marks the volumes that are censored for lack of events."""

    participant_id: str
    name: str
    fingerprint: Fingerprint
    mask: Path | None
    timing: VolumeTiming
    coverage: Coverage
    uncovered: Mask
    confounds: Confounds


@dataclass
class RunResult:
    """The result of reading a run. ``validated_run`` is None if it has problems or is unused."""

    run: str
    grid: Grid | None = None
    validated_run: ValidatedRun | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


class RunReader:
    """Reads the runs of ``dataset`` from the derivatives in ``layout``."""

    def __init__(self, layout: BidsLayout, raw_layout: BidsLayout, dataset: Dataset) -> None:
        self.header_reader = HeaderReader()
        self._layout = layout
        self._raw_layout = raw_layout
        self._imaging = dataset.study.imaging
        self._events = collect_run_events(dataset)

    def read_runs(self, runs: Sequence[BidsRun], images: Mapping[str, BidsFile]) -> list[RunResult]:
        """Return a result for each run, in order. ``images`` maps run names to their images."""
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:
            return list(pool.map(lambda run: self._read_run(run, images.get(run.name)), runs))

    def _read_run(self, run: BidsRun, image: BidsFile | None) -> RunResult:
        result = RunResult(run.name)
        if image is None:
            result.cautions.append("There is no image, so the choices count only in the fit")
        elif np.isnan(self._events[run.name].decision_onsets[:, 0]).all():
            result.cautions.append("No answered decision has an onset, so the image is unused")
        else:
            try:
                validated_run = self._read_scan(run, image, result)
                result.validated_run = None if result.problems else validated_run
            except InputError as error:
                result.problems += error.problems
        return result

    def _read_scan(self, run: BidsRun, image: BidsFile, result: RunResult) -> ValidatedRun:
        bold = image.path
        header, checksum = self.header_reader.read_with_checksum(bold)
        if header.n_volumes < 2:
            raise InputError(f"{bold}: the image is a single volume, not a time series.")
        result.grid = header.grid
        mask = self._read_mask(image, header.grid, result)
        sidecar = self._layout.read_metadata(image)
        raw_sidecar = self._raw_layout.read_metadata(
            replace(run.file, keys=image.keys, suffix="bold")
        )
        timing = resolve_volume_timing(
            bold, header, sidecar, raw_sidecar, self._imaging.onset_shift
        )
        result.notes += timing.notes
        self._check_events(bold, timing, result)
        coverage = compute_coverage(self._events[run.name], timing)
        uncovered = coverage.uncovered & (self._imaging.uncovered_volumes != "keep")
        confounds = self._read_confounds(image, timing, uncovered, result)
        fingerprint = Fingerprint(
            run.name, bold, checksum, is_gzipped(bold), confounds.motion_checksum
        )
        return ValidatedRun(
            run.participant_id,
            run.name,
            fingerprint,
            mask,
            timing,
            coverage,
            uncovered,
            confounds,
        )

    def _read_mask(self, image: BidsFile, grid: Grid, result: RunResult) -> Path | None:
        path = derivatives.find_mask(self._layout, image)
        if path is None:
            result.notes.append("There is no brain mask, so the data decide which voxels count")
            return None
        header = self.header_reader.read(path)
        if header.n_volumes > 1:
            result.problems.append(f"{path}: the mask has {header.n_volumes} volumes, not 1.")
        if not is_same_grid(header.grid, grid):
            result.problems.append(
                f"{path}: the mask is {header.grid}, but {image.name} is {grid}. "
                "Resample the mask to the image."
            )
        return path

    def _check_events(self, bold: Path, timing: VolumeTiming, result: RunResult) -> None:
        events = self._events[result.run]
        if (count := len(events.decision_onsets)) > MAX_RUN_DECISIONS:
            result.problems.append(
                f"{events.path}: the run has {count:,} decisions, and the limit for imaging is "
                f"{MAX_RUN_DECISIONS:,}. Check that `where` keeps one row for each decision."
            )
        try:
            result.notes += validate_event_range(events, bold, timing, self._imaging.onset_shift)
        except InputError as error:
            result.problems += error.problems

    def _read_confounds(
        self, image: BidsFile, timing: VolumeTiming, uncovered: Mask, result: RunResult
    ) -> Confounds:
        table = derivatives.find_confounds(self._layout, image)
        confounds = load_confounds(
            table.path if table else None,
            image.path,
            len(timing.times),
            timing.tr,
            self._imaging,
            times=None if timing.is_uniform else timing.times,
            uncovered=uncovered,
            read_metadata=partial(self._layout.read_metadata, table) if table else None,
        )
        if confounds.absent:
            missing = format_truncated_list(confounds.absent) if table else "confounds table"
            result.cautions.append(f"Head motion is not fully modelled: there is no {missing}")
        if confounds.constant_motion:
            is_complete = len(confounds.constant_motion) == len(MOTION)
            names = (
                "all six motion parameters"
                if is_complete
                else format_truncated_list(confounds.constant_motion)
            )
            result.cautions.append(f"Head motion is not fully modelled: the range of {names} is 0")
        return confounds
