"""Conversion of labels in any script to distinct ASCII labels for file names."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterable

from anyascii import anyascii

_MAX_LENGTH = 64


def transliterate_label(text: str) -> str:
    """Return the letters and digits of ``text`` in ASCII."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text)))
    transliterated = anyascii(unicodedata.normalize("NFC", letters))
    return re.sub(r"[^A-Za-z0-9]", "", transliterated)[:_MAX_LENGTH]


def create_file_labels(
    texts: Iterable[str], convert: Callable[[str], str] = transliterate_label
) -> dict[str, str]:
    """Map each of ``texts`` to a label that is unique even on a case-insensitive file system.

    Where ``convert`` gives several texts the same label, or none, a checksum of the text follows.
    """
    labels = {text: convert(text) for text in dict.fromkeys(texts)}
    counts = Counter(label.casefold() for label in labels.values())
    return {
        text: label
        if label and counts[label.casefold()] == 1
        else f"{label}{zlib.crc32(text.encode(errors='replace')):08x}"
        for text, label in labels.items()
    }
