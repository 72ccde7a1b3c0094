"""Extract vital signs and lab values from text, and compare them with conventional critical limits.

The embeddings of a potassium of 4.1 and of 7.1 are almost equal, so numbers are checked by rule.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fedbridge.triage.patient_context import PatientContext, extract_patient_context, is_current_value

_NUMBER = r"(?P<value>\d{1,3}(?:,\d{3})+|\d{1,7}(?:[.,]\d{1,3})?)(?!\d|[.,]\d)"
# Only these words may occur between a name and its value, so that "pulse checked 20 times" is not a pulse.
_CONNECTOR = (
    r"(?:[\s:=~(,<>-]{1,4}|(?:is|was|are|of|at|to|now|has|have|had|been|just|only|still|about|around|over|under|above|"
    r"below|level|levels|count|rate|reading|readings|reads?|says?|said|shows?|showed|showing|came|come|comes|back|as|"
    r"(?:up|down|dropped|dropping|fell|fallen|rose|risen)(?! \d)|gone|went|hit|reached|measured|sitting|running|"
    r"today|tonight|this|morning|evening|currently|result|meter|monitor|high|low|very|elevated|like|it|and|'s)\b){0,12}"
)
# A suffix that marks a number as a dose, a duration or a change, rather than a level.
_NOT_A_LEVEL = re.compile(
    r"\s*(?:-\s*)?(?:(?:mg|mcg|g|meq|mmol|ml)\b(?!\s*(?:/|per)\s*d?l)|(?:units?|tablets?|pills?|times|points?|years?|"
    r"months?|weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|am|pm|lit(?:er|re)s?|l|lpm|grams?|percent of)\b|[:/]\d)"
)
_MASS, _MOLAR = r"mg", r"mmol|meq"


@dataclass(frozen=True)
class MeasurementSpec:
    """How to extract one measurement, and its limits.

    A value below `low`, or at or above `high`, is critical. A value outside `plausible_range` is ignored as unrelated.
    """

    name: str
    name_pattern: str
    plausible_range: tuple[float, float]
    low: float = -math.inf
    high: float = math.inf
    units: Mapping[str, float] = field(default_factory=dict)
    """By the pattern of a unit, the factor that converts it to the unit of the limits."""
    implicit_scale: tuple[float, float, float] | None = None
    """(minimum, maximum, factor): a value in this range with no unit is on the other common scale."""

    def iter_values(self, sentence: str) -> Iterator[float]:
        """Yield each current value of this measurement in the lower-case `sentence`, in the unit of the limits."""
        for match in re.finditer(rf"\b(?:{self.name_pattern})(?![a-z]){_CONNECTOR}{_NUMBER}", sentence):
            if _NOT_A_LEVEL.match(sentence, match.end()) or not is_current_value(sentence, match.start(), match.end()):
                continue
            value = _parse_number(match["value"])
            value *= self._get_unit_factor(value, sentence[match.end() :].lstrip())
            if self.plausible_range[0] <= value <= self.plausible_range[1]:
                yield value

    def _get_unit_factor(self, value: float, following_text: str) -> float:
        for unit, factor in self.units.items():
            if re.match(unit, following_text):
                return factor
        return (
            self.implicit_scale[2]
            if self.implicit_scale and self.implicit_scale[0] <= value < self.implicit_scale[1]
            else 1
        )


_GLUCOSE = r"glucose|glucometer|blood sugars?|(?:my|his|her|'s) sugars?|bgl?|bsl|cbg"
_OXYGEN = r"s[ap][o0]2|sats?|saturations?|saturating|(?:pulse )?oximet(?:er|ry)|pulse ox|oxygen(?! at)|o2(?! at)"
_CELLS = {r"(?:x|\u00d7|\*)\s*10|k\b|thousand": 1000.0}
# Limits are in the units that docs/emergencies.md gives.
FIXED_LIMITS = (
    MeasurementSpec("oxygen saturation", _OXYGEN, (40, 100), low=90),
    MeasurementSpec("coma scale", r"gcs|glasgow coma (?:scale|score)", (3, 15), low=13),
    MeasurementSpec("glucose", _GLUCOSE, (10, 3000), 54, 500, {_MOLAR: 18, _MASS: 1}, (0, 20, 18)),
    MeasurementSpec("ketones", r"ketones?|beta-hydroxybutyrate", (0, 15), high=3, units={_MASS: 0.096, r"\+": 1}),
    MeasurementSpec("potassium", r"potassium|(?<!vitamin )k\+?", (1, 12), 2.5, 6.5),
    MeasurementSpec("sodium", r"sodium|na\+?", (90, 200), 120, 160),
    MeasurementSpec("calcium", r"calcium", (3, 25), 6, 14, {r"mmol": 4, _MASS: 1}, (1.5, 5, 4)),
    MeasurementSpec("bicarbonate", r"bicarbonate|bicarb|hco3", (1, 60), low=10),
    MeasurementSpec("blood pH", r"(?<!urine )(?<!urinary )(?<!water )ph", (6.6, 7.9), 7.2, 7.6),
    MeasurementSpec("lactate", r"lactate|lactic acid", (0, 30), high=4, units={_MASS: 0.111}),
    MeasurementSpec(
        "haemoglobin", r"ha?emoglobin|hgb|hb", (1, 25), 7, units={r"g/l": 0.1, r"%": 0}, implicit_scale=(25, 250, 0.1)
    ),
    MeasurementSpec("platelets", r"platelets?|plt", (1000, 2e6), 20_000, units=_CELLS, implicit_scale=(0, 1000, 1000)),
    MeasurementSpec("INR", r"inr", (0.5, 30), high=8),
    MeasurementSpec("troponin", r"troponin(?: [it])?", (0, 1e6), high=100, units={r"ng/ml|[uµμ]g/l": 1000}),
    MeasurementSpec("lithium", r"lithium", (0, 10), high=2.5),
)
_TEMPERATURE = MeasurementSpec(
    "temperature", r"temperature|temp|fever|febrile|thermometer|(?<!')(?<!troponin )t", (25, 113)
)
_PULSE = MeasurementSpec("pulse", r"pulse|heart ?rate|heart ?beat|hr|heart is (?:going|beating|racing)", (15, 320))
_BREATHING = MeasurementSpec("breathing", r"respiratory rate|respirations?|resps?|rr|breathing rate", (2, 120))
_NEUTROPHILS = MeasurementSpec(
    "neutrophils", r"neutrophils?|anc", (10, 1e5), units={**_CELLS, "%": 0}, implicit_scale=(0, 30, 1000)
)
_SYSTOLIC = MeasurementSpec("systolic pressure", r"systolic(?: blood pressure| bp| pressure)?|sbp", (30, 320))

_PRESSURE = re.compile(r"(?<![\d/.])(?P<systolic>\d{2,3})\s?(?:/|over)\s?(?P<diastolic>\d{2,3})(?![\d/])")
_PRESSURE_CUE = re.compile(r"\b(?:bp|pressure|mm ?hg|cuff|vitals?|hypotensive)\b")
_DEGREES = re.compile(rf"(?<![\d.]){_NUMBER}\s?(?:°\s?[cf]?|degrees|[cf])?\s?(?:fever|temp)")
_BEATS = re.compile(rf"(?<![\d.]){_NUMBER}\s?(?:bpm|beats)\b")
_BREATHS = re.compile(rf"(?<![\d.]){_NUMBER}\s?breaths (?:a|per|/) ?min")
_SATURATION = re.compile(rf"(?<![\d.]){_NUMBER}\s?% on (?:room air|ra|air)\b")
_OTHER_SATURATION = re.compile(r"\b(?:transferrin|iron|venous)\b")
_EXERTION = re.compile(r"\b(?:exercis|work(?:ing)? ?out|runs?\b|jog|cycl|gym|training|sprint|cardio\b|fetal|foetal)")
_WEATHER = re.compile(r"\b(?:outside|outdoors|weather|room temp|water|bath|oven|sauna|forecast)")
_ORGAN_SYMPTOMS = re.compile(r"\b(?:headache|chest|breath|vision|blurr|confus|weak|numb|vomit|dizz)")

# (exclusive maximum age in years, minimum pulse, maximum pulse, maximum breathing rate, minimum systolic pressure)
_LIMITS_BY_AGE = ((1, 80, 190, 60, 70), (5, 60, 170, 45, 74), (12, 50, 150, 35, 80), (math.inf, 40, 140, 30, 85))


def find_critical_values(sentences: list[str]) -> list[str]:
    """Return the distinct names of the measurements in `sentences` that currently have a critical value."""
    sentences = [sentence.lower() for sentence in sentences]
    patient = extract_patient_context(" ".join(sentences))
    sentences = [sentence for sentence in sentences if re.search(r"\d", sentence)]
    findings = [
        measure.name
        for measure in FIXED_LIMITS
        for sentence in sentences
        if not (measure.name == "oxygen saturation" and _OTHER_SATURATION.search(sentence))
        for value in measure.iter_values(sentence)
        if not measure.low <= value < measure.high
    ]
    return list(dict.fromkeys([*findings, *_find_critical_vitals(sentences, patient)]))


def _find_critical_vitals(sentences: list[str], patient: PatientContext) -> Iterator[str]:
    min_pulse, max_pulse, max_breathing_rate, min_systolic = next(
        row[1:] for row in _LIMITS_BY_AGE if patient.age_years < row[0]
    )
    at_rest = [sentence for sentence in sentences if not _EXERTION.search(sentence)]
    indoors = [sentence for sentence in sentences if not _WEATHER.search(sentence)]
    pulses, breathing_rates = _extract_values(at_rest, _PULSE, _BEATS), _extract_values(at_rest, _BREATHING, _BREATHS)
    temperatures = [
        degrees if degrees < 50 else (degrees - 32) / 1.8
        for degrees in _extract_values(indoors, _TEMPERATURE, _DEGREES)
        if not 45 < degrees < 80
    ]
    pressures = [*_iter_pressures(sentences), *((systolic, 0.0) for systolic in _extract_values(sentences, _SYSTOLIC))]
    is_neutropenic = patient.on_chemotherapy or any(count < 500 for count in _extract_values(sentences, _NEUTROPHILS))
    max_celsius = 38 if patient.age_years < 0.25 or is_neutropenic else 40.5
    max_pressure = (
        (160, 110) if patient.is_pregnant else (180, 120) if patient.has_symptoms(_ORGAN_SYMPTOMS) else (220, 130)
    )

    if any(not min_pulse <= pulse < max_pulse for pulse in pulses):
        yield "pulse"
    if any(not 9 <= rate < max_breathing_rate for rate in breathing_rates):
        yield "breathing"
    if any(not 35 <= round(celsius, 1) < max_celsius for celsius in temperatures):
        yield "temperature"
    if any(
        not min_systolic <= systolic < max_pressure[0] or diastolic >= max_pressure[1]
        for systolic, diastolic in pressures
    ):
        yield "blood pressure"
    if any(40 <= _parse_number(match["value"]) < 90 for match in _iter_current_matches(sentences, _SATURATION)):
        yield "oxygen saturation"
    if patient.age_years >= 12:
        warnings = (
            any(pulse > 110 for pulse in pulses),
            any(rate >= 22 for rate in breathing_rates),
            any(systolic <= 100 for systolic, _ in pressures),
            any(90 <= value <= 93 for value in _extract_values(sentences, FIXED_LIMITS[0])),
        )
        if sum(warnings) >= 2:
            yield "several vital signs"


def _extract_values(
    sentences: list[str], measure: MeasurementSpec, unit_pattern: re.Pattern[str] | None = None
) -> list[float]:
    """Return the values in `sentences` that follow the name of `measure`, or that `unit_pattern` matches."""
    values = [value for sentence in sentences for value in measure.iter_values(sentence)]
    unnamed = (
        [_parse_number(match["value"]) for match in _iter_current_matches(sentences, unit_pattern)]
        if unit_pattern
        else []
    )
    return values + [value for value in unnamed if measure.plausible_range[0] <= value <= measure.plausible_range[1]]


def _iter_pressures(sentences: list[str]) -> Iterator[tuple[float, float]]:
    for match in _iter_current_matches(
        [sentence for sentence in sentences if _PRESSURE_CUE.search(sentence)], _PRESSURE
    ):
        systolic, diastolic = float(match["systolic"]), float(match["diastolic"])
        if 50 <= systolic <= 320 and 20 <= diastolic < systolic:
            yield systolic, diastolic


def _iter_current_matches(sentences: list[str], pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    for sentence in sentences:
        yield from (match for match in pattern.finditer(sentence) if is_current_value(sentence, *match.span()))


def _parse_number(digits: str) -> float:
    """Parse `digits`. A comma is a thousands separator if three digits follow it, and otherwise a decimal point."""
    return float(re.sub(r",(?=\d{3})", "", digits).replace(",", "."))
