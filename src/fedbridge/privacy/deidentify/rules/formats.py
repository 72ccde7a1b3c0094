"""Rules for identifiers that are recognisable by their format alone, without a label."""

from collections.abc import Iterator

from fedbridge.privacy.deidentify.quantities import UNIT
from fedbridge.privacy.deidentify.spans import IdentifierKind, Span
from fedbridge.privacy.deidentify.tokenized_text import TokenizedText, compile_pattern
from fedbridge.text.scripts import NON_LATIN_PHRASE

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_HEX = "[0-9a-f]"
_PATH = r"""[^\s<>"|^\[\]]*[^\s<>"|^\[\].,;:!?)']"""
_EXTENSION = r"(?:,?\ ?(?:x|ext\.?)\ ?\d{1,5})?"

_FORMATS: list[tuple[IdentifierKind, str]] = [
    ("EMAIL", r"(?<![.+%'-])[\w.+%'-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,8}(?<!\d)"),
    ("URL", rf"(?:(?:https?|ftp)://|www\.){_PATH}"),
    ("URL", rf"(?<![.@-])(?:[a-z0-9-]{{1,63}}+\.){{1,4}}(?:com|org|net|edu|gov|io|info|uk)\b(?:/{_PATH})?"),
    ("ID", r"@[a-z]\w{3,30}+"),  # a social media handle
    ("ID", rf"(?<!\.){_OCTET}(?:\.{_OCTET}){{3}}(?!\.?\w)"),  # IPv4
    ("ID", rf"(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}\b"),  # IPv6
    ("ID", rf"{_HEX}{{4}}(?::{_HEX}{{1,4}}){{0,5}}:(?::{_HEX}{{1,4}}){{1,6}}\b"),  # IPv6, shortened
    ("ID", rf"{_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5}}\b"),  # a MAC address
    ("ID", rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}\b"),  # a UUID
    ("ID", r"(?<!\.)[012](?:\.\d{1,20}+){5,20}"),  # a DICOM study
    ("PHONE", rf"(?:\+?1[ .-]?)?(?:\(\ ?\d{{3}}\ ?\)[ .-]?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}{_EXTENSION}\b"),
    ("PHONE", r"\+\d{1,3}(?:[ .()-]{0,2}\d){7,12}\b"),
    ("PHONE", r"0\d{2,4}\ \d{3,4}\ ?\d{3,4}\b"),
    ("PHONE", rf"(?<![.-])[2-9]\d\d-(?!\d\d[05]0)\d{{4}}\b(?![.-]\d|{UNIT})"),  # local, but not a range
    ("ID", r"(?-i:[A-Z]{2}(?:\ \d\d){3}\ [A-D])\b"),  # British national insurance
    ("ID", r"\d{3}[ .-]\d\d[ .-]\d{4}\b"),  # social security
    ("ID", r"\d[a-z][a-z\d]\d-?[a-z][a-z\d]\d-?[a-z]{2}\d\d\b"),  # a Medicare beneficiary
    ("ID", r"\d{4}(?:[ -]\d{4}){3}\b"),  # a payment card
    ("PLACE", r"(?-i:Flat|Apt|Apartment)\.?\ ?\d{1,4}[a-z]?(?=,)"),
    ("PLACE", r"p\.?\ ?o\.?\ box\ \d{1,6}"),
    ("PLACE", r"(?-i:[A-Z]{1,2}\d[A-Z\d]?\ \d[ABD-HJLNP-UW-Z]{2}(?<!HR|TH|ST|ND|RD))\b"),  # a British postcode
    ("PLACE", r"(?-i:[A-Z]\d[A-Z]\ \d[A-Z]\d)\b"),  # a Canadian postcode
    ("PLACE", r"-?\d\d\.\d{4,9},\ ?-?\d{1,3}\.\d{4,9}"),  # latitude and longitude
]
# A match starts only at the start of a token, which keeps the cost linear. The lookahead skips plain words.
_PLAIN_WORD = r"[a-z]++[ ,](?!box|o\ box|\d{1,4}[a-z]?,|\d\d\ \d\d\ )"
_ANY_FORMAT = compile_pattern(rf"(?<!\w)(?!{_PLAIN_WORD})(?:{'|'.join(f'({regex})' for _, regex in _FORMATS)})")


def find_formats(doc: TokenizedText) -> Iterator[Span]:
    """Yield a span for each email address, URL, phone number, network address, postcode and similar in `doc`."""
    for match in _ANY_FORMAT.finditer(doc.text):
        assert match.lastindex
        yield Span(*match.span(), _FORMATS[match.lastindex - 1][0])
    # No rule can read another script, and in an English note it nearly always spells a name.
    for match in NON_LATIN_PHRASE.finditer(doc.text):
        yield Span(*match.span(), "NAME")
