"""The knowledge service's settings."""

from pydantic import Field

from fedbridge.models.hub import DEFAULT_ENCODER
from fedbridge.runtime.settings import ServiceSettings


class KnowledgeSettings(ServiceSettings):
    port: int = Field(8703, ge=1, le=65535)
    encoder: str = DEFAULT_ENCODER
    """The sentence encoder. It is fixed at first start, because every stored vector depends on it."""
