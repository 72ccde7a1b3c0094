"""The demo's services as child processes on this machine."""

import os
import signal
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, override

import tomli_w

from fedbridge.demo.deployment import Deployment, ProgressLogger, create_demo_key
from fedbridge.errors import FedBridgeError, InputError
from fedbridge.protocol.access import ServiceAccess, get_access_path
from fedbridge.protocol.client import ApiClient
from fedbridge.runtime.children import ChildProcess, stop_all_children
from fedbridge.runtime.files import write_atomically
from fedbridge.runtime.machine import count_cores, get_memory_gb
from fedbridge.runtime.ports import open_listener
from fedbridge.runtime.settings import CONFIG_FILE, ENV_PREFIX, LOOPBACK, MODELS_VARIABLE
from fedbridge.simulation.partition import Hospital

# Offsets from the first port, which is the gateway's.
_SERVER_OFFSET, _RELAY_OFFSET, _KNOWLEDGE_OFFSET, _CONSOLE_OFFSET, _FIRST_NODE_OFFSET = range(1, 6)
_MIN_GB_FOR_TWO_TRAINERS = 12


def check_ports(first_port: int, hospital_count: int) -> None:
    """Raise `InputError` unless the ports from `first_port` that a demo of `hospital_count` hospitals uses are free."""
    last_port = first_port + _FIRST_NODE_OFFSET + hospital_count - 1
    for port in range(first_port, last_port + 1):
        try:
            open_listener(LOOPBACK, port).close()
        except InputError, OverflowError:
            raise InputError(
                f"port {port} is busy or can't be used, and the demo needs {first_port} to {last_port}; change --port"
            ) from None


class ProcessDeployment(Deployment):
    """Runs each service as a child process. Leaving the context stops them all.

    Args:
        directory: The parent of the services' home directories.
        first_port: The gateway's port. The other services use the ports after it.
    """

    def __init__(self, directory: Path, first_port: int) -> None:
        self._directory = directory
        self._first_port = first_port
        self._services_by_home: dict[Path, tuple[str, ChildProcess]] = {}
        self._exit_stack = ExitStack()
        # One trainer leaves cores idle at startup and between steps. Two, with half of the cores each, keep them busy.
        self.max_concurrency = 2 if count_cores() > 1 and get_memory_gb() >= _MIN_GB_FOR_TWO_TRAINERS else 1
        thread_count = os.environ.get("OMP_NUM_THREADS") or str(count_cores() // self.max_concurrency)
        self._environment = {"OMP_NUM_THREADS": thread_count}
        for name in [name for name in os.environ if name.startswith(ENV_PREFIX) and name != MODELS_VARIABLE]:
            del os.environ[name]  # It was set for one service, and would override the settings of all of them.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop_all_children()
        self._exit_stack.close()

    def start_consortium(self, base_model: str) -> None:
        """Start the knowledge service, the server for `base_model`, and the gateway."""
        knowledge_home, server_home = self._directory / "knowledge", self._directory / "server"
        self._start_service("knowledge", knowledge_home, port=self._first_port + _KNOWLEDGE_OFFSET)
        self._start_service(
            "server",
            server_home,
            port=self._first_port + _SERVER_OFFSET,
            relay_port=self._first_port + _RELAY_OFFSET,
            pages_port=self._first_port + _CONSOLE_OFFSET,
            base_model=base_model,
            knowledge_access=str(get_access_path(knowledge_home, "server")),
        )
        self.operator = self._connect_to_service(server_home, "operator")
        server_access = str(get_access_path(server_home, "gateway"))
        self._start_service("gateway", self._directory / "gateway", port=self._first_port, server_access=server_access)
        self.curator = self._connect_to_service(knowledge_home, "curator")

    @override
    def start_hospitals(self, hospitals: Sequence[Hospital]) -> None:
        member_names = {member.name for member in self.get_status().hospitals}
        for port, hospital in enumerate(hospitals, start=self._first_port + _FIRST_NODE_OFFSET):
            home = self._get_node_home(hospital.name)
            if hospital.name in member_names:
                # A node that was stopped while enrolling may not have saved its membership. Its invitation is reusable.
                invitation = tomllib.loads((home / CONFIG_FILE).read_text())["invitation"]
            else:
                invitation = self.create_invitation(hospital.name)
            self._start_service(
                "node", home, port=port, server_url=self.operator.url, invitation=invitation, **hospital.node_settings
            )

    @override
    def connect_to_node(self, hospital: str) -> ApiClient:
        return self._connect_to_service(self._get_node_home(hospital), "administrator")

    @override
    def get_patient_access(self) -> ServiceAccess:
        url = f"http://{LOOPBACK}:{self._first_port}"
        return _ensure_access_file(self.operator, self._directory / "gateway", "patient", url)

    def get_clinician_access(self, hospital: str) -> ServiceAccess:
        """Return the URL of the node of `hospital` and a clinician's key, which is the same on every run."""
        administrator = self.connect_to_node(hospital)
        return _ensure_access_file(administrator, self._get_node_home(hospital), "clinician", administrator.url)

    @override
    def raise_if_stopped(self) -> None:
        for home, (service, child) in self._services_by_home.items():
            if child.process.poll() is not None:
                with suppress(EOFError):
                    child.receive_message()  # Raises the service's own error, if it reported one.
                raise FedBridgeError(f"the {service} service stopped; see {home / 'service.log'}")

    @override
    def restart_stopped_services(self, log_progress: ProgressLogger) -> None:
        for home, (service, child) in list(self._services_by_home.items()):
            if child.process.poll() is not None:
                log_progress(f"Restarting {home.name}, which stopped; see {home / 'service.log'}")
                self._spawn_process(service, home)

    def _get_node_home(self, hospital: str) -> Path:
        return self._directory / "hospitals" / hospital

    def _connect_to_service(self, home: Path, role: str) -> ApiClient:
        access_path = get_access_path(home, role)
        return self.wait_for_service(f"the service in {home}", lambda: ServiceAccess.from_file(access_path))

    def _start_service(self, service: str, home: Path, **settings: str | int) -> None:
        write_atomically(home / CONFIG_FILE, tomli_w.dumps(settings).encode())
        self._spawn_process(service, home)

    def _spawn_process(self, service: str, home: Path) -> None:
        target = "fedbridge.services:run_as_child"
        with (home / "service.log").open("ab") as log:
            child = ChildProcess(target, service, home, env=self._environment, log=log, stop_signal=signal.SIGTERM)
        self._services_by_home[home] = (service, self._exit_stack.enter_context(child))


def _ensure_access_file(issuer: ApiClient, home: Path, role: str, url: str) -> ServiceAccess:
    """Write the access file of `role` in `home`, with `url` and its existing key, or a new key from `issuer`."""
    path = get_access_path(home, role)
    key = ServiceAccess.from_file(path).key if path.exists() else create_demo_key(issuer, role)
    access = ServiceAccess(url=url, key=key)
    access.write_file(path)
    return access
