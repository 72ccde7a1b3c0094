"""The validated options of an evaluation."""

from pathlib import Path
from typing import Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from fedbridge.defaults import TABLE_NAMES, ClosedBenchmarkName, Device, EvaluationSize, OpenBenchmarkName, Precision
from fedbridge.federation.plan import Plan
from fedbridge.runtime.settings import is_loopback_http_url

InstructionDatasetName = Literal["dolly", "alpaca", "wizard", "sharegpt"]
DatasetName = (
    ClosedBenchmarkName | OpenBenchmarkName | InstructionDatasetName | Literal["cases", "flashcards", "knowledge"]
)

CLOSED_BENCHMARK_NAMES: tuple[ClosedBenchmarkName, ...] = get_args(ClosedBenchmarkName)
OPEN_BENCHMARK_NAMES: tuple[OpenBenchmarkName, ...] = get_args(OpenBenchmarkName)


class Judge(BaseModel):
    """An LLM judge at an OpenAI-compatible URL. Also parsed from "MODEL@URL" or "MODEL@URL#VARIABLE"."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = Field(min_length=1)
    url: str
    key_variable: str = ""
    """The environment variable that holds the API key. Each judge names its own, so none receives another's key."""

    @model_validator(mode="before")
    @classmethod
    def _parse_string(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        model, separator, remainder = value.partition("@http")
        url, _, key_variable = f"http{remainder}".partition("#")
        return {"model": model, "url": url if separator else "", "key_variable": key_variable}

    @model_validator(mode="after")
    def _validate_url(self) -> Self:
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("write a judge as MODEL@URL, such as gpt-4o@https://api.openai.com/v1#OPENAI_API_KEY")
        return self

    @property
    def is_remote(self) -> bool:
        """Whether the host of `url` is anything but loopback."""
        return not is_loopback_http_url(urlsplit(self.url)._replace(scheme="http").geturl())


class EvaluationOptions(BaseModel):
    """The options that `evaluate` documents. None selects the default of `size`."""

    model_config = ConfigDict(extra="forbid")

    data: dict[DatasetName, str] = {}
    hub: bool = True
    public: bool = False
    model: str | None = None
    adapter: Path | None = None
    compare: list[str] | None = None
    backbones: list[str] | None = None
    strategies: list[str] = []
    encoder: str | None = None
    judges: list[Judge] = []
    size: EvaluationSize = "small"
    limit: int | None = Field(None, ge=1)
    shots: int = Field(0, ge=0, le=5)
    retrieval: bool = False
    max_tokens: int | None = Field(None, ge=1)
    hospitals: int | None = Field(None, ge=3, le=1_000)
    plan: Plan | None = None
    seed: int = Field(0, ge=0)
    device: Device = "auto"
    precision: Precision = "auto"
    out: Path | None = None

    @field_validator("model", "encoder", "compare", "backbones", mode="before")
    @classmethod
    def _convert_paths(cls, value: object) -> object:
        """Accept a `Path` wherever a model name is expected."""
        if isinstance(value, list | tuple):
            return list(map(cls._convert_paths, value))
        return str(value) if isinstance(value, Path) else value


class EvaluationRequest(BaseModel):
    """One benchmark, or any number of tables, with the options to run them."""

    names: list[str] = Field(min_length=1)
    options: EvaluationOptions

    @model_validator(mode="after")
    def _validate_names(self) -> Self:
        options, benchmark_names = self.options, (*CLOSED_BENCHMARK_NAMES, *OPEN_BENCHMARK_NAMES)
        valid_names = (*TABLE_NAMES, *benchmark_names)
        if unknown := [name for name in self.names if name not in valid_names]:
            raise ValueError(f"{unknown[0]} is not a table or benchmark; choose from {', '.join(valid_names)}")
        if self.names[0] in benchmark_names and len(self.names) == 1:
            options.retrieval |= "knowledge" in options.data
        elif set(self.names) - set(TABLE_NAMES):
            raise ValueError("a benchmark can't be combined with other names; name one benchmark, or only tables")
        elif options.adapter or options.retrieval:
            raise ValueError("adapter and retrieval apply only to a benchmark; the tables train their own models")
        if options.shots and self.names[0] in benchmark_names and self.names != ["mmlu"]:
            raise ValueError(f"{self.names[0]} has no few-shot examples; --shots applies only to mmlu")
        return self


def apply_plan_overrides(plan: Plan | None, rounds: int | None, examples: int | None) -> Plan | None:
    """Return `plan` with the `rounds` and `examples` options applied. Its other fields stay unset."""
    overrides = {name: value for name, value in (("rounds", rounds), ("examples_each", examples)) if value is not None}
    if not overrides:
        return plan
    return Plan.model_validate((plan.model_dump(exclude_unset=True) if plan else {}) | overrides)
