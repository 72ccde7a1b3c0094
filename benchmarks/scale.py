"""A round at a 7B model's shapes, through the server's own code, with hospitals that send random updates.

Each row is a new process, so that its peak memory is its own.
"""

import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from fedbridge.coordination.coordinator import Coordinator
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.federation import adapters
from fedbridge.federation import round as round_module
from fedbridge.federation.factors import Factors
from fedbridge.federation.gates import UnconditionalGate
from fedbridge.federation.plan import Participant, Plan
from fedbridge.federation.strategies.ff_lora import FFLoRA
from fedbridge.models import hub
from fedbridge.protocol.releases import QueryEncoder
from fedbridge.protocol.rounds import RunStatus, TrainReply

LLAMA_7B = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_attention_heads": 32,
    "num_hidden_layers": 32,
}
ROWS = {"10, rank 16": [16] * 10, "10, ranks 16, 8 and 4": ([16, 8, 4] * 4)[:10], "100, rank 16": [16] * 100}


def measure_round(ranks: list[int]) -> str:
    rng, merge_seconds, merge_updates = np.random.default_rng(0), [], round_module.merge_updates
    encoder = QueryEncoder(model=hub.ENCODER, dimensions=384)

    def time_merge(*arguments):
        started, merged = time.perf_counter(), merge_updates(*arguments)
        merge_seconds.append(time.perf_counter() - started)
        return merged

    def send_random_update(_, task, __):
        initial = adapters.initialize_adapter(
            shapes | adapters.get_query_layer_shapes(encoder.dimensions), task.rank, rng
        )
        update = {
            layer: Factors(rng.standard_normal(f.b.shape, np.float32) / 1_000, f.a) for layer, f in initial.items()
        }
        reply = TrainReply(release=task.release, round=task.round, examples=64)
        return reply.encode(), adapters.encode_adapter(update, np.float16)

    round_module.merge_updates = time_merge
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "config.json").write_text(json.dumps(LLAMA_7B))
        releases, run = ReleaseStore(Path(scratch, "server"), scratch), RunStatus(plan=Plan(rounds=2), after_round=0)
        shapes = hub.DEFAULT_SOURCE.get_layer_shapes(hub.ModelRef(name=scratch), run.plan.recipe.targets)
        spool = Path(scratch, "spool")
        coordinator = Coordinator(releases, run, FFLoRA(), send_random_update, spool, gate=UnconditionalGate())
        for round_ranks in (ranks[:10], ranks):  # The first round gives the global adapter its full rank.
            participants = {f"h{n}": Participant(1_000, rank) for n, rank in enumerate(round_ranks)}
            status = coordinator.run_next_round(participants, encoder)
    byte_counts = [part.bytes_up + part.bytes_down for part in status.parts.values()]
    bytes_per_rank = 4 * sum(map(sum, shapes.values()))
    flora_bytes = bytes_per_rank * sum(ranks) * (1 + len(ranks))  # Each sends its own factors, and gets everyone's.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    traffic = f"{byte_counts[0] / 1e6:.0f} MB | {sum(byte_counts) / flora_bytes:.2f}"
    return f"{traffic} | {merge_seconds[-1]:.1f} s | {peak:.1f} GB"


if __name__ == "__main__":
    print("| Hospitals | Bytes at a rank-16 hospital | All bytes, over FLoRA's | Aggregation | Peak memory |")
    print("|---" * 5 + "|")
    for name, ranks in ROWS.items():
        with ProcessPoolExecutor(1) as process:
            print(f"| {name} | {process.submit(measure_round, ranks).result()} |", flush=True)
