"""Gaze from LAEO labels alone: `eyeline train --start imagenet` on rendered conversations."""

import time
from pathlib import Path

import typer

import eyeline
from benchmarks.baseline_pairs import create_baseline_project
from benchmarks.rendered_conversations import ensure_rendered, load_ground_truth_heads
from benchmarks.scoring import score_model


def main(build_directory: Path, output_directory: Path, steps: int = 250) -> None:
    project, start_time = create_baseline_project(build_directory), time.monotonic()
    report = eyeline.train(project, output_directory, start="imagenet", steps=steps)
    elapsed_s = time.monotonic() - start_time
    scores = score_model(
        output_directory / "model.safetensors",
        load_ground_truth_heads(ensure_rendered(build_directory, "none", "test")),
    )
    print(report and report.notes[0], f"{elapsed_s:.0f} s")
    print(
        "{heads} heads: {error:.1f} degrees, frontal {frontal_error:.1f}, stated"
        " {stated_error:.1f}; a constant prediction {constant_error:.1f}".format(**scores)
    )


if __name__ == "__main__":
    typer.run(main)
