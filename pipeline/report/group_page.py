"""The group report: the order of its sections, and its headline counts."""

from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import Page
from putamen.pipeline.report.brain.maps import load_group_maps
from putamen.pipeline.report.results import LEARNER_GROUPS, Results
from putamen.pipeline.report.sections import cohort
from putamen.pipeline.report.sections.behaviour import build_behaviour_section
from putamen.pipeline.report.sections.findings import build_findings_section
from putamen.pipeline.report.sections.imaging import build_imaging_sections
from putamen.pipeline.report.sections.mediation import build_mediation_section
from putamen.pipeline.report.sections.methods import build_methods_section
from putamen.pipeline.report.sections.models import build_models_section


def build_group_page(results: Results) -> Page:
    """Build the group report. Imaging results are omitted if the events' timing is wrong."""
    has_valid_timing = not results.quality_facts.timing_problem
    contrasts = load_group_maps(results) if has_valid_timing else {}
    sections = [
        build_findings_section(results, contrasts),
        cohort.build_cautions_section(results),
        cohort.build_cohort_section(results),
        build_behaviour_section(results),
        build_models_section(results),
        *build_imaging_sections(results, contrasts),
        *([build_mediation_section(results)] if has_valid_timing else []),
        cohort.build_participants_section(results),
        build_methods_section(results),
    ]
    subtitle = "Models fitted to behaviour"
    if results.run.imaging:
        subtitle = f"Model-based fMRI in {results.outputs.space} space"
    if preset := results.run.preset:
        subtitle += f", with the {preset} preset"
    return Page(
        f"Task {results.outputs.task}: group report", subtitle, sections, _build_tiles(results)
    )


def _build_tiles(results: Results) -> dict[str, str]:
    counts = {"participants": len(results.participants)}
    if "all" not in results.groups:
        counts |= {name: len(results.groups.get(name, ())) for name in LEARNER_GROUPS}
    if results.run.imaging:
        counts["excluded"] = len(cohort.get_exclusion_reasons(results))
    if events := results.event_facts:
        counts |= {"runs": events.n_runs, "decisions": events.n_decisions}
    return {label: formatting.format_number(count) for label, count in counts.items()}
