"""Format an answer's sentences, each followed by the number of its source."""

import re
from collections.abc import Callable, Collection

from fedbridge.answering.evidence import Statement
from fedbridge.protocol.answers import Citation, SentenceEvent
from fedbridge.retrieval.passage import Passage
from fedbridge.text.chunking import extract_excerpt
from fedbridge.text.sentences import split_sentences

_CASE_PREFIX = "In a similar case: "


class CitationBuilder:
    """Numbers passages in the order in which an answer first cites them."""

    def __init__(self, on_case: Callable[[str], None]) -> None:
        """`on_case` is called with the id of each case before any of its text is returned."""
        self._on_case = on_case
        self._cited: dict[Passage, set[str]] = {}

    def format_generated(self, text: str, source: Statement) -> SentenceEvent:
        """Return the generated `text`, with each sentence citing `source`."""
        prefix, marker = self._get_prefix(source), self._add_citation(source)
        return SentenceEvent(text=prefix + " ".join(f"{sentence} {marker}" for sentence in split_sentences(text)))

    def format_quote(self, source: Statement) -> SentenceEvent:
        """Return `source` as a quotation with its citation."""
        return SentenceEvent(text=f"{self._get_prefix(source)}\u201c{source.text}\u201d {self._add_citation(source)}")

    def format_condition(self, source: Statement) -> SentenceEvent:
        """Return `source` as a list item, under the name of its passage's condition."""
        name = " ".join(source.passage.title.partition(": ")[0].split())
        prefix = _CASE_PREFIX if source.passage.kind == "case" else name and f"{name}: "
        return SentenceEvent(text=f"\n- {prefix}\u201c{source.text}\u201d {self._add_citation(source)}")

    def list_citations(self) -> list[Citation]:
        """Return the cited passages, in the order of their numbers."""
        return [_build_citation(n, passage, cited) for n, (passage, cited) in enumerate(self._cited.items(), start=1)]

    def _get_prefix(self, source: Statement) -> str:
        return (" " if self._cited else "") + (_CASE_PREFIX if source.passage.kind == "case" else "")

    def _add_citation(self, source: Statement) -> str:
        if source.passage.kind == "case" and source.passage not in self._cited:
            self._on_case(source.passage.document_id)
        self._cited.setdefault(source.passage, set()).add(source.text)
        return f"[{list(self._cited).index(source.passage) + 1}]"


def _build_citation(n: int, passage: Passage, cited: Collection[str]) -> Citation:
    text = extract_excerpt(passage.text, cited)
    # A statement's whitespace is collapsed, so it matches any whitespace in the passage.
    pattern = "|".join(
        r"\s+".join(map(re.escape, statement.split())) for statement in sorted(cited, key=len, reverse=True)
    )
    return Citation(
        n=n,
        kind=passage.kind,
        document_id=passage.document_id,
        title=passage.title,
        source=passage.source,
        url=passage.url,
        text=text,
        supporting=re.findall(pattern, text),
        date=passage.date,
        version=passage.version,
        page=passage.page,
    )
