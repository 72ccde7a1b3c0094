"""vLLM, on loopback, sharing one directory with the node.

The node links `base` in that directory to the base model, and vLLM is started on that link. So vLLM downloads nothing,
and serves the very revision that the adapters were trained on.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
from httpx_sse import EventSource
from pydantic import BaseModel

from fedbridge.errors import FedBridgeError
from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.files import build_directory_once

BASE = "base"
_MAX_ADAPTERS = (
    4  # The global and personal adapters of this release, and of the last, whose answers may be in progress.
)


class _ServedModel(BaseModel):
    id: str
    root: str | None = None
    max_model_len: int | None = None


class VllmEngine:
    def __init__(self, model_directory: Path, url: str, shared_directory: Path) -> None:
        self.chat_template = ChatTemplate(model_directory)
        self._http = httpx.Client(base_url=url, timeout=120, trust_env=False)
        self._base_link, self._adapters_directory = shared_directory / BASE, shared_directory / "adapters"
        if self._base_link.resolve() != model_directory.resolve():
            shared_directory.mkdir(parents=True, exist_ok=True)
            self._base_link.unlink(missing_ok=True)
            self._base_link.symlink_to(model_directory)
        served = self._list_models().get(BASE)
        if not (served and served.root == str(self._base_link) and served.max_model_len):
            raise FedBridgeError(
                f"vLLM has another model; run 'vllm serve {self._base_link} --served-model-name {BASE}'"
            )
        self._context_length = served.max_model_len

    def load_adapter(self, adapter: Adapter) -> str:
        """Return the adapter's name in vLLM. It is a digest, because vLLM caches prefixes by name."""
        if not adapter:
            return BASE
        name = compute_digest(adapters.encode_adapter(adapter))
        build_directory_once(
            self._adapters_directory / name,
            lambda directory: adapters.write_peft_adapter(adapter, directory, str(self._base_link)),
        ).touch()
        self._register_adapter(name)
        self._evict_adapters()
        return name

    def generate_tokens(self, prompt: Sequence[int], adapter: str, max_tokens: int) -> Iterator[int]:
        """Decode greedily, as `Engine` specifies."""
        if (max_tokens := min(max_tokens, self._context_length - len(prompt))) < 1:
            return
        self._register_adapter(adapter)  # vLLM loses its adapters when it restarts.
        request = {
            "model": adapter,
            "prompt": list(prompt),
            "max_tokens": max_tokens,
            "temperature": 0,
            "repetition_penalty": 1,  # Otherwise the model's generation_config.json decides.
            "stop_token_ids": [self.chat_template.stop_token],
            "return_token_ids": True,
            "stream": True,
        }
        with self._send_request("POST", "/v1/completions", request) as response:
            for event in EventSource(response).iter_sse():
                if event.data == "[DONE]":
                    continue
                chunk = event.json()
                if "error" in chunk:
                    raise FedBridgeError("vLLM failed in the middle of an answer; see its log")
                for choice in chunk["choices"]:
                    yield from (token for token in choice["token_ids"] or () if token != self.chat_template.stop_token)

    def _list_models(self) -> dict[str, _ServedModel]:
        with self._send_request("GET", "/v1/models") as response:
            return {
                served_model.id: served_model
                for served_model in map(_ServedModel.model_validate, json.loads(response.read())["data"])
            }

    def _register_adapter(self, name: str) -> None:
        if name not in self._list_models():
            # In place, so that two answers which both find it missing both succeed.
            request = {"lora_name": name, "lora_path": str(self._adapters_directory / name), "load_inplace": True}
            with self._send_request("POST", "/v1/load_lora_adapter", request):
                pass

    def _evict_adapters(self) -> None:
        for directory in sorted(
            self._adapters_directory.glob("[!.]*"), key=lambda directory: directory.stat().st_mtime_ns
        )[:-_MAX_ADAPTERS]:
            if directory.name in self._list_models():
                with self._send_request("POST", "/v1/unload_lora_adapter", {"lora_name": directory.name}):
                    pass
            shutil.rmtree(directory)

    @contextmanager
    def _send_request(self, method: str, path: str, body: object = None) -> Iterator[httpx.Response]:
        """Stream a response. vLLM's errors may quote a prompt, so only their status is reported."""
        try:
            with self._http.stream(method, path, json=body) as response:
                if not response.is_success:
                    raise FedBridgeError(f"vLLM answered {path} with status {response.status_code}; see its log")
                yield response
        except httpx.TransportError:
            raise FedBridgeError(f"can't reach vLLM at {self._http.base_url}; it may still be starting") from None
