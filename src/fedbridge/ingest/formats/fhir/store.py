"""Hold the FHIR resources of an import in SQLite, and resolve references between them."""

import json
import sqlite3
from collections.abc import Iterator, Set
from typing import NamedTuple

from fedbridge.ingest.exclusions import ExcludedCategory
from fedbridge.ingest.formats.fhir.resources import (
    CLINICAL_TYPES,
    SUPPORTING_TYPES,
    FhirObject,
    classify_resource,
    format_conditional_reference,
    get_subject,
    list_encounter_references,
    normalize_reference,
)

# Pseudo-types, for a bundle's DELETE request and for a malformed resource.
DELETE_REQUEST_TYPE = "delete"
INVALID_TYPE = "invalid"

MALFORMED_RESOURCE_ERRORS = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)
"""What accessing JSON of an unexpected shape raises."""

_SCHEMA = """
CREATE TABLE resources (
    file_name TEXT, location TEXT, resource_type TEXT, reference TEXT, full_url TEXT, related_patient TEXT,
    bundle_categories TEXT, json TEXT
);
CREATE INDEX resources_by_reference ON resources (reference, file_name);
CREATE INDEX resources_by_full_url ON resources (full_url, file_name);
CREATE INDEX resources_by_related_patient ON resources (related_patient) WHERE related_patient != '';
CREATE TABLE conditional_references (conditional_reference TEXT PRIMARY KEY, reference TEXT);
CREATE TABLE current_documents (patient TEXT, encounter TEXT, PRIMARY KEY (patient, encounter));
"""
_TYPES_WITH_CONTENT = (*CLINICAL_TYPES, *SUPPORTING_TYPES, DELETE_REQUEST_TYPE)


class StoredResource(NamedTuple):
    """A row of the `resources` table."""

    file_name: str
    location: str
    resource_type: str
    reference: str
    """The relative reference, such as "Patient/7". Empty if the resource has no id."""
    full_url: str
    related_patient: str
    """For a RelatedPerson, the reference to its patient."""
    bundle_categories: str
    """The `ExcludedCategory` values of the enclosing bundles, separated by spaces."""
    json: str
    """An empty object for the types that an import doesn't read."""

    def list_bundle_categories(self) -> list[ExcludedCategory]:
        """Return `bundle_categories`, parsed."""
        return list(map(ExcludedCategory, self.bundle_categories.split()))


class FhirResourceStore:
    """The resources from all files of one import, in the session's temporary `database`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        database.executescript(_SCHEMA)
        self._database = database

    def add_resource(self, file_name: str, location: str, resource: FhirObject) -> None:
        """Store `resource`, or the entries of a bundle. A malformed resource is stored as `INVALID_TYPE`."""
        try:
            self._insert_recursively(file_name, location, resource)
        except MALFORMED_RESOURCE_ERRORS:
            self._insert_resource(file_name, location, INVALID_TYPE, {})

    def iter_primary_resources(self) -> Iterator[StoredResource]:
        """Yield everything but the `SUPPORTING_TYPES`, in input order."""
        query = f"SELECT * FROM resources WHERE resource_type NOT IN {SUPPORTING_TYPES} ORDER BY rowid"
        return map(StoredResource._make, self._database.execute(query))

    def iter_patients(self) -> Iterator[StoredResource]:
        """Yield the Patient resources, in input order."""
        query = "SELECT * FROM resources WHERE resource_type = 'Patient' ORDER BY rowid"
        return map(StoredResource._make, self._database.execute(query))

    def is_earlier_encounter_note(self, document: FhirObject) -> bool:
        """Return whether the patient of `document` has current documents, and all belong to other encounters.

        Some systems, such as Synthea, mark every note but the patient's latest as superseded, though none is revised.
        """
        patient, encounters = _get_document_keys(document)
        query = "SELECT encounter FROM current_documents WHERE patient = ?"
        current_encounters = {encounter for (encounter,) in self._database.execute(query, (patient,))}
        return bool(patient and encounters and current_encounters) and current_encounters.isdisjoint(["", *encounters])

    def list_file_names(self) -> list[str]:
        """Return the names of the files that hold any resource."""
        return [file_name for (file_name,) in self._database.execute("SELECT DISTINCT file_name FROM resources")]

    def iter_related_persons(self, patient_reference: str) -> Iterator[FhirObject]:
        """Yield the RelatedPerson resources that refer to `patient_reference`."""
        # The second condition lets SQLite use the partial index.
        query = "SELECT json FROM resources WHERE related_patient = ? AND related_patient != ''"
        for (content,) in self._database.execute(query, (normalize_reference(patient_reference),)):
            yield json.loads(content)

    def resolve_reference(self, file_name: str, referrer: FhirObject, reference: FhirObject) -> FhirObject | None:
        """Return the target of a Reference element, or None if it isn't in this import.

        Args:
            file_name: The file that holds `referrer`. It is searched first, as two bundles may each have a Patient/1.
            referrer: The resource that holds `reference`, and any contained resource that it points to.
            reference: The Reference element.
        """
        if not (target := reference.get("reference")):
            return None
        if target.startswith("#"):
            return next((child for child in referrer.get("contained", ()) if child.get("id") == target[1:]), None)
        if "?" in target:
            query = "SELECT reference FROM conditional_references WHERE conditional_reference = ?"
            (target,) = self._database.execute(query, (target,)).fetchone() or (target,)
        for scope in ("AND file_name = :file_name", ""):
            for column, key in (("full_url", target), ("reference", normalize_reference(target))):
                query = f"SELECT json FROM resources WHERE {column} = :key {scope} ORDER BY rowid DESC LIMIT 1"
                if row := self._database.execute(query, {"key": key, "file_name": file_name}).fetchone():
                    return dict(json.loads(row[0]))
        return None

    def _insert_recursively(
        self,
        file_name: str,
        location: str,
        resource: FhirObject,
        full_url: str = "",
        categories: Set[str] = frozenset(),
    ) -> None:
        if resource["resourceType"] != "Bundle":
            self._insert_resource(file_name, location, resource["resourceType"], resource, full_url, categories)
            return
        categories = categories | classify_resource(resource)
        if resource.get("type") == "document" and resource.get("entry"):  # Its first entry labels the whole document.
            categories |= classify_resource(resource["entry"][0].get("resource"))
        for number, entry in enumerate(resource.get("entry", ()), start=1):
            entry_location = f"entry {number}" if location == "line 1" else f"{location} entry {number}"
            if entry.get("request", {}).get("method") == "DELETE":
                self._insert_resource(file_name, entry_location, DELETE_REQUEST_TYPE, entry["request"], "", categories)
            elif "resource" in entry:
                self._insert_recursively(
                    file_name, entry_location, entry["resource"], entry.get("fullUrl", ""), categories
                )

    def _insert_resource(
        self,
        file_name: str,
        location: str,
        resource_type: str,
        resource: FhirObject,
        full_url: str = "",
        categories: Set[str] = frozenset(),
    ) -> None:
        resource_id = resource.get("id")
        if not resource_id and full_url.startswith("urn:uuid:"):
            resource_id = full_url.removeprefix("urn:uuid:")
        reference = f"{resource_type}/{resource_id}" if resource_id else ""
        related_patient = ""
        if resource_type == "RelatedPerson":
            related_patient = normalize_reference(resource.get("patient", {}).get("reference", ""))
        content = json.dumps(resource, default=str) if resource_type in _TYPES_WITH_CONTENT else "{}"
        row = StoredResource(
            file_name, location, str(resource_type), reference, full_url, related_patient, " ".join(categories), content
        )
        self._database.execute("INSERT INTO resources VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if resource_type == "DocumentReference" and resource.get("status") == "current":
            patient, encounters = _get_document_keys(resource)
            keys = [(patient, encounter) for encounter in encounters or [""]]
            self._database.executemany("REPLACE INTO current_documents VALUES (?, ?)", keys)
        if resource_type in ("Patient", "Practitioner"):
            for identifier in resource.get("identifier", ()):
                conditional_reference = format_conditional_reference(resource_type, identifier)
                self._database.execute(
                    "REPLACE INTO conditional_references VALUES (?, ?)", (conditional_reference, reference)
                )


def _get_document_keys(document: FhirObject) -> tuple[str, list[str]]:
    """Return the normalized references to the patient and to the encounters of `document`."""
    encounters = [normalize_reference(encounter["reference"]) for encounter in list_encounter_references(document)]
    return normalize_reference(get_subject(document).get("reference", "")), encounters
