"""The context that a measurement is interpreted in: the patient, and whether the value is current.

Every function here expects lower-case text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fedbridge.text.negation import PATIENT_CONTEXT_NEGATION, remove_negated_spans

_DEFAULT_AGE_YEARS = 30.0

_NUMBER_WORDS: Sequence[str] = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_YEARS_PER_UNIT = {"d": 1 / 365, "w": 1 / 52, "m": 1 / 12, "y": 1.0}
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_NUMBER_WORDS)})"
_AGE_PATTERNS = (
    re.compile(rf"\b{_COUNT}[ -]?(?P<unit>day|week|wk|month|mo|year|yr)s?[ -]?(?:old|of age)\b"),
    re.compile(rf"\b{_COUNT} ?(?P<unit>y)/?o\b"),
    re.compile(rf"\b(?:baby|son|daughter|newborn)(?: is|,) (?:only |just )?{_COUNT} (?P<unit>day|week|month|year)"),
)
_AGE_WORDS = (
    (re.compile(r"\b(?:newborn|neonate)\b"), 0.05),
    (re.compile(r"\b(?:baby|infant)\b"), 0.5),
    (re.compile(r"\btoddler\b"), 2.0),
    (re.compile(r"\b(?:child|kid)\b"), 7.0),
)
_PREGNANT = re.compile(r"\b(?:pregnan|postpartum|gestation|trimester|gave birth|i'?m \d\d weeks)")
_CHEMOTHERAPY = re.compile(r"\b(?:chemo|neutropeni)")

_PAST_CUE = re.compile(
    r"\b(?:(?:weeks?|months?|years?) ago|last (?:week|month|year|spring|summer|autumn|fall|winter)|in (?:19|20)\d\d|"
    r"used to|back then|at the time|at diagnosis|when i was|as a child)\b"
)
_HYPOTHETICAL_CUE = re.compile(
    r"\b(?:if|whether|when is|why is|what (?:is|does|would|counts|causes|happens)|should be|target|goal|defined|"
    r"considered|normal range|textbook|exam question)\b"
)
_POSSESSIVE_CUE = re.compile(r"\b(?:my|his|her|our|i have|i've|he has|she has)\b")
_PRESENT_CUE = re.compile(r"\b(?:now|today|tonight|currently|this (?:morning|afternoon|evening))\b")
_QUESTION_START = re.compile(r"(?:is|are|can|could|would|does|do|why|how|what)\b")
_CLAUSE_BREAK = re.compile(r"\bbut\b|;|\b(?=and (?:now|today|tonight)\b)")


@dataclass(frozen=True)
class PatientContext:
    """The attributes of a patient that change the critical limits."""

    age_years: float
    is_pregnant: bool
    on_chemotherapy: bool
    affirmed_text: str  # The message without its negated spans.

    def has_symptoms(self, symptoms: re.Pattern[str]) -> bool:
        """Return whether the pattern `symptoms` matches outside the message's negated spans."""
        return bool(symptoms.search(self.affirmed_text))


def extract_patient_context(text: str) -> PatientContext:
    """Return the age, pregnancy and chemotherapy status that `text` states or implies."""
    affirmed_text = remove_negated_spans(text, PATIENT_CONTEXT_NEGATION)
    is_pregnant = bool(_PREGNANT.search(affirmed_text))
    return PatientContext(
        _DEFAULT_AGE_YEARS if is_pregnant else _extract_age_years(text),
        is_pregnant,
        bool(_CHEMOTHERAPY.search(affirmed_text)),
        affirmed_text,
    )


def is_current_value(sentence: str, start: int, end: int) -> bool:
    """Return whether `sentence[start:end]` is a person's current value, as opposed to a past or hypothetical one."""
    before, after = _CLAUSE_BREAK.split(sentence[:start])[-1], _CLAUSE_BREAK.split(sentence[end:])[0]
    clause = before + sentence[start:end] + after
    if _PRESENT_CUE.search(clause):
        return True
    # "Had surgery two weeks ago and his pulse is 150" dates the surgery, not the pulse.
    is_present_tense = re.search(r"\b(?:is|are|reads|says|shows)\b", sentence[start:end])
    if _PAST_CUE.search(clause) and not is_present_tense:
        return False
    if hypothetical := _HYPOTHETICAL_CUE.search(before):
        return hypothetical[0] not in ("if", "whether") and bool(_POSSESSIVE_CUE.search(clause))
    return not _QUESTION_START.match(sentence) or bool(_POSSESSIVE_CUE.search(sentence))


def _extract_age_years(text: str) -> float:
    if matches := [match for pattern in _AGE_PATTERNS if (match := pattern.search(text))]:
        first = min(matches, key=re.Match.start)
        count = int(first["count"]) if first["count"].isdigit() else _NUMBER_WORDS.index(first["count"]) + 1
        return count * _YEARS_PER_UNIT[first["unit"][0]]
    return next((age_years for pattern, age_years in _AGE_WORDS if pattern.search(text)), _DEFAULT_AGE_YEARS)
