"""Encrypted copies of a node's erasures, which the server keeps so that they outlast the node's disk.

The key derives from the hospital's secret, so the server can neither read a receipt nor forge one.
"""

import hmac
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fedbridge.privacy.erasure_blocklist import Erasures

_NONCE_BYTES = 12
_MIN_PADDED_BYTES = 4_096


def encrypt_erasures(erasures: Erasures, secret: bytes) -> bytes:
    """Return a receipt for `erasures`. It is padded to a power of two, to hide how many records a patient had."""
    content, nonce = erasures.model_dump_json().encode(), secrets.token_bytes(_NONCE_BYTES)
    padded_size = max(_MIN_PADDED_BYTES, 1 << len(content).bit_length())
    return nonce + _create_cipher(secret).encrypt(nonce, content.ljust(padded_size), None)


def decrypt_erasures(receipt: bytes, secret: bytes) -> Erasures | None:
    """Return the erasures in `receipt`, or None if it is damaged or was encrypted with another `secret`."""
    try:
        content = _create_cipher(secret).decrypt(receipt[:_NONCE_BYTES], receipt[_NONCE_BYTES:], None)
    except InvalidTag, ValueError:
        return None
    return Erasures.model_validate_json(content)


def _create_cipher(secret: bytes) -> AESGCM:
    return AESGCM(hmac.digest(secret, b"erasure receipts", "sha256"))
