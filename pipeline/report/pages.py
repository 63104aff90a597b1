"""The report's entry points. Plotting libraries are imported on the first call."""

from collections.abc import Iterable
from pathlib import Path

DRAWING_MODULES = ("putamen.pipeline.report.participant_page", "putamen.pipeline.report.render")
"""The modules to import to load those libraries in advance."""


def write_report(out: Path) -> Path:
    """Write the group report, its figures and the methods text.

    Parameters
    ----------
    out : Path
        The output directory of an analysis.

    Returns
    -------
    Path
        The path of ``report.html``.
    """
    from putamen.pipeline.report.charts import use_report_style
    from putamen.pipeline.report.group_page import build_group_page
    from putamen.pipeline.report.render import write_page
    from putamen.pipeline.report.results import Results

    with use_report_style():
        return write_page(out / "report.html", build_group_page(Results(out)))


def write_person_page(out: Path, participant_id: str) -> Path:
    """Write one participant's page and its figures. No group map is needed.

    Parameters
    ----------
    out : Path
        The output directory of an analysis.
    participant_id : str
        For example, ``"sub-01"``.

    Returns
    -------
    Path
        The path of ``<participant_id>.html``.
    """
    return write_participant_pages(out, [participant_id])[0]


def write_participant_pages(out: Path, participant_ids: Iterable[str]) -> list[Path]:
    """Write the pages of ``participant_ids``, reading the group's tables in ``out`` once."""
    from putamen.pipeline.report.charts import use_report_style
    from putamen.pipeline.report.participant_page import build_participant_page
    from putamen.pipeline.report.render import write_page
    from putamen.pipeline.report.results import Results

    results = Results(out)
    with use_report_style():
        return [
            write_page(
                out / f"{participant_id}.html", build_participant_page(results, participant_id)
            )
            for participant_id in participant_ids
        ]
