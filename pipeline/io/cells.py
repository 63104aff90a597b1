"""Parsing the text of a table cell as a label, a number or a missing value."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Literal
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats, Mask

LetterCase = Literal["keep", "ignore"] | None

BLANK = frozenset({"", "n/a", "N/A", "N/a", "#N/A"})
# Programs write these for a missing value, but they can also be valid labels.
NOT_AVAILABLE = frozenset({"na", "nan", "<na>"})
NO_NUMBER = NOT_AVAILABLE | {"none", "null"}
NO_RESPONSE = NO_NUMBER | {"-", ".", "?", "-9", "-99", "-999", "999"}
NO_RESPONSE_WORDS = re.compile(
    r"(?<![a-z])(?:miss(?:ed|ing)?|no[ _-]?(?:resp(?:onse)?|answer|choice|key)|late|timed?[ _-]?out"
    r"|too[ _-]?(?:slow|late)|omission|omitted)(?![a-z])",
    re.IGNORECASE,
)
_MISSING_VALUE_CODES = (-99, -999, -9999, 999, 9999)
SPREADSHEET_ERROR = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|##+)")
_BOOLEAN_DIGITS = {"true": "1", "false": "0"}
_CANONICAL_NUMBER = re.compile(
    r"[+-]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+|\d\.\d+[eE][+-]?\d\d?)", re.ASCII
)
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")


def normalize_label(value: str | float) -> str:
    """Return the canonical form of a label: 1, 1.0 and +1 are equal, but 001 keeps its zeros."""
    text = normalize("NFKC", str(value)).strip()
    if not _CANONICAL_NUMBER.fullmatch(signed := text.replace("−", "-")):
        return text
    digits = f"{Decimal(signed):f}"
    digits = digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def parse_number(text: str) -> float | None:
    """Return the finite number in ``text``, NaN for a missing value, or None if it is invalid."""
    signed = text.replace("−", "-")
    if not _NUMBER.fullmatch(signed):
        if text in BLANK or text.casefold() in NO_NUMBER:
            return math.nan
        return (
            float(_BOOLEAN_DIGITS[text.casefold()]) if text.casefold() in _BOOLEAN_DIGITS else None
        )
    value = float(signed.replace(",", "."))
    return value if math.isfinite(value) else None


def parse_plain_numbers(texts: NDArray[np.object_]) -> Floats | None:
    """Vectorized :func:`parse_number`; None unless every cell is n/a or a decimal number."""
    try:
        cells = pa.array(texts, pa.large_binary())
        is_missing = pc.is_in(cells, pa.array(["", "n/a"], cells.type))
        numbers = pc.if_else(is_missing, None, cells).cast(pa.float64())
    except ValueError:
        return None
    values = numbers.to_numpy(zero_copy_only=False, writable=True)
    return values if (np.isfinite(values) | np.asarray(is_missing)).all() else None


def find_missing_codes(values: Floats) -> Mask:
    """Mark codes such as -999 that differ from the other ``values`` in magnitude or sign."""
    is_code = np.isin(values, _MISSING_VALUE_CODES)
    valid_values = values[~is_code & ~np.isnan(values)]
    if not is_code.any() or len(np.unique(valid_values)) < 2:
        return np.zeros_like(is_code)
    differs_in_magnitude = np.abs(values) >= 9 * np.abs(valid_values).max()
    differs_in_sign = (values < 0) & (valid_values.min() >= 0)
    return is_code & (differs_in_magnitude | differs_in_sign)


def has_decimal_comma(text: str) -> bool:
    """Return whether ``text`` is a number whose comma cannot be a thousands separator."""
    text = text.strip()
    return "," in text and parse_number(text) is not None and not THOUSANDS.fullmatch(text)


def fold_label(text: str, letter_case: LetterCase) -> str:
    """Return the comparison key of a label. By default, only short codes are case-sensitive."""
    is_word = letter_case is None and sum(map(str.isalpha, text)) >= 3
    if letter_case == "ignore" or is_word:
        return _BOOLEAN_DIGITS.get(text.casefold(), text.casefold())
    return text


def group_spellings(labels: Iterable[str]) -> list[list[str]]:
    """Group the labels that differ only in case or a final full stop, most frequent first."""
    groups = defaultdict(list)
    for text, _ in Counter(labels).most_common():
        groups[text.casefold().removesuffix(".") or text].append(text)
    return list(groups.values())


def match_label(text: str, expected: str | float, letter_case: LetterCase = None) -> bool:
    """Return whether ``text`` matches the label or glob ``expected``. Empty text is ``n/a``."""
    pattern = normalize_label(expected)
    if not text or pattern in BLANK:
        return not text and pattern in BLANK
    if fold_label(text, letter_case) == fold_label(pattern, letter_case):
        return True
    if not is_glob(pattern):
        return False
    if letter_case == "keep":
        return fnmatchcase(text, pattern)
    return fnmatchcase(text.casefold(), pattern.casefold())


def is_glob(pattern: str) -> bool:
    """Return whether ``pattern`` contains a wildcard."""
    return any(wildcard in pattern for wildcard in "*?[")


def get_natural_sort_key(text: str) -> list[str | int]:
    """Return a sort key that puts run-2 before run-10."""
    parts = re.split(r"([0-9]{1,30})", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
