"""Query and control a demo's services, and run additional ones."""

import subprocess
from contextlib import contextmanager, suppress

import psutil
import tomli_w
from support.demo_process import COMMAND, find_free_ports, read_access, wait_until

from fedbridge.errors import FedBridgeError
from fedbridge.federation.plan import Plan
from fedbridge.federation.recipe import Recipe
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.rounds import ConsortiumStatus, RunStatus, StartRunRequest

HOSPITALS = ("general-1", "general-2", "oncology")


def connect_as(home, role):
    return ApiClient(read_access(home, role))


def get_status(demo):
    """Return the consortium's status, or None while the server is down."""
    with suppress(FedBridgeError):
        return connect_as(demo.server, "operator").get("/v1/status", ConsortiumStatus)


def wait_for_status(demo, condition, timeout=300):
    """Return the first status that satisfies `condition`."""
    return wait_until(lambda: (status := get_status(demo)) and condition(status) and status, timeout)


def start_run(demo, rounds, **plan):
    defaults = {"examples_each": 12, "evaluation_cases": 4, "recipe": Recipe(batch_size=4)}
    connect_as(demo.server, "operator").post(
        "/v1/run", StartRunRequest(plan=Plan(rounds=rounds, **defaults | plan)), RunStatus
    )


def stop_run(demo):
    connect_as(demo.server, "operator").send("DELETE", "/v1/run")


def find_process(demo, *words):
    for process in demo.list_processes():
        with suppress(psutil.Error):
            if all(word in " ".join(process.cmdline()) for word in words):
                return process
    return None


def find_service_process(demo, name):
    """Return the process of "server", "knowledge", "gateway" or a hospital."""
    return wait_until(lambda: find_process(demo, "run_as_child", f"/{name}"))


def is_probe_passing(url, probe):
    with suppress(FedBridgeError):
        return ApiClient(ServiceAccess(url=url, key="none")).send("GET", f"/health/{probe}")


@contextmanager
def run_extra_service(service, home, log_file, **settings):
    """Run one more service, and yield its URL and its process once it is ready."""
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(tomli_w.dumps({"port": (port := find_free_ports()), **settings}))
    with (
        log_file.open("w") as log,
        psutil.Popen([*COMMAND, service, "run", "--home", home], stderr=log, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            wait_until(lambda: is_probe_passing(f"http://127.0.0.1:{port}", "ready"))
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.terminate()
