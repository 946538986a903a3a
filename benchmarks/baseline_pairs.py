"""The conversations without domain shift, as a project and as pair datasets."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import eyeline_resources
from benchmarks.rendered_conversations import (
    ensure_rendered,
    import_conversations,
    load_ground_truth,
)
from eyeline.datasets.crop_extraction import extract_pair_dataset
from eyeline.datasets.head_crops import extract_head_crop
from eyeline.datasets.label_analysis import analyze_missing_frames
from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.project_labels import load_training_labels
from eyeline.datasets.project_pairs import PairDataset
from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera
from eyeline.models.registry import read_model_metadata
from eyeline.models.specs import ModelPaths
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer
from eyeline.utils.progress import WarningCollector


def create_baseline_project(build_directory: Path) -> Path:
    directory = ensure_rendered(build_directory, "none", "train")
    import_conversations(directory, directory / "baseline.eyeline")
    return directory / "baseline.eyeline"


def load_estimated_pairs(build_directory: Path) -> PairDataset:
    """Return pairs with eye positions from Eyeline's analysis, like the paper's AVA-LAEO."""
    path = ensure_rendered(build_directory, "none", "train") / "pairs.npz"
    if not path.exists():
        with Project.open(create_baseline_project(build_directory), "write") as project:
            reporter = WarningCollector()
            labels = [
                label for label in load_training_labels(project) if label.answer == Answer.YES
            ]
            analyze_missing_frames(project, labels, ModelPaths(), "auto", reporter)
            matched_labels = list(match_labels(project, labels))
            extract_crop = partial(
                extract_head_crop,
                crop_size=read_model_metadata(eyeline_resources.HEAD_NETWORK).crop_size,
            )
            pairs, _ = extract_pair_dataset(
                project, matched_labels, lambda _: False, False, extract_crop, reporter
            )
            for warning in reporter.warnings:
                print(warning)
            pairs.save(path)
    return PairDataset.load(path)


def load_ground_truth_pairs(build_directory: Path, depth_noise: float, seed: int) -> PairDataset:
    """Return pairs with true eye positions, scaled by a factor from N(1, `depth_noise`)."""
    from recipes.render_conversations import HEIGHT, WIDTH

    pairs, heads_by_keyframe = load_estimated_pairs(build_directory), defaultdict(list)
    for video_name, second, row in load_ground_truth(
        ensure_rendered(build_directory, "none", "train")
    ):
        heads_by_keyframe[video_name, second].append(row)
    for row in pairs.rows:
        heads = np.array(heads_by_keyframe[row["video"], row["time"]])
        pixels = Camera.from_image_size(WIDTH, HEIGHT).project(row["eyes"])
        nearest = (
            np.abs(boxes.get_centers(heads[:, :4]) - pixels[:, None]).sum(axis=2).argmin(axis=1)
        )
        row["eyes"] = heads[nearest, 4:7]
    noise = np.random.default_rng(seed).normal(1, depth_noise, (len(pairs), 2, 1))
    pairs.rows["eyes"] *= noise.clip(0.1)
    return PairDataset.from_rows(pairs.rows, pairs.heads)
