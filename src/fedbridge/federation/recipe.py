"""Local training hyperparameters. The server sets them for a run, and each hospital adds its own rank."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from fedbridge.defaults import DEFAULT_EPOCHS, DEFAULT_LEARNING_RATE

Projection = Literal["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    targets: tuple[Projection, ...] = Field(("q_proj", "v_proj"), min_length=1)
    scale: float = Field(2.0, gt=0, description="LoRA's alpha/r, which is the same at every rank")
    learning_rate: float = Field(DEFAULT_LEARNING_RATE, gt=0, le=1)
    batch_size: int = Field(16, ge=1, description="examples in one optimiser step")
    epochs: int = Field(DEFAULT_EPOCHS, ge=1, le=100)
    max_tokens: int = Field(512, ge=64, le=8192, description="the token count at which an example is truncated")
