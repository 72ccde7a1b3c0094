import sqlite3
import time
from contextlib import closing

import pytest

from fedbridge.errors import AuthenticationError
from fedbridge.protocol.members import EnrolmentRequest
from fedbridge.protocol.wire import compute_digest
from fedbridge.server.member_store import MemberStore

SCHEMA_0_1_0 = """
CREATE TABLE hospitals (
    name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, public_key TEXT NOT NULL,
    erasures INTEGER NOT NULL DEFAULT 0, last_contact REAL NOT NULL
);
CREATE TABLE invitations (
    digest TEXT PRIMARY KEY, name TEXT NOT NULL, expires REAL NOT NULL, state TEXT NOT NULL DEFAULT 'open'
);
PRAGMA user_version = 1
"""
ENROLMENT = EnrolmentRequest(token="token", public_key="public key")


def write_old_database(home, state):
    with closing(sqlite3.connect(home / "members.sqlite", autocommit=True)) as connection:
        connection.executescript(SCHEMA_0_1_0)
        row = (compute_digest(ENROLMENT.token.encode()), "north", time.time() + 3_600, state)
        connection.execute("INSERT INTO invitations VALUES (?, ?, ?, ?)", row)


@pytest.mark.parametrize("old_state", ["used already", "replaced by a newer one", "revoked"])
def test_closed_invitation_keeps_its_reason_after_migration(tmp_path, old_state):
    write_old_database(tmp_path, old_state)

    with closing(MemberStore(tmp_path)) as members, pytest.raises(AuthenticationError, match=f"was {old_state};"):
        members.enrol_member(ENROLMENT)


def test_open_invitation_enrols_after_migration(tmp_path):
    write_old_database(tmp_path, "open")

    with closing(MemberStore(tmp_path)) as members:
        assert members.enrol_member(ENROLMENT) == "north"
