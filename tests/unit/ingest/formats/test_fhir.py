import base64
import json

import pytest

PATIENT = {
    "resourceType": "Patient",
    "id": "p1",
    "identifier": [
        {"system": "http://hl7.org/fhir/sid/us-ssn", "value": "999-94-5397"},
        {"system": "urn:ward", "type": {"coding": [{"code": "MR"}]}, "value": "55501"},
    ],
    "name": [{"given": ["Ann", "Q"], "family": "Lee"}],
    "birthDate": "1970-01-02",
    "address": [{"line": ["1 Elm St"], "city": "Salem", "state": "OR"}],
    "contact": [{"name": {"family": "Ek"}, "telecom": [{"value": "555-0100"}]}],
}


def build_note(resource_id="n1", content=b"Cough.", content_type="text/plain", **fields):
    attachment = {"contentType": content_type, "data": base64.b64encode(content).decode()}
    defaults = {"subject": {"reference": "Patient/p1"}, "content": [{"attachment": attachment}]}
    return {"resourceType": "DocumentReference", "id": resource_id, "status": "current"} | defaults | fields


def build_bundle(*entries):
    entries = [entry if "resourceType" not in entry else {"resource": entry} for entry in entries]
    return json.dumps({"resourceType": "Bundle", "entry": entries}, indent=1)


def list_cases(result):
    return [case for case in result.records if not case.identity_only]


def test_note_gets_identifiers_from_other_files_of_the_export(write_file, import_path, tmp_path):
    author = [{"reference": "Practitioner?identifier=urn:npi|12345"}]
    doctor = {"id": "d", "name": [{"family": "Seven"}], "identifier": [{"system": "urn:npi", "value": "12345"}]}
    relative = {"id": "r", "name": [{"text": "Bo Lee"}], "patient": {"reference": "Patient/p1"}}
    write_file("DocumentReference.ndjson", [build_note(author=author)])
    write_file("Patient.ndjson", [PATIENT])
    write_file(
        "Others.ndjson", [doctor | {"resourceType": "Practitioner"}, relative | {"resourceType": "RelatedPerson"}]
    )

    [case] = list_cases(import_path(tmp_path))

    assert (case.id, case.text, case.patient_id) == ("DocumentReference/n1", "Cough.", "55501")
    assert set(case.identifiers) == {
        *("Ann", "Lee", "Ann Q Lee", "1970-01-02", "1 Elm St", "Salem", "55501", "999-94-5397"),
        *("Ek", "555-0100", "Seven", "12345", "Bo Lee"),
    }


def test_note_without_its_patient_imports_with_a_warning(write_file, import_path):
    result = import_path(write_file("DocumentReference.ndjson", [build_note()]))

    assert [case.patient_id for case in result.records] == ["p1"]
    assert "not the record number" in result.warning


def test_patient_reference_resolves_within_its_own_bundle_first(write_file, import_path, tmp_path):
    for number in ("55501", "55502"):
        write_file(f"{number}.json", build_bundle(build_note(number), PATIENT | {"identifier": [{"value": number}]}))

    assert [case.patient_id for case in list_cases(import_path(tmp_path))] == ["55501", "55502"]


@pytest.mark.parametrize(
    ("content", "content_type"),
    [
        ("Plan: café\nRest".encode("latin-1"), "text/plain; charset=ISO-8859-1"),
        (b"<html><style>p {}</style><p>Plan: caf&eacute;<br>Rest</p></html>", "text/html"),
        (rb"{\rtf1\ansi{\fonttbl\f0 Arial;}\b Plan:\b0  caf\'e9\par Rest}", "application/rtf"),
    ],
)
def test_text_html_and_rtf_attachments_yield_the_same_text(write_file, import_path, content, content_type):
    assert import_path(write_file("notes.ndjson", [build_note("n", content, content_type)])).texts == [
        "Plan: café\nRest"
    ]


def test_attachment_resolves_to_a_binary_resource_but_is_never_fetched(write_file, import_path):
    linked_notes = [
        build_note(name) | {"content": [{"attachment": {"url": url}}]}
        for name, url in [("a", "Binary/b"), ("b", "Binary/gone")]
    ]
    binary = {"resourceType": "Binary", "id": "b", "contentType": "text/plain", "data": "UmFzaC4="}

    result = import_path(write_file("bundle.json", build_bundle(*linked_notes, binary)))

    assert result.texts == ["Rash."]
    assert "entry 2: the attachment is only a link" in result.failed
    assert "SMART Fetch" in result.failed


def test_errors_deletions_replacements_and_superseded_notes_delete(write_file, import_path):
    replaces = [{"code": "replaces", "target": {"reference": "DocumentReference/replaced"}}]
    entries = [
        build_note("wrong", status="entered-in-error"),
        {"request": {"method": "DELETE", "url": "DocumentReference/deleted"}},
        build_note("new", relatesTo=replaces),
        build_note("replaced"),
        build_note("older", status="superseded"),
    ]

    records = import_path(write_file("bundle.json", build_bundle(*entries))).records

    assert {case.id.partition("/")[2] for case in records if not case.deleted} == {"new"}
    assert {case.id.partition("/")[2] for case in records if case.deleted} == {"wrong", "deleted", "replaced", "older"}


def test_coded_resources_keep_values_doses_and_verification_status(write_file, import_path):
    sodium = {"code": {"text": "Sodium"}, "valueQuantity": {"comparator": "<", "value": 120, "unit": "mmol/L"}}
    dose = {"doseAndRate": [{"doseQuantity": {"value": 2.5, "unit": "mg"}}], "route": {"text": "oral"}}
    resources = [
        {"resourceType": "Observation", "id": "o"} | sodium,
        {"resourceType": "DiagnosticReport", "code": {"text": "Panel"}, "result": [{"reference": "Observation/o"}]},
        {
            "resourceType": "MedicationRequest",
            "status": "stopped",
            "medicationCodeableConcept": {"text": "Ramipril"},
            "dosageInstruction": [dose],
        },
        {
            "resourceType": "Condition",
            "code": {"text": "Gout"},
            "verificationStatus": {"coding": [{"code": "refuted"}]},
        },
        {"resourceType": "Condition", "subject": "not a reference", "code": {"text": "Flu"}},
    ]

    result = import_path(write_file("export.ndjson", resources))

    assert result.texts == [
        "Observation: Sodium\nValue: <120 mmol/L",
        "Diagnostic report: Panel\nResults: Sodium <120 mmol/L",
        "Medication request: Ramipril (stopped)\nDosage: 2.5 mg oral",
        "Condition: Gout\nVerification: refuted",
    ]
    assert "line 5: not a valid FHIR" in result.failed


def list_identifiers(identifiers):
    return {(identifier.kind, identifier.system, identifier.value) for identifier in identifiers}


def test_note_and_patient_carry_every_number_with_its_system(write_file, import_path):
    numbers = [
        {"type": {"text": "EPIC"}, "value": "E404"},
        {"type": {"text": "EPI"}, "system": "urn:oid:1.2", "value": "55501"},
        {"type": {"text": "MRN"}, "system": "urn:oid:1.3", "value": "77"},
        {"system": "https://example.org/PayerMemberId", "value": "family-1"},
    ]

    records = import_path(write_file("a.ndjson", [PATIENT | {"identifier": numbers}, build_note()])).records

    assert sorted(case.identity_only for case in records) == [False, True]
    for case in records:
        assert list_identifiers(case.patient_identifiers) == {
            ("other", "EPIC", "E404"),
            ("other", "urn:oid:1.2", "55501"),
            ("record-number", "urn:oid:1.3", "77"),
            ("internal", "fhir", "p1"),
        }


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ({"reference": "https://example.org/Patient/p1/_history/2"}, ("internal", "fhir", "p1")),
        ({"reference": "urn:uuid:p1"}, ("internal", "fhir", "p1")),
        ({"reference": "Group/p1"}, ("internal", "fhir", "Group/p1")),
        ({"reference": "Patient?identifier=urn%3Award%7C55501"}, ("other", "urn:ward", "55501")),
        ({"identifier": {"system": "urn:ward", "value": "55501"}}, ("other", "urn:ward", "55501")),
    ],
)
@pytest.mark.parametrize("status", ["current", "entered-in-error"])
def test_reference_identifies_an_absent_patient(write_file, import_path, subject, expected, status):
    [case] = import_path(write_file("a.ndjson", [build_note(subject=subject, status=status)])).records

    assert list_identifiers(case.patient_identifiers) == {expected}


def test_patient_file_alone_yields_its_merges(write_file, import_path):
    links = [{"type": name, "other": {"reference": f"Patient/{name}"}} for name in ("replaces", "seealso")]

    [identity] = import_path(write_file("Patient.ndjson", [PATIENT | {"link": links}])).records

    assert identity.identity_only
    assert list_identifiers(identity.merged_identifiers) == {("internal", "fhir", "replaces")}


def test_superseded_note_is_kept_only_as_the_sole_note_of_an_earlier_encounter(write_file, import_path):
    def build_encounter_note(name, status, encounter):
        context = {"encounter": [{"reference": f"Encounter/{encounter}"}]}
        return build_note(name, name.encode(), status=status, context=context)

    notes = [
        build_encounter_note("earlier", "superseded", 1),
        build_encounter_note("draft", "superseded", 2),
        build_encounter_note("final", "current", 2),
    ]
    path = write_file("a.ndjson", notes)

    assert import_path(path).texts == ["earlier", "", "final"]
    assert import_path(path, include={"superseded"}).texts == ["earlier", "draft", "final"]
    assert [case.deleted for case in import_path(write_file("b.ndjson", notes[:1])).records] == [True]


def build_label(code):
    return {"meta": {"security": [{"code": code}]}}


@pytest.mark.parametrize(
    "resources",
    [
        [build_note(securityLabel=[{"coding": [{"code": "V"}]}])],
        [build_note(**build_label("42CFRPart2"))],
        [build_note(), PATIENT | build_label("R")],
        [
            build_note(encounter={"reference": "Encounter/e"}),
            {"resourceType": "Encounter", "id": "e"} | build_label("R"),
        ],
        [json.loads(build_bundle(build_note())) | build_label("ETH")],
        [
            build_note() | {"content": [{"attachment": {"url": "Binary/b"}}]},
            {"resourceType": "Binary", "id": "b", "data": "Q291Z2gu"} | build_label("R"),
        ],
        [
            {"resourceType": "DiagnosticReport", "id": "d", "result": [{"reference": "Observation/o"}]},
            {"resourceType": "Observation", "id": "o", "valueString": "Cough."} | build_label("HIV"),
        ],
    ],
    ids=["securityLabel", "part 2", "patient", "encounter", "bundle", "binary", "result"],
)
def test_restricted_resource_is_withdrawn_unless_included(write_file, import_path, resources):
    path = write_file("a.ndjson", resources)

    excluded = import_path(path)

    assert {case.deleted for case in list_cases(excluded)} == {True}
    assert "--include restricted" in excluded.ignored
    assert "Cough." in "".join(import_path(path, include={"restricted"}).texts)


def test_test_patient_and_their_notes_change_nothing(write_file, import_path):
    resources = [PATIENT | build_label("HTEST"), build_note(), build_note("n2", status="entered-in-error")]

    result = import_path(write_file("a.ndjson", resources))

    assert not result.records
    assert "--include test" in result.ignored


def test_medication_without_a_code_is_named_by_the_references_display(write_file, import_path):
    request = {"medicationReference": {"reference": "Medication/m", "display": "Ramipril 5 mg"}}
    resources = [{"resourceType": "Medication", "id": "m"}, {"resourceType": "MedicationRequest"} | request]

    assert import_path(write_file("a.ndjson", resources)).texts == ["Medication request: Ramipril 5 mg"]
