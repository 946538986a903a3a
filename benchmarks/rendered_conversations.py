"""The rendered conversations of the training benchmarks. Each set is rendered once and cached."""

import csv
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np

from eyeline.datasets.head_crops import JpegHeadDataset, encode_jpeg, extract_head_crop
from eyeline.formats.ava_media import AvaVideoType
from eyeline.geometry.camera import to_eye_frame
from eyeline.jobs.importing import ImportJob, ImportOptions
from eyeline.media.discovery import open_source
from eyeline.models.head_prediction import CROP_SIZE, TEMPORAL_RADIUS
from eyeline.utils.progress import WarningCollector

# (video count, duration in seconds, seed) of the baseline set and of each domain-shifted set.
DATASET_SIZES = {"train": ((50, 30, 1), (21, 14, 21)), "test": ((15, 30, 2), (12, 20, 22))}


def ensure_rendered(build_directory: Path, shift: str, split: str) -> Path:
    """Render the set if absent and return its directory. Only "test" has the held-out avatars."""
    directory, is_test = build_directory / "conversations" / f"{shift}-{split}", split == "test"
    if not (directory / "labels.csv").exists():
        video_count, duration_s, seed = DATASET_SIZES[split][shift != "none"]
        options = (
            f"--video-count {video_count} --seconds {duration_s} --seed {seed} --shift {shift}"
        )
        options += "" if is_test else " --no-validation --laeo-fraction 1"
        # Use a subprocess: a second OpenGL context in one process corrupts the first's output.
        command = sys.executable, "-m", "recipes.render_conversations", build_directory, directory
        subprocess.run([*command, *options.split()], check=True)
    return directory


def import_conversations(directory: Path, project: Path) -> None:
    files = [directory / "labels.csv"], [directory / "boxes.csv"]
    label_files, box_files = files
    options = ImportOptions(
        box_files=box_files, video_directory=directory / "films", video_type=AvaVideoType.FULL
    )
    ImportJob("ava-laeo", project, label_files, options).run(WarningCollector())


def load_ground_truth(directory: Path) -> list[tuple[str, int, np.ndarray]]:
    """Return each head's video name, second, and row (10,) of box, eye position and gaze."""
    with (directory / "truth.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [
        (video_name, int(second), np.array(values, float))
        for video_name, second, _, *values in rows
    ]


def load_ground_truth_heads(directory: Path) -> JpegHeadDataset:
    """Return crops of all heads at their ground truth boxes, independent of the detector."""
    if not (directory / "heads.npz").exists():
        heads, clips = load_ground_truth(directory), []
        for video_name, group in groupby(heads, lambda head: head[0]):
            source = open_source(directory / "films" / f"{video_name}.mp4")
            images = [frame.image for frame in source.read_frames()]
            for _, second, row in group:
                frame_indices = (
                    source.find_nearest_frame(second)
                    + np.arange(-TEMPORAL_RADIUS, TEMPORAL_RADIUS + 1)
                ).clip(0)
                clips.append(
                    [
                        encode_jpeg(extract_head_crop(images[i], row[:4], CROP_SIZE))
                        for i in frame_indices
                    ]
                )
        rows = np.array([row for _, _, row in heads])
        JpegHeadDataset.from_clips(clips, to_eye_frame(rows[:, 7:], rows[:, 4:7])).save(
            directory / "heads.npz"
        )
    return JpegHeadDataset.load(directory / "heads.npz")
