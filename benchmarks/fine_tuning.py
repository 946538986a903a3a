"""Default fine-tuning under three domain shifts, against noisy labels and full supervision."""

import json
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

import eyeline
import eyeline_resources
from benchmarks.pointing04 import compute_pointing_error
from benchmarks.rendered_conversations import (
    ensure_rendered,
    import_conversations,
    load_ground_truth_heads,
)
from benchmarks.scoring import compute_cached, run_parallel_jobs, score_model, train_and_score
from eyeline.datasets.head_crops import JpegHeadDataset
from eyeline.evaluation.report import TrainingReport
from eyeline.models.registry import read_model_metadata
from eyeline.storage.project import Project
from eyeline.training.config import TrainingConfig
from eyeline.training.run_directory import RunDirectory

DOMAIN_SHIFTS = ("above", "dim", "covered")
FALSE_LABEL_FRACTION, DEPTH_NOISE = 0.2, 0.3


def evaluate_model(model: Path, test_directory: Path, pointing_directory: Path) -> dict[str, Any]:
    general_error = score_model(model, JpegHeadDataset.load(eyeline_resources.GENERAL))[
        "frontal_error"
    ]
    return score_model(model, load_ground_truth_heads(test_directory)) | {
        "general": general_error,
        "pointing": compute_pointing_error(pointing_directory, model),
    }


def time_fine_tuning(train_directory: Path, directory: Path) -> float:
    """Return the wall time of `eyeline train` in seconds, including the keyframes' analysis."""
    import_conversations(train_directory, directory / "p.eyeline")
    command = (
        sys.executable,
        "-m",
        "eyeline_app",
        "train",
        directory / "p.eyeline",
        "--output_directory",
        directory,
    )
    start_time = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - start_time


def train_with_noisy_labels(directory: Path, test_directory: Path) -> dict[str, Any]:
    """Train on a copy of the project with false positive pairs and noisy depths, and score it."""
    rng = np.random.default_rng(0)
    copy_path = shutil.copy(directory / "p.eyeline", directory / "noisy.eyeline")
    with Project.open(Path(copy_path), "write") as project, project.transaction() as connection:
        id_query = "SELECT id FROM labels WHERE answer = ?"
        positive_ids, negative_ids = (
            rng.permutation(np.ravel(project.query(id_query, answer))) for answer in ("yes", "no")
        )
        for answer, label_ids in (("unsure", positive_ids), ("yes", negative_ids)):
            changes = [
                (answer, int(label_id))
                for label_id in label_ids[: round(FALSE_LABEL_FRACTION * len(positive_ids))]
            ]
            connection.executemany("UPDATE labels SET answer = ? WHERE id = ?", changes)
        heads = project.query("SELECT source, frame, track FROM heads")
        factors = rng.normal(1, DEPTH_NOISE, len(heads)).clip(0.1).tolist()
        connection.executemany(
            "UPDATE heads SET eye_x = eye_x * ?, eye_y = eye_y * ?, eye_z = eye_z * ?"
            " WHERE source = ? AND frame = ? AND track = ?",
            [(factor, factor, factor, *head) for factor, head in zip(factors, heads, strict=True)],
        )
    eyeline.train(
        copy_path,
        directory / "noisy",
        steps=read_model_metadata(RunDirectory(directory).model_path).settings["steps"],
    )
    return score_model(
        RunDirectory(directory / "noisy").model_path, load_ground_truth_heads(test_directory)
    )


def count_training_pairs(directory: Path) -> int:
    return sum(
        not label["held_out"]
        for label in json.loads(RunDirectory(directory).labels_path.read_bytes())
    )


def train_supervised(
    train_directory: Path, directory: Path, test_directory: Path
) -> dict[str, Any]:
    """Score the upper bound: training on as many heads of the same videos, with gaze labels."""
    heads = load_ground_truth_heads(train_directory)
    sample_indices = np.random.default_rng(0).permutation(len(heads))[
        : 2 * count_training_pairs(directory)
    ]
    config = TrainingConfig(
        steps=read_model_metadata(RunDirectory(directory).model_path).settings["steps"]
    )
    return train_and_score(
        config, None, [heads[sample_indices]], load_ground_truth_heads(test_directory)
    )


def main(build_directory: Path, pointing_directory: Path, output_directory: Path) -> None:
    """BUILD_DIRECTORY holds the unpacked avatars. Results are cached in OUTPUT_DIRECTORY."""
    durations, jobs = {}, dict[str, Any]()
    for shift in DOMAIN_SHIFTS:
        train_directory = ensure_rendered(build_directory, shift, "train")
        test_directory = ensure_rendered(build_directory, shift, "test")
        directory = output_directory / shift
        load_ground_truth_heads(test_directory)
        durations[shift] = compute_cached(
            output_directory / f"{shift} seconds.json",
            partial(time_fine_tuning, train_directory, directory),
        )
        jobs[f"{shift} before"] = partial(
            evaluate_model, eyeline_resources.HEAD_NETWORK, test_directory, pointing_directory
        )
        jobs[f"{shift} after"] = partial(
            evaluate_model, RunDirectory(directory).model_path, test_directory, pointing_directory
        )
        jobs[f"{shift} noisy"] = partial(train_with_noisy_labels, directory, test_directory)
        jobs[f"{shift} supervised"] = partial(
            train_supervised, train_directory, directory, test_directory
        )
    results, reductions = run_parallel_jobs(output_directory, jobs), []
    for shift in DOMAIN_SHIFTS:
        before, after = results[f"{shift} before"], results[f"{shift} after"]
        reductions.append(1 - after["error"] / before["error"])
        run = RunDirectory(output_directory / shift)
        training_s = run.report_path.stat().st_mtime - run.manifest_path.stat().st_mtime
        outcome = TrainingReport.load(run.report_path).outcome
        print(f"{shift}: {count_training_pairs(run.directory)} pairs, {outcome}")
        startup_s = durations[shift] - training_s
        print(f"  {training_s:.0f} s, after {startup_s:.0f} s of start-up and analysis")
        print(f"  {after['heads']} heads; a constant prediction has {after['constant_error']:.1f}")
        for key in ("error", "frontal_error", "stated_error", "general", "pointing"):
            print(f"  {key}: {before[key]:.1f} -> {after[key]:.1f}")
        for name in ("noisy", "supervised"):
            print(f"  error, {name}: {results[f'{shift} {name}']['error']:.1f}")
    print(
        "Error reductions:",
        ", ".join(f"{reduction:.0%}" for reduction in reductions),
        f"; mean {np.mean(reductions):.0%}",
    )


if __name__ == "__main__":
    typer.run(main)
