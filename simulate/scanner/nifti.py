"""Write gzipped NIfTI files reproducibly: equal data give equal bytes."""

from collections.abc import Iterable
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from putamen.simulate.arrays import Floats
from putamen.simulate.scanner.acquisition import SimulatedScan
from putamen.simulate.scanner.sensors import Phantom

_BASELINE_INTENSITY = 1000.0
_MNI_XFORM_CODE = 4


def _build_header(
    phantom: Phantom, dtype: np.dtype, time_shape: tuple[int, ...] = ()
) -> nib.Nifti1Header:
    header = nib.Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape(phantom.brain.shape + time_shape)
    header.set_qform(phantom.affine, _MNI_XFORM_CODE)
    header.set_sform(phantom.affine, _MNI_XFORM_CODE)
    header.set_xyzt_units("mm", "sec")
    return header


def _write_blocks(path: Path, header: nib.Nifti1Header, blocks: Iterable[np.ndarray]) -> None:
    with (
        path.open("wb") as file,
        igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream,
    ):
        header.write_to(stream)
        for block in blocks:
            stream.write(block.data.cast("B"))


def write_volume(path: Path, phantom: Phantom, volume: np.ndarray) -> None:
    """Write a label or mask volume on the grid of ``phantom``, as uint8."""
    header = _build_header(phantom, np.dtype(np.uint8))
    _write_blocks(path, header, [volume.astype(np.uint8).ravel("F")])


def write_bold(path: Path, phantom: Phantom, scan: SimulatedScan) -> None:
    """Write ``scan`` as scaled int16, with zeros outside the brain."""
    # A quantization step of 0.25% adds under 0.5% to the noise variance and compresses well.
    quantization_step = float(np.clip(0.25 * scan.acquisition.noise, 0.01, 0.25))
    header = _build_header(phantom, np.dtype(np.int16), (len(scan.times),))
    header.set_zooms((*header.get_zooms()[:3], scan.acquisition.tr))
    header.set_slope_inter(_BASELINE_INTENSITY * quantization_step / 100, 0)

    def quantize_block(percent_change: Floats) -> np.ndarray:
        levels = np.rint((percent_change + 100) / quantization_step)
        quantized = levels.clip(0, 2**15 - 1).astype(np.int16)
        volumes = np.zeros((len(percent_change), phantom.brain.size), np.int16)
        for volume, voxel_values in zip(volumes, quantized, strict=True):
            volume[phantom.voxels] = voxel_values
        return volumes

    _write_blocks(path, header, map(quantize_block, scan.generate_blocks()))
