import ast
import re
from pathlib import Path

import pytest

from putamen.pipeline.report.citations import (
    find_cited_keys,
    load_bibliography,
    resolve_citations,
    write_citations,
)

ROOT = Path(__file__).parents[3]


def find_keys_in_source():
    """From the parsed strings, so that a citation split over two lines counts."""
    packages = ("models", "pipeline", "simulate", "workflows")
    return {
        key
        for package in packages
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for key in find_cited_keys(node.value)
    } - {"key"}


def test_load_bibliography_has_exactly_the_cited_keys():
    assert find_keys_in_source() == set(load_bibliography())


@pytest.mark.parametrize("key", load_bibliography())
def test_load_bibliography_entry_is_complete(key):
    reference = load_bibliography()[key]
    fields = reference.fields
    assert {"author", "title", "journal", "year", "volume", "pages"} <= set(fields)
    surname = re.sub(r"\W", "", reference.authors[0].partition(",")[0]).lower()
    assert key == surname + fields["year"]
    assert re.fullmatch(r"10\.\d{4,5}/\S+", fields.get("doi", "10.0000/none"))
    assert reference.entry.count("{") == reference.entry.count("}")


def test_resolve_citations_formats_author_and_year():
    text = "By [@schwarz1978], [@smith2009; @rolls2020] and [@schwarz1978]; not [@me]."
    (paragraph,), references = resolve_citations([text])
    assert paragraph == (
        "By (Schwarz, 1978), (Smith & Nichols, 2009; Rolls et al., 2020) and (Schwarz, 1978); "
        "not [@me]."
    )
    assert [reference.fields["year"] for reference in references] == ["2020", "1978", "2009"]


def test_write_citations_escapes_markdown(tmp_path):
    write_citations(tmp_path, ["trans_x, <b>, *a*, _b_ and [c](d)"], [])
    text = (tmp_path / "logs" / "CITATION.md").read_text()
    assert r"trans_x, \<b>, \*a\*, \_b\_ and \[c\](d)" in text
