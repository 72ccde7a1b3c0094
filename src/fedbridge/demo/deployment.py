"""The interface to the demo's services. The demo configures them through their HTTP APIs, as an operator would."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress

from fedbridge.errors import FedBridgeError, InputError, ServiceError
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.keys import CreateKeyRequest, CreateKeyResponse
from fedbridge.protocol.members import InvitationRequest, InvitationResponse
from fedbridge.protocol.rounds import ConsortiumStatus
from fedbridge.simulation.partition import Hospital

type ProgressLogger = Callable[[str], None]

STARTUP_TIMEOUT_SECONDS = 1800

_POLL_SECONDS = 0.3


class Deployment(ABC):
    """A running server, knowledge service and gateway, and the means to start nodes."""

    operator: ApiClient
    """The server's API."""
    curator: ApiClient
    """The knowledge service's API."""
    max_concurrency = 1
    """The number of hospitals that may train at the same time."""

    @abstractmethod
    def start_hospitals(self, hospitals: Sequence[Hospital]) -> None:
        """Give the node of each of `hospitals` its invitation and its settings."""

    @abstractmethod
    def connect_to_node(self, hospital: str) -> ApiClient:
        """Wait for the node of `hospital`, and return its administrator's client."""

    @abstractmethod
    def get_patient_access(self) -> ServiceAccess:
        """Return the gateway's URL and a patient's key, which is the same on every run."""

    @abstractmethod
    def raise_if_stopped(self) -> None:
        """Raise the error of a service that has exited and will not be restarted."""

    @abstractmethod
    def restart_stopped_services(self, log_progress: ProgressLogger) -> None:
        """Restart each service that has exited, and report that to `log_progress`."""

    def get_status(self) -> ConsortiumStatus:
        """Return the server's status."""
        return self.operator.get("/v1/status", ConsortiumStatus)

    def create_invitation(self, hospital: str) -> str:
        """Return a new invitation for `hospital`."""
        return self.operator.post("/v1/invitations", InvitationRequest(name=hospital), InvitationResponse).invitation

    def wait_for_service(self, name: str, get_access: Callable[[], ServiceAccess], probe: str = "live") -> ApiClient:
        """Wait until a service passes a health check, and return a client for it.

        Args:
            name: The service, for the error message.
            get_access: Called on each attempt, because the access file is missing or stale until the service starts.
            probe: The health check: "live" or "ready".
        """

        def try_connect() -> ApiClient | None:
            with suppress(ServiceError, InputError):
                client = ApiClient(get_access())
                client.send("GET", f"/health/{probe}")
                return client
            return None

        return self.wait_until(try_connect, name)

    def wait_until[T](
        self, condition: Callable[[], T | None], subject: str, timeout_seconds: float = STARTUP_TIMEOUT_SECONDS
    ) -> T:
        """Poll `condition` until its result is truthy, and return that result.

        Raises:
            FedBridgeError: A service has exited, or `timeout_seconds` have passed. The message names `subject`.
        """
        deadline = time.monotonic() + timeout_seconds
        while time.monotonic() < deadline:
            if result := condition():
                return result
            self.raise_if_stopped()
            time.sleep(_POLL_SECONDS)
        raise FedBridgeError(f"{subject} didn't become ready in {timeout_seconds:.0f} s; see the services' logs")


def create_demo_key(client: ApiClient, role: str) -> str:
    """Create the API key "demo" for `role` at the service of `client`, replacing any earlier one, and return it."""
    with suppress(ServiceError):  # An interrupted run may have created the key without saving it.
        client.send("DELETE", "/v1/keys", name="demo")
    return client.post("/v1/keys", CreateKeyRequest(name="demo", role=role, per_minute=6_000), CreateKeyResponse).key
