"""Signatures that identify a file's content without reading large images in full."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

MAX_HASHED_BYTES = 2**26
_SAMPLE_COUNT = 16
_SAMPLE_BYTES = 2**14


def compute_file_signature(path: Path) -> str | None:
    """Identify the content of a file, independently of its path.

    A gzip file is identified by its trailer, which holds the CRC-32 and length of its content.
    Any other file is hashed; above ``MAX_HASHED_BYTES``, only evenly spaced blocks are hashed,
    together with the size and modification time.

    Parameters
    ----------
    path : Path
        The file. Symbolic links are followed.

    Returns
    -------
    str or None
        The signature, or None if ``path`` is not an existing file.
    """
    try:
        file = path.open("rb", buffering=0)
    except FileNotFoundError, IsADirectoryError, NotADirectoryError:
        return None
    with file:
        status = os.fstat(file.fileno())
        if path.suffix.lower() == ".gz" and (trailer := _read_gzip_trailer(file, status.st_size)):
            return f"{status.st_size}:{trailer.hex()}"
        if status.st_size > MAX_HASHED_BYTES:
            return f"{status.st_size}:{status.st_mtime_ns}:{_hash_samples(file, status.st_size)}"
        file.seek(0)
        return hashlib.sha256(file.read()).hexdigest()


def _read_gzip_trailer(file: BinaryIO, size: int) -> bytes | None:
    """Return the trailer, or None if its length shows that it covers only the last member."""
    file.seek(max(0, size - 8))
    trailer = file.read(8)
    return trailer if int.from_bytes(trailer[4:], "little") >= size else None


def _hash_samples(file: BinaryIO, size: int) -> str:
    digest = hashlib.sha256()
    for index in range(_SAMPLE_COUNT):
        file.seek(index * (size - _SAMPLE_BYTES) // (_SAMPLE_COUNT - 1))
        digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
