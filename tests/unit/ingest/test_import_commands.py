import json
import subprocess
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from fastapi.testclient import TestClient
from support.demo_process import COMMAND, run_fedbridge
from typer.testing import CliRunner

from fedbridge.answering.citations import CitationBuilder
from fedbridge.answering.evidence import Statement
from fedbridge.cli import app, data
from fedbridge.ingest.notes import extract_example
from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.knowledge.service import create_api
from fedbridge.models.hub import DEFAULT_ENCODER
from fedbridge.node.app import create_node_app
from fedbridge.node.connection.membership import MEMBERSHIP_FILE, Membership
from fedbridge.node.node import Node
from fedbridge.node.settings import NodeSettings
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.knowledge import KnowledgeChanges
from fedbridge.records import Case, Document
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.chat.completions import _format_source

SAMPLE_DIRECTORY = Path(__file__).parents[4] / "shared" / "data"


@pytest.fixture
def knowledge_base(tmp_path):
    return KnowledgeBase(tmp_path / "knowledge", DEFAULT_ENCODER)


def test_dry_run_prints_deidentified_records_in_order_without_a_service(write_file):
    rows = [{"question": "Cough?", "answer": "Ann must rest."}, {"text": "HPI: Rash.\nPlan: Cream."}]
    stdin_text = write_file("cases", [row | {"mrn": "55501", "name": "Ann Lee"} for row in rows]).read_text()

    command = [*COMMAND, "cases", "import", "/dev/stdin", "--dry-run", "--json"]
    process = subprocess.run(command, input=stdin_text, capture_output=True, text=True, check=True)

    assert [json.loads(line) for line in process.stdout.splitlines()] == [
        rows[0] | {"answer": "[NAME] must rest."},
        rows[1],
    ]
    assert "2 trainable" in process.stderr


def test_partial_failure_exits_3_and_total_failure_exits_2_with_one_line(write_file, tmp_path):
    write_file("good.txt", "Cough.")
    invalid_path = write_file("bad.png", b"\x89PNG")

    partial_failure, total_failure = (
        run_fedbridge("cases", "import", path, "--dry-run", check=False) for path in (tmp_path, invalid_path)
    )

    assert (partial_failure.returncode, total_failure.returncode) == (3, 2)
    assert f"{invalid_path}: unknown format" in partial_failure.stderr
    assert total_failure.stderr.startswith(f"fedbridge: {invalid_path}: unknown format")
    assert total_failure.stderr.count("\n") == 1


def test_reimport_counts_changes_and_updates_the_document_list(write_file, knowledge_base, tmp_path, monkeypatch):
    keys = ApiKeyStore(tmp_path)
    client = ApiClient(ServiceAccess(url="http://127.0.0.1", key=keys.create_key("curator", "curator")))
    client._http = TestClient(create_api(knowledge_base, keys), headers=client._http.headers)
    monkeypatch.setattr(data, "connect_to_service", lambda *_: client)

    def run_command(*arguments):
        return json.loads(CliRunner().invoke(app, ["knowledge", *map(str, arguments), "--json"]).stdout)

    run_command("import", write_file("a.csv", "id,text\ngout,It hurts.\nflu,Rest.\nold,Leeches.\n"))
    table = "id,text,version,deleted\ngout,It hurts.,,\nflu,Drink.,2,\nold,,,yes\nnew,Wash.,,\nbad,,,\n"
    summary = run_command("import", write_file("a.csv", table))

    assert [remark["places"] for remark in summary.pop("remarks")] == [["line 6"]]
    assert summary == {"added": 1, "replaced": 1, "unchanged": 1, "removed": 1, "skipped": 1, "failed": 1}
    assert [(document["id"], document["version"]) for document in run_command("list")] == [
        ("flu", "2"),
        ("gout", ""),
        ("new", ""),
    ]


def test_corrected_case_table_is_previewed_and_replaces_its_earlier_version(write_file, tmp_path, monkeypatch):
    membership = Membership(name="north", server=ServiceAccess(url="https://127.0.0.1:1"))
    home = write_file(f"node/{MEMBERSHIP_FILE}", membership.model_dump_json()).parent
    keys = ApiKeyStore(home)
    client = ApiClient(ServiceAccess(url="http://127.0.0.1", key=keys.create_key("it", "administrator")))
    node_app = create_node_app(Node(NodeSettings(home=home), keys), MagicMock(urgent_help=""))
    client._http = TestClient(node_app, base_url=client.url, headers=client._http.headers)
    monkeypatch.setattr(data, "connect_to_service", lambda *_: client)

    def import_table(name, rows, *options):
        path = write_file(name, f"id,mrn,text\n{rows}")
        return CliRunner().invoke(
            app, ["cases", "import", str(path), "--source", "ward", *options], catch_exceptions=False
        )

    import_table("monday/notes.csv", "1,501,Take 400 mg daily.\n2,502,Rest for a week.\n")
    preview = import_table("tuesday/notes.csv", "1,501,Take 100 mg daily.\n", "--dry-run").stderr
    summary = json.loads(import_table("tuesday/notes.csv", "1,501,Take 100 mg daily.\n", "--json").stdout)

    assert f"Would be replaced: {tmp_path}/tuesday/notes.csv, line 2" in preview
    assert "0 added, 1 replaced, 0 unchanged, 1 removed" in preview
    assert "1 searchable, but not trainable" in preview
    assert (summary["added"], summary["replaced"], summary["removed"]) == (0, 1, 1)
    assert [case["note"] for case in json.loads(client.send("GET", "/v1/cases"))["entries"]] == ["Take 100 mg daily."]


def test_page_number_reaches_citation_through_replica_and_deletion_empties_replica(knowledge_base, tmp_path):
    replica = DocumentStore(tmp_path / "mirror.sqlite")

    def sync_replica():
        page = KnowledgeChanges.model_validate_json(knowledge_base.list_changes(since=0).encode())
        replica.apply_changes(page.changes, page.edition)
        return replica.get_passages(range(10))

    metadata = {"title": "Gout", "source": "WHO", "date": "2026", "version": "3"}
    knowledge_base.add_documents([Document(id="gout", text="Gout hurts. Rest helps.", pages=(0, 11), **metadata)])
    (citations := CitationBuilder(print)).format_quote(Statement("Rest helps.", sync_replica()[1]))
    knowledge_base.add_documents([Document(id="gout", deleted=True)])

    assert _format_source(citations.list_citations()[0]) == "[1] Gout, p. 2 - WHO, 2026, version 3"
    assert sync_replica() == []


@pytest.mark.skipif(not SAMPLE_DIRECTORY.exists(), reason="the public samples aren't in ../shared/data")
@pytest.mark.parametrize(
    ("directory", "min_trainable_fraction"),
    [("visits/aci-bench", 0.95), ("formats/ccda", 0.5), ("formats/fhir-bundle", 0), ("formats/hl7v2", 0)],
)
def test_public_samples_import_with_patient_identifiers(import_path, directory, min_trainable_fraction):
    result = import_path(SAMPLE_DIRECTORY / directory, Case, include={"restricted", "test"})

    cases = [case for case in result.records if not case.deleted and not case.identity_only]
    assert cases
    assert not result.failed
    assert sum(bool(extract_example(case)) for case in cases) >= min_trainable_fraction * len(cases)
    assert sum(len(case.identifiers) > 1 for case in cases) >= 0.8 * len(cases)
