"""A service's settings: `config.toml` in its home directory, overridden by `FEDBRIDGE_*` variables."""

import difflib
import ipaddress
import os
import tomllib
from pathlib import Path
from typing import ClassVar, Self
from urllib.parse import urlsplit

from pydantic import DirectoryPath, Field, FilePath, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from fedbridge.errors import InputError, describe_validation_error

CONFIG_FILE = "config.toml"
LOOPBACK = "127.0.0.1"
ENV_PREFIX = "FEDBRIDGE_"
MODELS_VARIABLE = "FEDBRIDGE_MODELS"
_OTHER_VARIABLES = ("FEDBRIDGE_CONFIG", "FEDBRIDGE_KEY", "FEDBRIDGE_PASSPHRASE", MODELS_VARIABLE)


class ServiceSettings(BaseSettings):
    """The settings that every service has."""

    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_ignore_empty=True, extra="forbid", coerce_numbers_to_str=True
    )
    is_user_facing: ClassVar[bool] = False
    """A user-facing port may use plain HTTP, on loopback or behind an Ingress. A port between services never does."""

    home: Path
    host: str = LOOPBACK
    port: int = Field(ge=1, le=65535)
    public_url: str = ""
    """The URL that clients use."""
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    """Without `tls_certificate` and `tls_key`, the service issues a certificate from its own CA."""
    behind_ingress: bool = False
    """Whether a proxy terminates TLS for `public_url`, with a certificate that clients already trust."""
    credentials: DirectoryPath | None = None
    """A directory from `fedbridge credentials`. Without one, the service creates its CA and keys at first start."""

    @classmethod
    def from_home(cls, home: Path) -> Self:
        """Load the settings of the service in `home`. `FEDBRIDGE_CONFIG` names another configuration file.

        Raises:
            InputError: The file is unreadable, or a setting is unknown or invalid.
        """
        path_override = os.environ.get("FEDBRIDGE_CONFIG")
        path = Path(path_override or home / CONFIG_FILE)
        known_variables = [ENV_PREFIX + name.upper() for name in cls.model_fields] + list(_OTHER_VARIABLES)
        variables = [name for name in os.environ if name.startswith(ENV_PREFIX)]
        _reject_unknown_names(variables, known_variables, "the environment")
        try:
            file_values = tomllib.loads(path.read_text("utf-8-sig")) if path_override or path.exists() else {}
            _reject_unknown_names(list(file_values), list(cls.model_fields), str(path))
            return cls(**{**file_values, "home": home}).model_copy(update={"home": home.resolve()})
        except OSError as error:
            raise InputError(f"can't read {path}: {error.strerror}") from None
        except ValidationError as error:
            raise InputError(f"{path} or {ENV_PREFIX}*: {describe_validation_error(error.errors())}") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, SettingsError) as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type, init_settings: PydanticBaseSettingsSource, env_settings: PydanticBaseSettingsSource, **__: object
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # In order of priority: variables override the file.

    @model_validator(mode="after")
    def _validate_public_url(self) -> Self:
        """Default `public_url`, and require HTTPS except for a user-facing port on loopback."""
        if not self.public_url:
            is_plain = self.is_user_facing and _is_loopback(self.host) and not self.tls_certificate
            self.public_url = f"{'http' if is_plain else 'https'}://{LOOPBACK}:{self.port}"
        self.public_url = self.public_url.rstrip("/")
        if not (is_https_url(self.public_url) or (self.is_user_facing and is_loopback_http_url(self.public_url))):
            raise ValueError("public_url must start with https://")
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("set tls_certificate and tls_key together")
        return self

    @property
    def serves_tls(self) -> bool:
        """Whether the service terminates TLS itself."""
        return is_https_url(self.public_url) and not (self.is_user_facing and self.behind_ingress)

    @property
    def hostnames(self) -> list[str]:
        """The host names that the service's certificate must cover."""
        return [urlsplit(self.public_url).hostname or LOOPBACK, "localhost", LOOPBACK]


class UserFacingSettings(ServiceSettings):
    """The settings of a service that answers users' questions."""

    is_user_facing = True

    emergency_number: str = Field("your local emergency number", min_length=1, max_length=200)
    emergency_notice: str = Field(
        "This may be an emergency. Call {number} now, or go to the nearest emergency department. "
        "If you might harm yourself, call that number or a crisis line, and stay with someone.",
        min_length=1,
    )
    urgent_help: str = Field("If it is urgent, call {number}.", min_length=1)
    """Appended to every refusal and abstention."""

    def fill_emergency_number(self, text: str) -> str:
        """Replace the `{number}` placeholder in `text` with `emergency_number`."""
        return text.replace("{number}", self.emergency_number)


def is_https_url(url: str) -> bool:
    """Return whether `url` has the https scheme and a host."""
    return urlsplit(url).scheme == "https" and bool(urlsplit(url).hostname)


def is_loopback_http_url(url: str) -> bool:
    """Return whether `url` is plain HTTP to a loopback address."""
    return urlsplit(url).scheme == "http" and _is_loopback(urlsplit(url).hostname or "")


def _reject_unknown_names(names: list[str], known_names: list[str], origin: str) -> None:
    """Raise `InputError` for a misspelt setting, whose default would otherwise apply silently."""
    for name in names:
        if name not in known_names:
            matches = difflib.get_close_matches(name, known_names, n=1, cutoff=0.8)
            fix = f"did you mean {matches[0]}?" if matches else "remove it"
            raise InputError(f"{name} in {origin} is not a setting of this service; {fix}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
