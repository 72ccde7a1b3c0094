"""A real coordinator and release store, with hospitals whose replies are scripted."""

import threading
import time

from support.dense_matrices import to_dense
from support.tiny_models import TARGETS, make_random_adapter

from fedbridge.coordination.coordinator import Coordinator
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.federation.adapters import encode_adapter
from fedbridge.federation.gates import VALIDATION_LOSS_GATE
from fedbridge.federation.metrics import CandidateScores, SplitLosses
from fedbridge.federation.plan import Participant, Plan
from fedbridge.federation.recipe import Recipe
from fedbridge.federation.strategies.ff_lora import FFLoRA
from fedbridge.protocol.rounds import EvaluateReply, RunStatus, TrainReply

LAYER = "model.layers.1.self_attn.q_proj"
RANKS = {"a": 1, "b": 2, "c": 4, "d": 2}


def to_dense_layer(adapter):
    return to_dense(adapter[LAYER])


class FakeConsortium:
    def __init__(self, home, model):
        self.home = home
        self.releases = ReleaseStore(home, str(model), kept_count=2)
        self.updates = {name: make_random_adapter(model, rank, seed) for seed, (name, rank) in enumerate(RANKS.items())}
        self.loss_changes = dict.fromkeys(RANKS, -0.1)
        """By hospital: the candidate's validation loss minus the serving model's, or None without validation cases."""
        self.parent_loss = None
        self.reply_overrides = {}
        """By hospital: a function that maps its valid (message, blob) to the reply that it sends."""
        self.exclusions = {}
        self.budgets = {}
        self.statuses = []
        self.peak_concurrency = 0
        self._active_threads = set()

    @property
    def serving_adapter(self):
        return self.releases.load_adapter(self.releases.get_manifest(self.releases.current_id))

    def run_round(self, case_counts=None, gate=VALIDATION_LOSS_GATE, **plan_fields):
        """Run one round, and return its status as the store recorded it."""
        run = RunStatus(plan=Plan(recipe=Recipe(targets=TARGETS), **plan_fields), after_round=0)
        participants = {
            name: Participant(count, RANKS[name], exclusion=self.exclusions.get(name))
            for name, count in (case_counts or dict.fromkeys(RANKS, 10)).items()
        }
        coordinator = Coordinator(
            self.releases,
            run,
            FFLoRA(),
            self._handle_task,
            self.home / "spool",
            gate=gate,
            on_status=self.statuses.append,
        )
        status = coordinator.run_next_round(participants, None)
        assert status == self.releases.list_rounds()[-1]
        return status

    def _handle_task(self, hospital, task, max_bytes):
        if task.type == "evaluate":
            validation = None
            if (change := self.loss_changes[hospital]) is not None:
                validation = SplitLosses(cases=8, serving=2, parent=self.parent_loss, global_=2 + change)
            return EvaluateReply(release=task.release, scores=CandidateScores(validation=validation)).encode(), b""
        self.budgets[hospital] = task.examples
        self._active_threads.add(threading.get_ident())
        time.sleep(0.02)
        self.peak_concurrency = max(self.peak_concurrency, len(self._active_threads))
        self._active_threads.remove(threading.get_ident())
        message = TrainReply(release=task.release, round=task.round, examples=10**6)
        blob = encode_adapter(self.updates[hospital])
        if override := self.reply_overrides.get(hospital):
            message, blob = override(message, blob)
        return message.encode(), blob
