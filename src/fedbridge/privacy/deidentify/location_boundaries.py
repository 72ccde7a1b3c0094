"""Extend one token of a location's name to the full name."""

from fedbridge.privacy.deidentify.lexicon import load_word_lists, parse_words
from fedbridge.privacy.deidentify.rules.dates import MONTHS
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.token_classes import TokenClass
from fedbridge.privacy.deidentify.tokenized_text import (
    NAME_CLASSES,
    POSSESSIVES,
    Token,
    TokenizedText,
    compile_right_cue,
)

REGIONS = load_word_lists("regions")
STATE_CODES = parse_words(
    """ak al ar az ca co ct dc de fl ga hi ia id il in ks ky la ma md me mi mn mo ms mt nc nd ne nh nj nm nv ny oh ok
    or pa pr ri sc sd tn tx ut va vt wa wi wv wy"""
)
SAINTS = parse_words("st saint ste mt mount ft fort")
HOSPITALS = parse_words("clinic county hosp hospice hospital infirmary manor sanatorium township")
_DEDICATIONS = parse_words("memorial methodist presbyterian va")
_INSTITUTION_TYPES = HOSPITALS | parse_words(
    """academy apartments associates center centre clinics college cottage ctr daycare elementary gen general group
    health healthcare home hospitals inc institute llc lodge med medical nursery partners pharmacy practice preschool
    regional school univ university"""
)
INSTITUTIONS = _INSTITUTION_TYPES | _DEDICATIONS
ZIP_CODE = compile_right_cue(r"\.?,?\ {1,2}\d{5}(?:-\d{4})?(?![\d,.]?\d)")

_GENERIC_WORDS = _INSTITUTION_TYPES | load_word_lists("services")
_FACILITY_WORDS = parse_words("branch campus center centre clinic er facility hospital medical office")
_ABBREVIATIONS = SAINTS | parse_words("mass med univ gen hosp n s e w")
_FIELD_LABELS = parse_words("mrn dob id ssn phone tel fax email")
_DISTRICT = compile_right_cue(r",?\ d\.c\.")
_MAX_LOCATION_TOKENS = 8


def make_location_span(doc: TokenizedText, first: int, last: int) -> Span:
    """Return the PLACE span from token `first` to `last`, extended over a possessive, town, state and ZIP code."""
    for _ in ("town", "state"):
        if doc[last + 1].gap in (", ", "., ", "'s, ") and _is_town_or_state(doc, last + 1):
            last = last + 1 if doc[last + 1].key in STATE_CODES else find_location_end(doc, last + 1)
    if doc[last + 1].gap == " " and doc[last + 1].key in STATE_CODES and doc.has_right_cue(ZIP_CODE, last + 1):
        last += 1
    end = doc[last].end
    if suffix := ZIP_CODE.match(doc.text, end) or _DISTRICT.match(doc.text, end):
        end = suffix.end()
    elif doc[last + 1].follows_possessive:
        end += 2
    return Span(doc[first].start, end, "PLACE")


def find_location_start(doc: TokenizedText, last: int) -> int:
    """Return the first token index of the location name that includes token `last`."""
    first = last
    while last - first < _MAX_LOCATION_TOKENS and is_joined_in_location(doc, first):
        token = doc[first - 1]
        if token.is_segment_start and token.token_class is TokenClass.COMMON and token.key.endswith(("ed", "ing", "s")):
            break  # "Visited Mercy Hospital"
        if _is_location_part(doc, first - 1, doc[last]):
            first -= 1
        elif token.key == "and" and _is_connector(doc, first - 1) and is_joined_in_location(doc, first - 1):
            first -= 2
        else:
            break
    return first


def find_location_end(doc: TokenizedText, first: int) -> int:
    """Return the last token index of the location name that includes token `first`."""
    last = first
    while last - first < _MAX_LOCATION_TOKENS and is_joined_in_location(doc, last + 1):
        following = doc[last + 1]
        if _is_location_part(doc, last + 1, doc[first]) or (
            following.key in _FACILITY_WORDS and "." not in following.gap
        ):
            last += 1
        elif _is_connector(doc, last + 1) and _is_location_part(doc, last + 2, doc[first]):
            last += 2
        else:
            break
    return last


def is_joined_in_location(doc: TokenizedText, index: int) -> bool:
    """Return whether the gap between the tokens at `index - 1` and `index` can occur inside a location name."""
    gap = doc[index].gap
    return gap in (" ", "-", " & ", *POSSESSIVES) or (gap in (". ", ".") and doc[index - 1].key in _ABBREVIATIONS)


def is_region(doc: TokenizedText, first: int, last: int) -> bool:
    """Return whether tokens `first` to `last` name a state, country or continent, which is too large to identify."""
    return all(
        token.key in REGIONS or token.token_class is TokenClass.FUNCTION for token in doc.tokens[first : last + 1]
    )


def is_generic_location_word(token: Token) -> bool:
    """Return whether `token` gives only the type of a location, as both words of "Pain Clinic" do."""
    return token.key in _GENERIC_WORDS or token.token_class in (TokenClass.CLINICAL, TokenClass.FUNCTION)


def is_location_name(token: Token) -> bool:
    """Return whether `token` can be the distinguishing part of a location name."""
    return (
        token.token_class is TokenClass.PROPER
        or (token.token_class in NAME_CLASSES and token.is_capitalised)
        or token.key in SAINTS
    )


def _is_town_or_state(doc: TokenizedText, index: int) -> bool:
    token, previous = doc[index], doc[index - 1]
    if token.key in STATE_CODES and token.text.isupper():
        is_function_word = (
            token.token_class is TokenClass.FUNCTION and doc[index + 1].gap == " " and not previous.is_capitalised
        )
        return token.key != "id" and not is_function_word
    if not _is_location_part(doc, index, previous) or is_generic_location_word(token):
        return False
    return any(token.token_class in NAME_CLASSES for token in doc.tokens[index : find_location_end(doc, index) + 1])


def _is_location_part(doc: TokenizedText, index: int, anchor: Token) -> bool:
    """Return whether the token at `index` can be in the same name as `anchor`."""
    token, following = doc[index], doc[index + 1]
    if (
        token.token_class in (TokenClass.FUNCTION, TokenClass.CODE)
        or token.key in _FIELD_LABELS
        or following.gap.startswith(":")
    ):
        return False
    if token.is_capitalised or (token.text.isupper() and (anchor.is_capitalised or following.is_capitalised)):
        return not (token.key in MONTHS and following.key[:1].isdigit())
    has_same_case = not anchor.is_capitalised and token.text.isupper() == anchor.text.isupper()
    return has_same_case and (
        token.token_class in NAME_CLASSES or token.key in SAINTS or token.key in INSTITUTIONS or token.key == "new"
    )


def _is_connector(doc: TokenizedText, index: int) -> bool:
    """Return whether `index` is the "of" in "Hospital of Leeds", or the "and" in "Leeds and Children's"."""
    previous, token, following = doc[index - 1], doc[index], doc[index + 1]
    if following.gap != " " or not previous.text[:1].isupper():
        return False
    if token.key == "of":
        return previous.key in INSTITUTIONS
    return token.key == "and" and following.key in ("women", "children", "womens", "childrens")
