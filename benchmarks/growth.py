"""Time every command and page at a typical size and at ten times that. Exits 1 if any grows faster than its data.

    python benchmarks/growth.py --data DIRECTORY

DIRECTORY holds medquad/. The pages need Chromium. Commands that train are in bench.py.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright
from speed.demo import Demo
from speed.table import time_call
from speed.workload import Workload, run_fedbridge

from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.federation import adapters
from fedbridge.federation.metrics import CandidateScores, SplitLosses
from fedbridge.federation.plan import Plan
from fedbridge.federation.status import ParticipantStatus, RoundStatus
from fedbridge.models import hub
from fedbridge.privacy.access_log import AccessLog
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.rounds import DeclineReply

_CASES, _DOCUMENTS, _ENTRIES, _ROUNDS = 1_000, 1_000, 5_000, 30  # The typical size. Entries: of the ledger, and reads.
_DOCUMENT_CHARACTERS = 200  # Embedding whole ones would take most of the time.
_TIMES = 10

Timings = Iterator[tuple[str, float]]


class Consortium:
    """A demo, of which one hospital and the consortium's own services grow."""

    def __init__(self, workload: Workload, demo: Demo) -> None:
        self.workload, self.demo, self.size = workload, demo, 0
        network = demo.home / "network"
        self.server, self.knowledge = network / "server", network / "knowledge"
        self.node = network / "hospitals" / "general-1"

    def grow_data(self, size: int) -> Timings:
        def take_records(records: list[dict], baseline: int) -> Iterator[tuple[int, dict]]:
            return islice(enumerate(cycle(records)), self.size * baseline, size * baseline)

        workload, added = self.workload, size - self.size
        cases = (
            case | {"id": f"c{n}", "patient_id": f"p{n}"} for n, case in take_records(workload.consultations, _CASES)
        )
        documents = (
            document | {"id": f"d{n}", "text": document["text"][:_DOCUMENT_CHARACTERS]}
            for n, document in take_records(workload.documents, _DOCUMENTS)
        )
        for kind, records, home in (("knowledge", documents, self.knowledge), ("cases", cases, self.node)):
            file = workload.write_jsonl(kind, records)
            yield f"`{kind} import`, each 1,000", time_call(run_fedbridge, kind, "import", file, "--home", home) / added
        self._wait_until_synced()
        self._add_history(added)
        self._wait_until_synced()
        self.size = size

    def _add_history(self, times: int) -> None:
        """Written straight to the stores, since so many real rounds and answers would take a day."""
        ledger, releases, plan = Ledger(self.node, "server"), ReleaseStore(self.server, self.workload.model), Plan()
        for _ in range(times * _ENTRIES):
            ledger.record_message(DeclineReply(excuse="paused"))
        AccessLog(self.node).record_access("clinician", "answer", map(str, range(times * _ENTRIES)))
        shapes = hub.DEFAULT_SOURCE.get_layer_shapes(
            releases.get_manifest(releases.head_id).base_model, plan.recipe.targets
        )
        adapter = adapters.encode_adapter(
            adapters.initialize_adapter(shapes, plan.global_rank, np.random.default_rng(0)), np.float16
        )
        losses = SplitLosses(cases=64, base=3, serving=2, global_=2, personal=2)
        part = ParticipantStatus(
            stage="done", examples=400, weight=0.1, scores=CandidateScores(validation=losses, test=losses)
        )
        parts, stored = {f"hospital-{n}": part for n in range(10)}, releases.store_blob(adapter)
        for _ in range(times * _ROUNDS):
            number, head = releases.finished_round_count + 1, releases.head_id
            changes = {"round": number, "parent": head, "adapter": stored, "strategy": plan.strategy}
            release = releases.store_manifest(releases.get_manifest(head).model_copy(update=changes))
            releases.record_round(RoundStatus(number=number, outcome="released", release=release, parts=parts), plan)

    def _wait_until_synced(self) -> None:
        while True:
            time.sleep(3)
            status = self.demo.get_status()
            if all(not h["indexing"] and h["release"] == status["release"] for h in status["hospitals"]):
                return


def time_commands(grown: Consortium) -> Timings:
    size, scratch, question = grown.size, grown.workload.scratch, grown.workload.questions[0]
    run_fedbridge("ask", question, "--model", "general-1", "--home", grown.demo.home)  # It loads the models.
    lines = {
        grown.demo.home: [
            ("ask", question, "--model", "general-1"),
            *[(name,) for name in ("status", "hospitals list", "releases list", "keys list", "keys link")],
            *[(name, f"new-{size}") for name in ("hospitals invite", "hospitals revoke", "keys create", "keys revoke")],
            ("releases export", "--out", scratch / f"export-{size}"),
            ("knowledge list",),
            ("knowledge remove", f"d{size}"),
        ],
        grown.node: [
            *[(name,) for name in ("cases list", "node ledger", "node ledger --verify", "node reads")],
            *[(name,) for name in ("node pause", "node resume", "node approve")],
            ("cases erase", "--patient", f"p{size}"),
        ],
        grown.server: [("releases rollback",), ("rounds start", "--quorum", 2), ("rounds stop",)],
    }
    for home, listed in lines.items():
        for name, *arguments in listed:
            yield f"`{name}`", time_call(run_fedbridge, *name.split(), *arguments, "--home", home)
    for service in ("node", "server", "knowledge"):
        file, new = scratch / "backup", ("--none-revoked", "--home", scratch / f"{service}-{size}")
        yield (
            f"`{service} backup`",
            time_call(run_fedbridge, service, "backup", "--out", file, "--home", getattr(grown, service)),
        )
        yield f"`{service} restore`", time_call(run_fedbridge, service, "restore", file, *new)


def time_pages(grown: Consortium) -> Timings:
    """From loading each view until it shows its data, and from a search until its results."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(ignore_https_errors=True)

        def load_view() -> None:
            page.reload()
            page.get_by_role("heading", level=1).wait_for()
            page.wait_for_function("() => !document.querySelector('main .state .spinner')")

        def submit_search() -> None:
            page.get_by_role("searchbox").fill("inherited disorder")
            with page.expect_response("**/search"):
                page.keyboard.press("Enter")

        for console, home in (("The consortium's", grown.server), ("A hospital's", grown.node)):
            page.goto(run_fedbridge("keys", "link", "--home", home).strip())
            expect((views := page.get_by_role("navigation").get_by_role("link")).first).to_be_visible()
            for view in views.all():
                view.click()
                name = f"{console} console: {view.inner_text().lower()}"
                yield name, time_call(load_view)
                if page.get_by_role("searchbox").count():
                    yield f"{name}, a search", time_call(submit_search)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    os.environ["FEDBRIDGE_PASSPHRASE"] = "only for this benchmark"
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload(parser.parse_args().data, Path(scratch), seed=0, scale=1, model=hub.DEFAULT_BASE_MODEL)
        with Demo(workload.scratch / "demo", "--hospitals", 2, "--rounds", 0) as demo:
            demo.wait_for_line("Ask more")
            grown = Consortium(workload, demo)
            baseline, large = (
                dict([*grown.grow_data(size), *time_pages(grown), *time_commands(grown)]) for size in (1, _TIMES)
            )

    print("| Command or page | Typical size | Ten times |\n|---|---|---|")
    for name in baseline:
        print(f"| {name} | {baseline[name]:.2f} s | {large[name]:.2f} s |")
    sys.exit(any(large[name] > (2 if "each" in name else _TIMES) * baseline[name] for name in baseline))


if __name__ == "__main__":
    main()
