"""Release manifests, which are immutable and identified by their digest, and the messages about them."""

from typing import Literal, Self

from pydantic import BaseModel

from fedbridge.federation.plan import Plan, StrategyName
from fedbridge.federation.recipe import Projection
from fedbridge.federation.status import RoundStatus
from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef
from fedbridge.protocol.wire import Digest, WireMessage

PROMPT_VERSION = 1
"""Incremented when the prompts change, because an adapter is valid only for the prompts that it was trained on."""


class QueryEncoder(BaseModel):
    """The sentence encoder that embeds queries, with its output size."""

    model: ModelRef
    dimensions: int

    @classmethod
    def from_model(cls, model: ModelRef) -> Self:
        """Describe `model`, reading its output size from its configuration."""
        return cls(model=model, dimensions=DEFAULT_SOURCE.get_encoder_dimensions(model))


class Release(BaseModel):
    """A release's manifest. Its id is the digest of its JSON, so fields must not be renamed or reordered."""

    format: Literal[1] = 1
    round: int
    parent: Digest | None = None
    """The release that this one was trained from. A release without a parent is a base model, with no adapters."""
    base_model: ModelRef
    prompt_version: int = PROMPT_VERSION
    strategy: StrategyName = "ff-lora"
    targets: tuple[Projection, ...]
    encoder: QueryEncoder | None = None
    """The query encoder that `retriever` adapts."""
    adapter: Digest | None = None
    retriever: Digest | None = None
    """`adapter` and `retriever` are safetensors files: the LoRA weights of the language model and of the encoder."""
    weights: dict[Digest, float] = {}
    """The aggregation weight of each update, by its digest. A hospital can recognise only its own update."""

    @property
    def files(self) -> list[str]:
        """The digests of the adapter files that this release refers to."""
        return [name for name in (self.adapter, self.retriever) if name]


class ModelFiles(WireMessage):
    sha256: dict[str, Digest]
    """Each file's digest, by its path in the model's directory."""


class ReleaseSummary(BaseModel):
    id: Digest
    state: Literal["serving", "kept", "pruned"]
    time: str
    round: int
    base_model: str
    strategy: str
    validation_loss: float | None
    """The mean over hospitals."""


class ReleaseList(WireMessage):
    releases: list[ReleaseSummary]
    """Newest first."""


class RollbackRequest(WireMessage):
    release: str | None = None
    """A release id or a prefix of one. None selects the release that the current one replaced."""


class ReleaseLineage(WireMessage):
    """The data for a release's model card."""

    id: Digest
    release: Release
    rounds: list[tuple[RoundStatus, Plan]]
    """The rounds that contributed to the release, oldest first."""
