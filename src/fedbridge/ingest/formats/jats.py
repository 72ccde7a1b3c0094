"""Parse JATS, the XML of journal articles: the abstract, the body and the appendices, without the references."""

from collections.abc import Iterable, Iterator

from fedbridge.ingest.formats.markup import Element, render_line, render_text
from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.parse_results import RawRecord
from fedbridge.records import Document

_CONTENT_PATHS = ("{*}front/{*}article-meta/{*}abstract", "{*}body", "{*}floats-group", "{*}back/{*}app-group")


def parse_articles(articles: Iterable[Element]) -> Iterator[RawRecord]:
    """Yield one document for each of `articles`."""
    for number, article in enumerate(articles, start=1):
        id_elements = article.iterfind("{*}front//{*}article-id")
        ids = {element.get("pub-id-type"): render_line(element) for element in id_elements}
        pmc_id, doi = (ids.get("pmc") or ids.get("pmcid") or "").removeprefix("PMC"), ids.get("doi")
        pmc_url = pmc_id and f"https://pmc.ncbi.nlm.nih.gov/articles/PMC{pmc_id}/"
        dates = [_format_date(date) for date in article.iterfind("{*}front//{*}pub-date")]
        fields = {
            "id": f"PMC{pmc_id}" if pmc_id else doi and f"doi:{doi}",
            "title": render_line(article.find("{*}front//{*}article-title")),
            "text": join_nonempty(*(render_text(part) for path in _CONTENT_PATHS for part in article.iterfind(path))),
            "source": render_line(article.find("{*}front//{*}journal-title")),
            "url": f"https://doi.org/{doi}" if doi else pmc_url,
            "date": min(dates, key=lambda date: (-len(date), date), default=""),  # The most precise, then the earliest.
            "version": render_line(article.find("{*}front//{*}article-version")),
        }
        yield RawRecord(Document, fields, f"article {number}")


def _format_date(date: Element) -> str:
    parts = (render_line(date.find(f"{{*}}{tag}")) for tag in ("year", "month", "day"))
    return "-".join(part.zfill(2) for part in parts if part)
