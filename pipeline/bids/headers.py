"""Reading and validating NIfTI headers without loading the image data."""

import math
import os
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.images import (
    Grid,
    is_gzipped,
    open_binary_stream,
    open_image,
    translate_read_errors,
)

MAX_VOXELS = 2**24
MAX_VOLUMES = 20_000
MAX_VALUES = 2**33
_NIFTI1_HEADER_BYTES = 348
_NIFTI2_HEADER_BYTES = 540
_SAMPLE_COUNT = 7
_SAMPLE_BYTES = 2**12
# Evenly spaced samples could all fall on the empty edge of a volume.
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_SECONDS_PER_UNIT_CODE = {8: 1.0, 16: 1e-3, 24: 1e-6}


@dataclass(frozen=True)
class ImageHeader:
    """The fields of an image's header.

    Attributes
    ----------
    grid : Grid
    n_volumes : int
    time_step : float or None
        The time between volumes, if it is set; in seconds if the header gives a unit.
    n_bytes : int
        The expected uncompressed size of the file.
    """

    grid: Grid
    n_volumes: int
    time_step: float | None
    n_bytes: int


class HeaderReader:
    """Reads headers. Most of a study's images share a few, so each is parsed once."""

    def __init__(self) -> None:
        self._parsed: dict[bytes, ImageHeader] = {}

    def read(self, path: Path) -> ImageHeader:
        """Return the header of an image, after checking that the file is complete."""
        return self.read_with_checksum(path)[0]

    def read_with_checksum(self, path: Path) -> tuple[ImageHeader, int]:
        """Also return a CRC-32: of all content if the file is gzipped, else of samples of it."""
        with translate_read_errors(path), open_binary_stream(path) as stream:
            block = stream.read(_NIFTI1_HEADER_BYTES)
            if _NIFTI1_HEADER_BYTES not in (
                int.from_bytes(block[:4], "little"),
                int.from_bytes(block[:4], "big"),
            ):
                block += stream.read(_NIFTI2_HEADER_BYTES - _NIFTI1_HEADER_BYTES)
        if block not in self._parsed:
            self._parsed[block] = _parse_header(path)
        header = self._parsed[block]
        with translate_read_errors(path):
            length, checksum = _measure_content(path, header.n_bytes)
            if length < header.n_bytes:
                raise EOFError(f"it has {length:,} bytes and its header needs {header.n_bytes:,}")
        return header, checksum


def _parse_header(path: Path) -> ImageHeader:
    image = open_image(path)
    shape = [int(length) for length in image.shape]
    dtype = image.get_data_dtype()
    size = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape) < 1 or math.prod(shape[4:]) > 1 or dtype.kind not in "uif":
        raise InputError(f"{path}: the image is {size} of {dtype}, not volumes of real numbers.")
    voxel_count = math.prod(shape[:3])
    volume_count = math.prod(shape[3:])
    if (
        voxel_count > MAX_VOXELS
        or volume_count > MAX_VOLUMES
        or voxel_count * volume_count > MAX_VALUES
    ):
        raise InputError(
            f"{path}: the image is {size}. The limits are {MAX_VOXELS:,} voxels, {MAX_VOLUMES:,} "
            f"volumes and {MAX_VALUES:,} values in all. Use a coarser resolution."
        )
    if not np.isfinite(image.affine).all() or np.linalg.det(image.affine) == 0:
        raise InputError(f"{path}: the header's affine does not place the voxels in space.")
    # The header holds float32, whose shortest decimal representation is the intended value.
    time_step = float(str(image.header["pixdim"][4]))
    unit = _SECONDS_PER_UNIT_CODE.get(int(image.header["xyzt_units"]) & 0x38)
    # nibabel's default is a time step of 1 with no unit.
    has_time_step = 0 < time_step < math.inf and (unit is not None or time_step != 1)
    n_bytes = int(image.dataobj.offset) + voxel_count * volume_count * dtype.itemsize
    seconds = round(time_step * (unit or 1), 9) if has_time_step else None
    return ImageHeader(Grid.from_image(image), volume_count, seconds, n_bytes)


def _measure_content(path: Path, expected_length: int) -> tuple[int, int]:
    """Return the uncompressed length and a checksum.

    A gzip file ends with both, so only one whose stated length is unexpected is inflated.
    """
    checksum = 0
    with path.open("rb", buffering=0) as file:
        if not is_gzipped(path):
            length = file.seek(0, os.SEEK_END)
            for index in range(1, _SAMPLE_COUNT + 1):
                file.seek(int(length * (index * _GOLDEN_RATIO % 1)))
                checksum = zlib.crc32(file.read(_SAMPLE_BYTES), checksum)
            return length, checksum
        file.seek(-8, os.SEEK_END)
        stated_checksum, stated_length = struct.unpack("<II", file.read(8))
    if stated_length == expected_length % 2**32:
        return expected_length, stated_checksum
    length = 0
    with open_binary_stream(path) as stream:
        while length < expected_length and (block := stream.read(2**22)):
            length += len(block)
            checksum = zlib.crc32(block, checksum)
    return length, checksum
