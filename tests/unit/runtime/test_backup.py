import io
import os
import stat
from typing import NamedTuple

import pytest
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from support.damage import truncate_file
from support.demo_process import run_fedbridge
from support.search_indexes import create_knowledge_base

from fedbridge import __version__
from fedbridge.cli.backups import create_commands
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.errors import DamagedFileError, InputError
from fedbridge.protocol.access import ServiceAccess, get_access_path, get_key_file_name
from fedbridge.protocol.sign_in import Principal
from fedbridge.records import Document
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.runtime import backup as backup_module
from fedbridge.runtime.backup import restore_backup, write_backup
from fedbridge.runtime.files import lock_home
from fedbridge.runtime.version_stamp import VERSION_FILE
from fedbridge.server.backup import LAYOUT
from fedbridge.server.member_store import MemberStore
from fedbridge.web.auth.key_store import ApiKeyStore

PASSPHRASE = "correct horse battery"


class ServerBackup(NamedTuple):
    content: bytes
    release_id: str
    blob_digest: str
    session_token: str


@pytest.fixture(scope="module")
def server_backup(tmp_path_factory, tiny_llama):
    """The backup of a home whose databases are open, with changes still in their write-ahead logs."""
    home, backup = tmp_path_factory.mktemp("server"), io.BytesIO()
    members, releases = MemberStore(home), ReleaseStore(home, str(tiny_llama))
    members.create_invitation("north", hours=1)
    members.create_invitation("south", hours=1)
    keys = ApiKeyStore(home)
    for name in ("portal", "leaver"):
        keys.create_key(name, "patient", f"{name}'s key")
    token = keys.sessions.create_session(Principal(name="someone (SSO)", role="operator")).token
    blob_digest = releases.store_blob(b"an adapter" * 200_000)
    write_backup(LAYOUT, home, PASSPHRASE, backup)
    return ServerBackup(backup.getvalue(), releases.current_id, blob_digest, token)


def test_backup_of_a_running_server_is_encrypted_and_restores_completely(server_backup, tmp_path, tiny_llama):
    backup = server_backup.content

    restore_backup(LAYOUT, tmp_path, PASSPHRASE, io.BytesIO(backup), replace=False, revoked=[])

    assert b"an adapter" not in backup and b"north" not in backup
    assert (releases := ReleaseStore(tmp_path, str(tiny_llama))).current_id == server_backup.release_id
    assert releases.get_blob_path(server_backup.blob_digest).read_bytes() == b"an adapter" * 200_000
    assert MemberStore(tmp_path).revoke_member("north") is False  # This raises for a name with no invitation.


def test_restore_requires_the_revoked_names_and_applies_them(server_backup, tmp_path):
    backup, token = server_backup.content, server_backup.session_token

    def restore_with_revoked(revoked):
        restore_backup(LAYOUT, tmp_path, PASSPHRASE, io.BytesIO(backup), False, revoked)

    with pytest.raises(InputError, match="would let in leaver, north, portal, south; name each"):
        restore_with_revoked(None)
    with pytest.raises(InputError, match="no key or hospital named suoth"):
        restore_with_revoked(["suoth"])
    restore_with_revoked(["leaver", "south"])

    roles = [ApiKeyStore(tmp_path).get_role(key) for key in ("portal's key", "leaver's key", token)]
    assert roles == ["patient", None, None]
    assert [invitation.name for invitation in MemberStore(tmp_path).list_invitations()] == ["north"]


@pytest.mark.parametrize(
    ("passphrase", "corrupt_backup", "replace", "expected_message"),
    [
        ("another passphrase", lambda backup: backup, True, "passphrase is wrong"),
        (PASSPHRASE, lambda backup: backup[:-1], True, "truncated"),
        (PASSPHRASE, lambda backup: backup[:30], True, "truncated"),
        (PASSPHRASE, lambda backup: backup[:999] + bytes([backup[999] ^ 1]) + backup[1000:], True, "damaged"),
        (PASSPHRASE, lambda backup: backup.replace(b"server", b"node", 1), True, "not a backup of a server"),
        (PASSPHRASE, lambda backup: backup, False, "--replace"),
    ],
)
def test_rejected_restore_changes_nothing(
    server_backup, tmp_path, passphrase, corrupt_backup, replace, expected_message
):
    (tmp_path / "members.sqlite").write_text("current state")

    with pytest.raises(InputError, match=expected_message):
        restore_backup(LAYOUT, tmp_path, passphrase, io.BytesIO(corrupt_backup(server_backup.content)), replace)
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.name != "lock"} == {
        "members.sqlite": "current state"
    }


def test_restored_knowledge_base_keeps_its_documents_under_a_new_origin(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDBRIDGE_PASSPHRASE", PASSPHRASE)
    original = create_knowledge_base(tmp_path / "old", Document(id="gout", text="Gout hurts."))

    run_fedbridge("knowledge", "backup", "--out", tmp_path / "backup", "--home", tmp_path / "old")
    run_fedbridge("knowledge", "restore", tmp_path / "backup", "--home", tmp_path / "new")

    restored = DocumentStore(tmp_path / "new" / "knowledge.sqlite")
    assert restored.list_changes(0, 9) == original.list_changes(0).changes
    assert restored.get_version().origin != original.version.origin


def test_home_and_backup_from_a_newer_version_are_refused_by_name(tmp_path):
    newer_home, empty_home, backup = tmp_path / "newer", tmp_path / "empty", io.BytesIO()
    with lock_home(newer_home, "server"):
        MemberStore(newer_home).create_invitation("north", hours=1)
    assert (newer_home / VERSION_FILE).read_text() == __version__
    (newer_home / VERSION_FILE).write_text("0.100.0")
    write_backup(LAYOUT, newer_home, PASSPHRASE, backup)
    expected = f"written by FedBridge 0.100.0, and this is {__version__}"

    with pytest.raises(InputError, match=expected), lock_home(newer_home, "server"):
        pass
    with pytest.raises(InputError, match=expected):
        restore_backup(LAYOUT, empty_home, PASSPHRASE, io.BytesIO(backup.getvalue()), replace=False, revoked=[])

    assert (newer_home / VERSION_FILE).read_text() == "0.100.0"
    assert not (empty_home / "members.sqlite").exists()


@pytest.fixture
def fast_key_derivation(monkeypatch):
    monkeypatch.setattr(backup_module, "Scrypt", lambda salt, **options: Scrypt(salt, **options | {"n": 2}))


def start_key_store(home, credentials=None):
    """Write the operator's access file as a starting server does, and return its key."""
    keys = ApiKeyStore(home, credentials)
    for role in ("monitor", "operator"):
        keys.write_access_file(role, ServiceAccess(url="https://127.0.0.1:1"))
    keys.close()
    return ServiceAccess.from_file(get_access_path(home, "operator")).key


def create_backup(home):
    MemberStore(home).close()
    write_backup(LAYOUT, home, PASSPHRASE, backup := io.BytesIO())
    return backup.getvalue()


@pytest.mark.parametrize("directory_name", ["credentials", "private/keys"])
@pytest.mark.usefixtures("fast_key_derivation")
def test_backup_omits_credentials_and_a_restore_keeps_the_current_ones(tmp_path, directory_name):
    home, new_home, old_key, new_key = tmp_path / "old", tmp_path / "new", "a" * 30, "b" * 30
    (credentials := home / directory_name).mkdir(parents=True)
    (key_path := credentials / get_key_file_name("operator")).write_text(old_key)
    if directory_name != "credentials":
        (home / "config.toml").write_text(f'credentials = "{credentials}"')
    start_key_store(home, credentials)
    backup = create_backup(home)
    key_path.write_text(new_key)

    for target in (home, new_home):
        restore_backup(LAYOUT, target, PASSPHRASE, io.BytesIO(backup), replace=True, revoked=[])

    assert start_key_store(home, credentials) == new_key
    assert not any(old_key.encode() in path.read_bytes() for path in new_home.rglob("*") if path.is_file())
    assert start_key_store(new_home) != old_key and ApiKeyStore(new_home).get_role(old_key) is None


@pytest.mark.usefixtures("fast_key_derivation")
def test_credentials_in_a_backup_from_0_1_0_are_not_restored(tmp_path, monkeypatch):
    for name in ("old", "new"):
        (tmp_path / name / "credentials").mkdir(parents=True)
        (tmp_path / name / "credentials" / "operator-key").write_text(name)
    with monkeypatch.context() as patch:
        patch.setattr(backup_module, "_find_credential_directories", lambda _: [])
        backup = create_backup(tmp_path / "old")

    restore_backup(LAYOUT, tmp_path / "new", PASSPHRASE, io.BytesIO(backup), replace=False, revoked=[])

    assert (tmp_path / "new" / "credentials" / "operator-key").read_text() == "new"


@pytest.mark.usefixtures("fast_key_derivation")
def test_restore_into_the_same_home_does_not_enable_a_rotated_key(tmp_path):
    old_key = start_key_store(tmp_path)
    (keys := ApiKeyStore(tmp_path)).create_key("leaver", "patient", "leaver's key")
    backup = create_backup(tmp_path)
    keys.revoke_key("operator")
    keys.close()
    new_key = start_key_store(tmp_path)

    restore_backup(LAYOUT, tmp_path, PASSPHRASE, io.BytesIO(backup), replace=True, revoked=["leaver"])

    assert start_key_store(tmp_path) == new_key
    roles = [ApiKeyStore(tmp_path).get_role(key) for key in (old_key, new_key, "leaver's key")]
    assert roles == [None, "operator", None]


@pytest.mark.usefixtures("fast_key_derivation")
def test_damaged_database_is_never_backed_up_and_a_restore_replaces_it(tmp_path):
    key, backup = start_key_store(tmp_path), create_backup(tmp_path)
    truncate_file(tmp_path / "keys.sqlite")

    with pytest.raises(DamagedFileError, match=r"keys\.sqlite is damaged"):
        create_backup(tmp_path)
    restore_backup(LAYOUT, tmp_path, PASSPHRASE, io.BytesIO(backup), replace=True, revoked=[])

    assert ApiKeyStore(tmp_path).get_role(key) == "operator"


@pytest.mark.usefixtures("fast_key_derivation")
def test_backup_file_and_its_directory_entry_are_synced(tmp_path, monkeypatch):
    MemberStore(tmp_path / "home").close()
    output_path, synced = tmp_path / "backup", []
    monkeypatch.setenv("FEDBRIDGE_PASSPHRASE", PASSPHRASE)
    monkeypatch.setattr(os, "umask", lambda _: 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor), output_path.exists())))

    create_commands("server")["backup"](output_path, tmp_path / "home")

    assert any(status.st_size == output_path.stat().st_size for status, _ in synced if stat.S_ISREG(status.st_mode))
    assert any(os.path.samestat(status, tmp_path.stat()) and was_renamed for status, was_renamed in synced)
