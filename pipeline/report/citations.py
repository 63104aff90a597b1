"""Methods text with its ``[@key]`` citations resolved from the packaged bibliography."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from textwrap import indent

from putamen.pipeline.io.manifest import write_editable_text

CITATION = re.compile(r"\[(@\w+(?:; *@\w+)*)\]")
_ENTRY = re.compile(r"^@\w+\{(\w+),\n.*?^\}$", re.MULTILINE | re.DOTALL)
_FIELD = re.compile(r"^ +(\w+) = \{(.*)\},?$", re.MULTILINE)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*<\[\]$]|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True)
class Reference:
    """A bibliography entry. ``entry`` is its BibTeX text, with one field per line."""

    entry: str

    @property
    def fields(self) -> dict[str, str]:
        return {
            name: re.sub(r"[{}]", "", value).replace("--", "–")
            for name, value in _FIELD.findall(self.entry)
        }

    @property
    def authors(self) -> list[str]:
        return self.fields["author"].split(" and ")

    def format_in_text(self) -> str:
        """Return the author-year citation, without parentheses."""
        first, *coauthors = (author.partition(",")[0] for author in self.authors)
        suffix = " et al." if len(coauthors) > 1 else "".join(f" & {name}" for name in coauthors)
        return f"{first}{suffix}, {self.fields['year']}"

    def format_in_full(self) -> str:
        """Return the entry for the list of references."""
        fields = self.fields
        authors = ", ".join(self.authors).replace(", others", ", et al.")
        publication = ", ".join(
            fields[name] for name in ("journal", "volume", "pages") if name in fields
        )
        terminator = "" if fields["title"].endswith("?") else "."
        link = f" https://doi.org/{fields['doi']}" if "doi" in fields else ""
        return f"{authors} ({fields['year']}). {fields['title']}{terminator} {publication}.{link}"


@cache
def load_bibliography() -> dict[str, Reference]:
    """Return the entries of ``references.bib`` by citation key."""
    text = files("putamen.pipeline.report").joinpath("references.bib").read_text(encoding="utf-8")
    return {match[1]: Reference(match[0]) for match in _ENTRY.finditer(text)}


def find_cited_keys(text: str) -> list[str]:
    """Return the keys that ``text`` cites, in order."""
    return [key for citation in CITATION.findall(text) for key in re.findall(r"\w+", citation)]


def _format_citation(citation: re.Match[str]) -> str:
    legend_entries = find_cited_keys(citation[0])
    references = load_bibliography()
    if not set(legend_entries) <= references.keys():
        return citation[0]  # A user's label that only looks like a citation.
    return f"({'; '.join(references[key].format_in_text() for key in legend_entries)})"


def resolve_citations(paragraphs: Iterable[str]) -> tuple[list[str], list[Reference]]:
    """Return ``paragraphs`` with author-year citations, and the sorted references they cite."""
    paragraphs = list(paragraphs)
    references = load_bibliography()
    cited = {
        references[key] for text in paragraphs for key in find_cited_keys(text) if key in references
    }
    resolved = [CITATION.sub(_format_citation, text) for text in paragraphs]
    return resolved, sorted(cited, key=lambda reference: reference.format_in_full().casefold())


def write_citations(
    output_directory: Path,
    paragraphs: Sequence[str],
    references: Sequence[Reference],
    equations: str = "",
) -> None:
    """Write the methods text as Markdown, with ``equations`` as a code block, and its BibTeX."""

    def escape_markdown(texts: Iterable[str]) -> list[str]:
        return [_MARKDOWN_SYNTAX.sub(r"\\\g<0>", text) for text in texts]

    reference_texts = escape_markdown(reference.format_in_full() for reference in references)
    parts = ["# Methods", *escape_markdown(paragraphs)]
    if equations:
        # No line of an indented block can end it, whereas a line of backticks would end a fence.
        parts += ["## Model equations", indent(equations, "    ")]
    if reference_texts:
        parts += ["## References", *reference_texts]
    write_editable_text(output_directory, "logs/CITATION.md", "\n\n".join(parts) + "\n")
    write_editable_text(
        output_directory,
        "logs/CITATION.bib",
        "".join(f"{reference.entry}\n\n" for reference in references),
    )
