"""Rules for ages of 90 and over, and for the birth years that imply such an age."""

from collections.abc import Iterator
from datetime import date

from fedbridge.privacy.deidentify.quantities import UNIT
from fedbridge.privacy.deidentify.rules.relations import RELATIVE
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.tokenized_text import (
    TokenizedText,
    compile_left_cue,
    compile_pattern,
    compile_right_cue,
)

_MAX_RETAINED_AGE = 89
_DIGIT_WORD = r"(?:one|two|three|four|five|six|seven|eight|nine)"

_HIGH_NUMBER = compile_pattern(
    rf"""(?<![\w.,/])(?:90'?s|(?:9\d|1[01]\d)(?:\.\d)?(?!,?\d)
    |nineties|ninety(?:[ -]{_DIGIT_WORD})?|(?:one|a)[ -]hundred(?:(?:\ and)?[ -]{_DIGIT_WORD})?)"""
)
_AGE_PREFIX = compile_left_cue(
    rf"""aged?(?:\ of|\ is|\ was|\ at\ \w{{5,9}})?\ ?[:=]?|turn(?:ed|s|ing)|(?:died|passed\ away|deceased)\ at
    |lived\ to(?:\ be)?|in\ (?:his|her|my|their)(?:\ (?:early|mid|late))?
    |(?:s?he|who|patient|pt|NAME\]|{RELATIVE})(?:\ is|\ was|'s|\ will\ be)(?:\ now|\ nearly|\ almost)?
    |i\ am|i'm|(?:NAME\]|{RELATIVE})(?:,(?:\ now)?|\ \()?"""
)
_AGE_SUFFIX = compile_right_cue(
    r"""[ -]{0,2}(?:(?:years?|yrs?\.?|y)[ -]{0,2}(?:old|olds|of\ age|(?:fe)?male|(?:wo)?man)|y[./]?o[mf]?
    |(?:th|st|nd|rd)\ birthday|(?-i:(?<=\d)M|/[MF]|(?<=\d)F(?=\ (?:with|w/|pres|who|h/o|s/p))))"""
)
_OTHER_QUANTITY = compile_pattern(
    rf"(?!\ years)(?:{UNIT}|[/x\u00b0]|\ ?(?:percent|degrees|on\ (?:room|ra\b|\d)|over\ \d))"
)
_BIRTH_YEAR = compile_pattern(
    r"\b(?:born(?:\ in)?|dob|yob|(?:year|date)\ of\ birth|birth\ year)\ ?:?\ ?((?:18|19|20)\d\d)\b"
)


def find_ages(doc: TokenizedText) -> Iterator[Span]:
    """Yield an AGE span for each age over 89 in `doc`, and a DATE span for each birth year that implies one."""
    for number in _HIGH_NUMBER.finditer(doc.text):
        start, end = number.span()
        if _AGE_SUFFIX.match(doc.text, end) or (
            doc.match_left_cue(_AGE_PREFIX, start) and not _OTHER_QUANTITY.match(doc.text, end)
        ):
            yield Span(start, end, "AGE")
    for birth in _BIRTH_YEAR.finditer(doc.text):
        if date.today().year - int(birth[1]) > _MAX_RETAINED_AGE:
            yield Span(*birth.span(1), "DATE")
