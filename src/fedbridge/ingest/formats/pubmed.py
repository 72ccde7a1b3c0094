"""Parse PubMed's XML: each citation's abstract is a document. A deleted or retracted citation deletes its document."""

import calendar
from collections.abc import Collection, Iterable, Iterator

from fedbridge.ingest.formats.markup import Element, render_line
from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.parse_results import ParseDiagnostic, RawRecord
from fedbridge.records import Document

_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(calendar.month_abbr) if name}
_REVISION = "0"  # With equal revisions the last record read is kept, and NLM's later files amend its earlier ones.


def parse_citations(elements: Iterable[Element]) -> Iterator[RawRecord | ParseDiagnostic]:
    """Yield the results for `elements`, each an article, a book article or a DeleteCitation."""
    for element in elements:
        if element.tag == "DeleteCitation":
            yield from (_build_deletion(render_line(pmid)) for pmid in element.iter("PMID"))
            continue
        parts = element.findall(".//Abstract/AbstractText") or element.findall(".//OtherAbstract/AbstractText")
        paragraphs = (join_nonempty(part.get("Label", ""), render_line(part), separator=": ") for part in parts)
        yield convert_citation(
            pmid=render_line(element.find(".//PMID")),
            title=render_line(element.find(".//ArticleTitle")) or render_line(element.find(".//BookTitle")),
            abstract=join_nonempty(*paragraphs),
            journal=render_line(element.find(".//Journal/Title")) or render_line(element.find(".//BookTitle")),
            date=" ".join(map(render_line, element.iterfind(".//PubDate/*"))),
            publication_types=list(map(render_line, element.iter("PublicationType"))),
            version=element.xpath("string(.//PMID/@Version)"),
        )


def convert_citation(
    pmid: str, title: str, abstract: str, journal: str, date: str, publication_types: Collection[str], version: str = ""
) -> RawRecord | ParseDiagnostic:
    """Return the citation's document, its deletion if it is retracted, or a diagnostic if `abstract` is empty.

    A `date` such as "2026 Jan 2" is converted to ISO format. Other forms are kept as written.
    """
    if "Retracted Publication" in publication_types:
        return _build_deletion(pmid)
    if not abstract:
        return ParseDiagnostic("the citation has no abstract", f"PMID {pmid}", "ignored")
    date_parts = [_MONTH_NUMBERS.get(part, part).zfill(2) for part in date.split()]
    fields = {
        "id": f"pmid:{pmid}",
        "title": title,
        "text": abstract,
        "source": journal,
        "url": f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/",
        "date": "-".join(date_parts) if all(map(str.isdigit, date_parts)) else date,
        "version": version,
    }
    return RawRecord(Document, fields, f"PMID {pmid}", _REVISION)


def _build_deletion(pmid: str) -> RawRecord:
    return RawRecord(Document, {"id": f"pmid:{pmid}", "deleted": True}, f"PMID {pmid}", _REVISION)
