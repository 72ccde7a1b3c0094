"""`fedbridge node doctor`: check a node's requirements. It changes no store, so the node may be running."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fedbridge.errors import DamagedFileError, FedBridgeError, UntrustedCertificateError
from fedbridge.models.hub import ModelSource
from fedbridge.node.connection import membership
from fedbridge.node.connection.server_client import ServerClient, fetch_server_time
from fedbridge.node.integrity import iter_damage_errors
from fedbridge.node.settings import NodeSettings
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.node_admin import DiagnosticCheck
from fedbridge.runtime.files import get_cache_directory
from fedbridge.runtime.integrity import is_valid_pem
from fedbridge.runtime.machine import get_memory_gb
from fedbridge.training import trainer

_MAX_CLOCK_SKEW_SECONDS = 5  # Flower rejects a node whose clock is further ahead.
_BASELINE_GB = 2.0  # The memory, and the disk space, that the node and its small models need.


class NodeDiagnostics:
    """Checks the node that `settings` describes. With an `invitation`, it checks a node that hasn't joined yet.

    Each `_check_` method returns its result, or raises `FedBridgeError` with the cause and the fix.
    """

    def __init__(self, settings: NodeSettings, invitation: str | None) -> None:
        self._settings = settings
        self._is_member = not invitation
        self._invited_access = ServiceAccess.from_invitation(invitation) if invitation else None
        with suppress(DamagedFileError):  # The checks report this. Without a membership, there is nothing to check.
            _ = self._access
        self._billion_parameters = 0.0  # Of the base model. The model check sets it for the later checks.

    def run_checks(self) -> Iterator[DiagnosticCheck]:
        """Run every check, and yield each result as soon as it is known."""
        checks: dict[str, Callable[[], str]] = {
            "files": self._check_files,
            "reachability": self._check_reachability,
            "TLS inspection": self._check_tls_inspection,
            "clock": self._check_clock,
            "model": self._check_model,
            "disk": self._check_disk,
            "memory": self._check_memory,
            "GPU": self._check_gpu,
        }
        for name, run_check in checks.items():
            try:
                yield DiagnosticCheck(check=name, ok=True, detail=run_check())
            except FedBridgeError as error:
                yield DiagnosticCheck(check=name, ok=False, detail=str(error))

    @cached_property
    def _pinned_access(self) -> ServiceAccess:
        return self._invited_access or membership.load_membership(self._settings.home).server

    @cached_property
    def _access(self) -> ServiceAccess:
        return membership.resolve_server(self._pinned_access, self._settings)

    @cached_property
    def _server(self) -> ServerClient:
        if not is_valid_pem(key_path := membership.ensure_key_file(self._settings.home)):
            raise DamagedFileError(key_path)
        return ServerClient(self._access, key_path)

    def _check_files(self) -> str:
        if errors := list(iter_damage_errors(self._settings.home)):
            raise FedBridgeError(". ".join(map(str, errors)))
        return "no database, key, adapter or index is damaged"

    def _check_reachability(self) -> str:
        result = f"{self._access.url} responds"
        try:
            fetch_server_time(self._access)
        except UntrustedCertificateError:  # The TLS inspection check reports this.
            return result
        if not self._is_member:
            return result
        self._server.probe_socket()
        return f"{result}, and accepts this hospital's key and WebSocket"

    def _check_tls_inspection(self) -> str:
        fetch_server_time(self._access)
        try:
            fetch_server_time(self._pinned_access.model_copy(update={"url": self._access.url}))
        except UntrustedCertificateError:
            return "a proxy re-signs TLS, and the CA bundle trusts it"
        return "none was detected"

    def _check_clock(self) -> str:
        server_time = fetch_server_time(self._access)
        if abs(skew := time.time() - server_time) > _MAX_CLOCK_SKEW_SECONDS:
            direction = "ahead of" if skew > 0 else "behind"
            raise FedBridgeError(f"it is {abs(skew):.0f} s {direction} the server's; set it by NTP")
        return f"within {_MAX_CLOCK_SKEW_SECONDS} s of the server's"

    def _check_model(self) -> str:
        if not self._is_member:
            return "not checked, because only a member can query the base model"
        base_model = self._server.fetch_head_release().base_model
        if not self._settings.is_model_allowed(base_model.name):
            raise FedBridgeError(f"the consortium trains {base_model.name}; add that to allowed_models")
        self._billion_parameters = ModelSource(relay=self._server.fetch_model).count_parameters(base_model) / 1e9
        return f"{base_model.name}, of {self._billion_parameters:.1f} billion parameters, can be fetched"

    def _check_disk(self) -> str:
        required_gb = {
            self._settings.home: _BASELINE_GB,
            get_cache_directory(): _BASELINE_GB + 6 * self._billion_parameters,
        }
        free_gb = {directory: _get_free_gb(directory) for directory in required_gb}
        for directory, minimum_gb in required_gb.items():
            if free_gb[directory] < minimum_gb:
                raise FedBridgeError(f"{directory} has {free_gb[directory]:.0f} GB free; provide {minimum_gb:.0f} GB")
        return f"{min(free_gb.values()):.0f} GB free"

    def _check_memory(self) -> str:
        # Converting a model for the ONNX engine takes far more memory than any other step.
        required_gb = _BASELINE_GB + (3 if self._settings.vllm_url else 10) * self._billion_parameters
        if (total_gb := get_memory_gb()) < required_gb:
            raise FedBridgeError(f"there is {total_gb:.0f} GB; provide {required_gb:.0f} GB, or answer with vLLM")
        return f"{total_gb:.0f} GB, of which about {required_gb:.0f} is needed"

    def _check_gpu(self) -> str:
        device = trainer.check_device(self._settings.device, self._settings.precision)
        if device == "cpu" and self._billion_parameters > 2:
            raise FedBridgeError("there is none, and a model of this size would take days a round; add one")
        return "none is used, and the CPU will train" if device == "cpu" else f"{device} will train"


def _get_free_gb(directory: Path) -> float:
    """Return the free space on the file system of `directory`, which may not exist yet."""
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    return shutil.disk_usage(existing).free / 1e9
