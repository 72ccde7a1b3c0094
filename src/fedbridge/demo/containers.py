"""The demo's services as containers that Compose or Kubernetes runs. Hospital N has the host name "hospital-N"."""

from collections.abc import Sequence
from functools import partial
from typing import override

import tomli_w

from fedbridge.demo.deployment import Deployment, ProgressLogger, create_demo_key
from fedbridge.deployment.credentials import (
    GATEWAY_PORT,
    KNOWLEDGE_PORT,
    NODE_PORT,
    SERVER_PORT,
    ServiceCredentials,
    ensure_consortium_credentials,
    generate_credential_files,
)
from fedbridge.deployment.secret_stores import SecretFiles, SecretStore
from fedbridge.errors import InputError
from fedbridge.protocol.access import ServiceAccess, get_key_file_name
from fedbridge.protocol.client import ApiClient
from fedbridge.runtime.settings import CONFIG_FILE
from fedbridge.simulation.partition import Hospital

_PATIENT_KEY_FILE = get_key_file_name("patient")


class ContainerDeployment(Deployment):
    """Waits for the consortium's containers, and configures the nodes' containers through their secrets.

    Args:
        store: Holds every service's credentials.
        prefix: The prefix of the services' host names.
        fingerprint: The fingerprint of the demo's inputs.

    Raises:
        InputError: The deployment was first started with another `fingerprint`.
    """

    def __init__(self, store: SecretStore, prefix: str, fingerprint: str) -> None:
        self._store = store
        self._prefix = prefix
        self._node_credentials: dict[str, ServiceCredentials] = {}
        server, knowledge = ensure_consortium_credentials(store, prefix)
        self.operator = self.wait_for_service("the server", partial(server.get_access, "operator", SERVER_PORT))
        self.curator = self.wait_for_service(
            "the knowledge service", partial(knowledge.get_access, "curator", KNOWLEDGE_PORT)
        )
        self._demo_secret = store.get_or_create(prefix + "demo", partial(self._generate_demo_secret, fingerprint))
        if self._demo_secret["inputs"].decode() != fingerprint:
            raise InputError(
                "this simulation began with other data or another number of hospitals; use those again, "
                "or delete its volumes and secrets, as 'docker compose down --volumes' does"
            )

    @override
    def start_hospitals(self, hospitals: Sequence[Hospital]) -> None:
        for number, hospital in enumerate(hospitals, start=1):
            host = f"{self._prefix}hospital-{number}"
            files = self._store.get_or_create(host, partial(self._generate_node_secret, hospital, host))
            self._node_credentials[hospital.name] = ServiceCredentials(host, files)

    @override
    def connect_to_node(self, hospital: str) -> ApiClient:
        credentials = self._node_credentials[hospital]
        return self.wait_for_service(hospital, partial(credentials.get_access, "administrator", NODE_PORT))

    @override
    def get_patient_access(self) -> ServiceAccess:
        key = self._demo_secret[_PATIENT_KEY_FILE].decode()
        return ServiceAccess(url=f"http://{self._prefix}gateway:{GATEWAY_PORT}", key=key)

    @override
    def raise_if_stopped(self) -> None:
        """Do nothing: the orchestrator restarts a container that exits."""

    @override
    def restart_stopped_services(self, log_progress: ProgressLogger) -> None:
        """Do nothing: the orchestrator restarts a container that exits."""

    def _generate_demo_secret(self, fingerprint: str) -> SecretFiles:
        return {"inputs": fingerprint.encode(), _PATIENT_KEY_FILE: create_demo_key(self.operator, "patient").encode()}

    def _generate_node_secret(self, hospital: Hospital, host: str) -> SecretFiles:
        settings = hospital.node_settings | {
            "invitation": self.create_invitation(hospital.name),
            "server_url": self.operator.url,
            "public_url": f"https://{host}:{NODE_PORT}",
        }
        return generate_credential_files("administrator", "clinician") | {CONFIG_FILE: tomli_w.dumps(settings).encode()}
