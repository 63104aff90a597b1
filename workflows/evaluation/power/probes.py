"""The series that are recorded instead of a whole image: seeds, regional means, and probe voxels.

A probe is a population's voxel of peak SNR, smoothed with the study's kernel. It is recorded in
several antithetic pairs: once with new noise and once with that noise negated. The mean of a pair's
estimates is the signal's contribution, and half their difference is the noise's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.base import Region, Sphere
from putamen.pipeline.config.imaging import PeakSeed
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.seeds import MEDIATION_ROLES
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.geometry.region_masks import format_region_label
from putamen.pipeline.group.regional import DEFAULT_REGIONS
from putamen.simulate.scanner.sensors import Phantom, RegionalSensor
from putamen.workflows.evaluation.power.findings import (
    VALUE,
    Finding,
    build_phantom_mask,
    list_findings,
)

PAIR_COUNT = 6
"""The number of antithetic noise pairs of each probe."""


def list_probe_channels(population: str) -> list[str]:
    """Return a probe's channel names: ``PAIR_COUNT`` recordings, then their antithetic ones."""
    return [f"{population} {sign}{index}" for sign in "+-" for index in range(PAIR_COUNT)]


@dataclass(frozen=True, eq=False)
class SensorLayout:
    """The regions and probes that are recorded from a phantom to test a study's findings.

    Attributes
    ----------
    phantom : Phantom
    study : Study
    test_unit : {"voxels", "regions", "true_regions"}
        The voxels of smoothed maps; those maps' means in anatomical regions; or the unsmoothed
        means of the findings' true regions, which contain no other population's signal.
    planted_findings : tuple of Finding, optional
        They replace the circuit's findings.
    """

    phantom: Phantom
    study: Study
    test_unit: Literal["voxels", "regions", "true_regions"] = "voxels"
    planted_findings: tuple[Finding, ...] | None = None

    @cached_property
    def findings(self) -> list[Finding]:
        if self.planted_findings is None:
            return list_findings(self.study)
        return list(self.planted_findings)

    @cached_property
    def true_regions(self) -> dict[Finding, Mask]:
        masks = {finding: finding.build_true_region(self.phantom) for finding in self.findings}
        raise_problems(
            _format_empty_region_error(finding.region)
            for finding, mask in masks.items()
            if not mask.any()
        )
        return masks

    @cached_property
    def tested_regions(self) -> dict[str, Mask]:
        """The family of regions that are corrected together: the study's and the findings'."""
        regions = [
            *(self.study.group.regions or DEFAULT_REGIONS),
            *(finding.region for finding in self.true_regions),
        ]
        masks = {
            format_region_label(region): build_phantom_mask(region, self.phantom)
            for region in regions
        }
        return {name: mask for name, mask in masks.items() if mask.any()}

    def smooth_volume(self, volume: Floats | Mask, width_divisor: float = 1.0) -> Floats:
        """Smooth a 3D ``volume`` with the study's kernel, narrowed by ``width_divisor``."""
        sigma_mm = self.study.imaging.smoothing / np.sqrt(8 * np.log(2)) / width_divisor
        sigma_voxels = sigma_mm / voxel_sizes(self.phantom.affine)
        # Reflection would give a voxel at the edge of the scan the SNR of an interior voxel.
        return gaussian_filter(volume.astype(np.float32), sigma_voxels, mode="constant")

    def smooth_channels(self, values: Floats) -> Floats:
        """Return the smoothed 3D volume of ``values``, which has shape (n_brain_voxels,)."""
        volume = np.zeros(self.phantom.brain.size, np.float32)
        volume[self.phantom.voxels] = values
        return self.smooth_volume(volume.reshape(self.phantom.brain.shape, order="F"))

    def compute_snr_map(self, finding: Finding) -> Floats:
        """Return each smoothed voxel's fraction of the population's signal over its noise SD."""
        phantom = self.phantom
        signal_fraction = self.smooth_volume(finding.build_population_mask(phantom))
        # Variances are weighted by the squared kernel, which is a Gaussian narrower by sqrt(2).
        noise_sd = np.sqrt(self.smooth_volume(phantom.brain / phantom.tsnr**2, np.sqrt(2)))
        return signal_fraction / np.where(noise_sd > 0, noise_sd, np.inf)

    def find_peak_snr_voxel(self, finding: Finding) -> Mask:
        """Return the mask of the voxel with the highest SNR in the finding's true region."""
        mask = np.zeros_like(self.phantom.brain)
        mask.flat[np.argmax(self.compute_snr_map(finding) * self.true_regions[finding])] = True
        return mask

    def _build_seed_mask(self, region: Region | PeakSeed) -> Mask:
        """Return the mask of ``region``. A peak seed is centred on the peak SNR of value."""
        phantom = self.phantom
        if isinstance(region, PeakSeed):
            centre = apply_affine(phantom.affine, np.argwhere(self.find_peak_snr_voxel(VALUE))[0])
            sphere = Sphere(sphere=tuple(centre), radius=region.radius)
            return build_phantom_mask(sphere, phantom) & build_phantom_mask(region.within, phantom)
        mask = build_phantom_mask(region, phantom)
        if not mask.any():
            raise InputError(_format_empty_region_error(format_region_label(region)))
        return mask

    def _build_region_weights(self) -> dict[str, Floats | Mask]:
        """Return the voxel weights of each channel that records a regional mean."""
        weights: dict[str, Floats | Mask] = {}
        if self.study.connectivity is not None:
            weights["seed"] = self._build_seed_mask(self.study.connectivity.seed)
        if self.study.mediation is not None:
            for role, region in zip(MEDIATION_ROLES, self.study.mediation.path, strict=True):
                weights[role] = (
                    weights["seed"] if region == "seed" else self._build_seed_mask(region)
                )
        if self.test_unit == "regions":
            weights |= {
                name: self.smooth_volume(mask) for name, mask in self.tested_regions.items()
            }
        if self.test_unit == "true_regions":
            weights |= {finding.region: mask for finding, mask in self.true_regions.items()}
        return weights

    def _create_probe_sensor(self, finding: Finding) -> RegionalSensor:
        weights = self.smooth_volume(self.find_peak_snr_voxel(finding))
        voxel = RegionalSensor.from_phantom(self.phantom, {"": weights})
        antithetic_signs = np.vstack([np.eye(PAIR_COUNT), -np.eye(PAIR_COUNT)])
        return RegionalSensor(
            tuple(list_probe_channels(finding.population)),
            voxel.loadings.repeat(2 * PAIR_COUNT, 2),
            antithetic_signs * voxel.white_root,
            antithetic_signs * voxel.smooth_root,
        )

    @cached_property
    def sensor(self) -> RegionalSensor:
        """The regional means and, for voxel tests, one probe per population."""
        sensors = []
        if weights := self._build_region_weights():
            sensors.append(RegionalSensor.from_phantom(self.phantom, weights))
        if self.test_unit == "voxels":
            findings_by_population = {finding.population: finding for finding in self.findings}
            sensors.extend(map(self._create_probe_sensor, findings_by_population.values()))
        return _concatenate_sensors(sensors)


def _format_empty_region_error(region: str) -> str:
    return f"The scans hold no voxel of the {region}. Widen field_of_view, or reduce voxel_size."


def _concatenate_sensors(sensors: Sequence[RegionalSensor]) -> RegionalSensor:
    """Return one sensor with the channels of all ``sensors``, whose noise is independent."""
    return RegionalSensor(
        tuple(name for sensor in sensors for name in sensor.names),
        np.concatenate([sensor.loadings for sensor in sensors], axis=2),
        block_diag(*(sensor.white_root for sensor in sensors)),
        block_diag(*(sensor.smooth_root for sensor in sensors)),
    )
