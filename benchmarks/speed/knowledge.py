"""`fedbridge knowledge import`, until a hospital cites the last document. The peer is handed the same chunks."""

import time
from collections.abc import Iterator
from pathlib import Path

from fedbridge.text.chunking import split_passages
from speed.answers import time_answer
from speed.demo import Demo
from speed.table import Row
from speed.workload import Workload, run_fedbridge, run_in_subprocess

_DOCUMENTS = 2_000
_LAST = {"id": "last", "title": "Quillon fever", "text": "Quillon fever is an invented illness that ends a benchmark."}


def measure_rows(workload: Workload) -> Iterator[Row]:
    documents = [*workload.documents[: workload.scale_count(_DOCUMENTS)], _LAST]
    chunks = [f"{document['title']}\n{text}" for document in documents for text in split_passages(document["text"])]
    with Demo(workload.scratch / "import", "--hospitals", 2, "--rounds", 0, "--model", workload.model) as demo:
        demo.wait_for_line("Ask more")
        file, gateway, started = (
            workload.write_jsonl("import", documents),
            demo.create_gateway_client(),
            time.perf_counter(),
        )
        run_fedbridge("knowledge", "import", file, "--home", demo.home)
        while _LAST["id"] not in time_answer(gateway, f"What is {_LAST['title']}?").retrieved:
            time.sleep(0.5)
        ours = time.perf_counter() - started
    theirs = run_in_subprocess(_measure_baseline, chunks, workload.scratch / "qdrant")
    name = f"Importing {len(chunks):,} chunks"
    yield Row(name, len(chunks) / ours, "chunks/s", len(chunks) / theirs, 2, more_is_better=True)


def _measure_baseline(chunks: list[str], directory: Path) -> float:
    from baseline.knowledge import import_chunks

    return import_chunks(chunks, directory)
