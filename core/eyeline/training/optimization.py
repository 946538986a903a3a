"""A resumable, mixed-precision AdamW loop for one process or a torchrun process group."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import LambdaLR

from eyeline.errors import EyelineError
from eyeline.models.runtime.devices import get_mixed_precision_dtype
from eyeline.utils.files import write_atomically

CHECKPOINT_INTERVAL_S = 20
WARMUP_FRACTION, MAX_WARMUP_STEPS = 0.05, 100
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.05, 5.0

type LossFunction = Callable[[], dict[str, Tensor]]  # returns scalar losses by name


def get_rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def all_reduce_mean(values: Tensor) -> Tensor:
    """Average `values` over all ranks, in place."""
    if distributed.is_initialized():
        distributed.all_reduce(values)
        values /= distributed.get_world_size()
    return values


def _compute_learning_rate_factor(step_count: int, step: int) -> float:
    """Return the minimum of a linear warm-up and a cosine decay at the zero-based `step`."""
    warmup_factor = (step + 1) / min(WARMUP_FRACTION * step_count, MAX_WARMUP_STEPS)
    return min(warmup_factor, (1 + math.cos(math.pi * step / step_count)) / 2)


class _LossModule(nn.Module):
    """Runs a loss function as one forward pass, as DistributedDataParallel requires.

    Loss functions call several methods of `network`, so `network` itself cannot be wrapped.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, compute_losses: LossFunction) -> dict[str, Tensor]:
        return compute_losses()


class OptimizationLoop:
    """Optimizes the trainable parameters of `network`. Resumes from `checkpoint` if it exists."""

    def __init__(
        self, network: nn.Module, step_count: int, learning_rate: float, checkpoint: Path | None
    ) -> None:
        self._network, self._checkpoint_path = network, checkpoint
        self._trainable_parameters = [p for p in network.parameters() if p.requires_grad]
        device = self._trainable_parameters[0].device
        dtype = get_mixed_precision_dtype(device)
        self._autocast = torch.autocast(device.type, dtype, dtype != torch.float32)
        self._scaler = torch.GradScaler(device.type, enabled=dtype == torch.float16)
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._trainable_parameters if p.ndim > 1]},
            {"params": [p for p in self._trainable_parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True
        )
        self.completed_steps, self._last_save_time = 0, -math.inf
        if checkpoint and checkpoint.exists():
            state = torch.load(checkpoint, device, weights_only=True)
            network.load_state_dict(state["network"])
            self._optimizer.load_state_dict(state["optimiser"])
            self.completed_steps = state["step"]
        # The schedule depends only on the step, so checkpoints hold no scheduler state.
        for group in self._optimizer.param_groups:
            group["initial_lr"] = learning_rate
        self._scheduler = LambdaLR(
            self._optimizer,
            partial(_compute_learning_rate_factor, max(step_count, 1)),
            last_epoch=self.completed_steps - 1,
        )
        self._loss_module: nn.Module = _LossModule(network)
        if distributed.is_initialized():
            # The configured losses may leave output layers unused. Batch norm statistics stay
            # local to each rank, and those of rank 0 are saved.
            self._loss_module = DistributedDataParallel(
                self._loss_module, find_unused_parameters=True, forward_sync_buffers=False
            )

    def step(
        self, compute_losses: LossFunction, weights: dict[str, float] | None = None
    ) -> dict[str, float]:
        """Take one step on the sum of the losses, scaled by `weights` (default 1).

        Return the unweighted losses, averaged over all ranks.
        """
        with self._autocast:
            loss_terms = self._loss_module(compute_losses)
        values = torch.stack(list(loss_terms.values()))
        total = values @ values.new_tensor([(weights or {}).get(name, 1) for name in loss_terms])
        self._optimizer.zero_grad()
        self._scaler.scale(total).backward()
        if not (values := all_reduce_mean(values.detach())).isfinite().all():
            cause = f"non-finite loss at step {self.completed_steps + 1}; try a lower --rate"
            raise EyelineError("training", cause)
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self._trainable_parameters, MAX_GRADIENT_NORM)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._scheduler.step()
        self.completed_steps += 1
        if time.monotonic() > self._last_save_time + CHECKPOINT_INTERVAL_S:
            self._save_checkpoint()
        return dict(zip(loss_terms, values.tolist(), strict=True))

    def _save_checkpoint(self) -> None:
        if self._checkpoint_path and get_rank() == 0:
            state = {
                "network": self._network.state_dict(),
                "optimiser": self._optimizer.state_dict(),
                "step": self.completed_steps,
            }
            with (
                write_atomically(self._checkpoint_path) as temporary_path,
                temporary_path.open("wb") as file,
            ):
                torch.save(state, file)
        self._last_save_time = time.monotonic()
