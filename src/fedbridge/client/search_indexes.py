"""A hospital's search indexes: one over its mirror of the knowledge base, and one over its own cases."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fedbridge.answering.context import Corpus, RetrievalContext
from fedbridge.answering.question import QueryParser
from fedbridge.client.case_store import CaseStore
from fedbridge.client.routing_profile import build_profile
from fedbridge.errors import FedBridgeError
from fedbridge.models import hub
from fedbridge.models.cross_encoder import CrossEncoder
from fedbridge.protocol.knowledge import KnowledgeChanges
from fedbridge.protocol.members import HospitalProfile
from fedbridge.retrieval.document_store import DocumentStore
from fedbridge.retrieval.embedding import get_shared_encoder
from fedbridge.retrieval.hybrid_index import HybridIndex
from fedbridge.retrieval.stores.edge import EdgeStore, find_truncated_files
from fedbridge.runtime.database import Database
from fedbridge.runtime.integrity import find_damaged_files, is_valid_database, is_valid_json
from fedbridge.text.spelling import SpellingCorrector

log = logging.getLogger(__name__)

_SEARCH_DIRECTORY = "search"
_MIRROR_FILE = "knowledge.sqlite"
_EMBEDDING_BATCH_SIZE = 2_000
_MAX_PROFILED_PATIENTS = 2_000
# New documents change a profile little, so they cause a rebuild only after this many times the last one's duration.
_PROFILE_COOLDOWN_FACTOR = 20


def find_damaged_index_files(home: Path) -> list[Path]:
    """Return the damaged files of the mirror and the indexes in `home`, without opening an index."""
    directory = home / _SEARCH_DIRECTORY
    paths = {path for shard_directory in directory.glob("*/shard") for path in find_truncated_files(shard_directory)}
    checks = {_MIRROR_FILE: is_valid_database, "*-index/**/*.json": is_valid_json}
    return sorted(paths.union(find_damaged_files(directory, checks)))


class SearchIndexes:
    """Keeps the mirror, both indexes and the routing profile up to date.

    Args:
        home: The hospital's directory. Everything under `home/search` is derived, and is rebuilt if it is deleted.
        hospital: The hospital's name, which prefixes its collections on a Qdrant server.
        cases: The cases to index.
        word_weight: BM25's weight in a hybrid search. Dense search has the rest.
        qdrant_url: A Qdrant server to use in place of the embedded store.
        qdrant_api_key: That server's API key.
        source: Where the encoder and the cross-encoders are fetched from.

    Attributes:
        context: What answers and training examples search. None until the mirror has been indexed.
        profile: The routing profile. None until every case has been indexed once.
    """

    def __init__(
        self,
        home: Path,
        hospital: str,
        cases: CaseStore,
        *,
        word_weight: float = 0.5,
        qdrant_url: str | None = None,
        qdrant_api_key: str | None = None,
        source: hub.ModelSource = hub.DEFAULT_SOURCE,
    ) -> None:
        self._directory = home / _SEARCH_DIRECTORY
        self._hospital = hospital
        self._cases = cases
        self._word_weight = word_weight
        self._qdrant_url, self._qdrant_api_key = qdrant_url, qdrant_api_key
        self._source = source
        self._mirror = self._open_mirror()
        self._lock = threading.Lock()
        self._indexed_stamp: str | None = None
        self._profiled_stamp: str | None = None
        self._profiled_change_count: int | None = None
        self._profile_cooldown_end = 0.0
        self.context: RetrievalContext | None = None
        self.profile: HospitalProfile | None = None
        if not self._mirror.get_version():
            cases.clear_vectors()  # A new mirror may name a different encoder.

    @property
    def is_indexing(self) -> bool:
        """Whether the index or the profile lacks some change to the cases."""
        return self._profiled_change_count != self._cases.change_count

    @property
    def encoder(self) -> hub.ModelRef | None:
        """The mirror's encoder, or None before the first sync."""
        return version.encoder if (version := self._mirror.get_version()) else None

    def sync_mirror(self, fetch_changes: Callable[[int], KnowledgeChanges], stamp: str) -> None:
        """Apply pages from `fetch_changes(since)` until the mirror is at `stamp`, or no change is left.

        Raises:
            FedBridgeError: The knowledge base's encoder is not the mirror's.
        """
        while (local := self._mirror.get_version()) is None or local.stamp != stamp:
            page = fetch_changes(local.version if local else 0)
            if local and page.edition.encoder != local.encoder:
                raise FedBridgeError(
                    f"the knowledge base has a new encoder; stop the node and delete {self._directory}"
                )
            if local and (page.edition.origin != local.origin or page.edition.version < local.version):
                # The knowledge base was replaced, or restored from an older backup.
                self._mirror.clear_documents(page.edition)
                page = fetch_changes(0)
            last_version = page.changes[-1].version if page.changes else page.edition.version
            self._mirror.apply_changes(page.changes, page.edition.model_copy(update={"version": last_version}))
            if not page.changes:
                return

    def update_indexes(self) -> None:
        """Update the indexes and the profile. After a large import it takes several calls; see `is_indexing`."""
        with self._lock:
            if not (version := self._mirror.get_version()):
                return
            context = self.context or self._open_context(version.encoder)
            if self._indexed_stamp != version.stamp:
                context = self._index_mirror(context)
                self._indexed_stamp = version.stamp
            self.context = context
            change_count = self._cases.change_count
            if self._cases.embed_batch(context.encoder, _EMBEDDING_BATCH_SIZE) < _EMBEDDING_BATCH_SIZE:
                context.cases.index.sync_store()
                self._update_profile(context, version.stamp, change_count)

    def rebuild_case_index(self) -> None:
        """Rebuild the case index from the database, so that nothing of a deleted case remains in it."""
        with self._lock:
            if self.context:
                self.context.cases.index.rebuild_store()
            else:  # An index that has no sync state is emptied when it is opened, on a Qdrant server too.
                shutil.rmtree(self._directory / "case-index", ignore_errors=True)

    def _open_mirror(self) -> DocumentStore:
        if (path := self._directory / _MIRROR_FILE).exists() and not is_valid_database(path):
            log.warning("%s is damaged, so the knowledge base will be downloaded and indexed again", path)
            path.unlink()
        if not path.exists():
            shutil.rmtree(self._directory, ignore_errors=True)  # The indexes refer to the old mirror's rows.
        return DocumentStore(path)

    def _update_profile(self, context: RetrievalContext, stamp: str, change_count: int) -> None:
        start_time = time.monotonic()
        is_stale = (self._profiled_stamp, self._profiled_change_count) != (stamp, change_count)
        if is_stale and (self.is_indexing or start_time > self._profile_cooldown_end):
            cases = self._cases.get_passages(self._cases.list_latest_per_patient(_MAX_PROFILED_PATIENTS))
            self.profile = build_profile(cases, context)
            self._profiled_stamp, self._profiled_change_count = stamp, change_count
            self._profile_cooldown_end = start_time + _PROFILE_COOLDOWN_FACTOR * (time.monotonic() - start_time)

    def _index_mirror(self, context: RetrievalContext) -> RetrievalContext:
        """Index the mirror's changes, and return `context` with the updated vocabulary.

        Only new passages are read, unless some were deleted or the last attempt didn't finish.
        """
        index = context.knowledge.index
        is_incremental = bool(self._indexed_stamp) and not index.has_pending_deletions
        self._indexed_stamp = None
        if is_incremental:
            vocabulary, last_id = context.vocabulary, index.last_id
        else:
            vocabulary, last_id = SpellingCorrector(get_shared_encoder(hub.ENCODER, self._source).has_token), 0
        vocabulary = vocabulary.copy_with_passages(self._mirror.iter_texts(last_id))
        index.sync_store()
        return replace(context, vocabulary=vocabulary)

    def _open_context(self, encoder_model: hub.ModelRef) -> RetrievalContext:
        encoder = get_shared_encoder(encoder_model, self._source)
        query_parser = QueryParser(get_shared_encoder(hub.ENCODER, self._source))
        reranker, entailment = CrossEncoder(hub.RERANKER, self._source), CrossEncoder(hub.ENTAILMENT, self._source)
        knowledge_index = self._open_index("knowledge", self._mirror.database, encoder.dimensions)
        case_index = self._open_index("case", self._cases.database, encoder.dimensions)
        knowledge = Corpus(knowledge_index, self._mirror.get_passages)
        cases = Corpus(case_index, self._cases.get_passages)
        return RetrievalContext(knowledge, cases, SpellingCorrector(bool), encoder, query_parser, reranker, entailment)

    def _open_index(self, kind: str, database: Database, dimensions: int) -> HybridIndex:
        directory = self._directory / f"{kind}-index"
        if not self._qdrant_url:
            open_edge_store = partial(EdgeStore, directory / "shard", dimensions)
            return HybridIndex(directory, database, "edge", open_edge_store, self._word_weight)
        from fedbridge.retrieval.stores.server import QdrantServerStore, connect_qdrant

        client = connect_qdrant(self._qdrant_url, self._qdrant_api_key)
        open_server_store = partial(QdrantServerStore, client, f"{self._hospital}-{kind}", dimensions)
        return HybridIndex(directory, database, self._qdrant_url, open_server_store, self._word_weight)
