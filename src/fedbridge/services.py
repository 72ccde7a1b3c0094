"""Start a service by name. Only that service is imported, so each image needs only its own dependencies."""

from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from fedbridge.runtime.background import start_periodic_task
from fedbridge.runtime.integrity import SERVICE_FILES, find_damaged_files, raise_if_damaged
from fedbridge.runtime.machine import release_freed_memory
from fedbridge.runtime.proxy import configure_loopback_bypass


def run_service(service: str, home: Path) -> None:
    """Run `service` ("server", "gateway", "knowledge" or "node") in the directory `home`, until it is stopped."""
    raise_if_damaged(find_damaged_files(home, SERVICE_FILES))
    configure_loopback_bypass()
    start_periodic_task("releasing freed memory", release_freed_memory, interval_seconds=20)
    import_module(f"fedbridge.{service}.service").run(home)


def run_as_child(_: Connection, service: str, home: str) -> None:
    """Run `service` as the target of a `ChildProcess`."""
    run_service(service, Path(home))
