import pytest

from fedbridge.errors import InputError
from fedbridge.protocol.access import ServiceAccess
from fedbridge.web.auth.key_store import ApiKeyStore

ACCESS = ServiceAccess(url="https://127.0.0.1:1")


def test_replacing_a_key_file_revokes_the_old_key(tmp_path):
    for key in ("a" * 32, "b" * 32):
        (tmp_path / "operator-key").write_text(key + "\n")
        store = ApiKeyStore(tmp_path / "home", credentials=tmp_path)
        store.write_access_file("operator", ACCESS)

    assert (store.get_role("a" * 32), store.get_role("b" * 32)) == (None, "operator")


def test_a_short_key_is_rejected(tmp_path):
    (tmp_path / "operator-key").write_text("changeme")

    with pytest.raises(InputError, match="too short"):
        ApiKeyStore(tmp_path / "home", credentials=tmp_path).write_access_file("operator", ACCESS)
