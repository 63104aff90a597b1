"""The participant, session and run that the name of a file or sheet encodes."""

import re
from collections.abc import Sequence

from putamen.pipeline.io.cells import normalize_label

Entities = dict[str, str]

_START = r"(?<![^\W\d_])"
_END = r"(?![^\W_])"
_ENTITY_PATTERNS = {
    "session": rf"{_START}(?:ses-([^\W_]+)|(?:session|sess|ses|day|visit)[-_ ]?(\d+))",
    "run": rf"{_START}run[-_ ]?(\d+)",
    "participant": rf"{_START}(?:sub-([^\W_]+)|(?:subject|subj|sub|participant)[-_ ]?(\d+){_END})",
}
# ISO dates, and PsychoPy's 2020_Jan_31_1059 and 2020-01-31_10h59.00.123.
_TIMESTAMP = re.compile(
    r"(?<!\d)20\d\d[-_.]?(?:[01]\d|[A-Z][a-z]{2})[-_.]?[0-3]\d"
    r"(?:[T_ -]\d\d[h:.-]?\d\d(?:[:.-]?\d\d)?(?:\.\d+)?)?(?!\d)"
)


def match_file_name(name: str, pattern: str) -> Entities | None:
    """Return the fields of ``decisions.file_name`` in the path ``name``, if it matches.

    A pattern without a slash applies to the last component, and may omit the extension.
    """
    expression = re.escape(pattern).replace(r"\*", "[^/]*")
    expression = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+?)", expression)
    match = re.fullmatch(rf"(?:.*/)?{expression}(?:\.[A-Za-z]\w*)?", name, re.IGNORECASE)
    return match.groupdict() if match else None


def infer_entities(names: Sequence[str]) -> list[Entities]:
    """Return the entities in each of the paths ``names``, which have no extension.

    Without a label such as ``sub-01``, the participant is the one word that differs between
    the names, timestamps aside, or the one number that is different in each. Failing that, there
    is no ``participant``.
    """
    remainders = [_TIMESTAMP.sub("_", name) for name in names]
    entities: list[Entities] = [{} for _ in names]
    for entity, pattern in _ENTITY_PATTERNS.items():
        matches = [re.search(pattern, remainder, re.IGNORECASE) for remainder in remainders]
        for file_entities, match in zip(entities, matches, strict=True):
            if match:
                file_entities[entity] = match[1] or match[2]
        if entity == "participant" and all(matches):
            return entities
        if entity != "participant":
            remainders = [re.sub(pattern, "_", text, flags=re.IGNORECASE) for text in remainders]
    participants = _find_varying_word(remainders)
    for index, file_entities in enumerate(entities):
        file_entities.pop("participant", None)
        if participants:
            file_entities["participant"] = normalize_label(participants[index])
    return entities


def _find_varying_word(names: Sequence[str]) -> list[str] | None:
    """Return each name's only word that not all contain, or else its only unique number."""
    words = [re.findall(r"[^\W_]+", name) for name in names]
    common = set.intersection(*({word.casefold() for word in row} for row in words))
    varying = [{word for word in row if word.casefold() not in common} for row in words]
    if all(len(row) == 1 for row in varying):
        return [row.pop() for row in varying]
    numbered = [[word for word in row if re.search(r"\d", word)] for row in varying]
    numbers = [row[0] for row in numbered if len(row) == 1]
    return numbers if len(set(numbers)) == len(names) else None
