"""Serve the release that the server names, and prune the others."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fedbridge.client.release_cache import ReleaseCache
from fedbridge.client.training_history import TrainingHistory
from fedbridge.errors import FedBridgeError
from fedbridge.models.hub import ModelSource
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.node.serving.serving_models import ServingModels
from fedbridge.node.settings import NodeSettings
from fedbridge.node.signals import ChangeSignal

log = logging.getLogger(__name__)


class ReleaseSync:
    """Owns the models that the node serves.

    Attributes:
        models: The serving release's models. None until a release is loaded.
        unloaded: Signals that `models` was discarded, so that `sync_release` must load it again.
    """

    def __init__(
        self,
        settings: NodeSettings,
        connection: ServerConnection,
        releases: ReleaseCache,
        history: TrainingHistory,
        source: ModelSource,
    ) -> None:
        self._settings = settings
        self._connection = connection
        self._releases = releases
        self._history = history
        self._source = source
        self._lock = threading.Lock()
        self._last_prune: tuple[int, list[str]] | None = None  # The server's round, and the retained release ids.
        self.models: ServingModels | None = None
        self.unloaded = ChangeSignal()

    def sync_release(self) -> None:
        """Load the cached release, which needs no server. If connected, switch to the server's release and prune.

        Raises:
            FedBridgeError: The server's release can't be served. The previous one stays.
        """
        with self._lock:
            state = self._connection.state
            if not self.models and (cached := self._releases.get_current()):
                try:
                    self.models = self._load_release(cached.id)
                except FedBridgeError as error:
                    if not state or state.release == cached.id:
                        raise
                    log.warning("the cached release can't be served, so the server's is fetched: %s", error)
            if not state:
                return
            if not self.models or self.models.release.id != state.release:
                self._switch_release(state.release)
            if self._last_prune != (state.round, state.kept):
                self._releases.prune_releases(state.kept)
                if not self._last_prune:
                    self._releases.repair_cache()
                self._last_prune = (state.round, state.kept)

    @contextmanager
    def pause_sync(self) -> Iterator[None]:
        """Wait for any switch of release to end, and block the next one."""
        with self._lock:
            yield

    def discard_models(self) -> None:
        """Stop serving the loaded models, whose files have changed. Call this inside `pause_sync`."""
        self.models = None
        self.unloaded.notify_subscribers()

    def _load_release(self, release_id: str) -> ServingModels:
        if not self._settings.is_model_allowed(name := self._releases.get_manifest(release_id).base_model.name):
            raise FedBridgeError(f"the release's base model is {name}; add that to allowed_models to serve it")
        release = self._releases.fetch_release(release_id)
        return ServingModels(release, self._settings, self._source, self._releases.repair_release)

    def _switch_release(self, release_id: str) -> None:
        old_models, new_models = self.models, self._load_release(release_id)
        if old_models and new_models.release.manifest.round < old_models.release.manifest.round:
            self._releases.checkpoint.delete_update()  # A rollback also undoes this hospital's later training.
        self._history.record_release(release_id, self._releases.get_manifest)
        self._releases.set_current(new_models.release)
        self.models = new_models
        if old_models:
            old_models.unload_models()
