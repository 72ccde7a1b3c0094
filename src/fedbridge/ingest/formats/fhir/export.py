"""Convert each clinical resource of a FHIR export to its own case, which can be amended or deleted independently."""

import base64
import json
import sqlite3
from collections.abc import Iterator
from itertools import chain

from fedbridge.ingest.exclusions import ExcludedCategory, find_exclusion
from fedbridge.ingest.formats import extract_attachment_text
from fedbridge.ingest.formats.fhir.identifiers import FhirIdentityResolver
from fedbridge.ingest.formats.fhir.patients import (
    FhirPatient,
    FhirPatientResolver,
    describe_patient,
    list_merged_identifiers,
)
from fedbridge.ingest.formats.fhir.rendering import render_coded_resource, render_narrative
from fedbridge.ingest.formats.fhir.resources import (
    CLINICAL_TYPES,
    FhirObject,
    classify_resource,
    get_subject,
    is_entered_in_error,
    list_encounter_references,
    normalize_reference,
)
from fedbridge.ingest.formats.fhir.store import (
    DELETE_REQUEST_TYPE,
    INVALID_TYPE,
    MALFORMED_RESOURCE_ERRORS,
    FhirResourceStore,
    StoredResource,
)
from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import FINAL_REVISION, ParseDiagnostic, ParseError, RawRecord, TableRow
from fedbridge.records import Case

_INVALID_RESOURCE_CAUSE = "not a valid FHIR R4 resource"
_LINKED_ATTACHMENT_CAUSE = (
    "the attachment is only a link, and links are never fetched; export it inline or with its Binary, or, "
    "if the server's bulk export has neither, as with Oracle Health, download the notes with SMART Fetch"
)
_ABSENT_PATIENT_CAUSE = (
    "the resource's Patient isn't in this import, so it is filed under the FHIR id, not the record number; "
    "include the Patient, which links the two and supplies the names to remove"
)
_EARLIER_ENCOUNTER_CAUSE = (
    "the document is marked as superseded, but is imported, because the patient's current documents all belong to "
    "other encounters"
)


class FhirExport:
    """Collects resources from any number of files in `database`, and then converts them to cases."""

    def __init__(self, database: sqlite3.Connection, options: ImportOptions) -> None:
        self._store = FhirResourceStore(database)
        self._identities = FhirIdentityResolver(self._store)
        self._patients = FhirPatientResolver(self._store)
        self._options = options

    def add_row(self, file_name: str, row: TableRow) -> None:
        """Store the resource or bundle that is `row` of `file_name`."""
        self._store.add_resource(file_name, row.location, row.cells)

    def iter_cases(self) -> Iterator[tuple[str, RawRecord | ParseDiagnostic]]:
        """Yield (file name, result) for each case, deletion and diagnostic. Call this after the last `add_row`."""
        has_results = False
        for stored in chain(self._store.iter_patients(), self._store.iter_primary_resources()):
            for result in self._convert_or_diagnose(stored):
                has_results = True
                yield stored.file_name, result
        if not has_results:
            cause = "the file has no clinical text; import it with the rest of its export"
            for file_name in self._store.list_file_names():
                yield file_name, ParseDiagnostic(cause, level="ignored")

    def _convert_or_diagnose(self, stored: StoredResource) -> list[RawRecord | ParseDiagnostic]:
        try:
            return list(self._convert_resource(stored))
        except ParseError as error:
            return [ParseDiagnostic(str(error), stored.location)]
        except MALFORMED_RESOURCE_ERRORS:
            return [ParseDiagnostic(_INVALID_RESOURCE_CAUSE, stored.location)]

    def _convert_resource(self, stored: StoredResource) -> Iterator[RawRecord | ParseDiagnostic]:
        resource_type, resource = stored.resource_type, json.loads(stored.json)
        if resource_type == INVALID_TYPE or not resource_type.isalpha():
            raise ParseError(_INVALID_RESOURCE_CAUSE)
        if find_exclusion(stored.list_bundle_categories(), self._options.include) is ExcludedCategory.TEST:
            yield ExcludedCategory.TEST.make_diagnostic(stored.location)
        elif resource_type == DELETE_REQUEST_TYPE:
            yield _build_deletion(resource["url"], stored.location)
        elif resource_type == "Patient":
            yield from self._convert_patient(stored, resource)
        elif resource_type in CLINICAL_TYPES:
            yield from self._convert_clinical_resource(stored, resource)
        else:
            yield ParseDiagnostic(f"{resource_type[:40]} resources aren't imported", stored.location, "ignored")

    def _convert_patient(self, stored: StoredResource, resource: FhirObject) -> Iterator[RawRecord | ParseDiagnostic]:
        """Yield the record that links a patient's numbers. A restricted patient has one too, as erasure needs it."""
        patient = describe_patient(resource, stored.full_url)
        merged_identifiers = list_merged_identifiers(resource)
        if find_exclusion(patient.categories, self._options.include) is ExcludedCategory.TEST:
            yield ExcludedCategory.TEST.make_diagnostic(stored.location)
        elif len(patient.identifiers) > 1 or (patient.identifiers and merged_identifiers):
            fields = {**patient.get_case_fields(), "identity_only": True, "merged_identifiers": merged_identifiers}
            yield RawRecord(Case, fields, stored.location)

    def _convert_clinical_resource(
        self, stored: StoredResource, resource: FhirObject
    ) -> Iterator[RawRecord | ParseDiagnostic]:
        patient = self._patients.resolve_patient(stored.file_name, resource)
        categories = {
            *stored.list_bundle_categories(),
            *patient.categories,
            *self._collect_categories(stored.file_name, resource),
        }
        if category := find_exclusion(categories, self._options.include):
            yield category.make_diagnostic(stored.location)
        if category is ExcludedCategory.TEST:
            return
        if not (category or is_entered_in_error(resource)):
            yield from self._build_case(stored, resource, patient)
            return
        if stored.reference or not category:
            fields = {"id": stored.reference, "deleted": True, **patient.get_case_fields()}
            yield RawRecord(Case, fields, stored.location, _get_revision(resource))
        if not is_entered_in_error(resource):
            yield from self._iter_replaced_documents(stored, resource, patient)

    def _collect_categories(self, file_name: str, resource: FhirObject) -> set[ExcludedCategory]:
        """Return the categories of `resource`, of its encounters, and of the resources whose content it includes."""
        references = [*list_encounter_references(resource), *resource.get("result", ())]
        references += [{"reference": attachment.get("url")} for attachment in _list_attachments(resource)]
        references.append(resource.get("medicationReference", {}))
        targets = (self._store.resolve_reference(file_name, resource, reference) for reference in references)
        categories = classify_resource(resource).union(*map(classify_resource, targets))
        if resource.get("status") == "superseded" and not self._store.is_earlier_encounter_note(resource):
            categories.add(ExcludedCategory.SUPERSEDED)
        return categories

    def _build_case(
        self, stored: StoredResource, resource: FhirObject, patient: FhirPatient
    ) -> Iterator[RawRecord | ParseDiagnostic]:
        file_name, location = stored.file_name, stored.location
        text = self._render_resource(file_name, resource)
        try:
            text = join_nonempty(text, self._extract_attachments(file_name, resource))
        except ParseError as error:
            yield ParseDiagnostic(str(error), location)
            if stored.resource_type == "DocumentReference":
                return
        if not text:
            yield ParseDiagnostic(f"the {stored.resource_type} has no clinical text", location, "ignored")
            return
        yield from self._iter_replaced_documents(stored, resource, patient)
        subject = get_subject(resource)
        if not patient.is_resolved and subject.get("reference") and not subject.get("identifier"):
            yield ParseDiagnostic(_ABSENT_PATIENT_CAUSE, location, "warning")
        if resource.get("status") == "superseded" and ExcludedCategory.SUPERSEDED not in self._options.include:
            yield ParseDiagnostic(_EARLIER_ENCOUNTER_CAUSE, location, "warning")
        identifiers = {patient.record_number, *self._identities.resolve_identifiers(file_name, resource)}
        fields = {"id": stored.reference, "text": text, "identifiers": identifiers, **patient.get_case_fields()}
        yield RawRecord(Case, fields, location, _get_revision(resource))

    def _iter_replaced_documents(
        self, stored: StoredResource, resource: FhirObject, patient: FhirPatient
    ) -> Iterator[RawRecord | ParseDiagnostic]:
        for relation in resource.get("relatesTo", ()):
            reference = relation.get("target") or relation.get("targetReference") or {}
            target = reference.get("reference")
            if relation.get("code") == "replaces" and target and normalize_reference(target) != stored.reference:
                # The replaced document may have been filed under the wrong patient.
                replaced = self._store.resolve_reference(stored.file_name, resource, reference)
                owner = self._patients.resolve_patient(stored.file_name, replaced) if replaced else patient
                if replaced and target.startswith("urn:uuid:"):
                    target = f"{replaced['resourceType']}/{replaced.get('id') or target.removeprefix('urn:uuid:')}"
                yield _build_deletion(target, stored.location, owner)

    def _render_resource(self, file_name: str, resource: FhirObject) -> str:
        """Return the text of `resource`, excluding its attachments."""
        resource_type = resource["resourceType"]
        if resource_type == "DocumentReference":
            return str(resource.get("description", ""))
        if resource_type == "Composition":
            return join_nonempty(resource.get("title", ""), render_narrative({"section": resource.get("section", ())}))
        coded_text = render_coded_resource(self._expand_references(file_name, resource))
        narrative_adds_content = resource.get("text", {}).get("status") in ("additional", "extensions")
        if not narrative_adds_content and (coded_text or resource_type == "Encounter"):
            return coded_text  # The narrative only repeats the coded fields.
        return join_nonempty(coded_text, render_narrative(resource))

    def _expand_references(self, file_name: str, resource: FhirObject) -> FhirObject:
        """Return a copy of `resource` with its medication and result references replaced by their targets."""
        expanded = dict(resource)
        if medication := self._store.resolve_reference(file_name, resource, resource.get("medicationReference", {})):
            expanded["medicationReference"] = medication.get("code") or resource["medicationReference"]
        results = []
        for reference in resource.get("result", ()):
            observation = self._store.resolve_reference(file_name, resource, reference)
            results.append({**observation, "text": None} if observation else reference)
        expanded["result"] = [result for result in results if not is_entered_in_error(result)]
        return expanded

    def _extract_attachments(self, file_name: str, resource: FhirObject) -> str:
        """Return the attached document from the first content type that yields text.

        Attachments of one content type are parts of the document. Other types are alternative renditions of it.
        """
        attachments = _list_attachments(resource)
        content_types = {attachment.get("contentType", "") for attachment in attachments}
        first_error = None
        for content_type in sorted(content_types, key=_rank_content_type):
            parts = [attachment for attachment in attachments if attachment.get("contentType", "") == content_type]
            try:
                if text := join_nonempty(*(self._extract_attachment(file_name, resource, part) for part in parts)):
                    return text
            except ParseError as error:
                first_error = first_error or error
        if first_error:
            raise first_error
        return ""

    def _extract_attachment(self, file_name: str, resource: FhirObject, attachment: FhirObject) -> str:
        if "data" not in attachment:
            binary_reference = {"reference": attachment.get("url", "")}
            attachment = self._store.resolve_reference(file_name, resource, binary_reference) or {}
        if "data" not in attachment:
            raise ParseError(_LINKED_ATTACHMENT_CAUSE)
        content_type = attachment.get("contentType", "text/plain")
        return extract_attachment_text(base64.b64decode(attachment["data"]), content_type, self._options)


def _get_revision(resource: FhirObject) -> str:
    return str(resource.get("meta", {}).get("lastUpdated") or "0")


def _list_attachments(resource: FhirObject) -> list[FhirObject]:
    return resource.get("presentedForm") or [item["attachment"] for item in resource.get("content", ())]


def _build_deletion(reference: str, location: str, patient: FhirPatient | None = None) -> RawRecord | ParseDiagnostic:
    """Return the deletion of the case that `reference` points to, or a diagnostic if it doesn't point to one."""
    resource_type, _, resource_id = normalize_reference(reference).partition("/")
    if resource_type == "Patient":
        return ParseDiagnostic("a Patient was deleted; remove their cases with `fedbridge cases erase`", location)
    if not resource_id or "?" in reference:
        return ParseDiagnostic("the entry withdraws a resource without giving its id", location)
    if resource_type not in CLINICAL_TYPES:
        return ParseDiagnostic("the entry deletes a resource of a type that isn't imported", location, "ignored")
    fields = {"id": f"{resource_type}/{resource_id}", "deleted": True, **(patient.get_case_fields() if patient else {})}
    return RawRecord(Case, fields, location, FINAL_REVISION)


def _rank_content_type(content_type: str) -> tuple[bool, bool, str]:
    """Return a sort key that puts plain text first, then other text types."""
    return "plain" not in content_type, not content_type.startswith("text"), content_type
