"""The four routes of vLLM 0.36 that a node calls, with its field names and errors, backed by the ONNX engine."""

import json
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from fedbridge.answering.engine.onnx_engine import OnnxEngine
from fedbridge.federation import adapters
from fedbridge.runtime import ports


class UnloadRequest(BaseModel, extra="forbid"):
    lora_name: str


class LoadRequest(UnloadRequest):
    lora_path: Path
    load_inplace: bool = False


class CompletionRequest(BaseModel, extra="forbid"):
    model: str
    prompt: list[int]
    max_tokens: int = 16
    temperature: float = 1
    repetition_penalty: float | None = None
    stop_token_ids: list[int] = []
    return_token_ids: bool = False
    stream: bool = False


class FakeVllm:
    context = 512

    def __init__(self, base, targets):
        self.base, self.targets, self.loaded = base, targets, {}
        self.app = FastAPI()
        self.app.get("/v1/models")(self.list_models)
        self.app.post("/v1/load_lora_adapter")(self.load_adapter)
        self.app.post("/v1/unload_lora_adapter")(self.unload_adapter)
        self.app.post("/v1/completions")(self.create_completion)

    def list_models(self):
        base = {"id": "base", "root": str(self.base), "max_model_len": self.context}
        return {"data": [base, *({"id": name, "parent": "base", "max_model_len": None} for name in self.loaded)]}

    def load_adapter(self, request: LoadRequest):
        if request.lora_name in self.loaded and not request.load_inplace:
            raise HTTPException(400)
        self.loaded[request.lora_name] = adapters.decode_adapter(
            (request.lora_path / adapters.PEFT_WEIGHTS_FILE).read_bytes()
        )

    def unload_adapter(self, request: UnloadRequest):
        if self.loaded.pop(request.lora_name, None) is None:
            raise HTTPException(404)

    def create_completion(self, request: CompletionRequest):
        if request.model not in ("base", *self.loaded):
            raise HTTPException(404)
        if not 0 < request.max_tokens <= self.context - len(request.prompt):
            raise HTTPException(400, f"too long: {request.prompt}")
        assert request.stream and request.return_token_ids and request.temperature == 0
        engine = OnnxEngine(self.base.resolve(), self.targets, "fp32")
        tokens = list(
            engine.generate_tokens(
                request.prompt, engine.load_adapter(self.loaded.get(request.model, {})), request.max_tokens
            )
        )
        tokens += request.stop_token_ids[: request.max_tokens - len(tokens)]  # vLLM reports the token that stopped it.
        chunks = [{"choices": [{"text": "", "token_ids": tokens[n : n + 3]}]} for n in range(0, len(tokens), 3)]
        events = (f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])
        return StreamingResponse(events, media_type="text/event-stream")

    @contextmanager
    def run_server(self):
        server = uvicorn.Server(uvicorn.Config(self.app, log_level="error"))
        with ports.open_listener("127.0.0.1", 0) as listener:
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()
