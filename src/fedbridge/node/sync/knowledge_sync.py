"""Mirror the consortium's knowledge base, and keep the search indexes up to date."""

from collections.abc import Callable

from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.protocol.knowledge import KnowledgeChanges


class KnowledgeSync:
    """Brings `indexes` to the knowledge version that `connection` reports, with pages from `fetch_changes(since)`."""

    def __init__(
        self, connection: ServerConnection, fetch_changes: Callable[[int], KnowledgeChanges], indexes: SearchIndexes
    ) -> None:
        self._connection = connection
        self._fetch_changes = fetch_changes
        self._indexes = indexes

    def sync_knowledge(self) -> None:
        """Download new changes if connected. Index the mirror and the cases even if that fails."""
        try:
            if (state := self._connection.state) and state.knowledge:
                self._indexes.sync_mirror(self._fetch_changes, state.knowledge)
        finally:
            self._indexes.update_indexes()
