import itertools
import random
import sqlite3
import time
from contextlib import closing, suppress

import psutil
from support.demo_process import has_ended, run_fedbridge, wait_until
from support.services import HOSPITALS, find_service_process, start_run, stop_run, wait_for_status
from support.traffic import Traffic, is_cited, list_stored_documents, list_stored_questions


def test_kills_at_any_moment_lose_nothing_and_everything_resumes(demo, size):
    rng = random.Random(0)
    service_names = itertools.chain.from_iterable(
        rng.sample(["server", "knowledge", "gateway", *HOSPITALS], 6) for _ in itertools.count()
    )
    start_run(demo, rounds=1_000)
    rounds = {}
    with Traffic(demo) as traffic:
        for name in itertools.islice(service_names, size.kills):
            time.sleep(rng.uniform(0, 10))
            rounds |= {r.number: r.release for r in wait_for_status(demo, bool).rounds if r.release}
            with suppress(psutil.NoSuchProcess):
                (process := find_service_process(demo, name)).kill()
            wait_until(lambda: has_ended(process))
        finished = wait_for_status(demo, bool).round
        status = wait_for_status(demo, lambda status: status.round > finished or status.run.state != "running")
    stop_run(demo)

    assert status.run.state == "running", status.run.detail
    assert rounds.items() <= {r.number: r.release for r in status.rounds}.items()
    wait_for_status(
        demo, lambda status: all(h.ready and not h.indexing and h.release == status.release for h in status.hospitals)
    )
    assert traffic.answers and all(answer["citations"] for answer in traffic.answers)
    assert {document.id for document in traffic.documents} <= list_stored_documents(demo)
    for hospital in HOSPITALS:
        assert (
            set()
            < {case.question for case in traffic.cases[hospital]}
            <= list_stored_questions(demo.get_node_home(hospital))
        )
        wait_until(lambda: is_cited(demo, traffic.documents[-1], hospital))  # noqa: B023
        assert all(is_cited(demo, document, hospital) for document in rng.sample(traffic.documents, 5))
        run_fedbridge("node", "ledger", "--verify", "--home", demo.get_node_home(hospital))
    databases = list((demo.home / "network").resolve().rglob("*.sqlite"))
    assert len(databases) > 10
    for path in databases:
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
