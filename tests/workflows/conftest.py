import pytest

from putamen.pipeline.report import group_page, participant_page
from putamen.pipeline.report.blocks import Page


@pytest.fixture
def skip_page_rendering(monkeypatch):
    """Render empty pages: figures take most of a small study's run time."""
    for page, name in (
        (group_page, "build_group_page"),
        (participant_page, "build_participant_page"),
    ):
        monkeypatch.setattr(page, name, lambda *_: Page("", "", []))
