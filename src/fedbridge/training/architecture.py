"""The part of a model's config.json that shapes its decoder."""

from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from fedbridge.errors import InputError, describe_validation_error


class Architecture(BaseModel):
    model_type: Literal["llama", "mistral", "qwen2", "qwen3"]
    hidden_act: Literal["silu"] = "silu"
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    head_dim: int | None = None
    rms_norm_eps: float = 1e-6
    tie_word_embeddings: bool = False
    # transformers 4 writes the first two of these, and transformers 5 the third.
    rope_theta: float = 10_000.0
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None
    sliding_window: int | None = 4096
    use_sliding_window: bool = False
    max_window_layers: int = 28
    layer_types: list[str] | None = None
    quantization_config: dict[str, Any] | None = None

    @property
    def head_size(self) -> int:
        return self.head_dim or (128 if self.model_type == "qwen3" else self.hidden_size // self.num_attention_heads)

    def window(self, layer: int) -> int | None:
        """How far back a layer attends, if it has a limit."""
        if self.model_type == "mistral":
            return self.sliding_window
        slides = self.layer_types[layer] == "sliding_attention" if self.layer_types else layer >= self.max_window_layers
        return self.sliding_window if self.use_sliding_window and slides else None


def read_architecture(model_directory: Path) -> Architecture:
    try:
        architecture = Architecture.model_validate_json((model_directory / "config.json").read_bytes())
    except OSError as error:
        raise InputError(f"can't read config.json in {model_directory}: {error.strerror}") from None
    except ValidationError as error:
        raise InputError(
            f"can't train the model in {model_directory} ({describe_validation_error(error.errors())})"
        ) from None
    if architecture.quantization_config:
        raise InputError(f"the model in {model_directory} is already quantised; name the original, in 16 or 32 bits")
    return architecture


def rotary_frequencies(model_directory: Path, architecture: Architecture) -> tuple[Tensor, float]:
    """Return the angle by which each pair of a head's channels turns per position, and the rotation's gain."""
    rope = architecture.rope_scaling or architecture.rope_parameters or {}
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "default":
        exponents = torch.arange(0, architecture.head_size, 2) / architecture.head_size
        return 1 / rope.get("rope_theta", architecture.rope_theta) ** exponents, 1.0

    from transformers import AutoConfig
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    return ROPE_INIT_FUNCTIONS[kind](AutoConfig.from_pretrained(model_directory, trust_remote_code=False))
