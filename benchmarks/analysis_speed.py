"""Time per frame of `analyze`, from decoding to CSV, against ptgaze's gaze network alone."""

import statistics
import tempfile
import time
from pathlib import Path

import torch
import typer
from torch import nn

from eyeline.analysis.analyzer import Analyzer
from eyeline.formats.scene_tables import open_scene_tables
from eyeline.media.discovery import open_source
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.resnet import build_resnet18
from eyeline.models.runtime.devices import select_device

BASELINE_FRAMES = 60


@torch.inference_mode()
def measure_baseline_ms(device: torch.device) -> float:
    """Time ptgaze's gaze stage: eager float32 ResNet-18 on a batch of two 224 px crops."""
    network = nn.Sequential(
        build_resnet18(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 2)
    )
    network.eval().to(device)
    crops, durations_s = torch.randn(2, 3, 224, 224), []
    for _ in range(BASELINE_FRAMES):
        start_time = time.perf_counter()
        network(crops.to(device)).cpu()
        durations_s.append(time.perf_counter() - start_time)
    return statistics.median(durations_s) * 1000


def measure_analysis_ms(analyzer: Analyzer, video: Path) -> tuple[float, float]:
    """Return the mean time in milliseconds and the mean head count, both per frame."""
    frame_count = head_count = 0
    with tempfile.TemporaryDirectory() as output_directory:
        start_time = time.perf_counter()
        with open_scene_tables(Path(output_directory)) as write_scene:
            for _, scene in analyzer.analyze(open_source(video), str(video)):
                write_scene(scene)
                frame_count, head_count = frame_count + 1, head_count + len(scene.heads)
        return (time.perf_counter() - start_time) * 1000 / frame_count, head_count / frame_count


def main(video: Path, rounds: int = 5, device: str = "cpu") -> None:
    analyzer, torch_device = Analyzer(ModelBundle(device=device)), select_device(device)
    measurements = [
        (measure_baseline_ms(torch_device), *measure_analysis_ms(analyzer, video))
        for _ in range(rounds)
    ]
    baseline_ms, analysis_ms, mean_head_count = map(
        statistics.median, zip(*measurements, strict=True)
    )
    print(f"baseline  {baseline_ms:5.1f} ms a frame")
    print(f"analyze   {analysis_ms:5.1f} ms a frame, with {mean_head_count:.2f} heads a frame")
    hardware = f"{analyzer.models.device} with {torch.get_num_threads()} threads"
    print(f"{baseline_ms / analysis_ms:.2f}x the baseline's rate, on {hardware}")


if __name__ == "__main__":
    typer.run(main)
