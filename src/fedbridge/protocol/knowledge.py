"""The messages that import records and synchronize a mirror of the knowledge base."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from fedbridge.models.hub import ModelRef
from fedbridge.protocol.wire import WireMessage
from fedbridge.records import Label, Record


class ImportRequest[R: Record](WireMessage):
    records: Sequence[R]


class ImportCounts(WireMessage):
    """The number of imported records, by outcome."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    erased: int = 0
    """The number of cases that were skipped because their patient has been erased."""
    trainable: int = 0
    """The number of cases in the request that yield a training example."""


class DocumentSummary(BaseModel):
    id: str
    title: str
    source: str
    url: str
    date: str
    version: str
    passages: int
    cited_id: str = ""
    """The document's own id, if another document had it first and `id` therefore has a suffix."""


class DocumentList(WireMessage):
    documents: list[DocumentSummary]
    """One page, ordered by id."""


class DocumentSearchRequest(WireMessage):
    text: str = Field("", max_length=200)
    after: Label = ""
    """The last id of the previous page."""


class DocumentSearchPage(DocumentList):
    total: int


class EmbeddedPassage(BaseModel):
    model_config = WireMessage.model_config

    text: str
    vector: bytes
    """Little-endian float32, of unit length."""
    page: int | None = None


class DocumentChange(BaseModel):
    """The state of a document at knowledge base `version`. A document without passages has been removed."""

    version: int
    id: str
    cited_id: str = ""
    """The id that citations show, if it isn't `id`. Documents of different sources may share it."""
    digest: str = ""
    title: str = ""
    source: str = ""
    url: str = ""
    date: str = ""
    document_version: str = ""
    """The publisher's version string, whereas `version` counts the knowledge base's changes."""
    passages: list[EmbeddedPassage] = []


class KnowledgeVersion(WireMessage):
    """Identifies one state of one knowledge base."""

    origin: str
    """A random id of the knowledge base. Versions are comparable only if they have the same origin."""
    encoder: ModelRef
    version: int

    @property
    def stamp(self) -> str:
        """The origin and version as one string, as sent in `ServerState.knowledge`."""
        return f"{self.origin}:{self.version}"


class KnowledgeChanges(WireMessage):
    edition: KnowledgeVersion
    changes: list[DocumentChange]
    """One page, oldest first."""
