"""Formatting of counts, lists and identifiers for messages."""

import re
from collections.abc import Iterable
from typing import SupportsInt


def format_count(count: SupportsInt, noun: str) -> str:
    """Return ``count`` and ``noun``, which is plural unless ``count`` is 1."""
    return f"{int(count):,} {noun}" + ("" if count == 1 else "s")


def format_truncated_list(items: Iterable[object], max_items: int = 8) -> str:
    """Join the first ``max_items`` distinct ``items``, and count the remainder."""
    distinct = [f"{item!s:.80}" for item in dict.fromkeys(items)]
    remainder = f" and {len(distinct) - max_items} more" if len(distinct) > max_items else ""
    return ", ".join(distinct[:max_items]) + remainder


def format_list(parts: Iterable[str]) -> str:
    """Join ``parts`` with commas, and with "and" before the last."""
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def split_camel_case(name: str) -> str:
    """Convert ``predictionError`` to ``prediction error``."""
    return re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda match: " " + match[0].lower(), name)
