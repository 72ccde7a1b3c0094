"""The FHIR resource types that an import uses, and the syntax of references between resources."""

import re
from typing import Any

from fedbridge.ingest.exclusions import ExcludedCategory, classify_labels

type FhirObject = dict[str, Any]
"""A resource, or an element of one, as parsed JSON."""

CLINICAL_TYPES = frozenset(
    {
        *("DocumentReference", "DiagnosticReport", "Composition", "ClinicalImpression", "Communication", "Encounter"),
        *("Condition", "AllergyIntolerance", "FamilyMemberHistory", "Observation", "Procedure", "Immunization"),
        *("MedicationRequest", "MedicationStatement", "MedicationAdministration", "CarePlan", "Goal", "ServiceRequest"),
    }
)
"""Each resource of these types becomes a case."""
SUPPORTING_TYPES = ("Patient", "Practitioner", "RelatedPerson", "Binary", "Medication")
"""These are read only through references."""


def normalize_reference(reference: str) -> str:
    """Return the relative form, "Patient/7", of a `reference` such as "https://fhir.example/Patient/7/_history/2".

    A reference in any other form is returned unchanged.
    """
    match = re.search(r"([A-Z][A-Za-z]+/[^/?]+)(?:/_history/[^/]+)?$", reference)
    return match[1] if match and "?" not in reference else reference


def format_conditional_reference(resource_type: str, identifier: FhirObject) -> str:
    """Return the reference that searches for a `resource_type` resource by its `identifier`."""
    return f"{resource_type}?identifier={identifier.get('system', '')}|{identifier.get('value')}"


def is_entered_in_error(resource: FhirObject) -> bool:
    """Return whether any status field of `resource` is "entered-in-error"."""
    codes = [coding.get("code") for coding in resource.get("verificationStatus", {}).get("coding", ())]
    return "entered-in-error" in (*codes, *map(resource.get, ("status", "docStatus", "lifecycleStatus")))


def get_subject(resource: FhirObject) -> FhirObject:
    """Return the Reference element of `resource` that points to its patient, or an empty one."""
    return resource.get("subject") or resource.get("patient") or {}


def list_encounter_references(resource: FhirObject) -> list[FhirObject]:
    """Return the Reference elements of `resource` that point to its encounters."""
    context = resource.get("context", {})  # In a medication resource, the context is itself the reference.
    references = [*context.get("encounter", ()), context, resource.get("encounter", {})]
    return [reference for reference in references if reference.get("reference")]


def classify_resource(resource: FhirObject | None) -> set[ExcludedCategory]:
    """Return the categories that the security labels and tags of `resource` and its contained resources assign."""
    if not resource:
        return set()
    meta = resource.get("meta", {})
    label_codings = (coding for label in resource.get("securityLabel", ()) for coding in label.get("coding", [label]))
    labels = [*meta.get("security", ()), *label_codings]
    codes = [label.get("code") or label.get("text", "") for label in labels]
    # Tags come from any code system, where a code such as "R" has other meanings.
    tagged_categories = classify_labels(tag.get("code", "") for tag in meta.get("tag", ())) & {ExcludedCategory.TEST}
    categories = classify_labels([*codes, resource.get("confidentiality", "")]) | tagged_categories
    return categories.union(*map(classify_resource, resource.get("contained", ())))
