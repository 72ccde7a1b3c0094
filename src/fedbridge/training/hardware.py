"""Choose a device, and the precisions that are fastest on it."""

import os
from dataclasses import dataclass, replace

import torch

from fedbridge.defaults import Device, Precision
from fedbridge.errors import InputError
from fedbridge.training import int8, worker_threads


@dataclass(frozen=True)
class DeviceConfig:
    device: torch.device
    precision: Precision
    dtype: torch.dtype
    """The dtype of attention, and of any product that is not in int8. The adapter and the optimiser stay in fp32."""
    token_budget: int = 512
    """Tokens per micro-batch. A CPU gains nothing from more, once activations exceed its cache."""
    worker_count: int = 1
    """The number of micro-batches that are processed concurrently."""
    head_rows: int = 128
    recompute: bool = False
    """Activation checkpointing: recompute each layer's activations in the backward pass."""

    @property
    def stream(self) -> torch.dtype:
        """The dtype of norms and residuals. On a GPU they are memory-bound, so it is `dtype`, as in vLLM."""
        return self.dtype if self.device.type == "cuda" else torch.float32

    def reduce_micro_batch(self, halving_count: int) -> "DeviceConfig":
        """Return a copy with the micro-batch halved `halving_count` times, and with recomputation if that is not 0."""
        budget, rows, worker_count = (
            self.token_budget >> halving_count,
            self.head_rows >> halving_count,
            max(1, self.worker_count >> halving_count),
        )
        return replace(
            self,
            token_budget=budget,
            worker_count=worker_count,
            head_rows=rows,
            recompute=self.recompute or bool(halving_count),
        )


def choose_device_config(device: Device, precision: Precision) -> DeviceConfig:
    """Return the training configuration for `device` and `precision`, or raise `InputError` if unsupported."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA GPU here; choose the device cpu, or check the driver and torch's build")
    if device == "cuda" or (device == "auto" and precision != "int8" and torch.cuda.is_available()):
        return _choose_gpu_config(precision)
    if precision == "int8" and not has_int8():
        raise InputError("int8 needs an x86 CPU with VNNI instructions; choose the precision auto")
    if precision == "auto":
        precision = "int8" if has_int8() else "bf16" if has_bf16() else "fp32"
    use_bf16 = precision == "bf16" or (precision != "fp32" and has_bf16())
    return DeviceConfig(
        torch.device("cpu"),
        precision,
        torch.bfloat16 if use_bf16 else torch.float32,
        worker_count=worker_threads.count_workers(),
    )


def get_evaluation_config(training_config: DeviceConfig) -> DeviceConfig:
    """Return `training_config`, but in bf16 or fp32 if it is int8, which changes a loss by about 0.01."""
    if training_config.precision != "int8":
        return training_config
    return choose_device_config("cpu", "bf16" if has_bf16() else "fp32")


def has_int8() -> bool:
    """Return whether oneDNN's int8 products are exact on this CPU, which needs VNNI."""
    flags = torch.cpu.get_capabilities()
    vnni = flags.get("avx512_vnni") or flags.get("avx_vnni")
    return bool(vnni) and torch.backends.mkldnn.is_available() and int8.is_exact()


def has_bf16() -> bool:
    """Return whether oneDNN may use the CPU's bf16 instructions. Emulating them is far slower than fp32."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    is_disabled = limit.startswith(("SSE", "AVX2")) or limit in ("AVX", "AVX512_CORE", "AVX512_CORE_VNNI")
    return (
        bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        and torch.backends.mkldnn.is_available()
        and not is_disabled
    )


def _choose_gpu_config(precision: Precision) -> DeviceConfig:
    if precision == "int8":
        raise InputError("int8 is for CPUs; on a GPU choose the precision bf16 or nf4")
    supports_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    if precision == "bf16" and not supports_bf16:
        raise InputError("this GPU has no bf16; choose the precision auto or nf4")
    if precision == "auto":
        precision = "bf16" if supports_bf16 else "fp32"
    dtype = torch.bfloat16 if supports_bf16 and precision != "fp32" else torch.float32
    # Python needs as long to launch a micro-batch as an H100 takes over 4,000 tokens, so a step is one batch.
    # An 8B model keeps 0.6 MB of activations a token, or 4.5 MB if it doesn't recompute them.
    return DeviceConfig(torch.device("cuda"), precision, dtype, token_budget=8192, head_rows=512, recompute=True)
