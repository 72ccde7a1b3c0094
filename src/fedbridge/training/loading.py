"""Build a decoder from a model's safetensors files, one matrix at a time. Nothing else in its directory is run."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from fedbridge.errors import InputError
from fedbridge.training.architecture import read_architecture, rotary_frequencies
from fedbridge.training.decoder import Decoder, Layer, Norm, Projections
from fedbridge.training.frozen import Dense, Matrix, Nf4
from fedbridge.training.hardware import DeviceConfig
from fedbridge.training.head import Head
from fedbridge.training.int8 import Int8


def load_decoder(model_directory: Path, config: DeviceConfig) -> Decoder:
    architecture = read_architecture(model_directory)
    weights = _Weights(model_directory, config.device)

    def norm(name: str) -> Norm:
        return Norm(weights[f"{name}.weight"].to(config.stream), architecture.rms_norm_eps)

    def projections(block: str, *kinds: str) -> Projections:
        names = [f"{block}.{kind}_proj" for kind in kinds]
        parts = {name: weights[f"{name}.weight"] for name in names}
        biases = [weights[f"{name}.bias"] for name in names if f"{name}.bias" in weights]
        return Projections(
            matrix=_hold(torch.cat(list(parts.values())), config),
            bias=torch.cat(biases) if biases else None,
            shapes={name: (part.shape[0], part.shape[1]) for name, part in parts.items()},
        )

    def layer(n: int) -> Layer:
        name = f"model.layers.{n}"
        normed_heads = architecture.model_type == "qwen3"
        return Layer(
            attention_norm=norm(f"{name}.input_layernorm"),
            qkv=projections(f"{name}.self_attn", "q", "k", "v"),
            q_norm=norm(f"{name}.self_attn.q_norm") if normed_heads else None,
            k_norm=norm(f"{name}.self_attn.k_norm") if normed_heads else None,
            o=projections(f"{name}.self_attn", "o"),
            mlp_norm=norm(f"{name}.post_attention_layernorm"),
            gate_up=projections(f"{name}.mlp", "gate", "up"),
            down=projections(f"{name}.mlp", "down"),
            window=architecture.window(n),
            dtype=config.dtype,
        )

    embeddings = weights["model.embed_tokens.weight"]
    frequencies, gain = rotary_frequencies(model_directory, architecture)
    return Decoder(
        embeddings=embeddings,
        frequencies=frequencies.to(config.device),
        rotary_gain=gain,
        layers=[layer(n) for n in range(architecture.num_hidden_layers)],
        norm=norm("model.norm"),
        head=_head(embeddings if architecture.tie_word_embeddings else weights["lm_head.weight"], config),
    )


def _hold(weight: Tensor, config: DeviceConfig) -> Matrix:
    if config.precision == "nf4":
        return Nf4(weight, config.dtype)
    return Int8(weight) if config.precision == "int8" else Dense(weight, config.dtype)


def _head(weight: Tensor, config: DeviceConfig) -> Head:
    if weight.is_cuda:  # A centred copy would take over a gigabyte of an 8B model's GPU.
        return Head(Dense(weight, config.dtype), weight, weight.new_zeros(weight.shape[1]), config.head_rows)
    centred = weight.to(torch.float32, copy=True)
    centre = centred.mean(0)
    centred -= centre
    matrix = Int8(centred, dither=True) if config.precision == "int8" else Dense(centred, config.dtype)
    return Head(matrix, weight, centre, config.head_rows)


class _Weights:
    def __init__(self, model_directory: Path, device: torch.device) -> None:
        self._folder, self._device = model_directory, device
        self._files: dict[str, Path] = {}
        for file in sorted(model_directory.glob("model*.safetensors")):
            try:
                with safe_open(file, "pt") as tensors:
                    self._files |= dict.fromkeys(tensors.keys(), file)
            except (OSError, SafetensorError):
                raise InputError(f"can't read {file}; download the model again") from None

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise InputError(f"no safetensors file in {self._folder} holds {name}; name a complete model")
        # The file is mapped anew for each tensor, so the pages of one that has been converted are let go.
        with safe_open(self._files[name], "pt") as tensors:
            tensor: Tensor = tensors.get_tensor(name)
        return tensor.to(self._device)
