"""sentence-transformers with qdrant-client's local mode."""

import time
from collections.abc import Sequence
from pathlib import Path

from qdrant_client import QdrantClient, models
from sentence_transformers import SentenceTransformer


def import_chunks(chunks: Sequence[str], directory: Path) -> float:
    """Return the seconds until they can be searched, from a loaded model."""
    encoder, client = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"), QdrantClient(path=str(directory))
    started = time.perf_counter()
    vectors = encoder.encode(list(chunks), normalize_embeddings=True)
    client.create_collection("knowledge", models.VectorParams(size=vectors.shape[1], distance=models.Distance.DOT))
    client.upload_collection("knowledge", vectors, [{"text": chunk} for chunk in chunks], batch_size=256)
    return time.perf_counter() - started
