"""A node's identity: the private key that it generated, and the consortium that it joined."""

from pathlib import Path

from pydantic import BaseModel, Field

from fedbridge.errors import DamagedFileError, InputError
from fedbridge.node.connection.server_client import ServerClient
from fedbridge.node.settings import NodeSettings
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.members import EnrolmentRequest
from fedbridge.runtime import tls
from fedbridge.runtime.files import read_or_create, write_atomically
from fedbridge.runtime.integrity import is_valid_json

MEMBERSHIP_FILE = "membership.json"
KEY_FILE = "hospital.key"
_CA_BUNDLE_FILE = "ca-bundle.pem"


class Membership(BaseModel):
    """The hospital's name in its consortium, and the server that its invitation pinned."""

    format: int = Field(1, le=1)
    name: str
    server: ServiceAccess


def ensure_key_file(home: Path) -> Path:
    """Return the path of the private key in `home`, and generate the key on first use."""
    read_or_create(path := home / KEY_FILE, tls.generate_private_key)
    return path


def resolve_server(server: ServiceAccess, settings: NodeSettings) -> ServiceAccess:
    """Return `server` with the URL in `settings`, if it has one, and the CA bundle of any proxy that re-signs TLS."""
    saved_bundle = settings.home / _CA_BUNDLE_FILE
    bundle = settings.ca_bundle or (saved_bundle if saved_bundle.exists() else None)
    return server.add_ca_bundle(bundle).model_copy(update={"key": "", "url": settings.server_url or server.url})


def join_consortium(settings: NodeSettings, invitation: str) -> Membership:
    """Enrol with `invitation`, and save the membership. A revoked hospital may rejoin, and keeps its cases.

    Raises:
        InputError: `settings.home` has joined a different consortium.
    """
    home, invited_access = settings.home, ServiceAccess.from_invitation(invitation)
    pinned_access = invited_access.model_copy(update={"key": "", "url": settings.server_url or invited_access.url})
    if (home / MEMBERSHIP_FILE).exists() and not load_membership(home).server.is_same_service(pinned_access):
        raise InputError(f"{home} has joined another consortium; choose another directory with --home")
    server = ServerClient(resolve_server(pinned_access, settings), ensure_key_file(home))
    request = EnrolmentRequest(token=invited_access.key, public_key=server.public_key)
    response = server.enrol_hospital(Ledger(home, pinned_access.url).record_message(request))
    membership = Membership(name=response.name, server=pinned_access)
    if settings.ca_bundle:
        write_atomically(home / _CA_BUNDLE_FILE, settings.ca_bundle.read_bytes())
    write_atomically(home / MEMBERSHIP_FILE, membership.model_dump_json(indent=2).encode())
    return membership


def load_membership(home: Path) -> Membership:
    """Return the membership that is saved in `home`, or raise `InputError` if there is none."""
    if not (path := home / MEMBERSHIP_FILE).exists():
        raise InputError("this node hasn't joined yet; set FEDBRIDGE_INVITATION, or run 'fedbridge node join'")
    if not is_valid_json(path):
        raise DamagedFileError(path)
    return Membership.model_validate_json(path.read_bytes())


def load_or_join(settings: NodeSettings) -> Membership:
    """Return the membership, with its server resolved. `settings.invitation` is single-use, so a member ignores it."""
    if settings.invitation and not (settings.home / MEMBERSHIP_FILE).exists():
        join_consortium(settings, settings.invitation.get_secret_value())
    membership = load_membership(settings.home)
    return membership.model_copy(update={"server": resolve_server(membership.server, settings)})
