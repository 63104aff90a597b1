"""Conversion of pydantic's validation errors to messages about the keys of a study file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import ValidationError

from putamen.pipeline.config.base import Section
from putamen.pipeline.config.schema import Study

_KeyPath = tuple[str | int, ...]
_KeyedError = tuple[_KeyPath, Mapping[str, Any]]

_TYPE_DESCRIPTIONS = {
    "string": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "list": "a list in [ ]",
    "tuple": "a list in [ ]",
    "dict": "a table in { }",
    "model": "a table in { }",
}


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the closest of ``candidates``, or an empty string."""
    candidates_by_key = {candidate.casefold(): candidate for candidate in candidates}
    matches = get_close_matches(name.casefold(), candidates_by_key, n=1)
    return f" Did you mean {candidates_by_key[matches[0]]!r}?" if matches else ""


def format_validation_error(error: ValidationError, content: Mapping[str, Any]) -> list[str]:
    """Return one message for each invalid key of ``content``."""
    errors = [(details["loc"], details) for details in error.errors()]
    errors_by_key = defaultdict(list)
    for keys, details in _select_errors(errors, content, ()):
        errors_by_key[keys].append(details)
    return [_format_key_errors(keys, key_errors) for keys, key_errors in errors_by_key.items()]


def _select_errors(errors: Sequence[_KeyedError], value: Any, keys: _KeyPath) -> list[_KeyedError]:
    """Keep, for each union type, only the errors of the member that ``value`` matches best.

    ``value`` is the content at ``keys``, and the locations in ``errors`` are relative to it.
    """
    selected = [(keys, details) for location, details in errors if not location]
    errors_by_child = defaultdict(list)
    for location, details in errors:
        if location:
            errors_by_child[location[0]].append((location[1:], details))
    union_members = []
    for key, child_errors in errors_by_child.items():
        first_location, first_details = child_errors[0]
        if isinstance(key, int) or (isinstance(value, Mapping) and key in value):
            selected += _select_errors(child_errors, _get_child(value, key), (*keys, key))
        elif not first_location and first_details["type"] == "missing":
            selected.append(((*keys, key), first_details))
        else:
            union_members.append(_select_errors(child_errors, value, keys))
    same_type_members = [
        member
        for member in union_members
        if member[0][0] != keys or not _describe_expected_type(member[0][1])
    ]
    if same_type_members:
        return selected + min(same_type_members, key=lambda member: len(dict(member)))
    return selected + [error for member in union_members for error in member]


def _get_child(value: Any, key: Any) -> Any:
    if isinstance(value, list):
        return value[key] if key < len(value) else None
    # An integer key into a non-list means that a single value was wrapped in a list.
    return value if isinstance(key, int) else value[key]


def _describe_expected_type(details: Mapping[str, Any]) -> str | None:
    """Describe the expected type if ``details`` is a type error; otherwise return None."""
    if details["type"] == "literal_error":
        return details["ctx"]["expected"]
    kind, _, remainder = details["type"].partition("_")
    return (
        _TYPE_DESCRIPTIONS.get(kind)
        if remainder in ("type", "parsing", "number", "from_float")
        else None
    )


def _format_key_errors(keys: _KeyPath, errors: list[Mapping[str, Any]]) -> str:
    name = ".".join(key for key in keys if isinstance(key, str))
    details = errors[0]
    value_text = f"{details['input']!r:.80}"
    if details["type"] == "extra_forbidden":
        return f"{name} is not a key.{_suggest_key(keys)}"
    if details["type"] == "missing":
        return f"{name} has too few items." if isinstance(keys[-1], int) else f"{name} is missing."
    if details["type"] == "string_pattern_mismatch":
        suggestion = _suggest_valid_name(str(details["input"]))
        return (
            f"{name}: {value_text} goes into file names, so use only letters and digits."
            f"{suggestion}"
        )
    if expected := dict.fromkeys(filter(None, map(_describe_expected_type, errors))):
        return f"{name} is {value_text}, but should be {' or '.join(expected)}."
    if details["type"] == "value_error":
        text = f"{name}: {details['ctx']['error']}".removeprefix(": ")
        return text if text.endswith((".", "?")) else f"{text}."
    return f"{name} is {value_text}. {details['msg']}."


def _suggest_valid_name(name: str) -> str:
    """Suggest ``predictionError`` for ``prediction_error``, or ``maze`` for ``task-maze``."""
    first, *remainder = re.findall(r"[A-Za-z0-9]+", name.removeprefix("task-")) or [""]
    suggestion = first + "".join(word[0].upper() + word[1:] for word in remainder)
    return f" Did you mean {suggestion!r:.80}?" if suggestion else ""


def _iterate_sections(annotation: Any) -> Iterator[type[Section]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _iterate_sections(argument)
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation


def _list_allowed_keys(keys: _KeyPath) -> list[str]:
    """Return the keys that are allowed in the table at ``keys``."""
    sections: list[type[Section]] = [Study]
    for key in map(str, keys):
        fields = [section.model_fields[key] for section in sections if key in section.model_fields]
        sections = [
            section_type for field in fields for section_type in _iterate_sections(field.annotation)
        ] or sections
    return list(dict.fromkeys(key for section in sections for key in section.model_fields))


def _suggest_key(keys: _KeyPath) -> str:
    key = str(keys[-1])
    allowed_keys = _list_allowed_keys(keys[:-1])
    if key == "task":
        return " Move it to the top of the file, above every [section]."
    tables = [
        name
        for name, field in Study.model_fields.items()
        if any(_iterate_sections(field.annotation))
    ]
    parent_tables = [f"[{table}]" for table in tables if key in _list_allowed_keys((table,))]
    location_hint = f" It belongs under {' or '.join(parent_tables)}." if parent_tables else ""
    return (
        suggest_name(key, allowed_keys) + location_hint
        or f" The keys here are {', '.join(allowed_keys)}."
    )
