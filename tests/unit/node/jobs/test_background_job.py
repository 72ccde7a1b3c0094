import threading
import time

from fedbridge.node.jobs.background_job import BackgroundJob
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.protocol.node_admin import AuditStatus


def test_running_job_is_not_restarted_and_preemption_cancels_it():
    lock, started = TrainingLock(), threading.Event()
    job = BackgroundJob("test", AuditStatus, lock)

    def run_until_cancelled():
        started.set()
        while True:
            job.raise_if_cancelled()
            time.sleep(0.01)

    job.start_thread(run_until_cancelled, "first")
    assert started.wait(timeout=30)
    assert job.start_thread(run_until_cancelled, "second") == AuditStatus(state="running", detail="first")

    with lock.preempt_training():
        assert lock.is_preempted

    deadline = time.monotonic() + 30
    while job.status.state == "running" and time.monotonic() < deadline:
        time.sleep(0.01)
    assert job.status == AuditStatus(state="failed", detail="an erasure interrupted it; run it again")
    assert not lock.is_preempted
