"""VATnet trained with and without LAEO pairs, on renders in VideoAttentionTarget's layout.

The network has a quarter of the published width and one block per stage, and is trained from
scratch, because the full network trains at about three images per second on a CPU.
"""

import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image

import eyeline
from benchmarks.baseline_pairs import create_baseline_project
from benchmarks.rendered_conversations import ensure_rendered, load_ground_truth
from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera, compute_angle, normalize_vectors
from eyeline.media.discovery import open_source
from eyeline.models.checkpoints import save_weights
from eyeline.models.vatnet import VatNet

DEFAULT_TARGET_DISTANCE_M = 1.1  # assumed for a person who is not looking at another person


def write_dataset(conversations_directory: Path, directory: Path, split: str) -> None:
    for video_name, heads in groupby(
        load_ground_truth(conversations_directory), lambda head: head[0]
    ):
        source = open_source(conversations_directory / "films" / f"{video_name}.mp4")
        shots = {
            second: np.array([head[2] for head in group])
            for second, group in groupby(heads, lambda head: head[1])
        }
        for frame in source.read_selected_frames(map(source.find_nearest_frame, shots)):
            clip, rows = f"{video_name}/{round(frame.time)}", shots[round(frame.time)]
            for subdirectory in ("images", f"annotations/{split}"):
                (directory / subdirectory / clip).mkdir(parents=True, exist_ok=True)
            Image.fromarray(frame.image).save(directory / "images" / clip / "0.jpg", quality=90)
            for person_index, (row, target) in enumerate(
                zip(rows, compute_gaze_targets(rows, source.camera), strict=True)
            ):
                line = ",".join(["0.jpg", *map(str, np.r_[row[:4], target].round())])
                (directory / "annotations" / split / clip / f"s{person_index:02}.txt").write_text(
                    line
                )


def compute_gaze_targets(rows: np.ndarray, assumed_camera: Camera) -> np.ndarray:
    """Return target pixels (n, 2), or -1 if out of frame, for ground truth `rows` (n, 10)."""
    size = np.array([assumed_camera.width, assumed_camera.height])
    eyes = rows[:, 4:7]
    gazes = rows[:, 7:]
    rays, pixels = (eyes[:, :2] / eyes[:, 2:]).ravel(), (boxes.get_centers(rows[:, :4]) - size / 2)
    camera = Camera(
        assumed_camera.width, assumed_camera.height, rays @ pixels.ravel() / (rays @ rays)
    )
    angular_errors = compute_angle(normalize_vectors(eyes - eyes[:, None]), gazes[:, None])
    looks_at_person = angular_errors.min(axis=1, keepdims=True) < 0.02
    target_pixels = camera.project(
        np.where(
            looks_at_person,
            eyes[angular_errors.argmin(axis=1)],
            eyes + DEFAULT_TARGET_DISTANCE_M * gazes,
        )
    )
    return np.where(
        ((target_pixels >= 0) & (target_pixels < size)).all(axis=1, keepdims=True),
        target_pixels,
        -1,
    )


def main(build_directory: Path, steps: int = 700, seed: int = 0) -> None:
    dataset_directory = build_directory / "conversations" / "attention"
    if not dataset_directory.exists():
        write_dataset(
            ensure_rendered(build_directory, "above", "train"), dataset_directory, "train"
        )
        write_dataset(
            ensure_rendered(build_directory, "covered", "train"), dataset_directory, "train"
        )
        write_dataset(ensure_rendered(build_directory, "none", "test"), dataset_directory, "test")
    datasets = {"videoattentiontarget": str(dataset_directory)}
    with tempfile.TemporaryDirectory() as temp_directory:
        torch.manual_seed(seed)
        initial_model = Path(temp_directory, "start.safetensors")
        save_weights(VatNet(False, True, 16, [1] * 5), initial_model, {"steps": 0})
        for name, project in (
            ("without LAEO", None),
            ("with LAEO", create_baseline_project(build_directory)),
        ):
            output_directory = Path(temp_directory, name)
            eyeline.train(
                project,
                output_directory,
                start=str(initial_model),
                datasets=datasets,
                steps=steps,
                seed=seed,
            )
            evaluation = eyeline.evaluate(
                attention=output_directory / "model.safetensors", datasets=datasets
            )
            print(name, *evaluation.attention.values(), flush=True)
    print("embedded", *eyeline.evaluate(datasets=datasets).attention.values())


if __name__ == "__main__":
    typer.run(main)
