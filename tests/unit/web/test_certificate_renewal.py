import ssl
from contextlib import suppress

from cryptography import x509

from fedbridge.runtime import tls
from fedbridge.server.settings import ServerSettings
from fedbridge.web.server import ServiceHost


def get_validity_days(server_context, authority):
    """Do an in-memory handshake with `server_context`, and return the validity period of its certificate."""
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = ssl.create_default_context(cadata=authority).wrap_bio(to_client, to_server, server_hostname="localhost")
    for peer in (client, server_context.wrap_bio(to_server, to_client, server_side=True), client):
        with suppress(ssl.SSLWantReadError):
            peer.do_handshake()
    leaf = x509.load_der_x509_certificate(client.getpeercert(binary_form=True))
    return (leaf.not_valid_after_utc - leaf.not_valid_before_utc).days


def test_expiring_certificate_is_renewed_in_the_live_context(tmp_path, monkeypatch):
    settings = ServerSettings(home=tmp_path, knowledge_access=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(tls, "_VALIDITY_DAYS", 2)
        certificate = tls.issue_certificate(tmp_path / "tls", settings.hostnames)
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(certificate.chain, certificate.key)
    assert get_validity_days(server_context, certificate.authority) == 2

    ServiceHost(settings, None, certificate, None).reload_certificate(server_context)

    assert get_validity_days(server_context, certificate.authority) == 90
