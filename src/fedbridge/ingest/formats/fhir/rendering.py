"""Render the coded fields and the narrative of a FHIR resource as text."""

import re
from typing import Any

from fedbridge.ingest.formats.fhir.resources import FhirObject
from fedbridge.ingest.formatting import format_section, join_nonempty

# The fields that hold clinical content, in output order.
_FIELD_LABELS = {
    "value": "Value",
    "component": "Components",
    "interpretation": "Interpretation",
    "referenceRange": "Reference range",
    "clinicalStatus": "Status",
    "verificationStatus": "Verification",
    "doNotPerform": "Not to be done",
    "severity": "Severity",
    "criticality": "Criticality",
    "bodySite": "Site",
    "reaction": "Reaction",
    "condition": "Conditions",
    "dosageInstruction": "Dosage",
    "dosage": "Dosage",
    "reasonCode": "Reason",
    "activity": "Activities",
    "outcome": "Outcome",
    "result": "Results",
    "description": "Description",
    "payload": "Message",
    "finding": "Findings",
    "summary": "Assessment",
    "conclusion": "Conclusion",
    "conclusionCode": "Diagnosis",
    "note": "Note",
}
# The first of these that is present names the resource.
_TITLE_FIELDS = (
    "code",
    "medicationCodeableConcept",
    "medicationReference",
    "vaccineCode",
    "relationship",
    "type",
    "category",
)
_OMITTED_STATUSES = ("final", "completed", "finished", "current", "active", "unknown", "")
# The fields of a complex element that are rendered, in output order.
_ELEMENT_FIELDS = (
    *("code", "detail", "itemCodeableConcept", "manifestation", "value", "low", "high", "numerator", "denominator"),
    *("doseAndRate", "dose", "route", "timing", "patientInstruction", "description", "contentString"),
)
_ELEMENT_FIELD_PREFIXES = {"low": "from ", "high": "up to ", "denominator": "per "}


def render_coded_resource(resource: FhirObject) -> str:
    """Return a title line and one labelled line per clinical field of `resource`, or "" if it has no content.

    The references in `resource` must already be replaced by their targets.
    """
    type_label = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", resource["resourceType"]).capitalize()
    titles = (_render_value(resource[field]) for field in _TITLE_FIELDS if isinstance(resource.get(field), dict | list))
    title = next(filter(None, titles), "")
    fields = _strip_choice_suffixes(resource)
    lines = [f"{label}: {text}" for field, label in _FIELD_LABELS.items() if (text := _render_value(fields.get(field)))]
    if not lines and (not title or resource["resourceType"] == "Encounter"):
        return ""
    status = resource.get("status", "")
    status_suffix = "" if status in _OMITTED_STATUSES else f" ({status})"
    return join_nonempty(join_nonempty(type_label, title, separator=": ") + status_suffix, *lines, separator="\n")


def render_narrative(resource: FhirObject) -> str:
    """Return the text of the XHTML narrative of a resource or a Composition section, followed by its subsections."""
    from fedbridge.ingest.formats.html import parse_html  # Deferred, because every import session loads this module.

    div = resource.get("text", {}).get("div")
    sections = (
        format_section(section.get("title") or _render_value(section.get("code")), render_narrative(section))
        for section in resource.get("section", ())
    )
    return join_nonempty(parse_html(div).text if div else "", *sections)


def _render_value(value: Any) -> str:
    """Return a value of any FHIR data type as readable text."""
    if isinstance(value, list):
        return join_nonempty(*dict.fromkeys(map(_render_value, value)), separator="; ")
    if isinstance(value, dict):
        return _render_element(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _render_element(element: FhirObject) -> str:
    if isinstance(text := element.get("text") or element.get("display"), str):
        return text
    if codings := element.get("coding"):
        displays = (coding["display"] for coding in codings if coding.get("display"))
        return str(next(displays, codings[0].get("code", "")))
    if "value" in element:  # A Quantity.
        amount = f"{element.get('comparator', '')}{element['value']}"
        return join_nonempty(amount, element.get("unit") or element.get("code", ""), separator=" ")
    if repeat := element.get("repeat"):  # A Timing.
        if "period" not in repeat:
            return ""
        return f"{repeat.get('frequency', 1)} per {repeat['period']} {repeat.get('periodUnit')}"
    fields = _strip_choice_suffixes(element)
    return " ".join(
        _ELEMENT_FIELD_PREFIXES.get(field, "") + field_text
        for field in _ELEMENT_FIELDS
        if (field_text := _render_value(fields.get(field)))
    )


def _strip_choice_suffixes(element: FhirObject) -> FhirObject:
    """Rename choice-type fields: "valueQuantity" and "valueString" become "value", and "doseRange" becomes "dose"."""
    return {re.sub(r"^(value|dose)(?!AndRate)[A-Z]\w+", r"\1", field): value for field, value in element.items()}
