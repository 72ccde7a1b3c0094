"""Rules for dates that are more precise than a year."""

import re
from collections.abc import Iterator

from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.medical_terms import is_drug
from fedbridge.privacy.deidentify.quantities import DOSE, DOSE_PATTERN, UNIT
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.token_classes import TokenClass
from fedbridge.privacy.deidentify.tokenized_text import (
    TokenizedText,
    compile_left_cue,
    compile_pattern,
    compile_right_cue,
)

_UNAMBIGUOUS_MONTHS = parse_words("january february july september october november december")
MONTHS = _UNAMBIGUOUS_MONTHS | parse_words(
    "march april may june august jan feb mar apr jun jul aug sep sept oct nov dec"
)
# In lower case these are more often verbs, "decreased", the medication administration record or an OCT scan.
_AMBIGUOUS_MONTHS = parse_words("may march mar dec oct")
_WEEKDAYS = parse_words("monday tuesday wednesday thursday friday saturday sunday")
_FRACTIONS = parse_words("1/2 1/3 2/3 1/4 3/4")

_MONTH = f"(?:{'|'.join(sorted(MONTHS, reverse=True))})"
_M = r"(?:1[0-2]|0?[1-9])"
_D = r"(?:3[01]|[12]\d|0?[1-9])"
_YEAR = r"(?:19|20)\d\d"
_TH = r"(?:st|nd|rd|th)"
_TIME = r"(?:T\d\d:?\d\d(?::?\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_ORDINAL = r"""(?:(?:twenty|thirty)[ -])?
    (?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|twentie|thirtie|[a-z]{3,5}teen)th)"""
_CARDINAL = r"""(?:oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen
    |(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"""
_CENTURY = r"(?:nineteen|twenty|two\ thousand(?:\ and)?)"

_NUMERIC_DATE = compile_pattern(
    rf"""(?=\d)(?<![\w/])(?<!\d[.,])(?:
        {_YEAR}(?P<a>[-/.]){_M}(?P=a){_D}{_TIME}                                          # 2021-03-05
        |(?:{_M}(?P<b>[-/]|\ /\ ){_D}(?P=b)|{_D}(?P<c>[-/]){_M}(?P=c))(?:{_YEAR}|\d\d)    # 3/25/21, 25-3-2021
        |{_D}\.\ ?{_D}\.\ ?{_YEAR}|(?:{_D}\.{_M}|{_M}\.{_D})\.\d\d                        # 5.3.2021, 5.3.21
        |{_D}[-/]?{_MONTH}[-/]?(?:{_YEAR}|\d\d)                                           # 5MAR21
        |{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d(?:\d{{4}}(?:\d\d)?(?:[+-]\d{{4}})?)?             # 202103051030
        |(?!1/\d\d00){_M}/{_YEAR}|0[1-9]-{_YEAR}|{_YEAR}-0[1-9]                           # 3/2021, but not 1/2000
        |(?P<short>{_M}/{_D}|{_D}/{_M}|{_M}/(?:0\d|[3-9]\d))                              # 3/25, 9/93
    )(?![\w/]|[.,]\d)"""
)
_DATE_CUE = compile_left_cue(
    r"""(?:on|since|dated?|until|till?|from|due|do[abds]|lmp|edd|born|died|admitted|discharged|seen|as\ of|placed|done
    |(?:scheduled|booked|planned)(?:\ for)?|visit(?:ed)?|appt|appointment|rtc|inserted|removed|bm)\ ?:?"""
)
_SCORE_CUE = compile_left_cue(r"(?:apgars?|scores?|reflexes|version|section)(?:\ of|\ were|\ are|:)?")
# Measurements that are written as a pair of small numbers.
_PAIR_CUE = compile_left_cue(
    r"""(?:[bc]i?pap|niv|psv?|peep|settings?|iop|va|vision|acuity|o[dsu]|gcs|mmse|moca|slums|amts|ratio|tit(?:er|re)
    |nodes|pressures?|cvp|[lr]vp?|pap?|ra|scor(?:ed|ing)|grade|types?|stages?|phase|trisomy|size|[a-z]+/[a-z]+)
    (?:\ (?:of|at|is|was|to|now))?\ ?[:=]?"""
)
_GRADE_SUFFIX = compile_pattern(
    rf"""{UNIT}|\ (?:of|pain|strength|scale|power|murmur|systolic|ns|normal|bottles|cultures|nights|(?:lymph\ )?nodes
    |cores|points|cmh2o|inch(?:es)?|tsp|french|fr|patients|cases|ago|history|hx)\b"""
)
# Scores out of 10 or less, British durations in days, months and weeks, weeks of gestation, and visual acuity.
_GRADE = re.compile(r"[1-4]/[2-4]|[1-5]/5|[1-6]/6|[1-6]/7|[1357]/8|(?:\d|10)/10|\d\d?/(?:12|40|52)|6/(?:9|60|36)|24/7")
_TO_GRADE = compile_right_cue(r"\ to\ \d\d?(?:/(?:5|10))?(?![\d/])")
_CLAUSE_END = re.compile(r"[.,;)\n]|\Z")

_DAY_BEFORE = compile_left_cue(
    rf"(?<![\d.:/])(?:(?P<ordinal>(?:{_D}{_TH}|{_ORDINAL})\ of|{_D}{_TH})|{_D}(?:-{_D})?(?:[-/.]\Z)?|{_YEAR}[-/])"
)
_DAY_AFTER = compile_right_cue(
    rf"""\.?[\s/-]{{0,2}}(?:the\ )?(?:{_D}{_TH}?(?:[-\u2013]{_D}(?![-\d]))?(?!\d|[.:]\d|{DOSE})
    |{_ORDINAL}|{_CARDINAL}(?=\ {_CENTURY}))"""
)
_YEAR_AFTER = compile_right_cue(
    rf"""\.?(?:\ ?,)?[\s/-]{{0,2}}(?:of\ )?
    (?:{_YEAR}|['\u2019]\d\d|(?<=[/-])\d\d|{_CENTURY}(?:[ -]{_CARDINAL}){{1,2}})(?!\d|{DOSE})"""
)
_CONCATENATED_DATE = compile_pattern(rf"{_MONTH}(?:{_YEAR}|\d\d{_TH}?)")
_TIME_PREPOSITION = compile_left_cue(r"in|on|since|until|till|during|from|through|by|of|early|late|mid-?")
_RELATIVE = compile_left_cue(r"last|next|this(?:\ past|\ coming)?")


def find_dates(doc: TokenizedText) -> Iterator[Span]:
    """Yield a DATE span for each numeric date, date with a month name, and relative weekday in `doc`."""
    for match in _NUMERIC_DATE.finditer(doc.text):
        if _is_date(doc, match):
            yield Span(*match.span(), "DATE")
    for index, token in enumerate(doc.tokens):
        if token.key in MONTHS and (span := _find_date_at_month(doc, index)):
            yield span
        elif token.key in _WEEKDAYS and (relative := doc.match_left_cue(_RELATIVE, token.start)):
            yield Span(relative.start(), token.end, "DATE")
        elif token.token_class is TokenClass.CODE and _CONCATENATED_DATE.fullmatch(token.key):
            yield doc.make_span(index, index, "DATE")


def _is_date(doc: TokenizedText, match: re.Match[str]) -> bool:
    """Return whether `match` is a date, rather than a pain score (7/10), a fraction (1/2) or a dose (5/10/20 mg)."""
    candidate, (start, end) = match[0], match.span()
    if len(candidate) > 8:
        return True
    if DOSE_PATTERN.match(doc.text, end) or doc.match_left_cue(_SCORE_CUE, start):
        return False
    if not match["short"] or (len(candidate) == 5 and candidate[0] == "0"):
        return True
    if _GRADE_SUFFIX.match(doc.text, end):
        return False
    if cue := doc.match_left_cue(_DATE_CUE, start):
        is_range = cue[0].lower().startswith("from") and _GRADE.fullmatch(candidate) and _TO_GRADE.match(doc.text, end)
        return not is_range and (candidate not in _FRACTIONS or bool(_CLAUSE_END.match(doc.text, end)))
    previous = doc[doc.get_index(start) - 1]
    is_strength = doc.text[previous.end : start] == " " and is_drug(previous.key)
    return not (_GRADE.fullmatch(candidate) or is_strength or doc.match_left_cue(_PAIR_CUE, start))


def _find_date_at_month(doc: TokenizedText, index: int) -> Span | None:
    """Return the span of the date that contains the month name at `index`, or None if it is not in a date."""
    month = doc[index]
    day_before = doc.match_left_cue(_DAY_BEFORE, month.start)
    day = _DAY_AFTER.match(doc.text, month.end)
    year = _YEAR_AFTER.match(doc.text, day.end() if day else month.end)
    relative = doc.match_left_cue(_RELATIVE, month.start)
    if month.key in _AMBIGUOUS_MONTHS and not month.is_capitalised:
        is_complete = day or (month.key in ("may", "march") and doc[index + 1].token_class is TokenClass.FUNCTION)
        has_time_cue = doc[index - 1].key in ("in", "on", "since", "until", "last", "next", "of", "seen", "born")
        is_ordinal = (day_before and day_before["ordinal"]) or (day and day[0].lower().endswith("th"))
        is_date = bool(year or is_ordinal or (has_time_cue and is_complete))
    else:
        is_date = bool(
            day_before
            or day
            or year
            or relative
            or month.key in _UNAMBIGUOUS_MONTHS
            or doc.has_left_cue(_TIME_PREPOSITION, index)
        )
    if not is_date:
        return None
    prefix, suffix = day_before or relative, year or day
    return Span(prefix.start() if prefix else month.start, suffix.end() if suffix else month.end, "DATE")
