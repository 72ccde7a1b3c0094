"""Authenticate hospitals by the signatures on their requests."""

from fastapi import Request
from starlette.requests import HTTPConnection

from fedbridge.errors import AuthenticationError, ProtocolVersionError
from fedbridge.protocol.signing import KEY_HEADER, SignatureVerifier
from fedbridge.server.member_store import ConsortiumMember, MemberStore
from fedbridge.server.node_connections import NodeConnections


class MemberAuthenticator:
    def __init__(self, members: MemberStore, connections: NodeConnections) -> None:
        self._members = members
        self._connections = connections
        self._verifier = SignatureVerifier()

    async def verify_signature(self, connection: HTTPConnection, public_key: str) -> None:
        """Raise `ServiceError` unless the request or WebSocket handshake `connection` is signed by `public_key`."""
        scope = connection.scope
        target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]])).decode("latin-1")
        body = await connection.body() if isinstance(connection, Request) else b""
        self._verifier.verify_request(public_key, scope.get("method", "GET"), target, body, connection.headers)

    async def authenticate_member(self, connection: HTTPConnection) -> ConsortiumMember:
        """Return the member that signed `connection`, or raise `ServiceError`. Also a FastAPI dependency."""
        if not (member := self._members.find_member(connection.headers.get(KEY_HEADER, ""))):
            raise AuthenticationError("this key isn't a member's, or was revoked; join with a new invitation")
        try:
            await self.verify_signature(connection, member.public_key)
        except ProtocolVersionError:  # Raised only after the signature is verified, so the member is authentic.
            self._connections.incompatible_hospitals.add(member.name)
            raise
        return member
