"""Damaged files in a node's home, as the service and `node doctor` report them."""

import json
import shutil

import pytest
from support.damage import empty_file, truncate_file, zero_file
from support.hospital_data import FakeReleaseServer
from support.search_indexes import create_indexes, create_knowledge_base, sync_indexes
from typer import Exit

from fedbridge import services
from fedbridge.cli.node import run_diagnostics
from fedbridge.client.case_store import CaseStore
from fedbridge.client.release_cache import ReleaseCache
from fedbridge.client.secret import load_secret
from fedbridge.errors import FedBridgeError
from fedbridge.node import service
from fedbridge.node.admin.diagnostics import NodeDiagnostics
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.connection.membership import MEMBERSHIP_FILE, Membership, ensure_key_file
from fedbridge.protocol.access import ServiceAccess
from fedbridge.records import Document

STATE_FILES = ["cases.sqlite", "membership.json", "switches.json", "hospital.secret", "hospital.key"]
DERIVED_FILES = ["releases/*/global/*.safetensors", "search/knowledge.sqlite", "search/knowledge-index/**/*.mmap"]


@pytest.fixture(scope="module")
def knowledge(tmp_path_factory):
    return create_knowledge_base(tmp_path_factory.mktemp("knowledge"), Document(id="gout", text="Gout hurts."))


@pytest.fixture
def home(tmp_path, knowledge):
    membership = Membership(name="north", server=ServiceAccess(url="https://127.0.0.1:1"))
    (tmp_path / MEMBERSHIP_FILE).write_text(membership.model_dump_json())
    ensure_key_file(tmp_path)
    ApprovalStore(tmp_path).update_approvals(training=True)
    server, cases = FakeReleaseServer(), CaseStore(tmp_path, load_secret(tmp_path), None)
    ReleaseCache(tmp_path, server.fetch_blob).fetch_release(server.publish_release(None))
    sync_indexes(create_indexes(tmp_path, cases), knowledge)._mirror.database.close()
    cases.database.close()
    return tmp_path


def run_file_check(home, capsys, monkeypatch):
    """Return the result of `node doctor`'s check of the files, with the checks that need a server stubbed."""
    for name in ("reachability", "tls_inspection", "clock", "model", "gpu"):
        monkeypatch.setattr(NodeDiagnostics, f"_check_{name}", lambda _: "")
    with pytest.raises(Exit):
        run_diagnostics(home, as_json=True)
    return next(check for check in json.loads(capsys.readouterr().out)["checks"] if check["check"] == "files")


def test_doctor_names_every_damaged_file_and_no_intact_one(home, capsys, monkeypatch):
    assert run_file_check(home, capsys, monkeypatch)["ok"]
    for path in (paths := [next(home.glob(pattern)) for pattern in STATE_FILES + DERIVED_FILES]):
        truncate_file(path)

    check = run_file_check(home, capsys, monkeypatch)

    assert not check["ok"]
    assert [path for path in paths if str(path) not in check["detail"]] == []


@pytest.mark.parametrize("damage_file", [truncate_file, empty_file, zero_file])
def test_node_does_not_start_with_a_damaged_state_file(home, tmp_path_factory, monkeypatch, damage_file):
    monkeypatch.setattr(service, "open_host", None)  # Starting would raise a TypeError.
    monkeypatch.setattr(services, "start_periodic_task", lambda *_, **__: None)
    for name in STATE_FILES:
        intact_copy = shutil.copy(path := home / name, tmp_path_factory.mktemp("copy"))
        damage_file(path)

        with pytest.raises(FedBridgeError, match=f"{path} is damaged; restore"):
            services.run_service("node", home)
        shutil.copy(intact_copy, path)


def test_damaged_mirror_is_downloaded_again(home, knowledge, caplog):
    truncate_file(path := home / "search" / "knowledge.sqlite")

    indexes = sync_indexes(create_indexes(home, CaseStore(home, load_secret(home), None)), knowledge)

    assert [passage.document_id for passage in indexes.context.knowledge.search_bm25("gout", 5)] == ["gout"]
    assert f"{path} is damaged" in caplog.text
