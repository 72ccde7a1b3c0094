"""The unit of retrieval."""

from dataclasses import dataclass, field
from typing import Literal

from fedbridge.retrieval.embedding import Vector


@dataclass(frozen=True)
class Passage:
    """A chunk of a knowledge base document or of a case, with its embedding and citation metadata."""

    kind: Literal["knowledge", "case"]
    document_id: str
    title: str
    text: str
    vector: Vector = field(compare=False)
    source: str = ""
    url: str = ""
    date: str = ""
    version: str = ""
    page: int | None = None
    patient: str = ""
    """The patient's pseudonym, if `kind` is "case"."""
