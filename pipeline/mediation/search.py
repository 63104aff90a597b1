"""The voxel-wise search for mediators between two regions.

Every voxel is tested as m. Paths a and b are each tested with family-wise control, and a
mediator is a voxel where both are significant.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.geometry.atlases import get_labelling_atlases
from putamen.pipeline.group import clusters
from putamen.pipeline.group.contrasts import get_learner_groups
from putamen.pipeline.group.estimates import MaskedEstimates, compute_nominal_variances
from putamen.pipeline.group.inference import GroupMap, count_voxels, run_familywise_test
from putamen.pipeline.io.facts import MediatorMapFacts, MediatorSearchFacts
from putamen.pipeline.io.images import Grid, open_image, read_image
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import create_nifti, write_image, write_table
from putamen.pipeline.mediation.kernels import KernelBlock, build_run_blocks
from putamen.pipeline.mediation.latent import (
    CovarianceAccumulator,
    LatentCovariance,
    compute_path_terms,
    compute_typical_variance,
)
from putamen.pipeline.mediation.moments import compute_paths
from putamen.pipeline.stats.permutation import compute_min_participant_count, create_named_rng
from putamen.pipeline.stats.samples import build_comparison, iterate_slices

_XY_MARGIN_FWHMS = 1.5
_VOXEL_BATCH_SIZE = 2048


class MediatorAccumulator:
    """Accumulates one participant's covariances, with every voxel as m, one run at a time."""

    def __init__(self, grid: Grid, period: PeriodName, n_runs: int) -> None:
        self._grid = grid
        self._period: PeriodName = period
        self._only_run = n_runs == 1
        self._covariances = CovarianceAccumulator(int(np.prod(grid.shape)))
        self._end_variances: list[Floats] = []

    def add(self, run: RunModel, regions: pd.DataFrame, data: Floats, voxels: Ints) -> None:
        """Add one run.

        Parameters
        ----------
        run : RunModel
        regions : DataFrame with a row for each volume
            The series of the end regions, in the columns ``x`` and ``y``.
        data : ndarray of shape (n_voxels, n_volumes)
        voxels : ndarray of shape (n_voxels,)
            The flat index of each row of ``data`` in the grid, in Fortran order.
        """
        series = regions[["x", "y"]].to_numpy(float)
        for block in build_run_blocks(run, series, self._period, only_run=self._only_run):
            xy_residuals = block.compute_residuals(series)
            if xy_residuals is not None:
                covariances = compute_voxel_covariances(block, xy_residuals, data)
                self._covariances.add(covariances, block.information, voxels)
                self._end_variances.append(xy_residuals.var(axis=0))

    def write(self, path: Path, xy_mask: Mask, fwhm: float) -> Path | None:
        """Write ten volumes (covariance, minors, information), or nothing if no run was usable.

        Voxels in ``xy_mask`` (x and y), or near enough for smoothing by ``fwhm`` mm to mix them
        in, are set to zero.
        """
        if not self._end_variances:
            return None
        estimate = self._covariances.estimate(compute_typical_variance(self._end_variances))
        rows = [estimate.covariance, estimate.minors, estimate.information]
        volumes = np.vstack(rows, dtype=np.float32).T.reshape((*self._grid.shape, -1), order="F")
        distance = ndimage.distance_transform_edt(~xy_mask, sampling=self._grid.voxel_size)
        volumes[distance <= _XY_MARGIN_FWHMS * fwhm] = 0
        return write_image(path, create_nifti(volumes, self._grid))


def search_mediators(
    files: Mapping[str, Path],
    participants: pd.DataFrame,
    study: Study,
    outputs: OutputPaths,
    *,
    seed: int,
) -> Record[MediatorSearchFacts]:
    """Write the ``mediator`` maps of ``all`` and ``learners``, their clusters and the record.

    ``files`` maps participant IDs to the images that `MediatorAccumulator.write` wrote.
    """
    settings = study.group.model_copy(update={"correction": "voxel"})
    record = Record(facts=MediatorSearchFacts())
    available_ids = [name for name in sorted(participants["participant_id"]) if name in files]
    if omitted_ids := sorted(set(participants["participant_id"]) - set(available_ids)):
        record.cautions.append(f"The search for mediators leaves out {', '.join(omitted_ids)}.")
    min_count = compute_min_participant_count(settings.alpha)
    cluster_rows = []
    for group, members in list(get_learner_groups(participants).items())[:2]:
        paths = [files[name] for name in available_ids if name in members]
        if len(paths) < min_count:
            reason = f"It needs at least {min_count} participants, and has {len(paths)}."
            record.skipped[f"Search for mediators in {group}"] = reason
            continue
        grid = Grid.from_image(open_image(paths[0]))
        rng = create_named_rng(seed, group)
        result = fit_mediator_map(*_read_covariances(paths, min_count), settings, rng)
        for statistic, volume in result.volumes.items():
            path = outputs.get_group_map_path(group, "mediator", statistic)
            write_image(path, create_nifti(volume, grid))
        facts = MediatorMapFacts(group=group, n=[len(paths)], **vars(result.facts))
        record.facts.maps.append(facts)
        atlases = get_labelling_atlases(study.imaging.space, study.atlas)
        for row in clusters.find_clusters(result, grid, atlases):
            cluster_rows.append({"group": group} | row)
    if record.facts.maps:
        record.methods.append(
            "Each voxel outside the two end regions was then tried as the mediator, and marked "
            f"if paths a and b were both significant at a family-wise {settings.alpha:.3g}."
        )
    table = pd.DataFrame(cluster_rows, columns=["group", *clusters.COLUMNS])
    write_table(
        outputs.get_group_table_path("mediator_clusters"), table.drop(columns="probability")
    )
    record.write(outputs.root, "mediator_search")
    return record


def fit_mediator_map(
    participants: Sequence[LatentCovariance],
    mask: Mask,
    settings: GroupSection,
    rng: np.random.Generator,
) -> GroupMap:
    """Test paths a and b at every voxel, each with family-wise error control.

    Parameters
    ----------
    participants : sequence of LatentCovariance
        Their last axis is the voxels of ``mask``, in C order.
    mask : ndarray of bool, of shape (x, y, z)
    settings : GroupSection
    rng : Generator

    Returns
    -------
    GroupMap
        ``effect`` is ab. ``t`` and ``pCorrected`` are those of the weaker of a and b.
    """
    terms = compute_path_terms(participants)
    present = np.stack([participant.information > 0 for participant in participants])
    samples = build_comparison([np.arange(len(participants))])
    all_voxels = np.ones(mask.sum(), bool)
    tests = []
    # Path a is zero where its numerator xm is, and path b where its numerator B is.
    for numerator in (terms[:, 1], terms[:, 4]):
        estimates = MaskedEstimates(numerator, compute_nominal_variances(numerator, present), mask)
        tests.append(run_familywise_test(estimates, all_voxels, samples, settings, rng).volumes)
    a, b = tests
    significant = a["significant"] * b["significant"]
    volumes = {
        "significant": significant,
        "t": np.copysign(np.minimum(np.abs(a["t"]), np.abs(b["t"])), a["t"] * b["t"]),
        "pCorrected": np.maximum(a["pCorrected"], b["pCorrected"]),
        "n": estimates.build_volume(present.sum(axis=0), all_voxels, 0, np.int16),
    }
    paths = compute_paths(terms.mean(axis=0))[[0, 1, 4]]
    for name, values in zip(("a", "b", "effect"), paths, strict=True):
        finite_values = np.where(np.isfinite(values), values, np.nan)
        volumes[name] = estimates.build_volume(finite_values, all_voxels, 0, np.float32)
    return GroupMap(volumes, count_voxels(significant, mask))


def compute_voxel_covariances(block: KernelBlock, xy_residuals: Floats, data: Floats) -> Floats:
    """Estimate the covariance of x, m and y in one block, with each voxel as m.

    Parameters
    ----------
    block : KernelBlock
    xy_residuals : ndarray of shape (n_block_volumes, 2)
        The residuals of x and y.
    data : ndarray of shape (n_voxels, n_volumes)
        The whole run. The kernel itself removes the fixed effects.

    Returns
    -------
    ndarray of shape (6, n_voxels)
    """
    weighted = block.kernel @ xy_residuals
    (xx, xy), (_, yy) = xy_residuals.T @ weighted
    operator = np.hstack([weighted, block.kernel], dtype=data.dtype)
    xm, my, mm = np.empty((3, len(data)))
    for rows in iterate_slices(len(data), _VOXEL_BATCH_SIZE):
        series = data[rows, block.volumes]
        products = series @ operator
        xm[rows] = products[:, 0]
        my[rows] = products[:, 1]
        mm[rows] = np.vecdot(products[:, 2:], series)
    return np.stack(np.broadcast_arrays(xx, xm, xy, mm, my, yy))


def _read_covariances(paths: list[Path], min_count: int) -> tuple[list[LatentCovariance], Mask]:
    """Read each participant's covariances at the voxels that at least ``min_count`` have."""
    packed_images = []
    counts = np.array(0)
    for path in paths:
        volumes = read_image(path)[0]
        present = np.ascontiguousarray(volumes[..., -1] > 0)
        flat_indices = np.ravel_multi_index(present.nonzero(), present.shape, order="F")
        values = volumes.reshape(present.size, -1, order="F").T.take(flat_indices, axis=1)
        packed_images.append((np.packbits(present), values))
        counts = counts + present
    mask = counts >= min_count
    participants = []
    while packed_images:
        present_bits, values = packed_images.pop(0)
        present = np.unpackbits(present_bits, count=mask.size).view(bool).reshape(mask.shape)
        rows = np.zeros((len(values), mask.sum()), np.float32)
        rows[:, present[mask]] = values.compress(mask[present], axis=1)
        participants.append(LatentCovariance(rows[:6], rows[6:9], rows[9]))
    return participants, mask
