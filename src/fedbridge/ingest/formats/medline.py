"""Read the MEDLINE format that PubMed exports: tagged lines such as "TI  - title", with indented continuations."""

from collections import defaultdict
from collections.abc import Iterator

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.pubmed import convert_citation
from fedbridge.ingest.parse_results import ParseDiagnostic, RawRecord


def read_file(file: InputFile) -> Iterator[RawRecord | ParseDiagnostic]:
    """Yield one result for each citation in `file`."""
    for citation in _iter_citations(file):
        pmid, title, abstract, journal, date = (" ".join(citation[tag]) for tag in ("PMID", "TI", "AB", "JT", "DP"))
        yield convert_citation(pmid, title, abstract, journal, date, citation["PT"])


def _iter_citations(file: InputFile) -> Iterator[dict[str, list[str]]]:
    """Yield each citation as its lines by tag."""
    lines_by_tag: dict[str, list[str]] = defaultdict(list)
    tag = ""
    for line in filter(str.strip, file.iter_lines()):
        tag = line[:4].strip() or tag
        if tag == "PMID" and lines_by_tag:
            yield lines_by_tag
            lines_by_tag = defaultdict(list)
        lines_by_tag[tag].append(line[5:].strip())
    yield lines_by_tag
