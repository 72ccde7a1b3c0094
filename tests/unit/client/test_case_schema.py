"""A case store and an erasure list in 0.1.0's formats, which these tests write independently, keep working."""

import hashlib
import hmac
import json
import sqlite3
from contextlib import closing

import pytest

from fedbridge.client.case_schema import MIGRATIONS
from fedbridge.client.case_store import CaseStore
from fedbridge.client.erasure_planner import ErasurePlanner
from fedbridge.protocol.node_admin import ErasureRequest
from fedbridge.records import Case

SECRET = b"secret"
# The stored id, the patient's key, the split and the text.
STORED = [
    ("a", "patient:7700123", "train", "first"),
    ("a\npatient:42", "patient:42", "test", "colliding"),
    ("b", "patient:p9", "validation", "by resource id"),
    ("c", "record:c", "train", "unidentified"),
]
NORTH = {"value": "7700123", "system": "urn:oid:1.2.3"}


def compute_digest(text):
    return hmac.new(SECRET, text.encode(), hashlib.sha256).hexdigest()[:32]


def create_resource_id(value):
    return {"value": value, "system": "fhir", "kind": "internal"}


def write_old_home(home, erased_patients, erased_ids):
    with closing(sqlite3.connect(home / "cases.sqlite")) as database, database:
        database.executescript(f"{MIGRATIONS[0]}; PRAGMA user_version = 1")
        for record_id, patient, split, text in STORED:
            original = compute_digest(json.dumps([patient * patient.startswith("patient"), "", "", text]))
            database.execute("INSERT INTO patients VALUES (?, ?)", (compute_digest(patient), split))
            row = (compute_digest(f"case:{record_id}"), original, compute_digest(patient), text)
            database.execute("INSERT INTO cases VALUES (NULL, ?, ?, '', ?, '', '', ?, NULL)", row)
        database.execute("INSERT INTO namesakes VALUES (?)", (compute_digest("case:a\npatient:42"),))
    erased = {
        "format": 1,
        "patients": [compute_digest(f"patient:{number}") for number in erased_patients],
        "records": [compute_digest(f"case:{record_id}") for record_id in erased_ids],
    }
    (home / "erased.json").write_text(json.dumps(erased))


@pytest.fixture
def cases(tmp_path):
    write_old_home(tmp_path, ["5500123", "e55"], ["gone"])
    return CaseStore(tmp_path, SECRET, None)


def list_rows(cases):
    return [(case.id, case.patient, case.split, case.note) for case in cases.list_cases(0, 99)]


def test_reimport_keeps_ids_pseudonyms_and_splits(cases):
    expected = [(compute_digest(f"case:{id}"), compute_digest(key), split, text) for id, key, split, text in STORED]
    assert list_rows(cases) == expected

    counts = cases.add_cases(
        [
            Case(id="a", text="first", patient_identifiers=[create_resource_id("p1")]),
            Case(id="new", alias_ids=["a"], text="first", patient_identifiers=[NORTH, create_resource_id("p1")]),
            Case(id="a", text="colliding", patient_id="0042"),
            Case(id="b", text="by resource id", patient_identifiers=[{"value": "8"}, create_resource_id("p9")]),
            Case(id="c", text="unidentified", source="ward"),
        ]
    )

    assert (counts.unchanged, list_rows(cases)) == (5, expected)


def test_amendments_and_withdrawals_find_migrated_cases(cases):
    counts = cases.add_cases(
        [
            Case(id="a", patient_id="43", deleted=True),
            Case(id="a", patient_id="42", deleted=True),
            Case(id="a", text="amended", patient_identifiers=[NORTH], source="ward"),
            Case(id="b", deleted=True),
        ]
    )

    assert (counts.removed, counts.replaced) == (2, 1)
    assert [row[1:] for row in list_rows(cases)] == [
        (compute_digest("record:c"), "train", "unidentified"),
        (compute_digest("patient:7700123"), "train", "amended"),
    ]


def test_erasure_finds_migrated_patients_under_their_old_pseudonyms(cases):
    plan = ErasurePlanner(cases).plan_erasure(ErasureRequest(patients=["007700123"], cases=["c"]))

    assert plan.patients == {compute_digest("patient:7700123"), compute_digest("record:c")}


@pytest.mark.parametrize(
    "fields",
    [
        {"patient_id": "05500123"},
        {"patient_identifiers": [{"value": "5500123", "system": "NORTH"}]},
        {"patient_identifiers": [{"value": "9"}, {"value": "E55", "system": "EPIC", "kind": "other"}]},
        {"id": "gone", "patient_identifiers": [create_resource_id("p5")]},
        {"alias_ids": ["gone"]},
    ],
)
def test_old_erasures_still_block(cases, fields):
    assert cases.add_cases([Case(text="new", **fields)]).erased == 1


def test_old_erasures_apply_to_a_restored_old_store(tmp_path):
    write_old_home(tmp_path, ["42"], ["c"])

    assert CaseStore(tmp_path, SECRET, None).find_erased_patients() == set(
        map(compute_digest, ["patient:42", "record:c"])
    )
