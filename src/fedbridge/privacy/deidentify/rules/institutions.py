"""Rules for hospitals, schools, employers and home towns, by a keyword in the name or by the verb before it."""

import re
from collections.abc import Iterator

from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.location_boundaries import (
    HOSPITALS,
    INSTITUTIONS,
    SAINTS,
    find_location_end,
    find_location_start,
    is_generic_location_word,
    is_joined_in_location,
    is_location_name,
    is_region,
    make_location_span,
)
from fedbridge.privacy.deidentify.medical_terms import is_eponym
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.token_classes import TokenClass
from fedbridge.privacy.deidentify.tokenized_text import NAME_CLASSES, RARE_CLASSES, TokenizedText, compile_left_cue

# "General Hospital" is a specific institution, although each of its words is generic.
_CIVIC_WORDS = parse_words("general community university county regional")
_CENTRES = parse_words("center centre ctr")
_EXCLUDED_CLASSES = (TokenClass.FUNCTION, TokenClass.CODE)
_ADJECTIVE_SUFFIXES = ("ed", "ing", "ce", "nt")  # as in "referring hospital" and "different hospital"

_AT_CUE = compile_left_cue(r"at(?:\ the|\ our)?")
_PREPOSITION_CUE = compile_left_cue(r"(?:at|to|from|in|visited|attends)(?:\ the|\ our)?")
_ATTENDANCE_CUE = compile_left_cue(
    r"""(?:seen|treated|evaluated|assessed|admitted|hospitali[sz]ed|operated|performed|done|followed|monitored|managed
        |diagnosed|examined|presented|presenting|scheduled|delivered|born|surgery|visit|appointment|care|patient|up
        |works?|worked|working|employed|student|teaches)\ at(?:\ the|\ our)?
    |(?:admitted|transferred|presented|discharged|transported)\ (?:to|from)(?:\ the)?|referred\ from
    |(?:works?|worked|working)\ for|employed\ by|employer\ ?:
    |(?:lives?|lived|living|resides?|residing|born|raised|grew\ up)\ (?:in|near)|resident\ of|moved\ (?:to|from)
    |(?:city|town|hometown|county|birthplace|address)\ ?:"""
)
_INITIALISM = re.compile(r"(?:U|NY)[A-Z]{1,4}|[A-Z]{1,3}(?:MC|GH|CH|SU|HC)")


def find_institutions(doc: TokenizedText) -> Iterator[Span]:
    """Yield a PLACE span for each institution or home town in `doc`."""
    for index, token in enumerate(doc.tokens):
        first = None
        if token.key in INSTITUTIONS:
            is_capitalised = token.is_capitalised or (token.key == "va" and doc[index - 1].is_capitalised)
            first = _find_capitalised_start(doc, index) if is_capitalised else _find_uncapitalised_start(doc, index)
        if first is None and (token.token_class in NAME_CLASSES or token.text[0].isupper()):
            first = index if _is_saint_name(doc, index) or _is_attended_location(doc, index) else None
        if first is not None:
            yield make_location_span(doc, first, find_location_end(doc, index))


def _find_capitalised_start(doc: TokenizedText, index: int) -> int | None:
    """Return the first index of the name that has a keyword such as "Hospital" at `index`, or None."""
    first, last = find_location_start(doc, index), find_location_end(doc, index)
    is_heading = (
        doc[last].key not in INSTITUTIONS and doc[last].token_class not in RARE_CLASSES
    )  # "Brief Hospital Course"
    if first == last or is_heading or doc[first].key == "national":
        return None
    specific_tokens = [token for token in doc.tokens[first : last + 1] if not is_generic_location_word(token)]
    if any(token.token_class in RARE_CLASSES and not token.is_acronym for token in specific_tokens):
        return first
    is_specific = specific_tokens or doc[first].key in _CIVIC_WORDS
    return first if is_specific and (doc[index].key in HOSPITALS or doc.has_left_cue(_PREPOSITION_CUE, first)) else None


def _find_uncapitalised_start(doc: TokenizedText, index: int) -> int | None:
    """Return the first index of an uncapitalised name whose keyword is at `index`, or None.

    The name extends back to a function word, and must be more specific than a description.
    """
    is_medical_centre = doc[index].key in _CENTRES and doc[index - 1].key in ("medical", "med", "health")
    if doc[index].key not in HOSPITALS and not is_medical_centre:
        return None
    first = index
    while (
        index - first < 4 and is_joined_in_location(doc, first) and doc[first - 1].token_class not in _EXCLUDED_CLASSES
    ):
        first -= 1
    specific_indexes = [position for position in range(first, index) if not is_generic_location_word(doc[position])]
    has_attendance_cue = doc[first - 1].key in ("at", "from") or (
        doc[first - 1].key == "to" and doc.has_left_cue(_ATTENDANCE_CUE, first)
    )
    if specific_indexes and has_attendance_cue and not doc[first].key.endswith(_ADJECTIVE_SUFFIXES):
        return first
    return next(
        (find_location_start(doc, position) for position in specific_indexes if is_location_name(doc[position])), None
    )


def _is_saint_name(doc: TokenizedText, index: int) -> bool:
    """Return whether a name like "St. Anne's" or "Mount Hope" starts at `index`. "St. John's wort" is not one."""
    if doc[index].key not in SAINTS or not is_joined_in_location(doc, index + 1):
        return False
    name = doc[index + 1]
    is_name = name.token_class is TokenClass.PROPER or (
        doc[index].is_capitalised and name.is_capitalised and name.token_class in NAME_CLASSES
    )
    return is_name and not is_eponym(doc, index + 1)


def _is_attended_location(doc: TokenizedText, first: int) -> bool:
    """Return whether a location starts at `first`, based on a cue such as "admitted to", "lives in" or "at"."""
    token, previous = doc[first], doc[first - 1]
    if token.token_class in (*_EXCLUDED_CLASSES, TokenClass.CLINICAL) or not (
        previous.token_class is TokenClass.FUNCTION or previous.key == "visited" or ":" in token.gap
    ):
        return False
    has_attendance_cue = doc.has_left_cue(_ATTENDANCE_CUE, first)
    if not has_attendance_cue and not doc.has_left_cue(_AT_CUE, first):
        initialism = token.token_class in RARE_CLASSES and len(token.key) > 2 and _INITIALISM.fullmatch(token.text)
        return bool(initialism) and previous.key in ("from", "visited")
    last = find_location_end(doc, first)
    specific_tokens = [token for token in doc.tokens[first : last + 1] if not is_generic_location_word(token)]
    if not specific_tokens or is_region(doc, first, last) or is_eponym(doc, last):
        return False
    has_rare_token = any(token.token_class in RARE_CLASSES for token in specific_tokens)
    if token.is_capitalised or doc[last].is_capitalised:
        return has_attendance_cue or has_rare_token
    if token.is_acronym and not previous.text.isupper():
        return (has_attendance_cue and len(token.key) > 2) or bool(_INITIALISM.fullmatch(token.text))
    return has_attendance_cue and has_rare_token
