"""The implementation of `eyeline evaluate` and `eyeline.evaluate`."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import get_args

import numpy as np

import eyeline_resources
from eyeline.datasets.crop_extraction import extract_pair_dataset
from eyeline.datasets.gaze_target import load_gaze_target_tracks
from eyeline.datasets.head_crops import JpegHeadDataset, extract_head_crop
from eyeline.datasets.label_analysis import analyze_missing_frames, has_missing_analysis
from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.names import GAZE_TARGET_DATASETS, DatasetName, SplitName
from eyeline.datasets.project_labels import IMPORTED_ORIGIN, TrainingLabel, load_training_labels
from eyeline.datasets.registry import DATASET_READERS, open_dataset
from eyeline.errors import EyelineError
from eyeline.evaluation.gaze_estimates import GazeEstimator, compute_log_likelihood_ratios
from eyeline.evaluation.gaze_target_metrics import GazeTargetScore, evaluate_gaze_targets
from eyeline.evaluation.label_error import LabelErrorScore, evaluate_label_error
from eyeline.evaluation.metrics import (
    GazeScore,
    compute_average_precision,
    compute_errors_deg,
    score_gaze,
)
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.runtime.devices import select_device
from eyeline.models.specs import ModelPaths
from eyeline.storage.project import Project
from eyeline.storage.project_models import get_adopted_paths
from eyeline.structures.annotations import Answer
from eyeline.utils.json_records import map_stored_keys
from eyeline.utils.progress import ProgressReporter, SubtaskReporter

PANOPTIC_DATASET_NAME = "panoptic"
LABEL_BATCH_SIZE = 2000  # limits the number of crops in memory


@dataclass(frozen=True)
class LaeoScore:
    STORED_KEYS = map_stored_keys(
        "pairs", "mutual", "average_precision", "eye_line_error", "trained_videos", "without_heads"
    )

    pairs: int
    mutual: int  # pairs labelled LAEO
    average_precision: float | None  # None unless both answers occur
    eye_line_error: float | None  # mean angle between gaze and eye line in LAEO pairs, degrees
    trained_videos: int  # videos excluded because the model was trained on them
    without_heads: int  # pairs excluded for a missing, ambiguous or unusable head


@dataclass(frozen=True)
class EvaluationResult:
    """The contents of `evaluation.json`. The dictionaries are keyed by dataset name."""

    STORED_KEYS = map_stored_keys("gaze", "laeo", "attention", "labels")

    gaze: dict[str, GazeScore]
    laeo: LaeoScore | None
    attention: dict[str, GazeTargetScore]
    labels: LabelErrorScore | None


def run_evaluation(
    requested_paths: ModelPaths,
    project_path: Path | None,
    datasets: Mapping[str, str],
    split: SplitName,
    include_imported: bool,
    device: str,
    reporter: ProgressReporter,
) -> EvaluationResult:
    """Score the models on `datasets` (directories by name) and on the project's labels.

    Without `datasets`, gaze is scored on the embedded general set.
    """
    directories = {name: Path(path) for name, path in datasets.items()}
    if unknown_names := directories.keys() - {*get_args(DatasetName), PANOPTIC_DATASET_NAME}:
        raise EyelineError(min(unknown_names), "unknown dataset name")
    gaze_target_datasets = {
        name: load_gaze_target_tracks(name, directory, split)
        for name, directory in directories.items()
        if name in GAZE_TARGET_DATASETS
    }
    if requested_paths.exclude_embedded().attention and not gaze_target_datasets:
        raise EyelineError("--attention", "requires --videoattentiontarget or --gazefollow")
    gaze_datasets = {
        name: open_dataset(name, directory, split)
        for name, directory in directories.items()
        if name in DATASET_READERS
    }
    gaze_datasets = (
        gaze_datasets
        if directories
        else {"general": JpegHeadDataset.load(eyeline_resources.GENERAL)}
    )
    with Project.open(project_path, "read") if project_path else nullcontext() as project:
        adopted_paths = get_adopted_paths(project, reporter.warn) if project else ModelPaths()
        model_paths = requested_paths.merge_defaults(adopted_paths)
        estimator = GazeEstimator(
            model_paths.model or eyeline_resources.HEAD_NETWORK, select_device(device)
        )
        laeo = (
            _score_laeo(project, estimator, adopted_paths, include_imported, device, reporter)
            if project
            else None
        )
    load_models = cache(lambda: ModelBundle(model_paths, device))
    return EvaluationResult(
        {
            name: score_gaze(estimator(dataset, reporter, name), dataset.gaze)
            for name, dataset in gaze_datasets.items()
        },
        laeo,
        {
            name: GazeTargetScore.from_frame_scores(
                evaluate_gaze_targets(load_models(), tracks, reporter, name)
            )
            for name, tracks in gaze_target_datasets.items()
        },
        evaluate_label_error(directories[PANOPTIC_DATASET_NAME], load_models(), reporter)
        if PANOPTIC_DATASET_NAME in directories
        else None,
    )


def _score_laeo(
    project: Project,
    estimator: GazeEstimator,
    adopted_paths: ModelPaths,
    include_imported: bool,
    device: str,
    reporter: ProgressReporter,
) -> LaeoScore:
    """Score `estimator` with the project's head boxes and eye positions, equal for all models."""
    answered_labels = [
        label
        for label in load_training_labels(project)
        if label.source_id and label.answer != Answer.UNSURE
    ]
    eligible_labels = [
        label for label in answered_labels if include_imported or label.origin != IMPORTED_ORIGIN
    ]
    if not eligible_labels:
        hint = "; pass --imported to include imported labels" * bool(answered_labels)
        raise EyelineError(project.path, f"no verdicts to evaluate against{hint}")
    trained_videos = {
        label.video for label in eligible_labels
    } & estimator.metadata.trained_on.keys()
    labels = [label for label in eligible_labels if label.video not in trained_videos]
    if not has_missing_analysis(project, labels):
        return _score_labels(project, labels, estimator, len(trained_videos), reporter)
    with project.open_temporary_copy() as project_copy:
        analyze_missing_frames(project_copy, labels, adopted_paths, device, reporter)
        return _score_labels(project_copy, labels, estimator, len(trained_videos), reporter)


def _score_labels(
    project: Project,
    labels: list[TrainingLabel],
    estimator: GazeEstimator,
    trained_video_count: int,
    reporter: ProgressReporter,
) -> LaeoScore:
    matches, rows = list(match_labels(project, labels)), [np.zeros((0, 3))]
    crop_extractor = partial(extract_head_crop, crop_size=estimator.metadata.crop_size)
    for start in range(0, len(matches), LABEL_BATCH_SIZE):
        pairs, _ = extract_pair_dataset(
            project,
            matches[start : start + LABEL_BATCH_SIZE],
            lambda _: True,
            False,
            crop_extractor,
            SubtaskReporter(reporter, "Pairs", start, len(matches)),
        )
        estimates = estimator(pairs.heads)
        errors_deg = compute_errors_deg(estimates, pairs.heads.gaze).reshape(-1, 2).mean(axis=1)
        rows.append(
            np.c_[compute_log_likelihood_ratios(pairs, estimates), pairs.rows["laeo"], errors_deg]
        )
    scores, answers, errors_deg = np.vstack(rows).T
    is_laeo = answers > 0
    return LaeoScore(
        pairs=len(scores),
        mutual=int(is_laeo.sum()),
        average_precision=compute_average_precision(scores, is_laeo),
        eye_line_error=float(errors_deg[is_laeo].mean()) if is_laeo.any() else None,
        trained_videos=trained_video_count,
        without_heads=len(labels) - len(scores),
    )
