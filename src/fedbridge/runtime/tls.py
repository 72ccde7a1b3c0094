"""A service's own certificate authority (CA). Clients pin the CA, so its certificates can be reissued at any time."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedbridge.errors import InputError
from fedbridge.runtime.files import read_or_create, write_atomically

AUTHORITY_FILE = "authority.pem"
AUTHORITY_KEY_FILE = "authority.key"

_VALIDITY_DAYS = 90
_AUTHORITY_VALIDITY_DAYS = 20 * 365
_AUTHORITY_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "FedBridge authority")])
_SERVICE_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "FedBridge service")])


@dataclass(frozen=True)
class Certificate:
    """The PEM files with which a service serves TLS."""

    chain: Path
    key: Path
    authority: str | None = None
    """The CA that clients must trust, as PEM, or None if they already trust the issuer."""


def create_authority() -> dict[str, bytes]:
    """Return a new CA's key and certificate, by file name."""
    key = generate_private_key()
    return {AUTHORITY_KEY_FILE: key, AUTHORITY_FILE: _create_authority_certificate(load_private_key(key))}


def issue_certificate(
    directory: Path, hostnames: Iterable[str], authority_directory: Path | None = None
) -> Certificate:
    """Write a new server certificate, and return its files.

    Args:
        directory: Where the certificate and its key are written.
        hostnames: The DNS names and IP addresses that the certificate covers.
        authority_directory: Holds the signing CA. By default, a CA is created in `directory` on first use.

    Raises:
        InputError: `authority_directory` lacks the CA's key or certificate.
    """
    authority_key_path = (authority_directory or directory) / AUTHORITY_KEY_FILE
    authority_path = (authority_directory or directory) / AUTHORITY_FILE
    if authority_directory and not (authority_key_path.is_file() and authority_path.is_file()):
        raise InputError(
            f"{authority_directory} needs {AUTHORITY_KEY_FILE} and {AUTHORITY_FILE}; "
            "create them with 'fedbridge credentials'"
        )
    signing_key = load_private_key(read_or_create(authority_key_path, generate_private_key))
    authority = read_or_create(authority_path, lambda: _create_authority_certificate(signing_key))
    certificate = Certificate(directory / "service.pem", directory / "service.key", authority.decode())
    # The key is reused, so a renewal replaces only one file, and is therefore atomic.
    key = load_private_key(read_or_create(certificate.key, generate_private_key))
    alternative_names = [_parse_general_name(host) for host in sorted(set(hostnames))]
    leaf = (
        _create_builder(_SERVICE_NAME, key, signing_key, _VALIDITY_DAYS)
        .add_extension(x509.SubjectAlternativeName(alternative_names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    write_atomically(certificate.chain, leaf.public_bytes(serialization.Encoding.PEM))
    return certificate


def needs_renewal(certificate: Certificate) -> bool:
    """Return whether two thirds of the validity period of `certificate` have passed."""
    expiry = x509.load_pem_x509_certificate(certificate.chain.read_bytes()).not_valid_after_utc
    return expiry - datetime.now(UTC) < timedelta(days=_VALIDITY_DAYS / 3)


def generate_private_key() -> bytes:
    """Return a new ECDSA private key as PEM. The curve is P-384, which Flower requires of nodes."""
    key = ec.generate_private_key(ec.SECP384R1())
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def load_private_key(pem: bytes) -> ec.EllipticCurvePrivateKey:
    """Parse `pem`, a key from `generate_private_key`."""
    key = serialization.load_pem_private_key(pem, password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def _create_authority_certificate(key: ec.EllipticCurvePrivateKey) -> bytes:
    key_usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        _create_builder(_AUTHORITY_NAME, key, key, _AUTHORITY_VALIDITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(key_usage, critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _create_builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, signing_key: ec.EllipticCurvePrivateKey, validity_days: int
) -> x509.CertificateBuilder:
    valid_from = datetime.now(UTC) - timedelta(days=1)  # Backdated, to tolerate a client's clock skew.
    return (
        x509.CertificateBuilder(_AUTHORITY_NAME, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(valid_from)
        .not_valid_after(valid_from + timedelta(days=validity_days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), critical=False)
    )


def _parse_general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
