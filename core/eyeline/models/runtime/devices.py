"""Device selection and inference precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from eyeline.errors import EyelineError
from eyeline.models.layers import fold_batch_norms
from eyeline.models.runtime.openvino import OpenVinoModule


def select_device(name: str = "auto") -> torch.device:
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    requested = {"auto": available[0], "cuda": "cuda:0"}.get(name.lower(), name.lower())
    if requested not in available:
        raise EyelineError(f"device {name}", f"not available; choose from {', '.join(available)}")
    return torch.device(requested)


def reserve_cores(reserved_count: int) -> None:
    """Limit torch's threads to leave `reserved_count` cores free."""
    cores = (os.cpu_count() or 1) - reserved_count
    torch.set_num_threads(max(min(torch.get_num_threads(), cores), 1))


@contextmanager
def deterministic_inference() -> Iterator[None]:
    """Run torch on one thread, so that rounding does not depend on the core count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(thread_count)


def get_device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def get_mixed_precision_dtype(device: torch.device) -> torch.dtype:
    """Return the autocast dtype for `device`."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # bfloat16 is twice as fast on a CPU with native support, and far slower without it.
    has_bfloat16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if has_bfloat16 else torch.float32


def prepare_for_inference[Network: nn.Module](network: Network, device: torch.device) -> Network:
    fold_batch_norms(network)
    dtype = get_mixed_precision_dtype(device) if device.type == "cpu" else torch.float32
    network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False)


class Float16Module(nn.Module):
    def __init__(self, module: nn.Module, device: torch.device) -> None:
        super().__init__()
        self.module = module.to(device, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x.half()).float()


def optimize_for_inference(
    module: nn.Module, device: torch.device, calibration_inputs: Tensor | None = None
) -> nn.Module:
    """Compile a convolutional `module` with float32 input and output.

    On a CPU, `calibration_inputs` enable 8-bit quantization.
    """
    fold_batch_norms(module.requires_grad_(False))
    return (
        OpenVinoModule(module, calibration_inputs)
        if device.type == "cpu"
        else Float16Module(module, device)
    )


def assign_worker_device(name: str, worker_index: int, thread_count: int) -> str:
    """Return a worker's device name, assigning GPUs round-robin unless `name` has an index."""
    torch.set_num_threads(thread_count)
    uses_all_gpus = select_device(name).type == "cuda" and ":" not in name
    return f"cuda:{worker_index % torch.cuda.device_count()}" if uses_all_gpus else name
