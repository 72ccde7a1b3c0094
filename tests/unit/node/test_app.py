"""A composed node behind its HTTP API, with no server and no background task."""

from unittest.mock import MagicMock

import pytest
from fastapi.testclient import TestClient

from fedbridge.node.app import create_node_app
from fedbridge.node.connection.membership import MEMBERSHIP_FILE, Membership
from fedbridge.node.node import Node
from fedbridge.node.settings import NodeSettings
from fedbridge.protocol.access import ServiceAccess
from fedbridge.web.auth.key_store import ApiKeyStore

ADMIN_KEY, CLINICIAN_KEY = "the administrator's key", "the clinician's key"


@pytest.fixture
def node(tmp_path):
    membership = Membership(name="north", server=ServiceAccess(url="https://127.0.0.1:1"))
    (tmp_path / MEMBERSHIP_FILE).write_text(membership.model_dump_json())
    keys = ApiKeyStore(tmp_path)
    keys.create_key("it", "administrator", ADMIN_KEY)
    keys.create_key("dr", "clinician", CLINICIAN_KEY)
    return Node(NodeSettings(home=tmp_path), keys)


def create_client(node, key):
    app = create_node_app(node, MagicMock(urgent_help=""))
    return TestClient(app, base_url="http://127.0.0.1", headers={"Authorization": f"Bearer {key}"})


def test_erasure_deletes_imported_cases_and_counts_unknown_ids(node):
    admin = create_client(node, ADMIN_KEY)
    records = [{"id": name, "patient_id": name, "question": "Why?", "answer": "Rest."} for name in ("a", "b", "c")]
    assert admin.post("/v1/cases", json={"records": records}).json()["added"] == 3

    report = admin.post("/v1/erasures", json={"patients": ["a", "unknown"], "cases": ["b", "missing"]}).json()

    assert (report["patients"], report["cases"], report["unknown"]) == (2, 2, 2)
    assert admin.get("/v1/overview").json()["cases"] == 1


@pytest.mark.parametrize("path", ["/v1/overview", "/v1/cases", "/v1/reports", "/v1/ledger", "/v1/comparison"])
def test_admin_routes_reject_a_clinician(node, path):
    assert create_client(node, ADMIN_KEY).get(path).status_code == 200
    assert create_client(node, CLINICIAN_KEY).get(path).status_code == 403


def test_ambiguous_erasure_is_previewed_logged_and_refused_until_a_candidate_is_chosen(node):
    admin = create_client(node, ADMIN_KEY)
    records = [
        {"text": f"Seen on ward {n}.", "patient_identifiers": [{"value": "77", "system": f"1.{n}"}]} for n in "12"
    ]
    admin.post("/v1/cases", json={"records": records})

    assert admin.post("/v1/erasures", json={"patients": ["77"]}).status_code == 409
    (match,) = admin.post("/v1/erasures/preview", json={"patients": ["77"]}).json()["matches"]
    assert [entry.how for entry in node.access_log.list_entries(0)] == ["erasure"] * 2
    request = {"patients": ["77", "78"], "pseudonyms": [match["candidates"][0]["pseudonym"]]}
    report = admin.post("/v1/erasures", json=request).json()

    assert (report["cases"], report["unmatched"]) == (1, ["78"])
    assert admin.post("/v1/cases/changes", json={"records": records}).json()["erased"] == 1


def test_withheld_cases_reach_neither_the_audit_nor_an_erasure_preview(node):
    admin = create_client(node, ADMIN_KEY)
    admin.post("/v1/cases", json={"records": [{"patient_id": "77", "text": "A vorpal cough."}]})
    node.approvals.update_approvals(restored=True)

    assert "withheld" in admin.post("/v1/audit?examples=1&epochs=1").text
    preview = admin.post("/v1/erasures/preview", json={"patients": ["77"]})
    assert preview.json()["matches"][0]["candidates"][0]["cases"] == 1
    assert "vorpal" not in preview.text
