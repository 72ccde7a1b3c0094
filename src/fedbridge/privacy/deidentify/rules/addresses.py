"""Rules for street addresses, and for towns that are written with their state."""

import re
from collections.abc import Iterator

from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.location_boundaries import (
    REGIONS,
    STATE_CODES,
    ZIP_CODE,
    find_location_end,
    find_location_start,
    is_joined_in_location,
    is_location_name,
    is_region,
    make_location_span,
)
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.token_classes import TokenClass
from fedbridge.privacy.deidentify.tokenized_text import NAME_CLASSES, RARE_CLASSES, TokenizedText, compile_right_cue

STREETS = parse_words("avenue ave boulevard blvd highway hwy lane ln parkway pkwy rd road street terrace")
# Street suffixes with another clinical meaning: "ST" is an ECG segment, "Dr" a doctor, "CT" a scan.
_AMBIGUOUS_STREETS = parse_words("circle close court crescent ct dr drive pl place plaza square st trail way")
_ALL_STREETS = STREETS | _AMBIGUOUS_STREETS
_STATES = STATE_CODES | REGIONS
_UNITS = parse_words("block blocks day days foot hour hours mile miles minute minutes week weeks year years")

_HOUSE_NUMBER = re.compile(r"\d{1,6}[a-z]?")
_ORDINAL = re.compile(r"\d{1,3}(?:st|nd|rd|th)")
_APARTMENT = compile_right_cue(
    r"\.?(?:\ [NS][EW])?,?\ (?:(?:apt|apartment|suite|ste|unit|flat)\.?\ ?\#?|\#)[a-z]?\d{1,5}[a-z]?"
)
_MAX_STREET_TOKENS = 4  # between the house number and the suffix


def find_addresses(doc: TokenizedText) -> Iterator[Span]:
    """Yield a PLACE span for each street address and each "town, state" pair in `doc`."""
    for index in doc.find_indexes(_ALL_STREETS):
        if (house_index := _find_house_number(doc, index)) is not None:
            yield _make_address_span(doc, house_index, index)
        elif _is_named_street(doc, index):
            yield _make_address_span(doc, min(find_location_start(doc, index), index - 1), index)
    for index in doc.find_indexes(_STATES):
        if _is_state_after_town(doc, index):
            yield make_location_span(doc, find_location_start(doc, index - 1), index)


def _make_address_span(doc: TokenizedText, first: int, last: int) -> Span:
    if apartment := _APARTMENT.match(doc.text, doc[last].end):
        last += len(doc.get_tokens_in(Span(*apartment.span(), "PLACE")))
    return make_location_span(doc, first, find_location_end(doc, last))


def _find_house_number(doc: TokenizedText, index: int) -> int | None:
    """Return the index of the house number, if there is one, of the street whose suffix is at `index`."""
    street, following = doc[index], doc[index + 1]
    if street.key == "dr" and following.gap in (" ", ". ") and following.token_class in NAME_CLASSES:
        return None
    for first in range(index - 1, index - _MAX_STREET_TOKENS - 2, -1):
        token = doc[first]
        if not is_joined_in_location(doc, first + 1):
            return None
        if first < index - 1 and _HOUSE_NUMBER.fullmatch(token.key):
            has_name = len(token.key) > 1 and any(
                token.token_class in NAME_CLASSES for token in doc.tokens[first + 1 : index]
            )
            return first if street.key in STREETS or street.is_capitalised or has_name else None
        is_excluded = (
            token.token_class in (TokenClass.FUNCTION, TokenClass.CLINICAL, TokenClass.CODE) or token.key in _UNITS
        )
        if (is_excluded or (street.is_capitalised and token.text.islower())) and not _ORDINAL.fullmatch(token.key):
            return None
    return None


def _is_named_street(doc: TokenizedText, index: int) -> bool:
    name, street = doc[index - 1], doc[index]
    if street.key not in STREETS or street.gap != " " or name.token_class in (TokenClass.FUNCTION, TokenClass.CLINICAL):
        return False
    if _ORDINAL.fullmatch(name.key):
        return street.is_capitalised
    is_surname = street.key == "lane"
    return not is_surname and (name.token_class in RARE_CLASSES or (street.is_capitalised and name.is_capitalised))


def _is_state_after_town(doc: TokenizedText, index: int) -> bool:
    """Return whether a state at `index` follows a town: "Dayton, OH", but not "Diabetes, MI" or "Jane Roe, MD"."""
    town, state = doc[index - 1], doc[index]
    if state.gap not in (", ", " ") or town.token_class in (TokenClass.FUNCTION, TokenClass.CODE):
        return False
    if doc.has_right_cue(ZIP_CODE, index):
        return state.key != "id" and (state.token_class is not TokenClass.FUNCTION or state.gap == ", ")
    if state.gap != ", " or not is_location_name(town):
        return False
    first = find_location_start(doc, index - 1)
    if is_region(doc, first, index - 1):
        return False
    if state.key not in STATE_CODES:
        return state.token_class in RARE_CLASSES
    is_degree = state.key in ("md", "pa") and doc[first - 1].key not in ("in", "from", "at")
    return state.text.isupper() and town.is_capitalised and not is_degree
