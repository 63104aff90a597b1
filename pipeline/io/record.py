"""A stage's messages and typed facts, saved in ``logs/<stage>.json`` for the report."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter

from putamen.pipeline.io.facts import FACTS_TYPES, serialize_facts
from putamen.pipeline.io.writers import write_json


@dataclass
class Record[FactsT = Any]:
    """The messages and facts of one run of a stage.

    Attributes
    ----------
    cautions : list of str
        Sentences that weaken a result.
    notes : list of str
        Sentences that only inform.
    skipped : dict
        The reason why each analysis did not run, by the analysis's name.
    methods : list of str
        Sentences that describe what ran. They cite as ``[@key]``.
    facts : dataclass or None
        The stage's type in :mod:`putamen.pipeline.io.facts`; None until the stage sets it.
    """

    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    methods: list[str] = field(default_factory=list)
    facts: FactsT = field(default=cast("FactsT", None))

    def write(self, out: Path, stage: str) -> Path:
        """Write the record of ``stage`` in the output directory ``out``, and return its path."""
        content = vars(self) | {"facts": serialize_facts(self.facts) or {}}
        return write_json(get_record_path(out, stage), content)

    @staticmethod
    def read(out: Path, stage: str) -> Record:
        """Return the record of ``stage`` in ``out``, or an empty one if the stage has not run."""
        path = get_record_path(out, stage)
        if not path.exists():
            return Record()
        content = json.loads(path.read_text(encoding="utf-8"))
        if facts := content.pop("facts", None):
            content["facts"] = TypeAdapter(FACTS_TYPES[stage]).validate_python(facts)
        return Record(**content)


def get_record_path(out: Path, stage: str) -> Path:
    """Return the path of the record of ``stage`` in the output directory ``out``."""
    return out / "logs" / f"{stage}.json"
