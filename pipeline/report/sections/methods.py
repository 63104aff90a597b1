"""The methods text, from the steps that ran."""

import pandas as pd

from putamen.pipeline.config.group import AtlasSection
from putamen.pipeline.formatting import format_count, format_list
from putamen.pipeline.geometry.atlases import get_subcortex_source, is_mni
from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import (
    Block,
    MethodsBlock,
    PageSection,
    Text,
    build_collapsible,
    build_table,
)
from putamen.pipeline.report.citations import resolve_citations, write_citations
from putamen.pipeline.report.results import STAGES, Results
from putamen.pipeline.report.sections.cohort import get_exclusion_reasons


def _describe_run(results: Results) -> str:
    run = results.run
    events = results.event_facts
    preset = f" with the {run.preset} preset" if run.preset else ""
    sentences = [
        f"The analysis used putamen {run.versions['putamen']}{preset} (random seed "
        f"{run.seed}), run by Nipype {run.versions['nipype']} [@gorgolewski2011]."
    ]
    if events:
        sentences.append(
            f"It covered {format_count(events.n_decisions, 'decision')} by "
            f"{format_count(len(results.participants), 'participant')}."
        )
    if excluded_count := len(get_exclusion_reasons(results)):
        sentences.append(f"The imaging analyses excluded {excluded_count} of them.")
    return " ".join(sentences)


def _describe_regions_and_display(results: Results) -> list[str]:
    sentences = []
    if len(tests := results.get_table("regions")):
        regions = format_list(map(formatting.format_region_name, tests["region"].unique()))
        sentences.append(
            f"Mean effects in {regions} were tested by Student's or Welch's t, with P values "
            "corrected over the regions by the maximum statistic."
        )
    if results.group_facts and results.group_facts.maps and is_mni(results.outputs.space):
        atlas = results.settings.atlas
        requested = AtlasSection(subcortex=atlas.subcortex if atlas else None)
        uses_hcpex = get_subcortex_source(results.outputs.space, requested) == "HCPEx"
        nuclei = " and subcortical nuclei from HCPEx [@huang2022]" if uses_hcpex else ""
        sentences.append(
            "Maps are shown on the ICBM 152 2009a template [@fonov2011], with anatomical names "
            f"from AAL3 [@rolls2020]{nuclei}."
        )
    return sentences


def _build_paragraphs(results: Results) -> list[str]:
    methods = {stage: results.get_record(stage).methods for stage in STAGES}
    paragraphs = [
        [_describe_run(results), *methods["events"]],
        methods["behaviour"],
        methods["firstlevel"][:1]
        + methods["scans"]
        + methods["quality"]
        + methods["firstlevel"][1:],
        methods["group"] + _describe_regions_and_display(results),
        methods["mediation"] + methods["mediator_search"],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def build_methods_section(results: Results) -> PageSection:
    """Build the methods section, and write ``logs/CITATION.md`` and ``logs/CITATION.bib``."""
    paragraphs, references = resolve_citations(_build_paragraphs(results))
    write_citations(results.output_directory, paragraphs, references, results.equations)
    versions = pd.DataFrame(results.run.versions.items(), columns=["Software", "Version"])
    blocks: list[Block] = [
        Text(
            "This describes the steps and settings that ran, ready to paste into a paper. "
            "It is also in logs/CITATION.md, with the references in logs/CITATION.bib; every "
            "setting is in logs/study.toml."
        ),
        MethodsBlock(paragraphs, [reference.format_in_full() for reference in references]),
        *build_collapsible("Software versions", build_table("", versions)),
    ]
    if model_files := results.run.model_files:
        blocks.insert(0, Text(f"The study's own models are saved as {format_list(model_files)}."))
    if results.run.input is not None:
        blocks.insert(0, Text(f"The input was {results.run.input}."))
    return PageSection("methods", "Methods", blocks)
