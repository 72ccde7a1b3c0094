import pytest
from support.demo_process import wait_until
from support.services import HOSPITALS, find_service_process, start_run, wait_for_status
from support.traffic import QUESTION

_WARM_UP_ROUNDS = 12  # Rounds, by which the global adapter has its full rank, and old releases are being deleted.


def measure_resources(demo):
    """Between runs, with every model loaded."""
    wait_for_status(
        demo,
        lambda status: status.run.state == "finished" and {h.release for h in status.hospitals} == {status.release},
        3_000,
    )
    services = [find_service_process(demo, name) for name in ("server", "knowledge", "gateway", *HOSPITALS)]
    wait_until(lambda: len(demo.list_processes()) == len(services))
    for hospital in HOSPITALS:
        demo.send_question(QUESTION, hospital)
    files = [path for path in (demo.home / "network").resolve().rglob("*") if path.is_file()]
    return {
        "memory": sum(process.memory_full_info().uss for process in services),
        "open files": sum(process.num_fds() for process in services),
        "threads": sum(process.num_threads() for process in services),
        # A node keeps each round's task, for `fedbridge evaluate`.
        "files": sum(path.parent.name != "tasks" for path in files),
        # SQLite reuses a log from its start once it holds 4 MB.
        "disk": sum(path.stat().st_size for path in files if not path.name.endswith("-wal")),
    }


def test_nothing_grows_from_round_to_round(demo, size):
    if not size.rounds:
        pytest.skip("only `make soak` runs this")
    start_run(demo, _WARM_UP_ROUNDS)
    before = measure_resources(demo)
    start_run(demo, size.rounds - _WARM_UP_ROUNDS)
    after = measure_resources(demo)

    print(before, after, sep="\n")
    assert {name for name in before if after[name] > 1.05 * before[name]} == set()
