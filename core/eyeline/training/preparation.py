"""Extraction of a run's pair dataset from its project snapshot."""

from pathlib import Path

import torch

from eyeline.datasets.crop_extraction import CropExtractor, extract_pair_dataset
from eyeline.datasets.depth_refinement import refine_depths
from eyeline.datasets.label_analysis import analyze_missing_frames
from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.label_selection import LabelSelection
from eyeline.datasets.project_labels import TrainingLabel
from eyeline.datasets.project_pairs import PairDataset
from eyeline.errors import EyelineError
from eyeline.evaluation.gaze_estimates import GazeEstimator
from eyeline.models.specs import ModelPaths
from eyeline.storage.project import Project
from eyeline.storage.project_models import get_adopted_paths
from eyeline.training.config import TrainingConfig
from eyeline.training.run_directory import RunDirectory
from eyeline.utils.json_records import to_stored_value, write_json
from eyeline.utils.progress import ProgressReporter


def select_labels(
    selection: LabelSelection, config: TrainingConfig
) -> tuple[list[TrainingLabel], list[TrainingLabel]]:
    """Return the training labels and the validation labels that `config` requires."""
    is_training = config.steps != 0
    return (
        selection.get_training_labels() if is_training else [],
        [] if config.trains_gaze_targets else selection.get_validation_labels(is_training),
    )


def prepare_pair_dataset(
    run: RunDirectory,
    config: TrainingConfig,
    extract_crop: CropExtractor,
    teacher_path: Path | None,
    device: torch.device,
    reporter: ProgressReporter,
) -> None:
    """Write `pairs.npz` and `labels.json` from the run's snapshot, then delete the snapshot.

    If `teacher_path` is given, that model's gaze estimates refine the training pairs' depths.
    """
    project_path = Path(run.read_manifest().project)
    with Project.open(
        run.snapshot_path, "write", base_directory=project_path.parent, lock=False
    ) as project:
        training_labels, validation_labels = select_labels(
            LabelSelection.from_project(project), config
        )
        labels = training_labels + validation_labels
        adopted_paths = get_adopted_paths(project, lambda _: None)  # reported at launch
        model_paths = ModelPaths(run.baseline_path, None, adopted_paths.template)
        analyze_missing_frames(project, labels, model_paths, str(device), reporter)
        pairs, matches = extract_pair_dataset(
            project,
            list(match_labels(project, labels)),
            set(validation_labels).__contains__,
            config.temporal,
            extract_crop,
            reporter,
        )
    if config.steps != 0 and not pairs.training_subset:
        cause = (
            "no LAEO pair has two usable heads" if training_labels else "no LAEO pair has a video"
        )
        raise EyelineError(project_path, f"nothing to train on: {cause}")
    if teacher_path and pairs.training_subset:
        estimates = GazeEstimator(teacher_path, device)(
            pairs.training_subset.heads, reporter, "Refining depths"
        )
        pairs.rows[~pairs.rows["is_validation"]] = refine_depths(
            pairs.training_subset.rows, estimates
        )
    label_records = [
        to_stored_value(match.label)
        | {"frame": match.frame_index, "boxes": [head.box for head in match.heads]}
        | {"eyes": row["eyes"].round(4).tolist(), "held_out": bool(row["is_validation"])}
        for match, row in zip(matches, pairs.rows, strict=True)
    ]
    write_json(run.labels_path, label_records)
    PairDataset.from_rows(pairs.rows, pairs.heads).save(run.pairs_path)
    run.snapshot_path.unlink()
