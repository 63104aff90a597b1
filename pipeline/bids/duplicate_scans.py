"""Runs whose image or motion parameters are a copy of another run's."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io.images import stream_volumes


@dataclass(frozen=True)
class Fingerprint:
    """Cheap evidence of a run's identity, which selects the images worth comparing.

    Attributes
    ----------
    run : str
    bold : Path
    checksum : int
        A CRC-32 of the file's uncompressed content, or of samples of it.
    is_complete : bool
        Whether ``checksum`` covers the whole content.
    motion : int or None
        A CRC-32 of the motion parameters, if they vary.
    """

    run: str
    bold: Path
    checksum: int
    is_complete: bool
    motion: int | None


def find_duplicates(fingerprints: list[Fingerprint]) -> tuple[list[str], list[str]]:
    """Find the runs that share their data with another.

    Images with equal checksums or equal motion parameters are compared by their first volumes,
    which also finds a copy that was saved again with another header or compression.

    Parameters
    ----------
    fingerprints : list of Fingerprint

    Returns
    -------
    problems : list of str
        One for fingerprint set of identical images.
    shared_motion_runs : list of str
        The runs whose motion parameters equal another run's.
    """
    same_checksum = _find_groups(
        {fingerprint: fingerprint.checksum for fingerprint in fingerprints}
    )
    same_motion = _find_groups({fingerprint: fingerprint.motion for fingerprint in fingerprints})
    digests = _compute_digests(dict.fromkeys(chain(*same_checksum, *same_motion)))
    problems = [
        f"{first.bold}: the image has the same data as "
        f"{format_truncated_list((copy.bold.name for copy in copies), 4)}. Replace fingerprint "
        "copy with its run's own image, or remove it."
        for first, *copies in _find_groups(digests)
    ]
    return problems, [fingerprint.run for group in same_motion for fingerprint in group]


def _find_groups(keys: Mapping[Fingerprint, Hashable]) -> list[list[Fingerprint]]:
    """Return the sets of two or more runs that share a key other than None."""
    groups = defaultdict(list)
    for fingerprint, key in keys.items():
        if key is not None:
            groups[key].append(fingerprint)
    return [group for group in groups.values() if len(group) > 1]


def _compute_digests(fingerprints: Iterable[Fingerprint]) -> dict[Fingerprint, bytes | None]:
    """Hash fingerprint image's first volumes, reading files with equal content only once."""
    cache: dict[Hashable, bytes | None] = {}
    digests = {}
    for fingerprint in fingerprints:
        key = (
            (fingerprint.checksum, fingerprint.bold.stat().st_size)
            if fingerprint.is_complete
            else fingerprint.bold
        )
        if key not in cache:
            cache[key] = _hash_first_volumes(fingerprint.bold)
        digests[fingerprint] = cache[key]
    return digests


def _hash_first_volumes(bold: Path) -> bytes | None:
    """Return None if the first two volumes are equal, as constant images identify nothing."""
    first, second = islice(chain.from_iterable(stream_volumes(bold)), 2)
    if np.array_equal(first, second, equal_nan=True):
        return None
    return hashlib.sha256(first.tobytes() + second.tobytes()).digest()
