"""The settings of a service that staff sign in to: the server or a node."""

from typing import ClassVar, Self

from pydantic import Field, FilePath, SecretStr, model_validator

from fedbridge.runtime.settings import ServiceSettings, is_https_url, is_loopback_http_url

SESSION_MINUTES = 480


class StaffSettings(ServiceSettings):
    """Adds the settings for the pages, sessions and single sign-on."""

    staff_roles: ClassVar[tuple[str, ...]]

    pages_port: int | None = Field(None, ge=1, le=65535)
    pages_url: str = ""
    """A second port in plain HTTP, for a browser on this machine that doesn't trust the service's certificate."""
    session_minutes: int = Field(SESSION_MINUTES, ge=1, le=10_080)

    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: SecretStr | None = None
    oidc_roles: dict[str, list[str]] = {}
    """For each role, the identity provider's groups whose members have it."""
    oidc_scopes: str = "openid email profile"
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"
    oidc_ca_bundle: FilePath | None = None

    @model_validator(mode="after")
    def _validate_pages_url(self) -> Self:
        if self.pages_port and not self.pages_url:
            self.pages_url = f"http://{self.host}:{self.pages_port}"
        self.pages_url = self.pages_url.rstrip("/")
        if self.pages_url and not (self.pages_port and is_loopback_http_url(self.pages_url)):
            raise ValueError("pages_port needs a pages_url like http://127.0.0.1:8705, and the reverse")
        return self

    @model_validator(mode="after")
    def _validate_oidc(self) -> Self:
        required_values = (self.oidc_issuer, self.oidc_client_id, any(self.oidc_roles.values()))
        if any(required_values) and not all(required_values):
            raise ValueError("set oidc_issuer, oidc_client_id and oidc_roles together")
        if self.oidc_issuer and not (is_https_url(self.oidc_issuer) or is_loopback_http_url(self.oidc_issuer)):
            raise ValueError("oidc_issuer must start with https://")
        if unknown_roles := set(self.oidc_roles) - set(self.staff_roles):
            raise ValueError(
                f"oidc_roles names {min(unknown_roles)}, but a role here is {' or '.join(self.staff_roles)}"
            )
        if "openid" not in self.oidc_scopes.split():
            raise ValueError("oidc_scopes must include openid")
        return self


def get_pages_url(settings: ServiceSettings) -> str:
    """Return the base URL at which browsers reach the service with these `settings`."""
    return (settings.pages_url if isinstance(settings, StaffSettings) else "") or settings.public_url
