"""Each service's credentials: a CA, an API key for each role, and an access file for the service that it calls.

A service's host name is also the name of its secret.
"""

from dataclasses import dataclass

from fedbridge.deployment.secret_stores import SecretFiles, SecretStore
from fedbridge.errors import InputError
from fedbridge.protocol.access import ServiceAccess, generate_api_key, get_key_file_name
from fedbridge.runtime import tls

GATEWAY_PORT, SERVER_PORT, RELAY_PORT, KNOWLEDGE_PORT, NODE_PORT = range(8700, 8705)


@dataclass(frozen=True)
class ServiceCredentials:
    """The credential files of the service at `host`."""

    host: str
    files: SecretFiles

    def get_access(self, role: str, port: int) -> ServiceAccess:
        """Return the URL, key and CA with which `role` calls this service on `port`.

        Raises:
            InputError: The role's key or the CA certificate is missing.
        """
        try:
            key, authority = self.files[get_key_file_name(role)], self.files[tls.AUTHORITY_FILE]
        except KeyError as error:
            raise InputError(f"the credentials of {self.host} have no {error.args[0]}; add it") from None
        return ServiceAccess(url=f"https://{self.host}:{port}", key=key.decode().strip(), authority=authority.decode())


def generate_credential_files(*roles: str, **upstreams: ServiceAccess) -> SecretFiles:
    """Return a new CA, a key for "monitor" and each of `roles`, and `NAME.json` for each of `upstreams`."""
    keys = {get_key_file_name(role): generate_api_key().encode() for role in ("monitor", *roles)}
    access_files = {f"{name}.json": access.model_dump_json().encode() for name, access in upstreams.items()}
    return tls.create_authority() | keys | access_files


def ensure_consortium_credentials(store: SecretStore, prefix: str) -> tuple[ServiceCredentials, ServiceCredentials]:
    """Create the credentials of the server, the knowledge service and the gateway, unless `store` has them.

    No service gets another's CA key, or an API key that it does not use.

    Args:
        store: Where the credentials are stored.
        prefix: The prefix of the services' host names.

    Returns:
        The credentials of the server and of the knowledge service.
    """

    def ensure_credentials(service: str, *roles: str, **upstreams: ServiceAccess) -> ServiceCredentials:
        files = store.get_or_create(prefix + service, lambda: generate_credential_files(*roles, **upstreams))
        return ServiceCredentials(prefix + service, files)

    knowledge = ensure_credentials("knowledge", "curator", "server")
    knowledge_access = knowledge.get_access("server", KNOWLEDGE_PORT)
    server = ensure_credentials("server", "operator", "gateway", knowledge=knowledge_access)
    ensure_credentials("gateway", server=server.get_access("gateway", RELAY_PORT))
    return server, knowledge


def ensure_hospital_credentials(store: SecretStore, name: str) -> None:
    """Create the credentials of the node `name`, unless `store` has them.

    They exclude the hospital's signing key: the node generates that, and it never leaves the node's volume.
    """
    store.get_or_create(name, lambda: generate_credential_files("administrator"))
