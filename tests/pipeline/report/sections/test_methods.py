"""The methods text."""

import pytest

pytestmark = pytest.mark.slow


def test_build_methods_section_cites_only_what_ran(imaging_output, behaviour_output):
    imaging, behaviour = (
        (output_directory / "logs" / "CITATION.md").read_text(encoding="utf-8")
        for output_directory in (imaging_output, behaviour_output)
    )
    assert "(Friston et al., 1997)" in imaging
    assert "(Akaike, 1974)" in behaviour
    assert "Friston, K. J., Buechel" not in behaviour
    assert "@" not in imaging
    entries = (
        (behaviour_output / "logs" / "CITATION.bib").read_text(encoding="utf-8").count("@article")
    )
    assert entries == len(behaviour.partition("## References")[2].strip().split("\n\n"))
