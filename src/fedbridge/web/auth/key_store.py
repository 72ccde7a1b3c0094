"""A service's API keys. Each has one role, and only its digest is stored. A session token also works as a key."""

import time
from pathlib import Path
from sqlite3 import Row
from typing import Any, Self

from fastapi import APIRouter, Depends, Request

from fedbridge.errors import (
    AuthenticationError,
    ConflictError,
    InputError,
    InvalidRequestError,
    NotFoundError,
    PermissionDeniedError,
)
from fedbridge.protocol.access import ServiceAccess, generate_api_key, get_access_path, get_key_file_name
from fedbridge.protocol.keys import ApiKeyInfo, ApiKeyList, CreateKeyRequest, CreateKeyResponse
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.database import Database
from fedbridge.web.auth import session_store
from fedbridge.web.auth.credentials import INVALID_KEY_MESSAGE, get_credential
from fedbridge.web.auth.rate_limiter import RateLimiter
from fedbridge.web.settings import SESSION_MINUTES

KEYS_FILE = "keys.sqlite"

_SCHEMA = """
CREATE TABLE keys (
    name TEXT PRIMARY KEY, role TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
    per_minute INTEGER, created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))
)
"""
_MIN_KEY_LENGTH = 24
_SESSION_QUESTIONS_PER_MINUTE = 20  # Keeps one patient from exhausting the rate limit of a portal's key.


class ApiKeyStore:
    """Stores API keys and browser sessions in keys.sqlite, and enforces their roles and rate limits."""

    def __init__(self, home: Path, credentials: Path | None = None, session_minutes: float = SESSION_MINUTES) -> None:
        """Open or create the store.

        Args:
            home: The service's home directory.
            credentials: A directory of preconfigured key files, if there is one.
            session_minutes: The lifetime of a staff session.
        """
        self._home = home
        self._credentials_directory = credentials
        self._database = Database(home / KEYS_FILE, [_SCHEMA, session_store.SCHEMA])
        self._rate_limiter = RateLimiter()
        self.sessions = session_store.SessionStore(self._database, session_minutes)

    def get_role(self, key: str) -> str | None:
        """Return the role of `key`, which may be a session token, or None if it is unknown or expired."""
        return str(row["role"]) if (row := self._find_credential(key)) else None

    def get_caller_name(self, request: Request) -> str:
        """Return the name of the key or single sign-on user behind `request`, or raise `AuthenticationError`."""
        if not (row := self._find_credential(get_credential(request))):
            raise AuthenticationError(INVALID_KEY_MESSAGE)
        return str(row["name"])

    def consume_quota(self, key: str) -> float:
        """Count one question against the rate limit of `key`. Return 0 if it is allowed, or the seconds to wait."""
        if not (row := self._find_credential(key)):
            return 0
        if row["expires"]:  # A session has a limit of its own, in addition to its key's.
            retry_after = self._rate_limiter.consume_token(row["digest"], _SESSION_QUESTIONS_PER_MINUTE)
            if retry_after:
                return retry_after
        return self._rate_limiter.consume_token(row["key"], row["per_minute"]) if row["per_minute"] else 0

    def create_key(self, name: str, role: str, key: str | None = None, per_minute: int | None = None) -> str:
        """Store `key`, or a random key if it is None, under `name` and `role`, and return it.

        A `per_minute` of None means no rate limit. Raises `ConflictError` if `name` is in use.
        """
        key = key or generate_api_key()
        sql = "INSERT OR IGNORE INTO keys (name, role, digest, per_minute) VALUES (?, ?, ?, ?) RETURNING name"
        if not self._database.execute_sql(sql, name, role, compute_digest(key.encode()), per_minute):
            raise ConflictError(f"there is a key named {name} already; revoke it, or choose another name")
        return key

    def list_keys(self) -> list[ApiKeyInfo]:
        """Return the metadata of every key, ordered by name."""
        rows = self._database.execute_sql("SELECT name, role, per_minute, created FROM keys ORDER BY name")
        return [ApiKeyInfo(**row) for row in rows]

    def copy_keys_from(self, later: Self) -> bool:
        """Replace every key with those of `later`, if that is a later state of this store, and return whether it is.

        It is if both have a key that was created at the same time. Sessions and links are ended.
        """
        query = "SELECT name, role, digest, per_minute, created FROM keys"
        own_rows, later_rows = (set(map(tuple, store._database.execute_sql(query))) for store in (self, later))
        if own_rows.isdisjoint(later_rows):
            return False
        with self._database.open_transaction():
            self.sessions.close_all_sessions()
            self._database.execute_sql("DELETE FROM keys")
            for row in later_rows:
                self._database.execute_sql("INSERT INTO keys VALUES (?, ?, ?, ?, ?)", *row)
        return True

    def close(self) -> None:
        self._database.close()

    def revoke_key(self, name: str) -> bool:
        """Delete the key `name` together with its sessions and links, and return whether it existed."""
        return bool(self._database.execute_sql("DELETE FROM keys WHERE name = ? RETURNING name", name))

    def write_access_file(self, role: str, access: ServiceAccess) -> None:
        """Write the access file for `role`, with the current address in `access` and a valid key.

        The key is the configured one, or else the one already in the file if it is still valid, or else a new one.
        """
        path = get_access_path(self._home, role)
        configured_key = self.read_configured_key(role)
        key = configured_key or (ServiceAccess.from_file(path).key if path.exists() else "")
        if (stored_role := self.get_role(key)) != role:
            if stored_role:
                raise InputError(f"the {role}'s key is also a {stored_role}'s; give each role a key of its own")
            self.revoke_key(role)
            key = self.create_key(role, role, configured_key)
        access.model_copy(update={"key": key}).write_file(path)

    def read_configured_key(self, role: str) -> str | None:
        """Return the key for `role` from the credentials directory, or None if there is none."""
        path = self._credentials_directory and self._credentials_directory / get_key_file_name(role)
        if not path or not path.is_file():
            return None
        if len(key := path.read_text("utf-8-sig").strip()) < _MIN_KEY_LENGTH:
            raise InputError(f"the key in {path} is too short; give at least {_MIN_KEY_LENGTH} random characters")
        return key

    def require_role(self, *roles: str) -> Any:
        """Return a FastAPI dependency that rejects callers who have none of `roles`."""

        def check_role(request: Request) -> None:
            if (role := self.get_role(get_credential(request))) is None:
                raise AuthenticationError(INVALID_KEY_MESSAGE)
            if role not in roles:
                raise PermissionDeniedError(f"this needs a key with the role {' or '.join(roles)}")

        return Depends(check_role)

    def create_router(self, admin_role: str, user_role: str) -> APIRouter:
        """Return the /v1/keys routes, with which `admin_role` manages the keys of `admin_role` and `user_role`."""
        router = APIRouter(prefix="/v1/keys", dependencies=[self.require_role(admin_role)])

        @router.post("")
        def create_key(request: CreateKeyRequest) -> CreateKeyResponse:
            if request.role not in (None, admin_role, user_role):
                raise InvalidRequestError(f"a key's role here is {user_role} or {admin_role}")
            key = self.create_key(request.name, request.role or user_role, per_minute=request.per_minute)
            return CreateKeyResponse(key=key)

        @router.get("")
        def list_keys() -> ApiKeyList:
            return ApiKeyList(keys=self.list_keys())

        @router.delete("")
        def revoke_key(name: str) -> None:
            if name.isalpha() and self.read_configured_key(name):
                raise ConflictError("that key comes from the service's credentials; replace it there, and restart")
            if not self.revoke_key(name):
                raise NotFoundError("there is no key of that name; 'fedbridge keys list' shows them")

        return router

    def _find_credential(self, key: str) -> Row | None:
        sql = """SELECT *, (SELECT per_minute FROM keys WHERE digest = credentials.key) AS per_minute
            FROM credentials WHERE digest = ? AND (expires IS NULL OR expires > ?)"""
        return self._database.fetch_row(sql, compute_digest(key.encode()), time.time())
