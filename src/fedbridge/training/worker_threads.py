"""Process several micro-batches concurrently, each with its own cores.

Threads that share one micro-batch synchronise at each of its thousands of small operations. On a virtual machine, or
beside any other process, two such threads are hardly faster than one.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

from fedbridge.runtime.machine import get_memory_gb

_MAX_WORKERS = 2  # Each stores its own activations, and they contend for the GIL.
_GIGABYTES_PER_WORKER = 4


def count_workers() -> int:
    """Return the number of worker threads that this machine's cores and memory allow."""
    return max(1, min(torch.get_num_threads(), _MAX_WORKERS, int(get_memory_gb() / _GIGABYTES_PER_WORKER)))


def map_batches[T, R](function: Callable[[T], R], batches: Iterable[T], worker_count: int) -> Iterator[R]:
    """Apply `function` to `batches` on `worker_count` threads, and yield the results in order."""
    return _get_executor(worker_count).map(function, batches) if worker_count > 1 else map(function, batches)


@cache
def _get_executor(worker_count: int) -> ThreadPoolExecutor:
    threads_per_worker = max(1, torch.get_num_threads() // worker_count)
    return ThreadPoolExecutor(worker_count, "micro-batch", torch.set_num_threads, (threads_per_worker,))
