"""Voxel grids, and reading images with errors that name the file."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.affines import apply_affine, voxel_sizes
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from nibabel.wrapstruct import WrapStructError
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats
from putamen.pipeline.errors import InputError

type ImageSource = SpatialImage | str | PathLike[str]
"""An image's path, or a nibabel image."""

_CHUNK_VOXELS = 1 << 18
"""The number of values in a streamed chunk, which fits in the CPU cache."""
_POINTER_PREFIXES = (b"/annex/objects/", b"version https://git-lfs")
_READ_ERRORS: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    isal_zlib.error,
    ImageFileError,
    HeaderDataError,
    WrapStructError,
)


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxel grid of an image.

    Attributes
    ----------
    shape : tuple of int
        The three spatial dimensions.
    affine : ndarray of shape (4, 4)
        The transform from voxel indices to millimetres.
    xform_codes : tuple of int
        The NIfTI sform and qform codes of the affine's space (4 is MNI152).
    """

    shape: tuple[int, ...]
    affine: Floats
    xform_codes: tuple[int, int] = (2, 0)

    @classmethod
    def from_image(cls, image: Any) -> Grid:
        """Return the grid of a nibabel image."""
        shape = tuple(int(length) for length in image.shape[:3])
        if not isinstance(image.header, nib.Nifti1Header):
            return cls(shape, np.asarray(image.affine))
        sform_code, qform_code = (int(image.header[key]) for key in ("sform_code", "qform_code"))
        # nibabel takes the affine from the sform if that is set, and otherwise from the qform.
        code = sform_code or qform_code or 2
        return cls(shape, np.asarray(image.affine), (code, code if qform_code else 0))

    @property
    def voxel_size(self) -> Floats:
        """The voxel's size along each axis, in millimetres."""
        return voxel_sizes(self.affine)

    def crop(self, window: Sequence[slice]) -> Grid:
        """Return the grid of the voxels in ``window``, which has one slice for each axis."""
        affine = self.affine.copy()
        affine[:3, 3] = apply_affine(affine, [axis_slice.start for axis_slice in window])
        return Grid(
            tuple(axis_slice.stop - axis_slice.start for axis_slice in window),
            affine,
            self.xform_codes,
        )

    def matches(self, other: Grid) -> bool:
        """Return whether ``other`` has the same shape, and the same affine to 0.001 mm."""
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-3)

    def __str__(self) -> str:
        shape = " x ".join(map(str, self.shape))
        size = _format_millimetres(self.voxel_size, " x ")
        origin = _format_millimetres(self.affine[:3, 3], ", ")
        axes = "".join(axis or "?" for axis in nib.aff2axcodes(self.affine))
        if np.count_nonzero(self.affine[:3, :3].round(3)) > 3:
            rows = "; ".join(_format_millimetres(row, " ") for row in self.affine[:3, :3])
            axes += f" oblique [{rows}]"
        return f"{shape} voxels of {size} mm, {axes}, origin ({origin})"


def _format_millimetres(values: Floats, separator: str) -> str:
    """Format to the tolerance of ``Grid.matches``, so that unequal grids have unequal text."""
    return separator.join(f"{round(float(mm), 3):z.9g}" for mm in values)


def validate_fetched(path: Path) -> None:
    """Raise InputError for a DataLad, git-annex or Git LFS pointer without its content."""
    is_placeholder = path.is_symlink() and not path.exists()
    with suppress(OSError), path.open("rb") as file:
        is_placeholder = file.read(64).startswith(_POINTER_PREFIXES)
    if is_placeholder:
        raise InputError(
            f"{path}: the file links to content that has not been fetched. Fetch it with "
            "`datalad get` or `git lfs pull`, or mount the volume that holds it."
        )


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert a failure to read the image at ``path`` to an InputError that names it."""
    try:
        yield
    except _READ_ERRORS as error:
        validate_fetched(path)
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise InputError(f"{path}: the image cannot be opened ({error}).") from error
        raise InputError(
            f"{path}: the image is truncated, damaged or in no format that nibabel reads "
            f"({error}). Copy or make it again."
        ) from error


def get_image_path(source: ImageSource) -> Path | None:
    """Return the file that holds the image's data, or None if they are only in memory.

    An image that was loaded and then saved elsewhere still reads from the file it was loaded from.
    """
    if isinstance(source, str | PathLike):
        return Path(source)
    data_file = getattr(getattr(source, "dataobj", None), "file_like", None)
    return Path(data_file) if isinstance(data_file, str | PathLike) else None


def open_image(source: ImageSource) -> Any:
    """Return the nibabel image of ``source``, without loading its data."""
    image = source
    if isinstance(source, str | PathLike):
        with translate_read_errors(Path(source)):
            image = nib.load(source)
    if not isinstance(image, SpatialImage):
        raise InputError(
            f"{get_image_path(source) or 'The image'}: a volume image or its path is needed, "
            f"not {type(image).__name__}."
        )
    return image


def is_gzipped(path: Path) -> bool:
    """Return whether the name ends in .gz, in any letter case."""
    return path.suffix.lower() == ".gz"


def open_binary_stream(path: Path) -> IO[bytes]:
    """Open ``path`` for reading, decompressed. isal is several times faster than zlib."""
    return igzip.open(path, "rb") if is_gzipped(path) else path.open("rb")


def _get_nifti_path(source: ImageSource) -> Path | None:
    """Return the .nii or .nii.gz file whose own header describes the data of ``source``."""
    path = get_image_path(source)
    if path is None or not path.name.lower().endswith((".nii", ".nii.gz")):
        return None
    if isinstance(source, str | PathLike):
        return path
    is_loaded = isinstance(source.dataobj, ArrayProxy) and source.get_filename() == str(path)
    return path if is_loaded else None


def _read_with_nibabel(source: ImageSource) -> NDArray[Any]:
    path = get_image_path(source)
    with translate_read_errors(path) if path else nullcontext():
        values = np.asarray(open_image(source).dataobj)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def read_image(source: ImageSource) -> tuple[NDArray[Any], Grid]:
    """Read a whole image in any volume format that nibabel supports.

    Parameters
    ----------
    source : path-like or SpatialImage

    Returns
    -------
    values : ndarray of shape (x, y, z, ...)
        Scaled by the header's slope and intercept, in native byte order.
    grid : Grid
    """
    if (path := _get_nifti_path(source)) is not None:
        with translate_read_errors(path), open_binary_stream(path) as stream:
            # nibabel's format detection takes longer than reading a map.
            if stream.read(348)[344:] == b"n+1\0":
                stream.seek(0)
                image = nib.Nifti1Image.from_stream(stream)
                grid = Grid.from_image(source if isinstance(source, SpatialImage) else image)
                return _read_with_nibabel(image), grid
    image = open_image(source)
    return _read_with_nibabel(image), Grid.from_image(image)


def stream_volumes(source: ImageSource) -> Iterator[Floats]:
    """Read a 4D image in chunks of consecutive volumes.

    Only .nii and .nii.gz files are streamed; any other image is read whole.

    Parameters
    ----------
    source : path-like or SpatialImage

    Yields
    ------
    float32 ndarray of shape (n_chunk_volumes, z, y, x)
        Values scaled by the header's slope and intercept.
    """
    path = _get_nifti_path(source)
    # The header is read again, because saving over a file can change its data type and scaling.
    proxy = open_image(path or source).dataobj
    shape = [int(length) for length in proxy.shape[:3]]
    n_volumes = math.prod(proxy.shape[3:])
    chunk_length = max(1, _CHUNK_VOXELS // math.prod(shape))
    starts = range(0, n_volumes, chunk_length)
    if path is None:
        values = _read_with_nibabel(source).reshape(*shape, n_volumes).T
        yield from (
            np.array(values[start : start + chunk_length], np.float32, order="C")
            for start in starts
        )
        return
    with translate_read_errors(path), open_binary_stream(path) as stream:
        stream.read(proxy.offset)
        for start in starts:
            raw = np.empty((min(chunk_length, n_volumes - start), *shape[::-1]), proxy.dtype)
            if stream.readinto(raw.view(np.uint8).ravel()) < raw.nbytes:  # type: ignore[attr-defined]
                raise EOFError(f"it ends before volume {start + len(raw)} of {n_volumes}")
            chunk = raw.astype(np.float32, copy=False)
            if (proxy.slope, proxy.inter) != (1, 0):
                chunk *= np.float32(proxy.slope)
                chunk += np.float32(proxy.inter)
            yield chunk
        stream.read(1)  # gzip verifies its checksum at the end of the stream.
