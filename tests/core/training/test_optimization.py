import math

import pytest
import torch
from torch import nn

from eyeline.errors import EyelineError
from eyeline.training.optimization import OptimizationLoop

STEP_COUNT, PEAK_RATE = 200, 0.01


def measure_learning_rates(step_count, checkpoint_path):
    """Return each step's bias update. With a constant gradient, Adam's update is its rate."""
    network, rates = nn.Linear(1, 1).double(), []
    loop = OptimizationLoop(network, STEP_COUNT, PEAK_RATE, checkpoint_path)
    for _ in range(step_count):
        previous_bias = network.bias.item()
        loop.step(lambda: {"bias": network.bias.sum()})
        rates.append(previous_bias - network.bias.item())
    return rates


def test_learning_rate_warms_up_then_decays():
    rates = measure_learning_rates(STEP_COUNT, None)
    assert rates[:9] == pytest.approx([PEAK_RATE * step / 10 for step in range(1, 10)])
    assert rates[9:] == pytest.approx(
        [PEAK_RATE * math.cos(math.pi / 2 * step / STEP_COUNT) ** 2 for step in range(9, 200)]
    )


@pytest.mark.parametrize("has_initial_rate", [True, False], ids=["current", "released"])
def test_schedule_resumes_from_checkpoint(tmp_path, monkeypatch, has_initial_rate):
    monkeypatch.setattr("eyeline.training.optimization.CHECKPOINT_INTERVAL_S", -1)
    checkpoint_path = tmp_path / "checkpoint.pt"
    rates = measure_learning_rates(6, checkpoint_path)
    state = torch.load(checkpoint_path)
    assert state.keys() == {"network", "optimiser", "step"}
    if not has_initial_rate:
        for group in state["optimiser"]["param_groups"]:
            del group["initial_lr"]
        torch.save(state, checkpoint_path)
    rates += measure_learning_rates(10, checkpoint_path)
    assert rates == pytest.approx(measure_learning_rates(16, None))


def test_non_finite_loss_raises_before_the_update():
    network = nn.Linear(1, 1)
    loop = OptimizationLoop(network, STEP_COUNT, PEAK_RATE, None)
    with pytest.raises(EyelineError, match="non-finite loss at step 1"):
        loop.step(lambda: {"bias": network.bias.sum() * math.inf})
    assert network.bias.isfinite().all()
