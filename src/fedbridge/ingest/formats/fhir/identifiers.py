"""Find the identifiers of every person that a FHIR resource refers to, for de-identification."""

from collections.abc import Iterator
from functools import lru_cache

from fedbridge.ingest.formats.fhir.resources import (
    SUPPORTING_TYPES,
    FhirObject,
    format_conditional_reference,
    get_subject,
    list_encounter_references,
)
from fedbridge.ingest.formats.fhir.store import FhirResourceStore
from fedbridge.ingest.formatting import join_nonempty

_PERSON_FIELDS = (
    "subject",
    "patient",
    "author",
    "authenticator",
    "performer",
    "requester",
    "recorder",
    "asserter",
    "resultsInterpreter",
)


class FhirIdentityResolver:
    """Resolves references to people against `store`, with a cache."""

    def __init__(self, store: FhirResourceStore) -> None:
        self._store = store
        self._get_cached_identifiers = lru_cache(maxsize=4096)(self._load_identifiers)

    def resolve_identifiers(self, file_name: str, resource: FhirObject) -> set[str]:
        """Return the identifiers of everyone in the clinical `resource` of `file_name`, and in its encounters."""
        identifiers: set[str] = set()
        for reference in self._iter_person_references(file_name, resource):
            person_type = "Patient" if reference is get_subject(resource) else "Practitioner"
            target = reference.get("reference") or format_conditional_reference(
                person_type, reference.get("identifier", {})
            )
            if target.startswith("#"):
                identifiers |= _extract_identifiers(self._store.resolve_reference(file_name, resource, reference))
            elif target.startswith("Organization"):
                continue
            else:
                identifiers |= self._get_cached_identifiers(file_name, target)
            identifiers.add(reference.get("display", ""))
        return identifiers

    def _iter_person_references(self, file_name: str, resource: FhirObject) -> Iterator[FhirObject]:
        yield from _list_person_references(resource)
        for reference in list_encounter_references(resource):
            if encounter := self._store.resolve_reference(file_name, resource, reference):
                yield from _list_person_references(encounter)

    def _load_identifiers(self, file_name: str, reference: str) -> frozenset[str]:
        """Return the identifiers of the person at `reference` and of their relatives."""
        identifiers = _extract_identifiers(self._store.resolve_reference(file_name, {}, {"reference": reference}))
        return identifiers.union(*map(_iter_identifiers, self._store.iter_related_persons(reference)))


def _list_person_references(resource: FhirObject) -> list[FhirObject]:
    values = [resource.get(field) for field in _PERSON_FIELDS]
    values += [participant.get("individual") for participant in resource.get("participant", ())]
    references = [item for value in values for item in (value if isinstance(value, list) else [value]) if item]
    return [reference.get("actor", reference) for reference in references]


def _extract_identifiers(person: FhirObject | None) -> frozenset[str]:
    if not person or person.get("resourceType") not in SUPPORTING_TYPES:
        return frozenset()
    return frozenset(_iter_identifiers(person))


def _iter_identifiers(person: FhirObject) -> Iterator[str]:
    """Yield the identifiers of a Patient, a Practitioner, a RelatedPerson or a patient's contact."""
    extensions = person.get("extension", ())
    for name in _list_elements(person, "name"):
        parts = [*filter(None, name.get("given", ())), name.get("family", "")]
        yield from (*parts, join_nonempty(*parts, separator=" "), name.get("text", ""))
    extension_addresses = [extension["valueAddress"] for extension in extensions if "valueAddress" in extension]
    for address in _list_elements(person, "address") + extension_addresses:
        yield from (*address.get("line", ()), *(address.get(part, "") for part in ("city", "district", "postalCode")))
    for element in _list_elements(person, "identifier") + _list_elements(person, "telecom"):
        yield element.get("value", "")
    for extension in extensions:
        if extension.get("url", "").endswith("MaidenName"):
            yield extension.get("valueString", "")
    for date in (person.get("birthDate", ""), person.get("deceasedDateTime", "")):
        if len(date) >= 10:  # A full date, not only a year or a month.
            yield date[:10]
    for contact in _list_elements(person, "contact"):
        yield from _iter_identifiers(contact)


def _list_elements(parent: FhirObject, field: str) -> list[FhirObject]:
    """Return the objects in `field`, whether it holds one or a list."""
    value = parent.get(field)
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
