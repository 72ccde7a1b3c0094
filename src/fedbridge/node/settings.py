"""A node's settings."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from fedbridge.defaults import Device, Precision
from fedbridge.federation.plan import Rank
from fedbridge.federation.policy import SitePolicy
from fedbridge.federation.strategies import registry
from fedbridge.node import training_window
from fedbridge.runtime.settings import UserFacingSettings, is_https_url, is_loopback_http_url
from fedbridge.web.settings import StaffSettings


class NodeSettings(UserFacingSettings, StaffSettings, SitePolicy):
    """The settings of a node, including its hospital's policy on what it trains."""

    staff_roles = ("clinician", "administrator")

    port: int = Field(8704, ge=1, le=65535)
    invitation: SecretStr | None = None
    """Used to join at the first start, instead of `fedbridge node join`."""
    server_url: str | None = Field(None, pattern="^https://")
    """The server's URL, if it has changed since the invitation."""
    ca_bundle: FilePath | None = None
    """Additional CAs to trust for the server's connection, such as that of a proxy which re-signs TLS."""
    specialty: str | None = Field(None, max_length=100)
    rank: Rank = 16
    training_hours: str = ""
    word_weight: float = Field(0.5, ge=0, le=1)
    """BM25's weight in a hybrid search. Dense search has the rest."""
    device: Device = "auto"
    precision: Precision = "auto"
    vllm_url: str | None = None
    vllm_folder: Path | None = None
    """A directory that vLLM can read at the same path."""
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None

    @property
    def policy(self) -> SitePolicy:
        return SitePolicy(**self.model_dump(include=set(SitePolicy.model_fields)))

    @property
    def in_training_hours(self) -> bool:
        return not self.training_hours or training_window.is_within_hours(self.training_hours, datetime.now(UTC))

    @field_validator("training_hours")
    @classmethod
    def _validate_training_hours(cls, hours: str) -> str:
        if hours:
            training_window.is_within_hours(hours, datetime.now(UTC))
        return hours

    @model_validator(mode="after")
    def _validate_policy(self) -> Self:
        if self.rank > self.max_rank:
            raise ValueError(f"rank is {self.rank} but max_rank is {self.max_rank}; change one of them")
        if missing := set(self.allowed_strategies) - set(registry.list_strategy_names()):
            raise ValueError(f"allowed_strategies names {min(missing)}, which isn't installed")
        return self

    @model_validator(mode="after")
    def _validate_backend_urls(self) -> Self:
        """Case text goes to vLLM and Qdrant, so neither may be reached over an unprotected network."""
        if bool(self.vllm_url) != bool(self.vllm_folder and self.vllm_folder.is_absolute()):
            raise ValueError("set vllm_url and vllm_folder, an absolute path, together")
        if self.vllm_url and not is_loopback_http_url(self.vllm_url):
            raise ValueError("vllm_url must be like http://127.0.0.1:8000, since no key guards all of vLLM's routes")
        if (url := self.qdrant_url) and not (is_loopback_http_url(url) or (is_https_url(url) and self.qdrant_api_key)):
            raise ValueError("qdrant_url must be like http://127.0.0.1:6333, or use https with a qdrant_api_key")
        return self
