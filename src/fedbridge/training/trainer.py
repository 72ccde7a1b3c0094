"""Run a job in a child process, so that a crash or a full GPU can't terminate the caller."""

import logging
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

from fedbridge.defaults import Device, Precision
from fedbridge.errors import FedBridgeError
from fedbridge.runtime.children import ChildProcess
from fedbridge.training.job import OutOfMemoryError, TrainerJob, TrainerResult, TrainingProgress

# By default glibc returns every large tensor to the kernel when it is freed, and faults it in again on the next step.
# The padding does the same for the arenas of other threads.
MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_TOP_PAD_": str(1 << 26),
}
# An OpenMP thread waits for the others by spinning, for milliseconds by default. When another process has a core, that
# keeps the awaited thread from running, at each of thousands of small operations. Not spinning at all halves the speed.
OPENMP_ENVIRONMENT = {"GOMP_SPINCOUNT": "2000"}
_MAX_HALVINGS = 3
_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


def check_device(device: Device, precision: Precision) -> str:
    """Return "cpu" or the GPU's name. Raise the error that every job with `device` and `precision` would."""
    with ChildProcess("fedbridge.training.worker:report_device", device, precision) as child:
        try:
            return str(child.receive_message())
        except EOFError:
            raise FedBridgeError("the trainer can't start; install FedBridge again") from None


def run_job(
    job: TrainerJob,
    scratch_directory: Path | None = None,
    on_progress: Callable[[TrainingProgress], None] = lambda _: None,
    raise_if_cancelled: Callable[[], None] = lambda: None,
) -> TrainerResult:
    """Run `job` in a child process, and retry with smaller micro-batches if that runs out of memory.

    Args:
        job: What to train and evaluate.
        scratch_directory: Where the job, with its examples, is stored until it ends.
        on_progress: Called after each optimiser step.
        raise_if_cancelled: Polled while the child runs. An exception from it kills the child and propagates.

    Raises:
        OutOfMemoryError: Even the smallest micro-batches don't fit.
    """
    for halvings in range(_MAX_HALVINGS + 1):
        with tempfile.NamedTemporaryFile(dir=scratch_directory, suffix=".json") as file:
            file.write(job.model_copy(update={"halvings": halvings}).model_dump_json().encode())
            file.flush()
            try:
                return _run_worker(file.name, on_progress, raise_if_cancelled)
            except OutOfMemoryError:
                log.warning("the trainer ran out of memory, with micro-batches halved %d times", halvings)
    raise OutOfMemoryError(
        "the trainer ran out of memory, even with the smallest micro-batches; choose the precision nf4"
    )


def _run_worker(
    job_file: str, on_progress: Callable[[TrainingProgress], None], raise_if_cancelled: Callable[[], None]
) -> TrainerResult:
    with ChildProcess("fedbridge.training.worker:main", job_file, env=MALLOC_ENVIRONMENT | OPENMP_ENVIRONMENT) as child:
        try:
            while True:
                raise_if_cancelled()
                if child.pipe.poll(_POLL_SECONDS):
                    if isinstance(message := child.receive_message(), TrainerResult):
                        return message
                    on_progress(message)
        except EOFError:
            if (status := child.process.wait()) == -signal.SIGKILL:  # The kernel's OOM killer sends this.
                raise OutOfMemoryError from None
            raise FedBridgeError(f"the trainer stopped with status {status}") from None
