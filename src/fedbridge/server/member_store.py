"""The consortium's members and invitations. A hospital is identified by its key, never by a name that it sends."""

import secrets
import sqlite3
import time
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from fedbridge.errors import AuthenticationError, ConflictError, NotFoundError, PayloadTooLargeError
from fedbridge.protocol.answers import AUTO, GLOBAL
from fedbridge.protocol.members import EnrolmentRequest, ErasureReceipt, PendingInvitation
from fedbridge.protocol.signing import compute_fingerprint
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.database import Database

MEMBERS_FILE = "members.sqlite"

_MIGRATIONS = (
    """
CREATE TABLE hospitals (
    name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, public_key TEXT NOT NULL,
    erasures INTEGER NOT NULL DEFAULT 0, last_contact REAL NOT NULL
);
CREATE TABLE invitations (
    digest TEXT PRIMARY KEY, name TEXT NOT NULL, expires REAL NOT NULL, state TEXT NOT NULL DEFAULT 'open'
)
""",
    """
UPDATE invitations SET state = 'used' WHERE state = 'used already';
UPDATE invitations SET state = 'replaced' WHERE state = 'replaced by a newer one'
""",
    """
ALTER TABLE hospitals ADD COLUMN receipted_erasures INTEGER NOT NULL DEFAULT 0;
CREATE TABLE erasure_receipts (
    hospital TEXT NOT NULL, number INTEGER NOT NULL, receipt BLOB NOT NULL, PRIMARY KEY (hospital, number)
)
""",
)
_MAX_RECEIPT_BYTES_PER_HOSPITAL = 1 << 30
_RECEIPT_PAGE_BYTES = 4 << 20
_CONTACT_RESOLUTION_SECONDS = 30  # A member's last contact is written at most this often.


class InvitationState(StrEnum):
    """A closed invitation's row is kept, so that an enrolment with its token can be told why it failed."""

    OPEN = "open"
    USED = "used"
    REPLACED = "replaced"
    REVOKED = "revoked"


_CLOSED_DESCRIPTIONS = {
    InvitationState.USED: "was used already",
    InvitationState.REPLACED: "was replaced by a newer one",
    InvitationState.REVOKED: "was revoked",
}


class ConsortiumMember(NamedTuple):
    name: str
    public_key: str


class ErasureCounts(NamedTuple):
    """The fields of `ServerState` that describe a hospital's erasures."""

    erasures: int = 0
    receipted_erasures: int = 0
    erasure_receipts: int = 0


class MemberStore:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / MEMBERS_FILE, _MIGRATIONS)

    def close(self) -> None:
        self._database.close()

    def get_public_keys(self) -> dict[str, str]:
        """Return each member's public key, sorted by name."""
        rows = self._database.execute_sql("SELECT name, public_key FROM hospitals ORDER BY name")
        return {row["name"]: row["public_key"] for row in rows}

    def find_member(self, key_fingerprint: str) -> ConsortiumMember | None:
        row = self._database.fetch_row("SELECT name, public_key FROM hospitals WHERE fingerprint = ?", key_fingerprint)
        return ConsortiumMember(*row) if row else None

    def create_invitation(self, name: str, hours: float) -> str:
        """Return a token that enrols one key as `name` within `hours`. It replaces any open invitation for `name`.

        Raises:
            ConflictError: `name` is reserved, or belongs to a member.
        """
        if name in (AUTO, GLOBAL) or name in self.get_public_keys():
            raise ConflictError(f"the name {name} is taken; choose another")
        token = secrets.token_urlsafe(32)
        with self._database.open_transaction():
            self._close_invitation(name, InvitationState.REPLACED)
            insert = "INSERT INTO invitations (digest, name, expires) VALUES (?, ?, ?)"
            self._database.execute_sql(insert, compute_digest(token.encode()), name, time.time() + 3600 * hours)
        return token

    def list_invitations(self) -> list[PendingInvitation]:
        """Return the invitations that are open and have not expired."""
        query = "SELECT name, expires FROM invitations WHERE state = ? AND expires > ? ORDER BY name"
        rows = self._database.execute_sql(query, InvitationState.OPEN, time.time())
        return [PendingInvitation(**row) for row in rows]

    def enrol_member(self, enrolment: EnrolmentRequest) -> str:
        """Enrol the key of `enrolment`, and return the member's name. A retry after a lost response succeeds.

        Raises:
            ConflictError: The key belongs to a member, and the token is not that member's.
            AuthenticationError: The token is unknown, closed or expired.
        """
        fingerprint, token_digest = compute_fingerprint(enrolment.public_key), compute_digest(enrolment.token.encode())
        with self._database.open_transaction():
            invitation = self._database.fetch_row("SELECT * FROM invitations WHERE digest = ?", token_digest)
            if member := self.find_member(fingerprint):
                if invitation and invitation["name"] == member.name:
                    return member.name
                raise ConflictError(f"this node is a member already, as {member.name}")
            name = _validate_invitation(invitation)
            self._close_invitation(name, InvitationState.USED)
            insert = "INSERT INTO hospitals (name, fingerprint, public_key, last_contact) VALUES (?, ?, ?, ?)"
            self._database.execute_sql(insert, name, fingerprint, enrolment.public_key, time.time())
            return name

    def revoke_member(self, name: str) -> bool:
        """Revoke the membership or open invitation of `name`, and return whether it was a membership.

        Raises:
            NotFoundError: `name` has neither.
        """
        with self._database.open_transaction():
            was_member = bool(self._database.execute_sql("DELETE FROM hospitals WHERE name = ? RETURNING name", name))
            self._database.execute_sql("DELETE FROM erasure_receipts WHERE hospital = ?", name)
            if not self._close_invitation(name, InvitationState.REVOKED) and not was_member:
                raise NotFoundError(f"no hospital or invitation is named {name}; 'fedbridge hospitals list' shows them")
        return was_member

    def record_contact(self, name: str) -> None:
        update = "UPDATE hospitals SET last_contact = ?1 WHERE name = ?2 AND last_contact < ?1 - ?3"
        self._database.execute_sql(update, time.time(), name, _CONTACT_RESOLUTION_SECONDS)

    def get_last_contacts(self) -> dict[str, datetime]:
        """Return when each member was last connected, sorted by name."""
        rows = self._database.execute_sql("SELECT name, last_contact FROM hospitals ORDER BY name")
        return {name: datetime.fromtimestamp(int(timestamp), UTC) for name, timestamp in rows}

    def update_erasure_count(self, name: str, reported_count: int) -> ErasureCounts:
        """Record `reported_count` if it is the highest that `name` has reported, and return the hospital's counts."""
        update = "UPDATE hospitals SET erasures = ?1 WHERE name = ?2 AND erasures < ?1"
        self._database.execute_sql(update, reported_count, name)
        query = """SELECT erasures, receipted_erasures, (SELECT count(*) FROM erasure_receipts WHERE hospital = name)
            FROM hospitals WHERE name = ?"""
        return ErasureCounts(*self._database.fetch_row(query, name) or ())

    def add_erasure_receipt(self, name: str, message: ErasureReceipt) -> None:
        """Store `message` for the hospital `name`.

        Raises:
            PayloadTooLargeError: The hospital's receipts would exceed their quota.
        """
        with self._database.open_transaction():
            query = "SELECT count(*), total(length(receipt)) FROM erasure_receipts WHERE hospital = ?"
            receipt_count, stored_bytes = self._database.execute_sql(query, name)[0]
            if stored_bytes + len(message.receipt) > _MAX_RECEIPT_BYTES_PER_HOSPITAL:
                raise PayloadTooLargeError(
                    f"{name}'s erasure receipts exceed {_MAX_RECEIPT_BYTES_PER_HOSPITAL:,} bytes"
                )
            if message.receipt:
                insert = "INSERT INTO erasure_receipts VALUES (?, ?, ?)"
                self._database.execute_sql(insert, name, receipt_count, message.receipt)
            if message.erasures is not None:
                update = "UPDATE hospitals SET erasures = ?1, receipted_erasures = ?1 WHERE name = ?2"
                self._database.execute_sql(update, message.erasures, name)

    def list_erasure_receipts(self, name: str, start: int) -> list[bytes]:
        """Return a page of the receipts of the hospital `name`, from the index `start`."""
        query = "SELECT receipt FROM erasure_receipts WHERE hospital = ? AND number = ?"
        receipts: list[bytes] = []
        page_bytes = 0
        while page_bytes < _RECEIPT_PAGE_BYTES and (
            row := self._database.fetch_row(query, name, start + len(receipts))
        ):
            receipts.append(row["receipt"])
            page_bytes += len(row["receipt"])
        return receipts

    def _close_invitation(self, name: str, state: InvitationState) -> bool:
        """Move the open invitation for `name` to `state`, and return whether there was one."""
        update = "UPDATE invitations SET state = ? WHERE name = ? AND state = ? RETURNING name"
        return bool(self._database.execute_sql(update, state, name, InvitationState.OPEN))


def _validate_invitation(invitation: sqlite3.Row | None) -> str:
    """Return the hospital name of `invitation`, or raise `AuthenticationError` if it can't be used."""
    if invitation is None:
        problem = "is unknown"
    elif (state := InvitationState(invitation["state"])) is not InvitationState.OPEN:
        problem = _CLOSED_DESCRIPTIONS[state]
    elif invitation["expires"] < time.time():
        problem = "has expired"
    else:
        return str(invitation["name"])
    raise AuthenticationError(f"this invitation {problem}; ask the operator for a new one")
