"""Fetch the consortium's models on behalf of hospitals that can reach no host but the server."""

from collections.abc import Callable
from pathlib import Path

from fedbridge.errors import NotFoundError
from fedbridge.models.hub import CLASSIFIERS, DEFAULT_SOURCE, ENCODER, ModelRef
from fedbridge.server.server import ConsortiumServer


def fetch_consortium_model(server: ConsortiumServer, model: ModelRef) -> Path:
    """Fetch `model`, and return its directory.

    Raises:
        NotFoundError: The consortium does not use `model`, or it is not a pinned revision from the hub.
    """
    fetchers: dict[ModelRef, Callable[[ModelRef], Path]] = dict.fromkeys(CLASSIFIERS, DEFAULT_SOURCE.fetch_classifier)
    fetchers[ENCODER] = DEFAULT_SOURCE.fetch_encoder
    if encoder := server.knowledge.get_encoder():
        fetchers[encoder.model] = DEFAULT_SOURCE.fetch_encoder
    for release_id in (server.releases.current_id, server.releases.head_id):
        fetchers[server.releases.get_manifest(release_id).base_model] = DEFAULT_SOURCE.fetch_language_model
    if model not in fetchers or not model.revision:
        raise NotFoundError(f"model {model.name[:200]!r} at that revision is not one of the consortium's hub models")
    return fetchers[model](model)
