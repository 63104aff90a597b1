"""Group maps from participants' images, without a study file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ValidationError

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.config.group import Correction, GroupSection
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.first_level.contrast_sources import (
    resolve_contrast_source,
    warn_of_lost_conjunction,
)
from putamen.pipeline.geometry.region_masks import resample_mask_image
from putamen.pipeline.group.estimates import MaskedEstimates, read_masked_estimates
from putamen.pipeline.group.inference import fit_group_map
from putamen.pipeline.io.images import Grid, ImageSource, read_image
from putamen.pipeline.io.writers import create_nifti
from putamen.pipeline.stats.covariates import check_covariates, encode_covariates
from putamen.pipeline.stats.samples import NotEstimableError, build_comparison

type ParticipantImages = ImageSource | Iterable[ImageSource]
"""One 4D image with a volume for each participant, or a 3D image for each."""

_DEFAULTS = GroupSection()


def group_map(
    effects: ParticipantImages,
    variances: ParticipantImages | None = None,
    *,
    groups: ArrayLike | None = None,
    predictor: ArrayLike | None = None,
    covariates: pd.DataFrame | None = None,
    search: ImageSource | None = None,
    seed: int = 0,
    model: Literal["hierarchical", "precision_weighted"] = _DEFAULTS.model,
    correction: Correction = _DEFAULTS.correction,
    permutations: int = _DEFAULTS.permutations,
    alpha: float = _DEFAULTS.alpha,
    probability: float = _DEFAULTS.probability,
    correlation_p: float = _DEFAULTS.correlation_p,
) -> dict[str, nib.Nifti1Image]:
    """Estimate and test a group mean, a difference between two groups, or a slope, at each voxel.

    Parameters
    ----------
    effects : image or path, or a sequence of them
        First-level effects on one grid: a 4D image of shape (x, y, z, n_participants), or one 3D
        image for each participant.
    variances : image or path, or a sequence of them, optional
        The variances of ``effects``, in the same form and the squared unit; 0 marks a missing
        voxel. Without them participants have equal weights, and an effect of NaN or 0 marks one.
    groups : array-like of bool, of shape (n_participants,), optional
        Test the participants marked true minus those marked false.
    predictor : array-like of shape (n_participants,), optional
        Test the slope on this variable, per standard deviation, in place of the mean.
    covariates : DataFrame of shape (n_participants, n_covariates), optional
        Numeric or categorical columns to adjust for, with rows in the order of ``effects``.
    search : image or path, optional
        A mask, resampled to the grid of ``effects``. Only its voxels are tested. By default all
        voxels are.
    seed : int, default 0
        The seed of the sign flips.
    model : {"hierarchical", "precision_weighted"}, default "hierarchical"
        ``"precision_weighted"`` has no between-participant variance. It needs ``variances`` and
        ``correction="none"``.
    correction : {"voxel", "tfce", "none"}, default "voxel"
        Family-wise error control by the maximum statistic, voxel-wise or after threshold-free
        cluster enhancement; or an uncorrected threshold on the posterior probability.
    permutations : int, default 2000
        The number of sign flips, from 100 to 100,000. A small group gets every pattern.
    alpha : float, default 0.05
        The two-sided family-wise error rate, at most 0.2.
    probability : float, default 0.95
        With ``correction="none"``, the posterior probability of either sign that marks a voxel.
    correlation_p : float, default 0.01
        With ``correction="none"`` and a ``predictor``, the two-sided p that marks a voxel.

    Returns
    -------
    dict of str to nibabel.Nifti1Image
        3D images on the grid of ``effects``:

        - ``effect``: the posterior mean, in the unit of ``effects``.
        - ``probability``: the posterior probability of a positive effect.
        - ``significant``: 1 or -1 where the effect is significant, by its sign; otherwise 0.
        - ``t``: the test statistic; with ``correction="none"``, the posterior mean over its SD.
        - ``pCorrected``: the family-wise corrected p value, unless ``correction="none"``.
        - ``n``: the number of participants with data.
        - ``r``: the partial correlation, if there is a ``predictor``.

    Raises
    ------
    InputError
        If an argument is invalid, the images' grids differ, or there are too few participants.

    Notes
    -----
    Effect images from ``FirstLevel``, and those that ``run`` wrote, carry their contrast's
    definition. They get the test that ``run`` makes, including its conjunctions.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}.")
    settings = _parse_settings(
        {
            "model": model,
            "correction": correction,
            "permutations": permutations,
            "alpha": alpha,
            "probability": probability,
            "correlation_p": correlation_p,
        }
    )
    if variances is None and settings.model == "precision_weighted":
        raise InputError('model="precision_weighted" needs variances for each participant.')
    estimates, grid = read_images(effects, variances)
    participant_count = len(estimates.effects)
    group_rows = _parse_groups(groups, participant_count)
    regressors = None if covariates is None else _parse_covariates(covariates, participant_count)
    predictor_values = None
    if predictor is not None:
        predictor_values = _parse_participant_values(predictor, participant_count, "predictor")
    search_mask = None if search is None else resample_mask_image(_split_volumes(search)[0], grid)
    rng = np.random.default_rng(seed)
    try:
        samples = build_comparison(group_rows, regressors, predictor_values)
        result = fit_group_map(
            estimates, samples, settings, rng, search_mask, correlation=predictor is not None
        )
    except NotEstimableError as error:
        raise InputError(f"The group map cannot be estimated: {error}.") from error
    return {name: create_nifti(volume, grid) for name, volume in result.volumes.items()}


def read_images(
    effects: ParticipantImages, variances: ParticipantImages | None = None
) -> tuple[MaskedEstimates, Grid]:
    """Read participants' images, with the conjunction components that their sidecars name."""
    effect_images = _split_volumes(effects)
    variance_images: Sequence[ImageSource | None] = [None] * len(effect_images)
    if variances is not None:
        variance_images = _split_volumes(variances)
    if not effect_images or len(variance_images) != len(effect_images):
        raise InputError(
            f"There are {len(effect_images)} effect and {len(variance_images)} variance images."
        )
    sources = map(resolve_contrast_source, effect_images, variance_images, strict=True)
    return read_masked_estimates(list(sources))


def _parse_settings(values: Mapping[str, Any]) -> GroupSection:
    try:
        return GroupSection(**values)
    except ValidationError as error:
        messages = [
            ": ".join([*map(str, detail["loc"][:1]), f"{detail['msg']}."])
            for detail in error.errors()
        ]
        raise InputError(*messages) from None


def _parse_groups(groups: ArrayLike | None, participant_count: int) -> list[Ints]:
    """Return the row indices of the true and the false group, or of all participants."""
    if groups is None:
        return [np.arange(participant_count)]
    indicators = _parse_participant_values(groups, participant_count, "groups")
    if not np.isin(indicators, (0, 1)).all():
        raise InputError("groups must be true or false for each participant.")
    return [np.flatnonzero(indicators == 1), np.flatnonzero(indicators == 0)]


def _parse_covariates(covariates: pd.DataFrame, participant_count: int) -> Floats:
    if not isinstance(covariates, pd.DataFrame):
        raise InputError(f"covariates must be a DataFrame, not {type(covariates).__name__}.")
    raise_problems(check_covariates(covariates, list(covariates), "covariates"))
    regressors = encode_covariates(covariates, list(covariates))
    return _parse_participant_values(regressors, participant_count, "covariates")


def _parse_participant_values(values: ArrayLike, count: int, name: str) -> Floats:
    array = np.atleast_1d(values)
    if array.dtype.kind not in "biuf" or len(array) != count or not np.isfinite(array).all():
        raise InputError(f"{name} needs a finite number for each of the {count} participants.")
    return array.astype(float)


def _split_volumes(images: ParticipantImages) -> Sequence[ImageSource]:
    """Return the items of a sequence, or the 3D volumes of one image."""
    if isinstance(images, Iterable) and not isinstance(images, str):
        return list(images)
    warn_of_lost_conjunction(images)
    values, grid = read_image(images)
    volumes = np.moveaxis(values.reshape(*grid.shape, -1), -1, 0)
    return [nib.Nifti1Image(volume, grid.affine, dtype=np.float32) for volume in volumes]
