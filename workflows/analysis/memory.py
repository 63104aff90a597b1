"""Each step's estimated peak memory in GiB, for scheduling, Slurm's requests and ``--mem-gb``.

The figures are measured peaks with a margin. benchmarks/speed/scaling.py checks them.
"""

import math

import numpy as np

from putamen.pipeline.bids.scans import Scans
from putamen.pipeline.config.schema import Study
from putamen.pipeline.first_level.response_patterns import LAGS, MAX_BLOCKS
from putamen.pipeline.io.images import read_image
from putamen.workflows.analysis.participant import ParticipantInputs

_LIBRARY_BYTES = 0.6 * 2**30
_PYMC_BYTES = 1.0 * 2**30
MASK_MARGIN = 1.25
"""Masks differ between participants, and the group mask is their union."""
_UNMASKED_FRACTION = 0.6


def _convert_to_total_gb(*byte_counts: float) -> float:
    """Add the libraries' memory, and round up so that a printed estimate is sufficient."""
    return math.ceil(10 * (_LIBRARY_BYTES + sum(byte_counts)) / 2**30) / 10


def estimate_voxel_count(scans: Scans) -> float:
    """Return a likely upper bound on the voxels of a run or a group, from the first mask."""
    grid_size = math.prod(scans.grid.shape)
    mask_paths = [scan.mask for scan in scans.scans]
    voxel_count = _UNMASKED_FRACTION * grid_size if None in mask_paths else 0.0
    if first_path := next(filter(None, mask_paths), None):
        mask_size = np.count_nonzero(read_image(first_path)[0] > 0)
        voxel_count = max(voxel_count, MASK_MARGIN * mask_size)
    return min(voxel_count, grid_size)


def estimate_behaviour_memory(study: Study, decision_count: int) -> float:
    """Return the GiB needed to fit ``decision_count`` decisions."""
    pymc_bytes = _PYMC_BYTES if study.models.estimator == "hierarchical" else 0
    return _convert_to_total_gb(2000 * decision_count, pymc_bytes)


def estimate_participant_memory(
    inputs: ParticipantInputs, voxel_count: float, trial_count: int
) -> float:
    """Return the GiB of a first level whose longest run has ``trial_count`` trials.

    It holds up to two copies of a run, the effects and variances of its beta series, their design
    matrices, and a whole volume for each map.
    """
    study = inputs.study
    volume_count = max(len(scan.times) for scan in inputs.scans)
    series_count = 1 + sum([study.imaging.lss, study.imaging.method == "beta_series"])
    beta_count = 4 * trial_count * series_count
    has_mediator_search = study.mediation is not None and study.mediation.search
    return _convert_to_total_gb(
        4 * voxel_count * (2 * volume_count + beta_count),
        64 * volume_count * beta_count,
        (500 if has_mediator_search else 250) * math.prod(inputs.grid.shape),
    )


def _get_response_bytes(study: Study, voxel_count: float, participant_count: int) -> float:
    """Return the size of the half-precision response patterns in all participants' results."""
    pattern_count = len(LAGS) * (3 + len(study.signal_periods))
    return 2 * participant_count * pattern_count * min(voxel_count, MAX_BLOCKS)


def estimate_group_memory(study: Study, voxel_count: float, participant_count: int) -> float:
    """Return the GiB for prediction error's two components, with masked and permuted copies."""
    response_bytes = _get_response_bytes(study, voxel_count, participant_count)
    pymc_bytes = _PYMC_BYTES if study.group.regional_model else 0
    return _convert_to_total_gb(
        voxel_count * (84 * participant_count + 500), response_bytes, pymc_bytes
    )


def estimate_mediation_memory(study: Study, voxel_count: float, participant_count: int) -> float:
    """Return the GiB of the mediation step."""
    response_bytes = _get_response_bytes(study, voxel_count, participant_count)
    if study.mediation is None:
        return _convert_to_total_gb(response_bytes)
    search_bytes = voxel_count * (90 * participant_count + 1000) if study.mediation.search else 0
    pymc_bytes = _PYMC_BYTES if study.mediation.bayesian else 0
    return _convert_to_total_gb(search_bytes, response_bytes, pymc_bytes)


def estimate_report_memory(voxel_count: float, decision_count: int) -> float:
    """Return the GiB needed to render the group report or the participants' pages."""
    return _convert_to_total_gb(1000 * voxel_count, 1000 * decision_count)
