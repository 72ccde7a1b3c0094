"""Browser sessions and single-use sign-in links. Only digests are stored, and revoking a key ends its sessions."""

import secrets
import time
from collections.abc import Sequence
from typing import Protocol

from fedbridge.errors import AuthenticationError, PermissionDeniedError
from fedbridge.protocol.sign_in import BrowserSession, LoginToken, Principal
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.database import Database
from fedbridge.web.auth.credentials import INVALID_KEY_MESSAGE

SCHEMA = """
-- A link is a session that has not been opened yet. A single sign-on session has no key.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY, is_link INTEGER NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, key TEXT,
    expires REAL NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires);
CREATE TRIGGER end_sessions AFTER DELETE ON keys BEGIN DELETE FROM sessions WHERE key = old.digest; END;
CREATE VIEW credentials AS
    SELECT digest, name, role, digest AS key, NULL AS expires FROM keys
    UNION ALL SELECT digest, name, role, key, expires FROM sessions WHERE NOT is_link
"""
_LOGIN_TOKEN_PREFIX = "fbl_"
_SESSION_TOKEN_PREFIX = "fbs_"
_PATIENT_SESSION_MINUTES = 60  # A patient may be at a shared computer.


class SessionBackend(Protocol):
    """Where a service's sessions are stored: locally, or on the server in the case of a gateway."""

    async def create_login_token(self, key: str, roles: Sequence[str], minutes: float) -> LoginToken:
        """Return a token that signs in once as `key`, within `minutes`. The key must have one of `roles`."""

    async def open_session(self, secret: str, role: str) -> BrowserSession:
        """Exchange `secret`, an API key or a login token for `role`, for a session."""

    async def find_principal(self, token: str, role: str) -> Principal | None:
        """Return the user of the unexpired session with this `token` and `role`, if there is one."""

    async def close_session(self, token: str, role: str) -> None:
        """End the session with this `token` and `role`, if there is one."""


class SessionStore:
    """The `SessionBackend` in a service's own key database. Staff sessions last `staff_minutes`."""

    def __init__(self, database: Database, staff_minutes: float) -> None:
        self._database = database
        self._staff_minutes = staff_minutes

    async def create_login_token(self, key: str, roles: Sequence[str], minutes: float) -> LoginToken:
        # Accept only an API key: a session that could create links could renew itself indefinitely.
        if not (row := self._database.fetch_row("SELECT name, role FROM keys WHERE digest = ?", _hash_secret(key))):
            raise AuthenticationError(INVALID_KEY_MESSAGE)
        if row["role"] not in roles:
            raise PermissionDeniedError(f"this needs a key with the role {' or '.join(roles)}")
        secret = self._insert_token(Principal(**row), _hash_secret(key), minutes, is_link=True)
        return LoginToken(role=row["role"], secret=secret)

    async def open_session(self, secret: str, role: str) -> BrowserSession:
        if secret.startswith(_LOGIN_TOKEN_PREFIX):
            sql = "DELETE FROM sessions WHERE digest = ? AND role = ? AND expires > ? RETURNING name, role, key"
            if not (row := self._database.fetch_row(sql, _hash_secret(secret), role, time.time())):
                raise AuthenticationError("that link has expired, or has been used already; get a new one")
        else:
            sql = "SELECT name, role, digest AS key FROM keys WHERE digest = ?"
            if not (row := self._database.fetch_row(sql, _hash_secret(secret))):
                raise AuthenticationError("that key isn't valid here; check that all of it was pasted")
            if row["role"] != role:
                raise PermissionDeniedError(f"that key has the role {row['role']}, and this page needs the role {role}")
        return self.create_session(Principal(**row), row["key"])

    def create_session(self, principal: Principal, key_digest: str | None = None) -> BrowserSession:
        """Create a session for an authenticated `principal`. It ends if the key with `key_digest` is revoked."""
        minutes = _PATIENT_SESSION_MINUTES if principal.role == "patient" else self._staff_minutes
        return BrowserSession(person=principal, token=self._insert_token(principal, key_digest, minutes, is_link=False))

    async def find_principal(self, token: str, role: str) -> Principal | None:
        sql = "SELECT name, role FROM credentials WHERE digest = ? AND role = ? AND expires > ?"
        row = self._database.fetch_row(sql, _hash_secret(token), role, time.time())
        return Principal(**row) if row else None

    async def close_session(self, token: str, role: str) -> None:
        self._database.execute_sql("DELETE FROM sessions WHERE digest = ? AND role = ?", _hash_secret(token), role)

    def close_all_sessions(self) -> None:
        """Delete every session and every unused link."""
        self._database.execute_sql("DELETE FROM sessions")

    def _insert_token(self, principal: Principal, key_digest: str | None, minutes: float, is_link: bool) -> str:
        secret = (_LOGIN_TOKEN_PREFIX if is_link else _SESSION_TOKEN_PREFIX) + secrets.token_urlsafe(32)
        now = time.time()
        with self._database.open_transaction():
            if key_digest and not self._database.fetch_row("SELECT 1 FROM keys WHERE digest = ?", key_digest):
                raise AuthenticationError(INVALID_KEY_MESSAGE)  # The key was revoked concurrently.
            self._database.execute_sql("DELETE FROM sessions WHERE expires <= ?", now)
            row = (_hash_secret(secret), is_link, principal.name, principal.role, key_digest, now + 60 * minutes)
            self._database.execute_sql("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)", *row)
        return secret


def _hash_secret(secret: str) -> str:
    return compute_digest(secret.encode())
