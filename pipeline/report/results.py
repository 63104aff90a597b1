"""Typed, cached access to the results in an output directory."""

import tomllib
from functools import cached_property
from pathlib import Path

import pandas as pd

from putamen.pipeline.group.contrasts import get_group_labels
from putamen.pipeline.io.facts import (
    BehaviourFacts,
    EventFacts,
    GroupFacts,
    MediationFacts,
    MediatorSearchFacts,
    QualityFacts,
    SignalModelFacts,
)
from putamen.pipeline.io.output_directory import collect_run_metadata, read_format_version
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import read_output_table
from putamen.pipeline.report.settings import StoredRunMetadata, StoredSettings

STAGES = (
    "events",
    "scans",
    "quality",
    "behaviour",
    "firstlevel",
    "group",
    "mediation",
    "mediator_search",
)
LEARNER_GROUPS = ("learners", "nonlearners")


def read_optional_table(path: Path) -> pd.DataFrame:
    """Return the table at ``path``, or an empty one if its analysis did not run."""
    has_content = path.exists() and path.stat().st_size > 1
    return read_output_table(path) if has_content else pd.DataFrame()


def select_rows(table: pd.DataFrame, **column_values: object) -> pd.DataFrame:
    """Return the rows of ``table`` that have the requested value in each named column."""
    if table.empty:
        return table
    for column, value in column_values.items():
        table = table[table[column] == value]
    return table


class Results:
    """The results in ``output_directory``. Group tables and records are read once, on demand."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self._tables: dict[str, pd.DataFrame] = {}
        self._records: dict[str, Record] = {}
        study_text = (output_directory / "logs" / "study.toml").read_text(encoding="utf-8")
        self.settings = StoredSettings.model_validate(tomllib.loads(study_text))
        self.format_version = read_format_version(output_directory)
        space = self.settings.imaging.space
        self.outputs = OutputPaths(
            output_directory, self.settings.task, space, self.format_version > 1
        )

    def get_record(self, stage: str) -> Record:
        """Return the record of ``stage``, which is empty if the stage did not run."""
        if stage not in self._records:
            self._records[stage] = Record.read(self.output_directory, stage)
        return self._records[stage]

    def get_table(self, name: str, **column_values: object) -> pd.DataFrame:
        """Return the rows of ``group/<name>.tsv`` that match ``column_values``."""
        if name not in self._tables:
            self._tables[name] = read_optional_table(self.outputs.get_group_table_path(name))
        return select_rows(self._tables[name], **column_values)

    def read_trials(self, participant: str) -> pd.DataFrame:
        """Read the trial table of ``participant``; it is empty if the file is absent."""
        return read_optional_table(self.outputs.get_trials_path(participant))

    @cached_property
    def run(self) -> StoredRunMetadata:
        return StoredRunMetadata.model_validate(collect_run_metadata(self.output_directory))

    @property
    def event_facts(self) -> EventFacts | None:
        return self.get_record("events").facts

    @property
    def quality_facts(self) -> QualityFacts:
        return self.get_record("quality").facts or QualityFacts()

    @property
    def behaviour_facts(self) -> BehaviourFacts:
        return self.get_record("behaviour").facts or BehaviourFacts()

    @property
    def group_facts(self) -> GroupFacts | None:
        return self.get_record("group").facts

    @property
    def mediation_facts(self) -> MediationFacts | None:
        return self.get_record("mediation").facts

    @property
    def mediator_search_facts(self) -> MediatorSearchFacts:
        return self.get_record("mediator_search").facts or MediatorSearchFacts()

    @property
    def alpha(self) -> float:
        """The family-wise error rate that the group maps were tested at."""
        return (self.group_facts or self.settings.group).alpha

    @cached_property
    def participants(self) -> pd.DataFrame:
        """All participants, indexed by ``participant_id``, with ``learner`` as a nullable boolean.

        ``excluded`` includes the exclusions for image quality, which are decided after the table
        is written.
        """
        table = self.get_table("participants").astype({"learner": "boolean"})
        table = table.set_index("participant_id")
        if reasons := self.quality_facts.excluded:
            table["excluded"] |= table.index.isin(reasons)
            earlier_reasons = table["exclusion_reason"].dropna().to_dict()
            table["exclusion_reason"] = table.index.map(reasons | earlier_reasons)
        return table

    @cached_property
    def included_participants(self) -> pd.DataFrame:
        """The rows of ``participants`` that are not excluded from the imaging."""
        return self.participants[~self.participants["excluded"].astype(bool)]

    @cached_property
    def participant_groups(self) -> pd.Series:
        """Each participant's learner group, or ``all`` if no participant was classified."""
        is_learner = self.participants["learner"]
        if is_learner.isna().all():
            return pd.Series("all", is_learner.index)
        return is_learner.astype(object).map(dict(zip((True, False), LEARNER_GROUPS, strict=True)))

    @cached_property
    def groups(self) -> dict[str, pd.Index]:
        """The members of each non-empty group of ``participant_groups``, learners first."""
        labels = self.participant_groups
        groups = {name: labels.index[labels == name] for name in (*LEARNER_GROUPS, "all")}
        return {name: members for name, members in groups.items() if len(members)}

    @cached_property
    def group_labels(self) -> dict[str, str]:
        """The original label of each group of ``[group].by`` whose name does not spell it."""
        return get_group_labels(self.included_participants, self.settings.group.by)

    @property
    def signals(self) -> list[str]:
        """The names of the trial-wise signals that the study does not disable."""
        entries = {"value": True, "predictionError": True} | self.settings.signals
        return [name for name, entry in entries.items() if entry is not False]

    @property
    def signal_model(self) -> SignalModelFacts:
        """The model that generated the signals. Raises LookupError if no model was used."""
        if self.behaviour_facts.signals is None:
            raise LookupError(f"logs/behaviour.json in {self.output_directory} names no model.")
        return self.behaviour_facts.signals

    @property
    def equations(self) -> str:
        """The equations of ``signal_model``, one per line; empty if they are not recorded."""
        return (self.behaviour_facts.equations or "").strip("\n")
