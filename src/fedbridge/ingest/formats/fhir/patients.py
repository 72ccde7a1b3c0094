"""Find the patient of a FHIR resource: their numbers, merges and security labels."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qs

from fedbridge.ingest.exclusions import ExcludedCategory
from fedbridge.ingest.formats.fhir.resources import (
    FhirObject,
    classify_resource,
    format_conditional_reference,
    get_subject,
    list_encounter_references,
    normalize_reference,
)
from fedbridge.ingest.formats.fhir.store import FhirResourceStore
from fedbridge.ingest.patient_numbers import SHARED_NUMBER_TYPES, build_patient_identifiers, is_missing_number
from fedbridge.records import IdentifierKind, PatientIdentifier

_RESOURCE_ID_SYSTEM = "fhir"
_MERGE_LINK_TYPES = ("replaces", "replaced-by")
_RECORD_NUMBER = re.compile(r"'MR'|(?i:(?<![a-z])mrn(?![a-z])|medical.record)")
_NATIONAL_NUMBER = re.compile(r"'(?:SS|DL|PPN)'|us-ssn|113883\.4\.[13]\b")
_SHARED_NUMBER = re.compile(
    rf"'(?:{'|'.join(SHARED_NUMBER_TYPES)})'"
    r"|(?i:member.?(?:id|n)|subscriber|policy|guarantor|household|mother|(?:account|visit|encounter).?(?:id|n))"
)

type _Number = tuple[str, str, IdentifierKind]


class FhirPatient(NamedTuple):
    """What an import knows about a patient."""

    record_number: str
    identifiers: list[PatientIdentifier]
    categories: set[ExcludedCategory]
    is_resolved: bool
    """Whether the import has the Patient resource, and not only a reference to it."""

    def get_case_fields(self) -> dict[str, object]:
        """Return the fields of `Case` that name this patient."""
        return {"patient_id": self.record_number, "patient_identifiers": self.identifiers}


class FhirPatientResolver:
    """Resolves references to patients against `store`, with a cache."""

    def __init__(self, store: FhirResourceStore) -> None:
        self._store = store
        self._get_cached_patient = lru_cache(maxsize=4096)(self._load_patient)

    def resolve_patient(self, file_name: str, resource: FhirObject) -> FhirPatient:
        """Return the subject of the clinical `resource` in `file_name`, or else the subject of its encounter."""
        subject = get_subject(resource)
        for reference in () if subject else list_encounter_references(resource):
            subject = subject or get_subject(self._store.resolve_reference(file_name, resource, reference) or {})
        target, identifier = subject.get("reference", ""), subject.get("identifier", {})
        if target.startswith("#"):  # A contained resource's id has no meaning outside `resource`.
            patient = describe_patient((self._store.resolve_reference(file_name, resource, subject) or {}) | {"id": ""})
        elif target or identifier.get("value"):
            patient = self._get_cached_patient(file_name, target or format_conditional_reference("Patient", identifier))
        else:
            return FhirPatient("", [], set(), is_resolved=False)
        if not identifier.get("value"):
            return patient
        stated = describe_patient({"identifier": [identifier]})
        known_values = {known.value for known in patient.identifiers}
        new_identifiers = [number for number in stated.identifiers if number.value not in known_values]
        record_number = patient.record_number if patient.is_resolved and patient.record_number else stated.record_number
        return patient._replace(record_number=record_number, identifiers=patient.identifiers + new_identifiers)

    def _load_patient(self, file_name: str, reference: str) -> FhirPatient:
        resource = self._store.resolve_reference(file_name, {}, {"reference": reference})
        if resource and resource.get("resourceType") == "Patient":
            return describe_patient(resource, reference)
        numbers = list(_iter_reference_numbers(reference))
        return FhirPatient(numbers[0][0] if numbers else "", build_patient_identifiers(numbers), set(), False)


def describe_patient(resource: FhirObject, reference: str = "") -> FhirPatient:
    """Return the patient that `resource` describes. `reference` is a URL under which the import has it."""
    candidates = [item for item in resource.get("identifier", ()) if not is_missing_number(str(item.get("value", "")))]
    candidates.sort(key=_rank_identifier)
    # A number that relatives may share is used only if the patient has no other.
    personal = [item for item in candidates if not _SHARED_NUMBER.search(_describe_type(item)) or item is candidates[0]]
    numbers = [_convert_identifier(item, is_first=item is candidates[0]) for item in personal]
    numbers.append((str(resource.get("id", "")), _RESOURCE_ID_SYSTEM, IdentifierKind.INTERNAL))
    if "?" not in reference:
        numbers += _iter_reference_numbers(reference)
    record_number = next((value for value, _, _ in numbers if value), "")
    return FhirPatient(record_number, build_patient_identifiers(numbers), classify_resource(resource), True)


def list_merged_identifiers(patient: FhirObject) -> list[PatientIdentifier]:
    """Return the identifiers of the records that `patient` replaces or is replaced by."""
    numbers: list[_Number] = []
    for link in patient.get("link", ()):
        if link.get("type") in _MERGE_LINK_TYPES:
            numbers += _iter_reference_numbers(link["other"].get("reference", ""))
            numbers.append(_convert_identifier(link["other"].get("identifier", {}), is_first=True))
    return build_patient_identifiers(numbers)


def _iter_reference_numbers(reference: str) -> Iterator[_Number]:
    """Yield the resource id in `reference`, or the identifier that it searches for."""
    if "?" in reference:
        for token in parse_qs(reference.partition("?")[2]).get("identifier", ()):
            system, _, value = token.rpartition("|")
            yield _convert_identifier({"system": system, "value": value}, is_first=True)
    elif reference and not reference.startswith("#"):
        resource_id = normalize_reference(reference).removeprefix("Patient/").removeprefix("urn:uuid:")
        yield resource_id, _RESOURCE_ID_SYSTEM, IdentifierKind.INTERNAL


def _convert_identifier(identifier: FhirObject, is_first: bool) -> _Number:
    """Return the (value, system, kind) of `identifier`.

    An empty system matches any system, so only a record number, or a number that `is_first`, may have one.
    """
    value, id_type = str(identifier.get("value", "")), identifier.get("type", {})
    if _RECORD_NUMBER.search(_describe_type(identifier)):
        return value, identifier.get("system", ""), IdentifierKind.RECORD_NUMBER
    type_code = next((coding.get("code") for coding in id_type.get("coding", ())), "")
    system = identifier.get("system") or id_type.get("text") or type_code or ("" if is_first else "untyped")
    return value, system, IdentifierKind.OTHER


def _describe_type(identifier: FhirObject) -> str:
    return f"{identifier.get('type')} {identifier.get('system')}"


def _rank_identifier(identifier: FhirObject) -> tuple[bool, bool, bool, bool]:
    """Return a sort key that puts a medical record number first, and then the others that the hospital assigned."""
    description = _describe_type(identifier)
    is_shared, is_national = (bool(pattern.search(description)) for pattern in (_SHARED_NUMBER, _NATIONAL_NUMBER))
    return is_shared, not _RECORD_NUMBER.search(description), is_national, identifier.get("use") == "old"
