import time

import pytest
from pydantic import ValidationError

from fedbridge.errors import AuthenticationError, ProtocolVersionError
from fedbridge.protocol import signing
from fedbridge.protocol.members import EnrolmentResponse
from fedbridge.protocol.signing import RequestSigner, SignatureVerifier
from fedbridge.runtime import tls

REQUEST = ("POST", "/v1/fleet/push-object?a=1", b"body")


def create_signer():
    return RequestSigner(tls.load_private_key(tls.generate_private_key()))


def test_a_replayed_request_is_rejected():
    signer, verifier = create_signer(), SignatureVerifier()
    headers = signer.build_headers(*REQUEST)

    verifier.verify_request(signer.public_key, *REQUEST, headers)
    with pytest.raises(AuthenticationError, match="seen before"):
        verifier.verify_request(signer.public_key, *REQUEST, headers)


@pytest.mark.parametrize(
    "altered_request", [("GET", *REQUEST[1:]), ("POST", "/v1/fleet/push-object?a=2", b"body"), (*REQUEST[:2], b"")]
)
def test_an_altered_request_is_rejected(altered_request):
    signer = create_signer()

    with pytest.raises(AuthenticationError, match="isn't signed"):
        SignatureVerifier().verify_request(signer.public_key, *altered_request, signer.build_headers(*REQUEST))


def test_a_signature_by_another_key_is_rejected():
    headers = create_signer().build_headers(*REQUEST)

    with pytest.raises(AuthenticationError, match="isn't signed"):
        SignatureVerifier().verify_request(create_signer().public_key, *REQUEST, headers)


@pytest.mark.parametrize(
    ("module", "name", "value", "error_type", "fix"),
    [
        (time, "time", lambda: 0, AuthenticationError, "clock"),
        (signing, "PROTOCOL_VERSION", 2, ProtocolVersionError, "upgrade"),
    ],
)
def test_clock_skew_or_a_protocol_mismatch_is_reported_with_its_fix(monkeypatch, module, name, value, error_type, fix):
    signer = create_signer()
    with monkeypatch.context() as patch:
        patch.setattr(module, name, value)
        headers = signer.build_headers(*REQUEST)

    with pytest.raises(error_type, match=fix):
        SignatureVerifier().verify_request(signer.public_key, *REQUEST, headers)


def test_a_message_of_another_protocol_version_is_rejected():
    with pytest.raises(ValidationError, match="upgrade the older side"):
        EnrolmentResponse.model_validate_json('{"protocol": 2, "name": "a"}')
