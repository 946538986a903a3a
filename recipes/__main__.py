"""Rebuild the detector and the gaze target network. A second run resumes after the first."""

import shutil
from pathlib import Path

import torch
import typer

import eyeline_resources
from recipes.calibrate import calibrate_heads, calibrate_looks
from recipes.label_heads import label_heads
from recipes.label_looks import label_looks
from recipes.pack_photos import pack_photos
from recipes.train_detector import train_detector
from recipes.train_target_network import train_target_network

STEPS = label_looks, pack_photos, label_heads, train_detector, train_target_network
app = typer.Typer(add_completion=False, help=__doc__)


@app.command("train")
def train_models(source_directory: Path, build_directory: Path) -> None:
    """Run the unfinished steps, and copy the weights into resources/."""
    build_directory.mkdir(parents=True, exist_ok=True)
    for step in STEPS:
        if not (marker_path := build_directory / f"{step.__name__}.done").exists():
            torch.manual_seed(0)
            step(source_directory, build_directory)
            marker_path.touch()
    for path in eyeline_resources.DETECTOR, eyeline_resources.GAZE_TARGET_NETWORK:
        shutil.copyfile(build_directory / path.name, path)


app.command()(calibrate_heads)
app.command()(calibrate_looks)

if __name__ == "__main__":
    app()
