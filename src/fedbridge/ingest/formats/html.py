"""Read web pages, without their navigation. No linked resource is fetched."""

import codecs
import re
from collections.abc import Iterator

import css_inline
import lxml.html

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats.markup import Element, render_line, render_text
from fedbridge.ingest.formats.notation import find_leading_heading
from fedbridge.ingest.parse_results import ExtractedText

_BOILERPLATE_XPATH = """//nav | //button[not(@aria-controls)] | //noscript
    | //*[@role="navigation" or @role="banner" or @role="search" or @role="contentinfo"]
    | //body[.//main or .//article]//*[self::header or self::footer or self::aside]
        [not(ancestor::main or ancestor::article)]
    | //*[@aria-hidden="true"][preceding-sibling::*[1][self::math or math]]
    | //img[preceding-sibling::*[1][self::math or math]]
    | //a[starts-with(@href, "#") and .="\u2191"]"""
# Hidden elements that a reader does see: collapsed panels, and the MathML behind a typeset formula.
_REVEALED_XPATH = '//*[@role="tabpanel" or (math and count(*) = 1 and not(text()[normalize-space()]))]'
# In order of preference.
_DATE_META_NAMES = (
    "article:modified_time",
    "dc.date.modified",
    "citation_publication_date",
    "article:published_time",
    "dc.date",
    "date",
)


def read_file(file: InputFile) -> Iterator[ExtractedText]:
    """Yield the text of `file`. A byte-order mark, or else a declared charset, overrides the encoding option."""
    charset = re.search(rb"(?:<meta[^>]+charset|<\?xml[^>]+encoding)=[\"']?([\w-]+)", file.head, re.IGNORECASE)
    encoding = file.declared_encoding or (charset[1].decode() if charset else file.encoding)
    if codecs.lookup(encoding).name in ("iso8859-1", "ascii"):  # In HTML, both labels mean Windows-1252.
        encoding = "cp1252"
    yield parse_html(file.get_bounded_stream().read().decode(encoding))


def parse_html(html: str) -> ExtractedText:
    """Return the main text of `html`, with its title, date and canonical URL."""
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    html = html.lstrip("\ufeff").strip()
    if re.search("<style", html, re.IGNORECASE):  # Word processors export superscripts and struck text as classes.
        html = css_inline.inline(html, link_tags="keep")
    root = lxml.html.document_fromstring(html.encode() or b"<p>", parser)
    for element in root.xpath(_BOILERPLATE_XPATH):
        element.drop_tree()
    _reveal_collapsed_content(root)
    meta = {(tag.get("name") or tag.get("property", "")).lower(): tag.get("content", "") for tag in root.iter("meta")}
    timestamp = next((meta[name] for name in _DATE_META_NAMES if name in meta), "")
    text = render_text(_find_first(root, "main", "body"))
    return ExtractedText(
        text=text,
        title=find_leading_heading(text) or render_line(_find_first(root, "title")),
        date=re.sub(r"(?<=\d)T\d.*", "", timestamp),
        url=root.xpath('string(//link[@rel="canonical"]/@href)'),
    )


def _reveal_collapsed_content(root: Element) -> None:
    panel_ids = {panel_id for value in root.xpath("//@aria-controls") for panel_id in value.split()}
    panels = [element for element in root.xpath("//*[@id]") if element.get("id") in panel_ids]
    for element in [*panels, *root.xpath(_REVEALED_XPATH)]:
        element.attrib.pop("hidden", None)
        element.attrib.pop("style", None)


def _find_first(root: Element, *tags: str) -> Element | None:
    """Return the first element with the earliest of `tags` that occurs."""
    return next((element for tag in tags for element in root.iter(tag)), None)
