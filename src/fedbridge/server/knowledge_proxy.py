"""The server's client of the knowledge service, which forwards hospitals' and the operator's requests."""

from functools import cached_property
from pathlib import Path

from fedbridge.errors import AuthenticationError, InternalError, PermissionDeniedError, ServiceError
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.knowledge import KnowledgeVersion
from fedbridge.protocol.releases import QueryEncoder


class KnowledgeProxy:
    def __init__(self, access_file: Path) -> None:
        self._access_file = access_file
        self._version: KnowledgeVersion | None = None

    @property
    def stamp(self) -> str | None:
        """Changes whenever the knowledge base does. None until the service has been reached."""
        return self._version.stamp if self._version else None

    @cached_property
    def _client(self) -> ApiClient:
        # Read lazily, because the knowledge service may write the file after the server has started.
        return ApiClient(ServiceAccess.from_file(self._access_file))

    def get_encoder(self) -> QueryEncoder | None:
        """Return the knowledge base's encoder, or None until the service has been reached."""
        return QueryEncoder.from_model(self._version.encoder) if self._version else None

    def refresh_version(self) -> None:
        try:
            self._version = self._client.get("/v1/edition", KnowledgeVersion)
        except ServiceError:
            del self._client  # Reread the access file, because the address or key may have changed.
            raise

    def fetch_changes(self, since: int) -> bytes:
        """Return the JSON of the knowledge base's changes after sequence number `since`."""
        return self._client.send("GET", "/v1/changes", since=since)

    def forward_request(self, method: str, path: str, content: bytes | None = None, **query: str) -> bytes:
        """Send an operator's request to the knowledge service under the server's key, and return the response body."""
        try:
            return self._client.send(method, path, content, **query)
        except AuthenticationError, PermissionDeniedError:
            # Forwarded unchanged, this would look like a rejection of the operator's own key.
            raise InternalError("the knowledge service rejects the server's key; check knowledge_access") from None
