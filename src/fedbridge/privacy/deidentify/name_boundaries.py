"""Extend one token of a person's name to the full name."""

import re

from fedbridge.privacy.deidentify.lexicon import load_word_lists, parse_words
from fedbridge.privacy.deidentify.medical_terms import is_eponym, is_medical_term
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.token_classes import TokenClass
from fedbridge.privacy.deidentify.tokenized_text import NAME_CLASSES, RARE_CLASSES, Token, TokenizedText

EPONYMS = load_word_lists("eponyms")
DEGREES = parse_words("md rn np pa phd dds dpm lpn aprn fnp crna mbbs pharmd lcsw msw dpt facs facc frcp")
_SERVICES = load_word_lists("services")
_PARTICLES = parse_words("abu al bin bint umm da das de del della den der di dos du el ibn la le st ten ter van von y")
_SUFFIXES = parse_words("jr sr")
_HYPHENATED_SUFFIXES = parse_words("based led like style type")
_NUMBERED_NAME = re.compile(r"[^\W\d_]{2,}\d{1,4}")
_MAX_NAME_TOKENS = 6


def make_name_span(doc: TokenizedText, first: int, last: int) -> Span:
    """Return the NAME span from token `first` to token `last`, including the period of a final initial or suffix."""
    has_period = (len(doc[last].key) == 1 or doc[last].key in _SUFFIXES) and doc[last + 1].gap.startswith(".")
    return Span(doc[first].start, doc[last].end + has_period, "NAME")


def find_name_start(doc: TokenizedText, last: int) -> int:
    """Return the first token index of the name that includes token `last`."""
    first = last
    while last - first < _MAX_NAME_TOKENS and _is_joined(token := doc[first - 1], doc[first]):
        has_initial_form = len(token.key) == 1 and token.text.isupper() and "." in doc[first].gap and token.gap != "-"
        has_same_case = (
            token.is_capitalised == doc[last].is_capitalised and token.text.islower() == doc[last].text.islower()
        )
        if not (
            has_initial_form
            or token.key in _PARTICLES
            or (has_same_case and token.token_class in NAME_CLASSES and not is_unknown_acronym(token))
        ):
            break
        first -= 1
    return first


def find_name_end(doc: TokenizedText, first: int, inverted: bool = False) -> int:
    """Return the last token index of the name that starts at token `first`.

    If `inverted` is true, the name may contain one comma, as in "LAST, FIRST".
    """
    last = first
    while last - first < _MAX_NAME_TOKENS:
        following, after_following = doc[last + 1], doc[last + 2]
        if inverted and following.gap in (", ", ",") and following.token_class is not TokenClass.COMMON:
            inverted = False
        elif not _is_joined(doc[last], following):
            break
        if (
            following.key in _PARTICLES
            and _is_joined(following, after_following)
            and _can_follow_particle(after_following)
        ):
            last += 2
        elif is_initial(doc, last + 1) or following.key in _SUFFIXES or _is_name_continuation(doc, first, last + 1):
            last += 1
        else:
            break
    return last


def is_initial(doc: TokenizedText, index: int) -> bool:
    """Return whether the token at `index` is an initial, rather than the word "a" or "I" or part of an abbreviation."""
    token, following = doc[index], doc[index + 1]
    if len(token.key) != 1 or not token.key.isalpha() or following.gap[:1] in ("/", "-", "&"):
        return False
    if following.gap.startswith("."):
        return token.text.isupper() or token.key not in "ai"
    within_name = following.gap != " " or (following.token_class in NAME_CLASSES and following.text[0].isupper())
    return token.text.isupper() and (token.key not in "ai" or within_name)


def is_numbered_name(token: Token) -> bool:
    """Return whether `token` is a name like Marine542. Synthea appends digits to every name."""
    return (
        token.token_class is TokenClass.CODE
        and token.text[1:2].islower()
        and bool(_NUMBERED_NAME.fullmatch(token.text))
    )


def is_unknown_acronym(token: Token) -> bool:
    """Return whether `token` is spelled like an acronym and is in no vocabulary."""
    return token.is_acronym and token.token_class is TokenClass.UNKNOWN


def _is_joined(token: Token, following: Token) -> bool:
    is_abbreviated = len(token.key) == 1 or token.key == "st"
    return following.gap in (" ", "-", "^", "\u00a0") or (is_abbreviated and following.gap in (".", ". "))


def _can_follow_particle(token: Token) -> bool:
    return (
        token.token_class in NAME_CLASSES
        or token.key in _PARTICLES
        or (token.token_class is TokenClass.COMMON and token.is_capitalised)
    )


def _is_name_continuation(doc: TokenizedText, first: int, index: int) -> bool:
    """Return whether the token at `index` continues the name that starts at `first`."""
    head, token, following = doc[first], doc[index], doc[index + 1]
    is_label = following.gap.startswith(":") and token.token_class not in RARE_CLASSES
    if token.is_capitalised and following.gap == "-" and following.text.islower() and len(following.key) < 6:
        return len(token.key) < 6  # the first syllable of a name like Do-yun
    if token.gap == "-" and doc[index - 1].is_capitalised and len(doc[index - 1].key) < 6 and len(token.key) < 6:
        return token.token_class is not TokenClass.CODE and token.key not in _HYPHENATED_SUFFIXES
    if is_label or token.key in DEGREES or token.token_class is TokenClass.FUNCTION:
        return False
    if token.token_class is TokenClass.CODE:
        return is_numbered_name(head) and is_numbered_name(token)
    is_name_like = token.token_class in NAME_CLASSES or (token.key in EPONYMS and not is_eponym(doc, index))
    if "." in token.gap and len(head.key) > 1:  # After "Anna K." a new sentence may begin.
        return is_name_like and token.text[0].isupper() == head.text[0].isupper() and not token.is_acronym
    if token.is_capitalised:
        is_surname_position = index == first + 1 or following.gap != " " or following.token_class is TokenClass.FUNCTION
        return is_name_like or (
            is_surname_position and token.token_class is TokenClass.COMMON and token.key not in _SERVICES
        )
    if token.text.isupper():
        return is_name_like and (head.text.isupper() or token.token_class is TokenClass.PROPER or not token.is_acronym)
    return (
        is_name_like
        and not head.text[0].isupper()
        and token.key not in ("will", "may")
        and not is_medical_term(doc, index)
    )
