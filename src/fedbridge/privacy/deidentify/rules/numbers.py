"""Rules for record, account, licence, vehicle and device numbers, by their label or their length."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fedbridge.privacy.deidentify.quantities import UNIT, UNIT_PATTERN
from fedbridge.privacy.deidentify.spans import IdentifierKind, Span
from fedbridge.privacy.deidentify.tokenized_text import TokenizedText, compile_left_cue, compile_pattern


class _Label(NamedTuple):
    kind: IdentifierKind
    min_digits: int
    cue: re.Pattern[str]


_NUMBER = r"(?:[ _]?(?:number|num|no|nbr|id|code|\#)\.?)"
_SEPARATOR = r"(?:\ (?:is|was))?[\s:=\#-]{0,6}"
_ALWAYS_NUMBERED = r"""emr|ehr|dea|vin|udi|imei|nhs|csn|fin|hicn|mbi|hbn|s/n|sn|acct|account|accession|records?|rec
    |chart|policy|insurance|ins|insurer|member|subscriber|beneficiary|medicare|medicaid|claim|licen[cs]e|lic
    |certificate|passport|plate|serial|badge|security|username|ending\ in
    |nino|chi|hcn|ppsn?|uhid|abha|aadhaa?r|ihi|nhi|dva|crn|urn?|sin|ohip|nric|hkid|iqama|pesel|cnic|bsn|tfn|har"""
_SOMETIMES_NUMBERED = r"""case|plan|group|ref|reference|encounter|visit|order|specimen|device|lot|job|hospital|unit
    |study|subject|employee|card|rx|registration|authori[sz]ation|confirmation|identification|mr"""
_PHONE_LABELS = r"(?:tele)?phone|tel|fax|pager|beeper|mob(?:ile)?|ext|extension|callback"
_CALL_LABELS = r"cell|ph(?=\ ?[:\#]\ ?\d{3})|contact|call|(?:call|called|reached)\ (?:\w{2,4}\ )?(?:at|on)"
_LABELS = (
    _Label("PHONE", 4, compile_left_cue(rf"(?:{_PHONE_LABELS})\.?{_NUMBER}?{_SEPARATOR}")),
    _Label("PHONE", 7, compile_left_cue(rf"(?:{_CALL_LABELS}){_NUMBER}?{_SEPARATOR}")),
    _Label("PLACE", 5, compile_left_cue(rf"(?:zip|postal|postcode){_NUMBER}?{_SEPARATOR}")),
    _Label(
        "ID", 1, compile_left_cue(rf"(?:mrn|ssn|npi|(?:medical\ record|patient|pt){_NUMBER}){_NUMBER}?{_SEPARATOR}")
    ),
    _Label(
        "ID",
        3,
        compile_left_cue(rf"(?:id|identifier|(?:{_ALWAYS_NUMBERED}|{_SOMETIMES_NUMBERED})\.?{_NUMBER}){_SEPARATOR}"),
    ),
    _Label("ID", 3, compile_left_cue(rf"(?:{_ALWAYS_NUMBERED})\.?\ ?:")),
    _Label("ID", 4, compile_left_cue(rf"(?:{_ALWAYS_NUMBERED})\.?{_SEPARATOR}")),
    _Label("ID", 5, compile_left_cue(r"(?:patient|pt|subject|case|number|no|ref|reference)\.?\ ?[:\#]?")),
    _Label("PLACE", 4, compile_left_cue(r"PLACE\],?(?:\ (?-i:NSW|VIC|QLD|SA|WA|TAS|NT|ACT)|\ -)|pin(?:\ ?code)?:")),
    _Label("PLACE", 1, compile_left_cue(rf"(?:h|house|door|plot|flat)\.?\ ?no\.?{_SEPARATOR}")),
    _Label("PLACE", 6, compile_left_cue(r"PLACE\],?")),
)

_CODE = compile_pattern(r"(?<![\w-])\#?(?=[a-z_/-]{0,24}\d)[a-z0-9]++(?:[_/.-][a-z0-9]++)*+(?:\(\w\))?")
_LETTER_PREFIX = re.compile(r"(?<=[ :#])(?!NO|ID|IS)[A-Z]{1,3} \Z")
_TRAILING_DIGITS = compile_pattern(
    rf"(?:\ \d{{2,7}}+[a-z]?(?![\w/]|[.-]\w|{UNIT})){{0,4}}(?:(?<=\d{{4}})\ \d(?![\w/]|[.-]\w|{UNIT}))?"
)
_DIGIT_WORD = r"(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double)"
_DICTATED_NUMBER = compile_pattern(rf"\b{_DIGIT_WORD}(?:[ -]{_DIGIT_WORD}){{4,20}}\b")
_PLATE = re.compile(r"\b(?i:plate(?: number| no\.?)?(?: is| was)?)[ :#]{1,3}([A-Z\d]{1,4}[ -][A-Z\d]{3,4})\b")
_VIN = re.compile(r"(?=(?:\D*\d){5})[A-HJ-NPR-Z\d]{17}")
_SERIAL = compile_pattern(
    r"\d{7} | [a-z][_-]?\d{5} | \d{5}-?[a-z]{2} | ^\#\d{5} | \d{3}-\d{2,3}-\d{3} | [a-z]\d\d-\d{4}"
    r"| ^[a-z]{2,6}-\d{3,}-\d{3} | ^[a-z]{3,5}\d{4}[a-z]$ | \d{4}-\d{4}-\d | ^[a-z]{2,4}/\d+/\d{3}"
)
# A count of cells or viral copies can be as long as a record number, but is rounded.
_ROUND_QUANTITY = re.compile(r"[1-9]\d{1,3}0{4,5}")
_ROUND_RANGE = re.compile(r"[1-9]\d{0,5}[05]0-[1-9]\d{0,5}00")
_ROUND_GROUP = re.compile(r"\d*0|(?:19|20)\d\d")
_MIN_GROUPED_DIGITS = 9

# A year, a range, a ratio, "12-lead" or G2P1001, which may follow a word like "records" or "extension" by chance.
_COMMON_NUMBER = compile_pattern(r"(?:19|20)\d\d | \d{1,3}[./-]\d{1,3} | \d{1,3}-?[a-z][a-z/.-]+ | g\dp\d+")
# Genetic variants, sequence and trial ids, decimals and odds, which can be as long as a record number.
_SCIENTIFIC = compile_pattern(
    r"""(?:rs|nct|n[cgmpr]_|ens[gtp]|pmc|loc|linc|chr|isrctn)\d | [cgmnpr]\. | [acgt]\d{1,6}[acgt]$
    | \d{1,9}(?:del|ins|dup) | \d+\.\d+$ | 1/\d+$"""
)
_NON_IDENTIFIER_CUE = compile_left_cue(
    r"""(?:snomed(?:[ -]ct)?|loinc|rxnorm|rxcui|cpt|hcpcs|ndc|icd[\w-]{0,6}|o?mim|pmid|doi|isbn
        |load|count|platelets|plts?|tit(?:er|re)|[dr]na|pcr|vl|hcg)(?:\ code|\ id|\ of|\ is|\ was)?[\s:=\#]{0,3}"""
)


def find_numbers(doc: TokenizedText) -> Iterator[Span]:
    """Yield an ID, PHONE or PLACE span for each labelled number and each long code in `doc`."""
    for plate in _PLATE.finditer(doc.text):
        yield Span(*plate.span(1), "ID")
    for dictated in _DICTATED_NUMBER.finditer(doc.text):
        yield Span(*dictated.span(), "ID")
    for code in _CODE.finditer(doc.text):
        if _ROUND_RANGE.fullmatch(code[0]):
            continue
        if UNIT_PATTERN.match(doc.text, code.end()) or doc.match_left_cue(_NON_IDENTIFIER_CUE, code.start()):
            continue
        trailing_digits = _TRAILING_DIGITS.match(doc.text, code.end())
        assert trailing_digits
        number = Span(code.start(), trailing_digits.end(), "ID")
        if span := _match_label(doc, number):
            yield span
        elif _is_grouped_number(doc.text[number.start : number.end].split()):
            yield number
        elif _is_serial(code[0]):
            yield Span(*code.span(), "ID")


def _is_serial(code: str) -> bool:
    is_long = _SERIAL.search(code) or _VIN.fullmatch(code)
    return bool(is_long) and not (_SCIENTIFIC.match(code) or _ROUND_QUANTITY.fullmatch(code))


def _is_grouped_number(groups: list[str]) -> bool:
    """Return whether `groups` are one number, as in "4821 7730 5916", and not a series of results, times or years."""
    if len(groups) < 2 or not all(map(str.isdigit, groups)) or sum(map(len, groups)) < _MIN_GROUPED_DIGITS:
        return False
    return max(map(len, groups)) > 3 and not all(_ROUND_GROUP.fullmatch(group) for group in groups)


def _match_label(doc: TokenizedText, number: Span) -> Span | None:
    """Return `number` with its label's kind and any prefix of letters, or None if no label precedes it."""
    text = doc.text[number.start : number.end]
    digit_count = sum(map(str.isdigit, text))
    is_common_number = _COMMON_NUMBER.fullmatch(text)
    prefix = doc.match_left_cue(_LETTER_PREFIX, number.start) if digit_count > 4 else None
    for start in (number.start, prefix.start()) if prefix else (number.start,):
        for label in _LABELS:
            cue = doc.match_left_cue(label.cue, start) if digit_count >= label.min_digits else None
            if cue and (not is_common_number or label.min_digits == 1 or ":" in cue[0] or "#" in cue[0]):
                return Span(start, number.end, label.kind)
    return None
