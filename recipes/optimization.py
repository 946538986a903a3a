"""The training loop that both networks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR

from eyeline.utils.files import write_atomically
from recipes.photo_set import DEVICE

WARMUP_FRACTION = 0.04
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.05, 3
CHECKPOINT_INTERVAL = 200  # steps


def enable_autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def optimize_parameters(
    network: nn.Module,
    compute_losses: Callable[[], dict[str, Tensor]],
    step_count: int,
    learning_rate: float,
    checkpoint_path: Path,
) -> None:
    """Run AdamW with a cosine schedule, resuming from `checkpoint_path` if it exists.

    `compute_losses` draws one batch. Each step is seeded by its index.
    """
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY)
    scheduler = OneCycleLR(
        optimizer, learning_rate, step_count, pct_start=WARMUP_FRACTION, cycle_momentum=False
    )
    stateful: tuple[Any, ...] = network, optimizer, scheduler
    if checkpoint_path.exists():
        for part, state in zip(stateful, torch.load(checkpoint_path, DEVICE), strict=True):
            part.load_state_dict(state)
    history = []
    for step in range(scheduler.last_epoch, step_count):
        torch.manual_seed(step)
        losses = compute_losses()
        values = torch.stack([loss.float() for loss in losses.values()])
        optimizer.zero_grad()
        values.sum().backward()
        if nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM).isfinite():
            optimizer.step()
        scheduler.step()
        history.append(values.detach())
        if (step + 1) % CHECKPOINT_INTERVAL == 0:
            means = zip(losses, torch.stack(history).mean(dim=0).tolist(), strict=True)
            print(
                f"{step + 1}/{step_count}",
                *(f"{key} {mean:.3f}" for key, mean in means),
                flush=True,
            )
            history.clear()
            with write_atomically(checkpoint_path) as partial_path:
                torch.save([part.state_dict() for part in stateful], partial_path)
