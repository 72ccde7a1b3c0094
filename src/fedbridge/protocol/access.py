"""The URL, key and certificate authority that a caller needs to reach a service, as a file or an invitation."""

import base64
import secrets
import ssl
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from fedbridge.errors import InputError
from fedbridge.runtime.files import write_atomically

_INVITATION_PREFIX = "fbi1_"


def get_access_path(home: Path, role: str) -> Path:
    """Return the path of the access file for `role` in a service's `home`."""
    return home / "access" / f"{role}.json"


def get_key_file_name(role: str) -> str:
    """Return the name of `role`'s key file in a credentials directory.

    The file holds only the key, which is the format that Prometheus and secret stores expect.
    """
    return f"{role}-key"


def generate_api_key() -> str:
    """Return a new API key with 256 random bits."""
    return f"fbk_{secrets.token_urlsafe(32)}"


class ServiceAccess(BaseModel):
    """How to connect and authenticate to one service."""

    format: int = Field(1, le=1)
    url: str
    key: str = Field("", repr=False)
    authority: str | None = None
    """The certificate authority to trust, as PEM, or None for the system's trust store."""

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read the access file at `path`, or raise `InputError`."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"can't read the access file {path}: {error.strerror}") from None
        except ValueError:
            raise InputError(f"{path} is not an access file; copy one from the service's access directory") from None

    def write_file(self, path: Path) -> None:
        """Write this as an access file at `path`, atomically."""
        write_atomically(path, self.model_dump_json(indent=2).encode())

    @classmethod
    def from_invitation(cls, invitation: str) -> Self:
        """Decode an `invitation` made by `to_invitation`, or raise `InputError`."""
        try:
            return cls.model_validate_json(
                base64.urlsafe_b64decode(invitation.strip().removeprefix(_INVITATION_PREFIX))
            )
        except ValueError:
            raise InputError(
                f"that is not an invitation; paste the whole line, which starts with {_INVITATION_PREFIX}"
            ) from None

    def to_invitation(self) -> str:
        """Encode this as one line that a user can paste."""
        return _INVITATION_PREFIX + base64.urlsafe_b64encode(self.model_dump_json().encode()).decode()

    def is_same_service(self, other: Self) -> bool:
        """Return whether `other` has the same certificate authority or, if there is none, the same URL."""
        return self.authority == other.authority if self.authority else self.url == other.url

    def add_ca_bundle(self, bundle: Path | None) -> Self:
        """Return a copy that also trusts the authorities in `bundle`, such as that of a TLS-intercepting proxy."""
        if not bundle:
            return self
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if self.authority else ssl.create_default_context()
        try:
            context.load_verify_locations(bundle)
        except OSError:
            raise InputError(f"{bundle} is not a CA bundle; give a file of PEM certificates") from None
        bundle_pem = "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True)))
        return self.model_copy(update={"authority": (self.authority or "") + bundle_pem})

    def create_ssl_context(self) -> ssl.SSLContext:
        """Return a client context that verifies the service's certificate against `authority`."""
        return ssl.create_default_context(cadata=self.authority)
