import time

import pytest

from fedbridge.errors import AuthenticationError
from fedbridge.protocol.members import EnrolmentRequest
from fedbridge.protocol.signing import RequestSigner
from fedbridge.runtime import tls
from fedbridge.server.member_store import MemberStore


def create_request(token):
    """Return an enrolment request for `token`, with a new key."""
    signer = RequestSigner(tls.load_private_key(tls.generate_private_key()))
    return EnrolmentRequest(token=token, public_key=signer.public_key)


def test_an_invitation_enrols_only_one_key(tmp_path):
    members = MemberStore(tmp_path)
    request = create_request(members.create_invitation("north", hours=1))

    assert members.enrol_member(request) == members.enrol_member(request) == "north"
    with pytest.raises(AuthenticationError, match="used already"):
        members.enrol_member(create_request(request.token))


def test_an_expired_invitation_is_rejected(tmp_path, monkeypatch):
    members = MemberStore(tmp_path)
    token, after_expiry = members.create_invitation("north", hours=1), time.time() + 3_601
    monkeypatch.setattr(time, "time", lambda: after_expiry)

    with pytest.raises(AuthenticationError, match="expired"):
        members.enrol_member(create_request(token))
