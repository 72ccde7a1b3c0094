"""The child process that measures the trainer's peak memory."""

import re
import resource
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from fedbridge.training.job import TrainerJob
from fedbridge.training.worker import execute_job

_PROCESS_STATUS = Path("/proc/self/status")


def main(pipe: Connection, job_path: str) -> None:
    """Run the job at `job_path`, and send on `pipe` the peak bytes of GPU memory, or on a CPU, of resident memory."""
    if execute_job(TrainerJob.model_validate_json(Path(job_path).read_bytes())).device == "cuda":
        pipe.send(torch.cuda.max_memory_reserved())
    elif _PROCESS_STATUS.exists():  # On Linux, getrusage starts from the parent's peak.
        pipe.send(1024 * int(re.findall(r"VmHWM:\s+(\d+)", _PROCESS_STATUS.read_text())[0]))
    else:
        pipe.send(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
