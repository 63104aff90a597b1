"""Measurement channels: every voxel of a phantom, or regional means with the same statistics."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from putamen.simulate.arrays import Floats, Ints, Mask
from putamen.simulate.session import POPULATIONS

NOISE_FWHM = 6.0
"""Width of the kernel that smooths all but thermal noise, in millimetres."""


class Sensor(Protocol):
    """A set of channels that record percent signal change."""

    @property
    def slice_count(self) -> int:
        """Number of slices in a volume."""

    def project_signal(self, bold: Floats) -> Floats:
        """Map ``bold``, shape (n_volumes, n_slices, n_populations), to (n_volumes, n_channels)."""

    def draw_white_noise(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw spatially independent noise at full voxel variance, shape (count, n_channels)."""

    def draw_smooth_noise(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw spatially smooth noise at full voxel variance, shape (count, n_channels)."""


@dataclass(frozen=True, eq=False)
class Phantom:
    """A digital brain phantom. As a :class:`Sensor`, it has one channel per brain voxel.

    Attributes
    ----------
    affine : ndarray, shape (4, 4)
        Maps voxel indices to MNI millimetres.
    brain : ndarray of bool, shape (n_x, n_y, n_z)
        The brain mask.
    labels : ndarray of int, shape (n_x, n_y, n_z)
        One-based index into ``POPULATIONS``, or 0 for no population.
    tsnr : ndarray, shape (n_x, n_y, n_z)
        Temporal signal-to-noise ratio.
    """

    affine: Floats
    brain: Mask
    labels: Ints
    tsnr: Floats

    @property
    def slice_count(self) -> int:
        return self.brain.shape[2]

    @cached_property
    def voxels(self) -> Ints:
        """Flat indices of the brain voxels in Fortran order, which is NIfTI's storage order."""
        return np.flatnonzero(self.brain.ravel("F"))

    def extract_voxels(self, volume: np.ndarray) -> np.ndarray:
        """Return the values of ``volume`` at the brain voxels, in channel order."""
        return volume.ravel("F")[self.voxels]

    @cached_property
    def noise_sd(self) -> Floats:
        """Noise SD of each channel, in percent signal change."""
        return (100 / self.extract_voxels(self.tsnr)).astype(np.float32)

    @cached_property
    def source_indices(self) -> tuple[Ints, Ints, Ints]:
        """Channel, slice and population indices of the voxels that belong to a population."""
        labels = self.extract_voxels(self.labels).astype(int)
        channels = np.flatnonzero(labels)
        return channels, self.voxels[channels] // self.brain[..., 0].size, labels[channels] - 1

    @cached_property
    def smoothing_kernels(self) -> list[Floats]:
        """A Gaussian smoothing matrix per axis, scaled to preserve the variance of white noise."""
        sigmas = NOISE_FWHM / np.sqrt(8 * np.log(2)) / np.linalg.norm(self.affine[:3, :3], axis=0)
        kernels = []
        for size, sigma in zip(self.brain.shape, sigmas, strict=True):
            distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size))) / sigma
            # The tails are truncated because denormal numbers slow matrix products a hundredfold.
            weights = np.where(distance < 5, np.exp(-(distance**2) / 2), 0.0)
            kernels.append((weights / np.linalg.norm(weights, axis=1)[:, None]).astype(np.float32))
        return kernels

    def project_signal(self, bold: Floats) -> Floats:
        channels, slices, populations = self.source_indices
        signal = np.zeros((len(bold), len(self.voxels)), np.float32)
        signal[:, channels] = bold[:, slices, populations]
        return signal

    def draw_white_noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_normal((count, len(self.voxels)), np.float32) * self.noise_sd

    def draw_smooth_noise(self, rng: np.random.Generator, count: int) -> Floats:
        patterns = np.empty((count, len(self.voxels)), np.float32)
        for pattern in patterns:
            white_field = rng.standard_normal(self.brain.shape[::-1], np.float32)
            smooth_field = _apply_separable_filter(white_field, self.smoothing_kernels)
            pattern[:] = smooth_field.take(self.voxels) * self.noise_sd
        return patterns


def _apply_separable_filter(volume: Floats, kernels: list[Floats]) -> Floats:
    """Apply the x, y and z matrices in ``kernels`` to a volume of shape (n_z, n_y, n_x)."""
    x_kernel, y_kernel, z_kernel = kernels
    filtered = y_kernel @ (volume @ x_kernel.T)
    return (z_kernel @ filtered.reshape(len(volume), -1)).reshape(volume.shape)


def _factor_gram_matrix(patterns: Floats) -> Floats:
    """Return a factor L such that L @ L.T is the Gram matrix of ``patterns``, even if singular."""
    return np.asarray(np.linalg.qr(patterns.reshape(len(patterns), -1).T, "r")).T


@dataclass(frozen=True, eq=False)
class RegionalSensor:
    """A :class:`Sensor` that draws regional time series without generating an image.

    Attributes
    ----------
    names : tuple of str
        The regions, in channel order.
    loadings : ndarray, shape (n_slices, n_populations, n_regions)
        Weight of each population's signal in each slice.
    white_root, smooth_root : ndarray, shape (n_regions, n_factors)
        Factors L of the between-region covariance L @ L.T of white and of smooth noise.
    """

    names: tuple[str, ...]
    loadings: Floats
    white_root: Floats
    smooth_root: Floats

    @classmethod
    def from_phantom(cls, phantom: Phantom, weights: Mapping[str, np.ndarray]) -> RegionalSensor:
        """Create a sensor for weighted means of the voxels of ``phantom``.

        Parameters
        ----------
        phantom : Phantom
            Provides the anatomy and the noise.
        weights : mapping of str to ndarray, shape (n_x, n_y, n_z)
            A mask or weight volume per region. It is normalized to sum to 1 within the brain.

        Returns
        -------
        RegionalSensor
        """
        voxel_weights = np.array(list(map(phantom.extract_voxels, weights.values())), float)
        voxel_weights /= voxel_weights.sum(axis=1, keepdims=True)
        channels, slices, populations = phantom.source_indices
        loadings = np.zeros((phantom.slice_count, len(POPULATIONS), len(weights)))
        np.add.at(loadings, (slices, populations), voxel_weights[:, channels].T)
        white_patterns = voxel_weights * phantom.noise_sd
        fields = np.zeros((len(weights), phantom.brain.size))
        fields[:, phantom.voxels] = white_patterns
        adjoint_kernels = [kernel.T for kernel in phantom.smoothing_kernels]
        smooth_patterns = [
            _apply_separable_filter(field.reshape(phantom.brain.shape[::-1]), adjoint_kernels)
            for field in fields
        ]
        return cls(
            tuple(weights),
            loadings,
            _factor_gram_matrix(white_patterns),
            _factor_gram_matrix(np.array(smooth_patterns)),
        )

    @classmethod
    def from_populations(cls, populations: tuple[str, ...], noise_sd: float) -> RegionalSensor:
        """Create a one-slice sensor of unmixed populations, with ``noise_sd`` in percent."""
        loadings = np.equal.outer(POPULATIONS, populations).astype(float)
        root = noise_sd * np.eye(len(populations))
        return cls(populations, loadings[None], root, root)

    @property
    def slice_count(self) -> int:
        return len(self.loadings)

    def project_signal(self, bold: Floats) -> Floats:
        return np.tensordot(bold, self.loadings, 2)

    def draw_white_noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_normal((count, self.white_root.shape[1])) @ self.white_root.T

    def draw_smooth_noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_normal((count, self.smooth_root.shape[1])) @ self.smooth_root.T
