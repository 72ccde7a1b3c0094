"""Hospital authentication: a node signs every request with its private key.

Unlike a client certificate, a signature passes through a TLS-intercepting proxy. It covers the method, path, body,
time and a nonce, so the proxy can neither alter nor replay a request.
"""

import base64
import secrets
import time
from collections import OrderedDict
from collections.abc import Generator, Mapping
from typing import override

import httpx
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fedbridge.errors import AuthenticationError, ProtocolVersionError
from fedbridge.protocol.wire import PROTOCOL_VERSION, compute_digest, describe_version_mismatch

MAX_CLOCK_SKEW_SECONDS = 300
KEY_HEADER = "fedbridge-key"
_PROTOCOL_HEADER = "fedbridge-protocol"
_TIME_HEADER = "fedbridge-time"
_NONCE_HEADER = "fedbridge-nonce"
_SIGNATURE_HEADER = "fedbridge-signature"
_ECDSA = ec.ECDSA(hashes.SHA384())


def compute_fingerprint(public_key: str) -> str:
    """Return the digest of the PEM `public_key`, which identifies a hospital in `KEY_HEADER`."""
    return compute_digest(public_key.encode())


class RequestSigner(httpx.Auth):
    """Signs requests with a hospital's private key."""

    requires_request_body = True

    def __init__(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        pem = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        self.public_key = pem.decode()

    def build_headers(self, method: str, target: str, body: bytes = b"") -> dict[str, str]:
        """Return the signature headers for a request. `target` is its path and query string."""
        headers = {
            _PROTOCOL_HEADER: str(PROTOCOL_VERSION),
            _TIME_HEADER: str(int(time.time())),
            _NONCE_HEADER: secrets.token_hex(16),
        }
        signature = self._key.sign(_build_signed_bytes(method, target, body, headers), _ECDSA)
        return headers | {
            KEY_HEADER: compute_fingerprint(self.public_key),
            _SIGNATURE_HEADER: base64.b64encode(signature).decode(),
        }

    def sign_request(self, request: httpx.Request) -> None:
        """Add the signature headers to `request`."""
        request.headers.update(self.build_headers(request.method, request.url.raw_path.decode(), request.content))

    @override
    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        self.sign_request(request)
        yield request


class SignatureVerifier:
    """Verifies signed requests, and remembers recent nonces to reject replays."""

    def __init__(self) -> None:
        self._nonces: OrderedDict[str, float] = OrderedDict()  # Nonce -> time received, oldest first.

    def verify_request(
        self, public_key: str, method: str, target: str, body: bytes, headers: Mapping[str, str]
    ) -> None:
        """Verify the signature in `headers` against the PEM `public_key`. `target` is the path and query string.

        Raises:
            AuthenticationError: The signature is invalid, the clock skew is too large, or the nonce was used before.
            ProtocolVersionError: The signature is valid, but the sender uses another protocol version.
        """
        try:
            key = serialization.load_pem_public_key(public_key.encode())
            if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP384R1):
                raise InvalidSignature
            key.verify(
                base64.b64decode(headers[_SIGNATURE_HEADER]), _build_signed_bytes(method, target, body, headers), _ECDSA
            )
            signed_at = int(headers[_TIME_HEADER])
        except InvalidSignature, KeyError, ValueError:
            raise AuthenticationError("the request isn't signed with this hospital's key") from None
        if headers[_PROTOCOL_HEADER] != str(PROTOCOL_VERSION):
            raise ProtocolVersionError(describe_version_mismatch(headers[_PROTOCOL_HEADER]))
        now = time.time()
        if abs(now - signed_at) > MAX_CLOCK_SKEW_SECONDS:
            raise AuthenticationError(
                f"this node's clock is {abs(now - signed_at):.0f} s from the server's; set it by NTP"
            )
        self._record_nonce(headers[_NONCE_HEADER], now)

    def _record_nonce(self, nonce: str, now: float) -> None:
        # A request with an older nonce fails the clock check, so that nonce can be forgotten.
        while self._nonces and next(iter(self._nonces.values())) < now - 2 * MAX_CLOCK_SKEW_SECONDS:
            self._nonces.popitem(last=False)
        if nonce in self._nonces:
            raise AuthenticationError("this request has been seen before")
        self._nonces[nonce] = now


def _build_signed_bytes(method: str, target: str, body: bytes, headers: Mapping[str, str]) -> bytes:
    signed_headers = (headers[name] for name in (_PROTOCOL_HEADER, _TIME_HEADER, _NONCE_HEADER))
    return "\n".join([method, target, compute_digest(body), *signed_headers]).encode()
