"""Read and edit the output directories that the report's tests redraw."""

import json

from putamen.pipeline.io.writers import write_json
from putamen.pipeline.report.brain.maps import load_group_maps
from putamen.pipeline.report.results import Results
from putamen.pipeline.report.sections.findings import build_findings_section


def read_findings(output_directory):
    results = Results(output_directory)
    items = build_findings_section(results, load_group_maps(results)).blocks[0].items
    return {item.href: " ".join([item.lead, *item.sentences]) for item in items}


def edit_record(output_directory, stage, edit_facts):
    path = output_directory / "logs" / f"{stage}.json"
    record = json.loads(path.read_text(encoding="utf-8"))
    edit_facts(record["facts"])
    write_json(path, record)
