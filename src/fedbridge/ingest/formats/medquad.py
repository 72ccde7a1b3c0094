"""Parse MedQuAD's XML, in its three schema variants."""

from collections.abc import Iterator

from fedbridge.ingest.formats.markup import Element, render_line
from fedbridge.ingest.formatting import join_nonempty, normalize_paragraphs
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError, RawRecord
from fedbridge.records import Document


def parse_pairs(root: Element) -> Iterator[RawRecord | ParseDiagnostic]:
    """Yield one document for each answered question under `root`.

    Raises:
        ParseError: `root` is not a MedQuAD document.
    """
    if not root.xpath("QAPairs | qaPairs"):
        raise ParseError("unknown format: the XML is not C-CDA, JATS, PubMed or MedQuAD")
    source = root.get("source") or root.get("corpus", "")
    focus = render_line(_find_child(root, "Focus | doctitle-focus"))
    for number, pair in enumerate(root.iter("QAPair", "pair"), start=1):
        question, answer = _find_child(pair, "Question | question"), _find_child(pair, "Answer | answer")
        if question is None or answer is None or not render_line(answer):
            yield ParseDiagnostic("the question has no answer", f"pair {number}", "ignored")
            continue
        fields = {
            # Question ids are unique only within one of MedQuAD's sources.
            "id": question.get("qid") and join_nonempty(source, question.get("qid"), separator=":"),
            "title": join_nonempty(focus, question.get("qtype", ""), separator=": ")
            if focus
            else render_line(question),
            "text": render_line(answer) if len(answer) else normalize_paragraphs(answer.text),
            "source": source,
            "url": root.get("url"),
        }
        yield RawRecord(Document, fields, f"pair {number}")


def _find_child(element: Element, xpath: str) -> Element | None:
    return next(iter(element.xpath(xpath)), None)
