"""The memory and CPU cores of this machine or container."""

import ctypes
import os
from pathlib import Path

_CGROUP_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def get_memory_gb() -> float:
    """Return the physical memory or the cgroup's limit, whichever is lower, in GB."""
    limits = [path.read_text().strip() for path in _CGROUP_LIMIT_FILES if path.exists()]
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical_bytes, *(int(limit) for limit in limits if limit.isdigit())]) / 1e9


def count_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def release_freed_memory() -> None:
    """Return freed heap memory to the operating system.

    glibc keeps freed memory in per-thread arenas, so one large import would permanently raise a service's RSS.
    """
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
