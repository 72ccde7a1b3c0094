"""Identifiers that are known in advance, from a record's own fields or from elsewhere in the same case."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.location_boundaries import INSTITUTIONS
from fedbridge.privacy.deidentify.medical_terms import is_known_eponym
from fedbridge.privacy.deidentify.name_boundaries import EPONYMS, find_name_end, is_numbered_name, make_name_span
from fedbridge.privacy.deidentify.quantities import UNIT_PATTERN
from fedbridge.privacy.deidentify.rules.addresses import STREETS
from fedbridge.privacy.deidentify.rules.people import is_subject_or_addressee
from fedbridge.privacy.deidentify.spans import IdentifierKind, Span
from fedbridge.privacy.deidentify.token_classes import TokenClass
from fedbridge.privacy.deidentify.tokenized_text import RARE_CLASSES, Token, TokenizedText, compile_left_cue

_IGNORED_WORDS = parse_words("jr sr md rn np phd unknown none null other usa")
_DATE_FORMATS = ("%Y%m%d", "%Y %m %d", "%m %d %Y", "%d %m %Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
_COMPACT_DATE = re.compile(r"((?:19|20)\d{6})(?:\d{4}|\d{6})?")  # with or without a time
_NUMBER_CUE = compile_left_cue(r"(?:patient|pt|subject|record|chart|case|number|no)\.?[\s:\#]{1,3}")
_DESCRIPTION_CUE = compile_left_cue(
    r"(?:colou?r|stools?|sputum|urine|drainage|discharge|fluid|eyes|hair|race|ethnicity)\ ?[:=]"
)
_PERSON_CUE = compile_left_cue(
    r"(?:patient|pt|(?:spoke|discussed|met)\ (?:with|to)|seen\ by|call|called|told|asked)\ ?:?"
)
_MAX_VALUE_TOKENS = 12


class KnownIdentifiers:
    """A set of identifiers, matched without regard to case, accents, spaces or punctuation."""

    def __init__(self) -> None:
        self._values: dict[str, IdentifierKind] = {}
        self._prefixes: set[str] = set()
        self._words: dict[str, IdentifierKind] = {}

    def add_field(self, field: TokenizedText) -> None:
        """Add the identifier in one `field` of a record, and infer its kind from its format."""
        keys = [token.key for token in field.tokens]
        if not keys or "@" in field.text:
            return  # The format rules detect an email address, and its parts are not names.
        if date_variants := list(_iter_date_variants(keys)):
            self._add_values(date_variants, "DATE")
            if len(keys) > 1:  # A single run of digits may also be a record number.
                return
        joined = _join_keys(keys)
        codes = [
            token.key for token in field.tokens if token.token_class is TokenClass.CODE and not is_numbered_name(token)
        ]
        has_words = " " in field.text and any(key.isalpha() and len(key) > 2 for key in keys)
        kind: IdentifierKind = "ID" if codes else "NAME"
        if has_words and (codes or any(key in STREETS or key in INSTITUTIONS for key in keys)):
            kind = "PLACE"
        # A record number may omit its leading zeros, and a phone number its country or area code.
        self._add_values([code.lstrip("0") for code in codes if len(code) > 4], kind)
        if kind == "ID":
            self._add_values(
                [joined, joined[-10:], joined[-7:]] if joined.isdigit() and len(joined) >= 10 else [joined], kind
            )
            return
        if len(keys) > 1:
            self._add_values([joined], kind)
        if len(keys) > 2 and keys[0].isdigit():
            self._add_values([_join_keys(keys[1:])], kind)  # the street without the house number
        self._add_words(field.tokens, kind)

    def add_span(self, doc: TokenizedText, span: Span) -> None:
        """Add the name or number at `span`, because it may recur where the rules and the tagger would miss it."""
        tokens = doc.get_tokens_in(span)
        if span.kind == "NAME":
            self._add_words([token for token in tokens if token.token_class is not TokenClass.FUNCTION], "NAME")
        elif span.kind in ("ID", "PHONE"):
            self._add_values([_join_keys(token.key for token in tokens)], span.kind)

    def find_spans(self, doc: TokenizedText) -> Iterator[Span]:
        """Yield a span for each occurrence of a known identifier in `doc`."""
        for index, token in enumerate(doc.tokens if self._words or self._values else ()):
            key = token.key.replace("'", "")
            if key in self._prefixes:
                yield from self._match_values(doc, index)
            if (kind := self._words.get(key)) and self._is_used_as_name(doc, index):
                last = index
                if kind == "NAME" and token.token_class in RARE_CLASSES:
                    last = find_name_end(doc, index)
                yield make_name_span(doc, index, last)._replace(kind=kind)

    def _add_values(self, values: Iterable[str], kind: IdentifierKind) -> None:
        for value in values:
            if 0 < len(value) <= 80:
                self._values.setdefault(value, kind)
                self._prefixes.update(value[: length + 1] for length in range(len(value)))

    def _add_words(self, tokens: Iterable[Token], kind: IdentifierKind) -> None:
        """Add the `tokens` of a name or an address, each of which may occur alone."""
        for token in tokens:
            is_rare = token.token_class in RARE_CLASSES
            if (
                token.key in _IGNORED_WORDS
                or token.key.isdigit()
                or len(token.key) < 2
                or (kind == "PLACE" and not is_rare)
            ):
                continue
            for key in (token.key, token.key.rstrip("0123456789")):
                self._words.setdefault(key.replace("'", ""), kind)

    def _match_values(self, doc: TokenizedText, first: int) -> Iterator[Span]:
        value = ""
        for last in range(first, first + _MAX_VALUE_TOKENS):
            value += _join_keys([doc[last].key])
            if value not in self._prefixes or not doc[last].text or (last > first and _has_separator_before(doc, last)):
                return
            if (kind := self._values.get(value)) and _is_unambiguous_match(doc, first, last, value):
                yield doc.make_span(first, last, kind)

    def _is_used_as_name(self, doc: TokenizedText, index: int) -> bool:
        """Return whether the known word at `index` is used as a name: a patient named Brown may have brown sputum."""
        token = doc[index]
        if self._is_paired(doc, index) or self._is_paired(doc, index + 1):
            return True
        if token.token_class is TokenClass.FUNCTION or is_known_eponym(doc, index):
            return False
        if token.token_class in (TokenClass.PROPER, TokenClass.UNKNOWN, TokenClass.CODE) or token.key in EPONYMS:
            return len(token.key) > 2 or token.is_capitalised or is_subject_or_addressee(doc, index)
        if doc.has_left_cue(_DESCRIPTION_CUE, index) or (len(token.key) <= 2 and not token.is_capitalised):
            return False
        if token.is_capitalised and (not token.is_segment_start or doc[index + 1].gap != " "):
            return True
        is_addressed = token.token_class is TokenClass.AMBIGUOUS and doc.has_left_cue(_PERSON_CUE, index)
        return is_addressed or doc[index + 1].follows_possessive or is_subject_or_addressee(doc, index)

    def _is_paired(self, doc: TokenizedText, index: int) -> bool:
        first, second = doc[index - 1], doc[index]
        are_both_known = first.key != second.key and first.key in self._words and second.key in self._words
        return are_both_known and second.gap.strip() in ("", ",", "^", "-", "_", ".") and second.gap != ". "


def _join_keys(keys: Iterable[str]) -> str:
    return "".join(keys).replace("'", "")


def _has_separator_before(doc: TokenizedText, index: int) -> bool:
    """Return whether a wide gap or a sentence boundary precedes the token at `index`."""
    gap, previous = doc[index].gap, doc[index - 1].key
    return len(gap) > 3 or (gap == ". " and previous.isalpha() and len(previous) > 3)


def _is_unambiguous_match(doc: TokenizedText, first: int, last: int, value: str) -> bool:
    """Return whether a match of `value` is the identifier, not a dose, blood pressure or year with its digits."""
    if value[-1].isdigit() and UNIT_PATTERN.match(doc.text, doc[last].end):
        return False
    if len(value) > 6 or (first == last and len(value) > (4 if value.isdigit() else 3)):
        return True
    if first < last:
        return len(value) > 3 and (last - first > 1 or not value.isdigit())
    return len(value) > 2 and doc.has_left_cue(_NUMBER_CUE, first)


def _iter_date_variants(keys: list[str]) -> Iterator[str]:
    """Yield the digit-only forms of the date in `keys`. The date rules already detect forms with a month name."""
    compact = _COMPACT_DATE.fullmatch(keys[0])
    date_text = compact[1] if compact else re.sub(r"(?<=\d)t\d*$", "", " ".join(keys[:3]))
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            parsed = datetime.strptime(date_text, date_format)
            if len(date_text) >= 8 and 1880 < parsed.year < 2100:
                for day, month in ((f"{parsed.day}", f"{parsed.month}"), (f"{parsed:%d}", f"{parsed:%m}")):
                    for year in (f"{parsed:%Y}", f"{parsed:%y}"):
                        yield from (month + day + year, day + month + year, year + month + day)
