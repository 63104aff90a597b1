"""The summary by which a later run recognises the input dataset and notices missing parts."""

import os
from collections import defaultdict
from pathlib import Path

import pandas as pd

from putamen.pipeline.io.manifest import read_json_object
from putamen.pipeline.io.provenance import DatasetSummary
from putamen.pipeline.io.signatures import compute_file_signature
from putamen.workflows.analysis.inputs import AnalysisInputs
from putamen.workflows.engine.steps import compute_fingerprint


def summarise_dataset(inputs: AnalysisInputs) -> DatasetSummary:
    """Return the identity and extent of the dataset in ``inputs``."""
    source = inputs.sources[0]
    summary = DatasetSummary(path=str(_resolve_source(source)), digests=_compute_digests(inputs))
    if source.is_dir():
        summary.name = str(read_json_object(source / "dataset_description.json").get("Name"))
        runs = inputs.dataset.runs
        summary.events_files = {run.name: os.path.relpath(run.events, source) for run in runs}
    if inputs.scans is not None:
        derivatives = inputs.sources[1]
        summary.derivatives_path = str(derivatives.resolve())
        summary.imaged = inputs.scans.motion["participant_id"].tolist()
        scans = inputs.scans.scans
        summary.bold_files = {scan.run: os.path.relpath(scan.bold, derivatives) for scan in scans}
    return summary


def _resolve_source(source: Path) -> Path:
    """Resolve ``source``, except a table's name: git-annex relinks it at every edit."""
    return source.resolve() if source.is_dir() else source.parent.resolve() / source.name


def _compute_digests(inputs: AnalysisInputs) -> dict[str, list[str]]:
    """Return digests of each participant's files and, to survive edits, of their choices."""
    file_signatures = defaultdict(list)
    for run in inputs.dataset.runs:
        file_signatures[run.participant_id].append(compute_file_signature(run.events))
    table_signature = compute_file_signature(inputs.sources[0])
    decisions = inputs.dataset.decisions
    choices = pd.factorize(decisions["choice"])[0]
    digests = {}
    for participant, rows in decisions.groupby("participant_id").indices.items():
        digests[str(participant)] = [
            compute_fingerprint(table_signature, file_signatures[participant])
        ]
        codes, labels = pd.factorize(choices[rows])
        if len(labels) > 1:
            digests[str(participant)].append(compute_fingerprint(codes))
    return digests
