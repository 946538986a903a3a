"""The step loop shared by the training tasks."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from torch import Tensor, nn

from eyeline.training.batches import BatchSampler
from eyeline.training.criterion import compute_loss_weights
from eyeline.training.optimization import OptimizationLoop

MAX_WORKER_COUNT = 8
type StepIterator = Iterator[tuple[int, dict[str, float]]]  # completed steps, and the last losses


def iter_training_steps(
    network: nn.Module,
    compute_losses: Callable[[dict[str, dict[str, Tensor]]], dict[str, Tensor]],
    sampler: BatchSampler,
    checkpoint: Path | None,
) -> StepIterator:
    """Yield before the first step and after each one. `sampler.config` has steps and rate set."""
    config, device = sampler.config, next(network.parameters()).device
    assert config.steps is not None and config.rate
    loop = OptimizationLoop(network, config.steps, config.rate, checkpoint)
    yield loop.completed_steps, {}
    worker_count = min(MAX_WORKER_COUNT, (os.cpu_count() or 1) // 2) if device.type == "cuda" else 0
    for batch in sampler.iter_batches(
        range(loop.completed_steps, config.steps), device, worker_count
    ):
        weights = compute_loss_weights(config, (loop.completed_steps + 1) / config.steps)
        loss_values = loop.step(partial(compute_losses, batch), weights)
        yield loop.completed_steps, loss_values
