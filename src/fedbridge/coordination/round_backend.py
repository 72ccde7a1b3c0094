"""The `RoundBackend` that sends protocol tasks through an exchange function, and stores candidates as releases."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.federation.adapters import Adapter, LayerShapes, encode_adapter, get_query_layer_shapes, split_adapter
from fedbridge.federation.events import CandidateStored, ProgressCallback, UpdateReceived
from fedbridge.federation.metrics import CandidateScores
from fedbridge.federation.reasons import DropReason, InvalidUpdateError, ParticipantDroppedError
from fedbridge.federation.updates import SpooledUpdate, compute_max_update_bytes
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.protocol.releases import QueryEncoder, Release
from fedbridge.protocol.rounds import (
    REPLY_ADAPTER,
    DeclineReply,
    EvaluateReply,
    EvaluateTask,
    RoundTask,
    RunStatus,
    TrainReply,
    TrainTask,
)
from fedbridge.protocol.wire import compute_digest

type Exchange = Callable[[str, RoundTask, int], tuple[bytes, bytes]]
"""Maps (hospital, task, max_blob_bytes) to the reply's (message, blob), or raises `ParticipantDroppedError`."""


class TaskBackend:
    """Implements `RoundBackend` for the next round of `run`. Updates are written to `spool_directory`."""

    def __init__(
        self,
        exchange: Exchange,
        releases: ReleaseStore,
        run: RunStatus,
        encoder: QueryEncoder | None,
        spool_directory: Path,
        on_progress: ProgressCallback,
    ) -> None:
        self._exchange = exchange
        self._releases = releases
        self._plan = plan = run.plan
        self._spool_directory = spool_directory
        self._on_progress = on_progress
        self._parent_id, self._serving_id = releases.head_id, releases.current_id
        self._parent = parent = releases.get_manifest(self._parent_id)
        self._recipe = plan.get_round_recipe(releases.finished_round_count - run.after_round)
        # A retriever is trained further only with the encoder that it adapts.
        self._encoder = encoder if plan.retriever and parent.encoder in (None, encoder) else None

        self.round_number = releases.finished_round_count + 1
        self.global_adapter = releases.load_adapter(parent)
        query_shapes = get_query_layer_shapes(self._encoder.dimensions) if self._encoder else {}
        model_shapes = DEFAULT_SOURCE.get_layer_shapes(parent.base_model, plan.recipe.targets)
        self.shapes: LayerShapes = model_shapes | query_shapes

    def request_update(self, hospital: str, example_count: int, rank: int) -> SpooledUpdate:
        task = TrainTask(
            **self._build_task_fields(self._parent_id),
            round=self.round_number,
            rank=rank,
            examples=example_count,
            encoder=self._encoder,
        )
        reply, blob = self._send_task(hospital, task, TrainReply, compute_max_update_bytes(self.shapes, rank))
        self._on_progress(UpdateReceived(hospital, len(blob)))
        if (reply.release, reply.round) != (task.release, task.round):
            raise InvalidUpdateError("it was trained for another round or release")
        path = self._spool_directory / hospital
        path.write_bytes(blob)
        return SpooledUpdate(path, compute_digest(blob), reply.examples)

    def store_candidate(self, global_adapter: Adapter, weights: Mapping[str, float]) -> str:
        adapter_digest, retriever_digest = (
            self._releases.store_blob(encode_adapter(layers, np.float16)) if layers else None
            for layers in split_adapter(global_adapter)
        )
        candidate = Release(
            round=self.round_number,
            parent=self._parent_id,
            base_model=self._parent.base_model,
            strategy=self._plan.strategy,
            targets=self._plan.recipe.targets,
            encoder=self._encoder or self._parent.encoder,
            adapter=adapter_digest,
            retriever=retriever_digest,
            weights=dict(sorted(weights.items())),
        )
        size_bytes = sum(self._releases.get_blob_path(digest).stat().st_size for digest in candidate.files)
        self._on_progress(CandidateStored(size_bytes))
        return self._releases.store_manifest(candidate)

    def request_evaluation(self, hospital: str, candidate_id: str) -> CandidateScores:
        task = EvaluateTask(
            **self._build_task_fields(candidate_id), serving=self._serving_id, cases=self._plan.evaluation_cases
        )
        reply, _ = self._send_task(hospital, task, EvaluateReply, max_blob_bytes=0)
        if reply.release != candidate_id:
            raise ParticipantDroppedError(DropReason.INVALID_REPLY, "it evaluated another release")
        return reply.scores

    def _build_task_fields(self, release_id: str) -> dict[str, Any]:
        return {
            "release": release_id,
            "recipe": self._recipe,
            "strategy": self._plan.strategy,
            "quorum": self._plan.quorum,
            "seconds": self._plan.deadline_seconds,
        }

    def _send_task[R: (TrainReply, EvaluateReply)](
        self, hospital: str, task: RoundTask, reply_type: type[R], max_blob_bytes: int
    ) -> tuple[R, bytes]:
        message, blob = self._exchange(hospital, task, max_blob_bytes)
        try:
            reply = REPLY_ADAPTER.validate_json(message)
        except ValidationError:
            raise ParticipantDroppedError(DropReason.INVALID_REPLY) from None
        if isinstance(reply, DeclineReply):
            raise ParticipantDroppedError(reply.excuse)
        if not isinstance(reply, reply_type):
            raise ParticipantDroppedError(DropReason.INVALID_REPLY)
        return reply, blob
