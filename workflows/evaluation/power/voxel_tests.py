"""Voxel-wise group tests of maps that are reconstructed from participants' probes.

A voxel's estimate is the probe's signal, scaled by the voxel's relative SNR, plus a noise field
with the probe's SD and the smoothness of smoothed images. Only the findings' voxels are built. The
family-wise threshold comes from the pipeline's sign flips of noise over the whole search region.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from putamen.pipeline.arrays import Floats, Ints, Mask
from putamen.pipeline.group.conjunction import Component, compute_conjunction
from putamen.pipeline.group.estimates import MaskedEstimates
from putamen.pipeline.group.inference import fit_group_map, run_familywise_test
from putamen.pipeline.stats.permutation import compute_min_participant_count
from putamen.pipeline.stats.samples import MIN_DF, build_comparison
from putamen.simulate.scanner.noise import THERMAL_FRACTION
from putamen.workflows.evaluation.power.findings import (
    EMPTY_MAP,
    Finding,
    ThresholdedMap,
    build_phantom_mask,
)
from putamen.workflows.evaluation.power.probes import PAIR_COUNT, SensorLayout, list_probe_channels
from putamen.workflows.evaluation.regional_effects import RegionalEffects

_MIN_NOISE_FIELD_COUNT = 160
_THRESHOLD_COHORT_SIZES = np.array([6, 10, 16, 32, 96])
_TFCE_PERMUTATION_COUNT = 200


@dataclass(frozen=True)
class VoxelDistribution:
    """The distribution of each participant's estimates in the voxels that test one finding.

    Attributes
    ----------
    mask : ndarray of bool, shape (x, y, z)
    in_true_region : ndarray of bool, shape (n_voxels,)
    signal, noise_sd, variance : ndarray of shape (n_components, n_participants, n_voxels)
        The estimates' means and SDs, and the variances that the first level reports.
    noise_fields : ndarray of shape (n_fields, n_voxels)
        Spatially smooth noise with unit variance.
    """

    mask: Mask
    in_true_region: Mask
    signal: Floats
    noise_sd: Floats
    variance: Floats
    noise_fields: Floats

    def draw_estimates(self, members: Ints, rng: np.random.Generator) -> MaskedEstimates:
        """Draw new estimates for those participants in ``members`` who have every component."""
        members = members[self.variance[:, members].all(axis=(0, 2))]
        components = []
        for signal, noise_sd, variance in zip(
            self.signal, self.noise_sd, self.variance, strict=True
        ):
            noise = self.noise_fields[rng.permutation(len(self.noise_fields))[: len(members)]]
            signs = rng.choice(np.array([-1, 1], np.float32), (len(members), 1))
            effects = signal[members] + signs * noise * noise_sd[members]
            components.append(Component("", effects, variance[members]))
        return MaskedEstimates(effects, variance[members], self.mask, tuple(components))


class VoxelTester:
    """Voxel-wise group tests of cohorts, whose members are row indices of ``effects``."""

    def __init__(
        self, layout: SensorLayout, effects: RegionalEffects, rng: np.random.Generator
    ) -> None:
        self._layout = layout
        self._effects = effects
        self._rng = rng
        self._settings = layout.study.group
        self._thresholds: dict[tuple[bool, int], float] = {}
        self.distributions = {
            finding: self._build_distribution(finding) for finding in layout.findings
        }

    def test_cohort(
        self, finding: Finding, members: Ints, rng: np.random.Generator
    ) -> ThresholdedMap:
        """Return the group map of ``members``, with newly drawn noise."""
        distribution = self.distributions[finding]
        estimates = distribution.draw_estimates(members, rng)
        settings = self._settings
        cohort_size = len(estimates.effects)
        if settings.correction == "none":
            min_cohort_size = MIN_DF + 1
        else:
            min_cohort_size = compute_min_participant_count(settings.alpha)
        if cohort_size < min_cohort_size or not distribution.in_true_region.any():
            return EMPTY_MAP
        samples = build_comparison([np.arange(cohort_size)])
        if settings.correction == "none":
            volumes = fit_group_map(estimates, samples, settings, rng).volumes
            scores = volumes["t"][estimates.mask]
            is_significant = volumes["significant"][estimates.mask] != 0
        else:
            no_flips = np.zeros((0, cohort_size), np.float32)
            tfce_mask = estimates.mask if settings.correction == "tfce" else None
            results = compute_conjunction(
                estimates.components, samples, no_flips, tfce_mask=tfce_mask
            )
            scores = results[0].score
            is_significant = np.abs(scores) > self.interpolate_threshold(finding, cohort_size)
        return ThresholdedMap(scores, is_significant, distribution.in_true_region)

    def interpolate_threshold(self, finding: Finding, cohort_size: int) -> float:
        """Return the family-wise threshold, interpolated in the logarithm of ``cohort_size``."""
        upper_index = int(np.searchsorted(_THRESHOLD_COHORT_SIZES, cohort_size))
        sizes = _THRESHOLD_COHORT_SIZES[max(upper_index - 1, 0) : upper_index + 1].tolist()
        thresholds = []
        for size in sizes:
            key = (finding.is_coupling, size)
            if key not in self._thresholds:
                self._thresholds[key] = self._compute_threshold(finding, size)
            thresholds.append(self._thresholds[key])
        return float(np.interp(np.log(cohort_size), np.log(sizes), thresholds))

    def _compute_threshold(self, finding: Finding, cohort_size: int) -> float:
        """Return the sign-flip threshold of pure noise over the finding's search region."""
        settings = self._settings
        if settings.correction == "tfce":
            settings = settings.model_copy(update={"permutations": _TFCE_PERMUTATION_COUNT})
        mask = self._build_search_mask(finding)
        noise = self._select_noise_fields(mask)[:cohort_size]
        estimates = MaskedEstimates(noise, np.ones_like(noise), mask)
        is_tested = np.ones(mask.sum(), bool)
        samples = build_comparison([np.arange(cohort_size)])
        test = run_familywise_test(estimates, is_tested, samples, settings, self._rng)
        assert test.facts.threshold is not None
        return test.facts.threshold

    def _build_search_mask(self, finding: Finding) -> Mask:
        phantom = self._layout.phantom
        if finding.is_coupling or self._settings.search is None:
            return phantom.brain
        return build_phantom_mask(self._settings.search, phantom)

    @cached_property
    def _noise_fields(self) -> Floats:
        """Smoothed scanner noise with unit variance, of shape (n_fields, n_brain_voxels)."""
        phantom = self._layout.phantom
        field_count = max(_MIN_NOISE_FIELD_COUNT, len(self._effects.table))
        fields = np.empty((field_count, phantom.brain.sum()), np.float32)
        for field in fields:
            white_noise = phantom.draw_white_noise(self._rng, 1)[0]
            smooth_noise = phantom.draw_smooth_noise(self._rng, 1)[0]
            noise = (
                THERMAL_FRACTION**0.5 * white_noise + (1 - THERMAL_FRACTION) ** 0.5 * smooth_noise
            )
            field[:] = self._layout.smooth_channels(noise)[phantom.brain]
        return fields / np.sqrt(np.square(fields).mean(axis=0))

    def _select_noise_fields(self, mask: Mask) -> Floats:
        return self._noise_fields.compress(mask[self._layout.phantom.brain], axis=1)

    def _build_distribution(self, finding: Finding) -> VoxelDistribution:
        """For a signal, include every signal's true region, since the peak may lie in any."""
        layout = self._layout
        if finding.is_coupling:
            sources = [finding]
        else:
            sources = [source for source in layout.findings if not source.is_coupling]
        source_mask = np.any([layout.true_regions[source] for source in sources], axis=0)
        mask = self._build_search_mask(finding) & source_mask
        components = self._effects.get_components(finding.contrast)
        shape = (len(components), len(self._effects.table), mask.sum())
        signal = np.zeros(shape, np.float32)
        noise_sd = np.zeros(shape, np.float32)
        variance = np.zeros(shape, np.float32)
        for source in sources:
            columns = layout.true_regions[source][mask]
            snr_map = layout.compute_snr_map(source)
            gain = snr_map[mask][columns] / snr_map[layout.find_peak_snr_voxel(source)]
            channel_indices = np.arange(len(gain)) % (2 * PAIR_COUNT)
            for index, (contrast, sign) in enumerate(components.items()):
                means, sds, variances = self._summarize_probe(contrast, source.population)
                # Explained variance scales with the square of the voxel's gain.
                exponent = 2 if contrast == "explainedVariance" else 1
                signal[index][:, columns] = np.outer(sign * means, gain**exponent)
                noise_sd[index][:, columns] = sds[:, None]
                variance[index][:, columns] = variances[:, channel_indices]
        in_true_region = layout.true_regions[finding][mask]
        noise_fields = self._select_noise_fields(mask)
        return VoxelDistribution(mask, in_true_region, signal, noise_sd, variance, noise_fields)

    def _summarize_probe(self, contrast: str, population: str) -> tuple[Floats, Floats, Floats]:
        """Return each participant's signal, noise SD, and reported variance per channel."""
        columns = [(contrast, channel) for channel in list_probe_channels(population)]
        estimates = np.nan_to_num(self._effects.table.reindex(columns=columns).to_numpy(float))
        variances = np.nan_to_num(self._effects.variances.reindex(columns=columns).to_numpy(float))
        reported_variance = variances.mean(axis=1)
        observed_variance = estimates.var(axis=1)
        # A participant has too few pairs to estimate a variance, so one ratio is pooled over all.
        variance_ratio = 0.0
        if reported_variance.any():
            is_estimated = reported_variance > 0
            variance_ratio = np.mean(
                observed_variance[is_estimated] / reported_variance[is_estimated]
            )
        return estimates.mean(axis=1), np.sqrt(variance_ratio * reported_variance), variances
