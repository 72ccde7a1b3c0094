from fedbridge.deployment.credentials import ensure_consortium_credentials
from fedbridge.deployment.secret_stores import DirectorySecretStore


def test_a_service_gets_only_the_keys_that_it_uses_and_a_rerun_keeps_them(tmp_path):
    server, knowledge = ensure_consortium_credentials(DirectorySecretStore(tmp_path), "")
    gateway_bytes = b"".join(path.read_bytes() for path in (tmp_path / "gateway" / "credentials").iterdir())

    assert server.files["gateway-key"] in gateway_bytes
    assert server.files["operator-key"] not in gateway_bytes
    assert knowledge.files["curator-key"] not in b"".join(server.files.values())
    assert ensure_consortium_credentials(DirectorySecretStore(tmp_path), "") == (server, knowledge)
