"""The models that a node serves for one release: the global model and the hospital's personal model."""

from collections.abc import Callable
from typing import Any

from fedbridge.answering.engine import Engine
from fedbridge.answering.engine.onnx_engine import OnnxEngine, convert_model
from fedbridge.answering.engine.vllm import VllmEngine
from fedbridge.answering.model import DomainModel
from fedbridge.client.cached_release import CachedRelease
from fedbridge.errors import FedBridgeError
from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter
from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef, ModelSource
from fedbridge.node.settings import NodeSettings
from fedbridge.protocol.members import PersonalModelVerdict
from fedbridge.runtime.background import LazyResource


class ServingModels:
    """Loads `release`'s models on demand, in the engine that `settings` selects, and unloads them when idle.

    The constructor loads them once as a check, so that a release that can't be served never replaces one that can.
    `repair_release` is called before each load, because the files may have been damaged since the last.
    """

    def __init__(
        self,
        release: CachedRelease,
        settings: NodeSettings,
        source: ModelSource = DEFAULT_SOURCE,
        repair_release: Callable[[CachedRelease], None] = lambda _: None,
    ) -> None:
        self.release = release
        self.verdict = _compare_personal_model(release)
        self._repair_release = repair_release
        self._settings = settings
        self._retriever, self._encoder = adapters.read_adapter(release.retriever_path), release.manifest.encoder
        self._base_model_directory = source.fetch_language_model(release.manifest.base_model)
        self._models = LazyResource(self._load_models)
        self._models.get_value()
        self.unload_models()

    def get_model(self, personal: bool) -> DomainModel:
        """Return the personal model if `personal` is true and the release has one, and otherwise the global model."""
        global_model, personal_model = self._models.get_value()
        return personal_model if personal else global_model

    def get_retriever(self, encoder: ModelRef | None) -> Adapter:
        """Return the retriever's adapter, which is empty unless it was trained for `encoder`."""
        return self._retriever if self._encoder and self._encoder.model == encoder else {}

    def unload_models(self) -> None:
        """Free the models' memory, once no answer is using them."""
        self._models.unload_value()

    def _load_models(self) -> tuple[DomainModel, DomainModel]:
        self._repair_release(self.release)
        engine, release = self._create_engine(), self.release
        global_model = DomainModel(engine, adapters.read_adapter(release.global_path), release.id)
        if not release.personal_path:
            return global_model, global_model
        return global_model, DomainModel(engine, adapters.read_adapter(release.personal_path), release.id)

    def _create_engine(self) -> Engine[Any]:
        if self._settings.vllm_url and self._settings.vllm_folder:
            return VllmEngine(self._base_model_directory, self._settings.vllm_url, self._settings.vllm_folder)
        targets = self.release.manifest.targets
        try:
            return OnnxEngine(self._base_model_directory, targets)
        except FedBridgeError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class, and only their type would be logged.
            directory = convert_model(self._base_model_directory, targets)
            raise FedBridgeError(
                f"the converted model in {directory} can't be loaded ({type(error).__name__}); "
                "check memory, or delete that directory to convert it again"
            ) from error


def _compare_personal_model(release: CachedRelease) -> PersonalModelVerdict:
    if not release.personal_path:
        return "none"
    losses = release.scores.validation
    return "better" if losses and losses.personal is not None and losses.personal < losses.global_ else "no-better"
