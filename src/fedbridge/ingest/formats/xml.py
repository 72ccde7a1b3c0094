"""Dispatch XML by its root element. No DTD is loaded and no entity is expanded, so no external resource is read."""

from collections.abc import Iterator
from typing import IO

from lxml import etree

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats import ccda, html, jats, medquad, pubmed
from fedbridge.ingest.formats.markup import Element, get_local_name
from fedbridge.ingest.parse_results import ParseError, ParseResult

# Without huge_tree, an embedded PDF is limited to 10 MB.
_PARSER_OPTIONS = {"resolve_entities": False, "load_dtd": False, "no_network": True, "huge_tree": True}

_ENTITY_ERRORS = {code for name, code in vars(etree.ErrorTypes).items() if "ENTITY" in name} | {
    etree.ErrorTypes.ERR_NAME_REQUIRED,  # an unescaped & or <
    etree.ErrorTypes.ERR_RESOURCE_LIMIT,  # entity amplification
}


def read_file(file: InputFile) -> Iterator[ParseResult]:
    """Yield the results of `file`, or raise `ParseError` if it is malformed or has an unknown root element."""
    try:
        _, root = next(etree.iterparse(_skip_leading_whitespace(file), events=("start",), **_PARSER_OPTIONS))
        match get_local_name(root):
            case "ClinicalDocument":
                yield from ccda.parse_document(_parse_tree(file), file)
            case "PubmedArticleSet" | "PubmedArticle":
                citations = _stream_elements(file, "PubmedArticle", "PubmedBookArticle", "DeleteCitation")
                yield from pubmed.parse_citations(citations)
            case "article" | "pmc-articleset":
                yield from jats.parse_articles(_stream_elements(file, "{*}article"))
            case "Document" | "DiseaseFile" | "doc":
                yield from medquad.parse_pairs(_parse_tree(file))
            case "html":
                yield from html.read_file(file)
            case _ if root.nsmap.get(None) == "http://hl7.org/fhir":
                raise ParseError("FHIR XML isn't supported; export it as JSON")
            case _:
                raise ParseError("unknown format: the XML is not C-CDA, JATS, PubMed or MedQuAD")
    except etree.XMLSyntaxError as error:
        if error.code in _ENTITY_ERRORS:
            raise ParseError("the XML has an undefined entity, an unescaped & or <, or excessive expansion") from None
        raise ParseError(f"not well-formed XML at line {error.lineno}; export it again") from None


def _skip_leading_whitespace(file: InputFile) -> IO[bytes]:
    """Return the stream at its first non-blank byte, because pasted XML may have blank lines before its declaration."""
    file.stream.seek(len(file.head) - len(file.head.lstrip()))
    return file.stream


def _parse_tree(file: InputFile) -> Element:
    file.get_bounded_stream()  # Checks the size.
    return etree.parse(_skip_leading_whitespace(file), etree.XMLParser(**_PARSER_OPTIONS)).getroot()


def _stream_elements(file: InputFile, *tags: str) -> Iterator[Element]:
    """Yield each element with one of `tags`, and free its content when the next is requested."""
    for _, element in etree.iterparse(_skip_leading_whitespace(file), tag=tags, **_PARSER_OPTIONS):
        yield element
        element.clear()
