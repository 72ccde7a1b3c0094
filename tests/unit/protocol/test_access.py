import ssl

from fedbridge.protocol.access import ServiceAccess
from fedbridge.runtime import tls


def test_a_ca_bundle_is_trusted_in_addition_to_the_pinned_ca(tmp_path):
    pinned_ca, proxy_ca = (tls.create_authority()[tls.AUTHORITY_FILE].decode() for _ in range(2))
    (tmp_path / "ca.pem").write_text(f"# Autorit\u00e9 du proxy\r\n{proxy_ca}", "utf-8")

    access = ServiceAccess(url="https://127.0.0.1:1", authority=pinned_ca).add_ca_bundle(tmp_path / "ca.pem")

    trusted = access.create_ssl_context().get_ca_certs(binary_form=True)
    assert set(trusted) == {ssl.PEM_cert_to_DER_cert(pinned_ca), ssl.PEM_cert_to_DER_cert(proxy_ca)}
