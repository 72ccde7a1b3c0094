"""What an import adds, replaces and removes, through the command, the console's routes and a mirror."""

import io
import json
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from fedbridge.cli import app, data
from fedbridge.errors import InvalidRequestError
from fedbridge.knowledge.backup import LAYOUT
from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.knowledge.service import create_api
from fedbridge.models.hub import DEFAULT_ENCODER
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.uploads import UploadedFile, UploadRequest
from fedbridge.records import Document
from fedbridge.retrieval import document_store
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.runtime.backup import restore_backup, write_backup
from fedbridge.web.auth.key_store import ApiKeyStore

PASSPHRASE = "a long enough passphrase"
ORIGINAL_TABLE = "title,text\nAspirin,Take 400 mg.\nFlu,Rest.\n"
CORRECTED_TABLE = ORIGINAL_TABLE.replace("400", "100")


@pytest.fixture
def knowledge_base(tmp_path):
    return KnowledgeBase(tmp_path / "home", DEFAULT_ENCODER)


@pytest.fixture
def client(knowledge_base, tmp_path):
    keys = ApiKeyStore(tmp_path)
    client = ApiClient(ServiceAccess(url="http://127.0.0.1", key=keys.create_key("curator", "curator")))
    client._http = TestClient(create_api(knowledge_base, keys), headers=client._http.headers)
    return client


@pytest.fixture
def import_table(client, tmp_path, monkeypatch):
    """Return a function that writes a file, imports it with the command, and returns the command's result."""
    monkeypatch.setattr(data, "connect_to_service", lambda *_: client)

    def run_import(name, content, *options):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(content)
        return CliRunner().invoke(app, ["knowledge", "import", str(path), *options], catch_exceptions=False)

    return run_import


def list_texts(knowledge_base):
    return sorted(passage.text for change in knowledge_base.list_changes(0).changes for passage in change.passages)


def downgrade_to_first_schema(path):
    """Rewrite the database at `path` with only the tables and columns of schema version 1."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as old, closing(sqlite3.connect(path)) as current:
        old.executescript(f"{document_store._SCHEMA}; PRAGMA user_version = 1")
        for table in ("edition", "documents", "passages"):
            columns = [row[1] for row in old.execute(f"PRAGMA table_info({table})")]
            rows = current.execute(f"SELECT {', '.join(columns)} FROM {table}")
            old.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        old.backup(current)


def test_corrected_file_replaces_its_earlier_version_and_no_other_file(import_table, knowledge_base):
    import_table("monday/doses.csv", ORIGINAL_TABLE, "--source", "WHO")
    import_table("monday/other.csv", "title,text\nGout,It hurts.\n", "--source", "WHO")

    result = import_table("tuesday/doses.csv", CORRECTED_TABLE, "--source", "WHO")

    assert list_texts(knowledge_base) == ["It hurts.", "Rest.", "Take 100 mg."]
    assert '"Aspirin" from WHO' in result.stderr


def test_dry_run_lists_the_changes_and_stores_nothing(import_table, knowledge_base):
    import_table("a.csv", "id,title,text\na,Gout,It hurts.\nb,Flu,Rest.\nc,Old,Leeches.\n", "--source", "WHO")
    table = "id,title,text\na,Gout,It hurts.\nb,Influenza,Drink.\nd,New,Wash.\n"

    result = import_table("a.csv", table, "--source", "WHO", "--dry-run")

    assert result.stderr.splitlines()[:3] == [
        'Would be replaced: b "Influenza" from WHO, formerly "Flu"',
        'Would be added: d "New" from WHO',
        'Would be removed: c "Old" from WHO',
    ]
    assert list_texts(knowledge_base) == ["It hurts.", "Leeches.", "Rest."]


def test_console_preview_equals_the_import(client, import_table, knowledge_base):
    import_table("doses.csv", ORIGINAL_TABLE, "--source", "WHO")
    upload = UploadRequest(files=[UploadedFile(name="doses.csv", content=CORRECTED_TABLE.encode())], source="WHO")
    parsed = json.loads(client.send("POST", "/v1/documents/read", upload.encode()))
    request = json.dumps({"records": parsed["records"], "files": parsed["document_files"]}).encode()

    preview, result = (client.send("POST", route, request) for route in ("/v1/documents/changes", "/v1/documents"))

    assert preview == result
    assert list_texts(knowledge_base) == ["Rest.", "Take 100 mg."]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("id,text\nb,Drink.\nbad,\n", ()),
        ("id,text,deleted\nb,Drink.,\nunknown,,yes\n", ()),
        ("id,text\nb,Drink.\n", ("--keep-missing",)),
    ],
    ids=["failed row", "list of changes", "keep missing"],
)
def test_partial_file_removes_nothing_by_absence(import_table, knowledge_base, table, options):
    import_table("a.csv", "id,text\na,It hurts.\nb,Rest.\n")
    import_table("a.csv", table, *options)

    assert list_texts(knowledge_base) == ["Drink.", "It hurts."]


def test_document_stays_until_no_file_has_it(import_table, knowledge_base):
    for name in ("a.csv", "b.csv"):
        import_table(name, "text\nShared.\n")

    import_table("a.csv", "text\nFirst.\n")
    assert list_texts(knowledge_base) == ["First.", "Shared."]
    import_table("b.csv", "text\nSecond.\n")
    assert list_texts(knowledge_base) == ["First.", "Second."]


@pytest.mark.parametrize("options", [[("--source", "WHO"), ("--source", "NICE")], [(), ()]], ids=["named", "unnamed"])
def test_equal_ids_of_two_sources_are_separate_and_both_cited(import_table, knowledge_base, tmp_path, options):
    import_table("a.csv", "id,text\n1,First.\n2,Second.\n", *options[0])
    import_table("b.csv", "id,text\n1,Third.\n2,Fourth.\n", *options[1])
    import_table("b.csv", "id,text,deleted\n1,Corrected.,\n2,,yes\n", *options[1])
    import_table("b.csv", "id,text,deleted\n2,,yes\n", *options[1])

    page = knowledge_base.list_changes(0)
    (mirror := DocumentStore(tmp_path / "mirror.sqlite")).apply_changes(page.changes, page.edition)

    assert [(passage.document_id, passage.text) for passage in mirror.get_passages(range(9))] == [
        ("1", "First."),
        ("2", "Second."),
        ("1", "Corrected."),
    ]
    assert len({change.id for change in page.changes}) == len(page.changes)  # Older mirrors have only this key.


def test_withdrawal_of_a_shared_id_needs_its_source(knowledge_base):
    knowledge_base.add_documents([Document(id="gout", source=source, text=f"{source}.") for source in ("WHO", "NICE")])

    assert knowledge_base.add_documents([Document(id="gout", deleted=True)]).ambiguous == 1
    with pytest.raises(InvalidRequestError, match="--source"):
        knowledge_base.remove_document("gout")
    knowledge_base.remove_document("gout", "NICE")

    assert list_texts(knowledge_base) == ["WHO."]


def test_pubmed_deletion_applies_whatever_its_source(knowledge_base):
    knowledge_base.add_documents([Document(id="pmid:7", source="The Lancet", text="Retracted.")])

    assert knowledge_base.add_documents([Document(id="pmid:7", source="NLM", deleted=True)]).removed == 1


def test_withdrawals_survive_repeated_restores_unless_imported_again(knowledge_base, tmp_path):
    home, documents = tmp_path / "home", [Document(id=name, source="WHO", text=f"{name}.") for name in "abc"]
    knowledge_base.add_documents(documents)
    write_backup(LAYOUT, home, PASSPHRASE, backup := io.BytesIO())
    knowledge_base.remove_document("a")
    knowledge_base.remove_document("b")
    knowledge_base.add_documents([documents[1], Document(id="a", source="NICE", text="Unrelated.")])
    knowledge_base._store.database.close()

    for _ in range(2):
        restore_backup(LAYOUT, home, PASSPHRASE, io.BytesIO(backup.getvalue()), replace=True)

    assert list_texts(KnowledgeBase(home, DEFAULT_ENCODER)) == ["b.", "c."]


def test_first_schema_migrates_and_its_rows_are_replaced(import_table, knowledge_base, tmp_path):
    import_table("doses.csv", ORIGINAL_TABLE, "--source", "WHO")
    knowledge_base.add_documents([Document(id="old", text="Leeches."), Document(id="old", deleted=True)])
    changes = knowledge_base.list_changes(0)
    knowledge_base._store.database.close()
    downgrade_to_first_schema(tmp_path / "home" / "knowledge.sqlite")

    knowledge_base.__init__(tmp_path / "home", DEFAULT_ENCODER)  # The API holds this instance.

    assert knowledge_base.list_changes(0) == changes
    assert knowledge_base._catalog.list_withdrawals() == [("old", None)]
    assert "1 replaced, 1 unchanged" in import_table("doses.csv", CORRECTED_TABLE, "--source", "WHO").stdout
    assert list_texts(knowledge_base) == ["Rest.", "Take 100 mg."]
