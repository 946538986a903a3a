"""The task that trains VATnet on gaze target datasets and, optionally, on LAEO pairs."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from eyeline.datasets.gaze_target import GazeTargetTrack, load_gaze_target_tracks
from eyeline.datasets.project_pairs import PairDataset
from eyeline.errors import EyelineError
from eyeline.evaluation.comparison import COMPARISON_PHASE
from eyeline.evaluation.gaze_target_metrics import GazeTargetScore, evaluate_gaze_targets
from eyeline.evaluation.report import MetricComparison, TrainingOutcome, TrainingReport
from eyeline.models.checkpoints import save_weights
from eyeline.models.downloads import HubModel
from eyeline.models.metadata import read_configuration
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.registry import VATNET, detect_model_spec
from eyeline.models.safe_pickle import read_tensors
from eyeline.models.specs import ModelPaths
from eyeline.models.vatnet import VatNet, load_vatnet
from eyeline.training.config import EMBEDDED_START, IMAGENET_START, TrainingConfig
from eyeline.training.gaze_target_batches import GazeTargetBatchSampler, crop_detected_head
from eyeline.training.gaze_target_criterion import compute_gaze_target_losses
from eyeline.training.initialization import download_weights
from eyeline.training.optimization import get_rank
from eyeline.training.run_directory import RunDirectory
from eyeline.training.trainer import StepIterator, iter_training_steps
from eyeline.utils.files import write_atomically
from eyeline.utils.json_records import to_stored_value
from eyeline.utils.progress import ProgressReporter

RESNET50_REPOSITORY = HubModel(
    "timm/resnet50.a1_in1k",
    "767268603ca0cb0bfe326fa87277f19c419566ef",
    "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
)
MAX_VALIDATION_TRACKS, MAX_VALIDATION_FRAMES = 60, 10  # per dataset, and per track
METRIC_TITLES = {"auc": "AUC", "l2": "L2", "average_precision": "in-frame AP"}
FROZEN_LAYERS = tuple(
    f"{name}_{branch}" for branch in ("scene", "face") for name in ("conv1", "bn1")
)
FROZEN_LAYERS += ("layer1", "layer2", "layer3", "layer4", "layer5_scene")


class GazeTargetTask:
    teacher_path, extract_crop = None, staticmethod(crop_detected_head)

    def __init__(self, config: TrainingConfig) -> None:
        start_path = Path(config.start)
        is_builtin = config.start in (EMBEDDED_START, IMAGENET_START)
        self._initial_path = (
            start_path if not is_builtin and detect_model_spec(start_path) is VATNET else None
        )
        self._network = _create_initial_network(config, self._initial_path, is_builtin)
        self._is_pretrained = bool(self._initial_path) and _read_step_count(start_path) != 0
        directories = [
            (dataset_name, Path(directory)) for dataset_name, directory in config.datasets.items()
        ]
        self._train_datasets = [
            load_gaze_target_tracks(*dataset, "train") for dataset in directories
        ]
        self._validation_datasets = {
            dataset[0]: _subsample_tracks(load_gaze_target_tracks(*dataset, "validation"))
            for dataset in directories
        }
        is_temporal = bool(self._network.convlstm_scene)
        self.config = replace(config, temporal=is_temporal).fill_defaults(
            batch=1 if is_temporal else 4, laeo_ramp=0.0, rate=5e-5 if self._is_pretrained else 1e-3
        )

    def train(self, pairs: PairDataset, device: torch.device, checkpoint: Path) -> StepIterator:
        head_count = sum(
            len(track.image_paths) for tracks in self._train_datasets for track in tracks
        )
        config = self.config = self.config.apply_size_defaults(len(pairs), head_count)
        network = self._network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        if self._is_pretrained:  # of both backbones, only the last face layer is trained
            for name, layer in network.named_modules():
                layer.train(layer.training and not isinstance(layer, nn.BatchNorm2d))
                if name.startswith(FROZEN_LAYERS):
                    layer.requires_grad_(False)
        batches = GazeTargetBatchSampler(config, pairs, get_rank(), self._train_datasets)
        return iter_training_steps(
            network, partial(compute_gaze_target_losses, network, config), batches, checkpoint
        )

    def finalize_run(
        self,
        run: RunDirectory,
        pairs: PairDataset,
        step_count: int,
        device: torch.device,
        reporter: ProgressReporter,
    ) -> TrainingReport:
        total_steps = step_count + (
            _read_step_count(self._initial_path) if self._initial_path else 0
        )
        stored_config = to_stored_value(self.config.format_paths(lambda path: path.name))
        with write_atomically(run.model_path) as file:
            save_weights(self._network, file, {"steps": total_steps, "settings": stored_config})
        baseline_path = self._initial_path if self._is_pretrained else None
        before, after = (
            ModelBundle(ModelPaths(attention=path), str(device))
            for path in (baseline_path, run.model_path)
        )
        metrics, gains = list[MetricComparison](), list[float]()
        for dataset_name, tracks in self._validation_datasets.items():
            frame_scores = [
                evaluate_gaze_targets(models, tracks, reporter, COMPARISON_PHASE)
                for models in (before, after)
            ]
            baseline_score, trained_score = map(GazeTargetScore.from_frame_scores, frame_scores)
            for field, title in METRIC_TITLES.items():
                if None not in (
                    values := (getattr(baseline_score, field), getattr(trained_score, field))
                ):
                    count = (
                        trained_score.heads
                        if field == "average_precision"
                        else trained_score.inside
                    )
                    metrics.append(MetricComparison(f"{dataset_name}: {title}", count, *values, ""))
            cumulative_lengths = np.cumsum([len(track.image_paths) for track in tracks])
            gains_by_track = np.split(
                frame_scores[0]["l2"] - frame_scores[1]["l2"], cumulative_lengths[:-1].astype(int)
            )
            gains += [
                np.nanmean(track_gains)
                for track_gains in gains_by_track
                if np.isfinite(track_gains).any()
            ]
        training_note = f"Trained VATnet for {step_count:,} of {self.config.steps:,} steps,"
        training_note += f" with {len(pairs.training_subset):,} LAEO pair(s)."
        baseline_name = "its start" if baseline_path else "the embedded attention model"
        baseline_note = f"It is compared with {baseline_name}."
        return TrainingReport(
            *_classify_outcome(np.array(gains)), [training_note, baseline_note], metrics
        )


def _classify_outcome(gains: np.ndarray) -> tuple[TrainingOutcome, str]:
    """Return the outcome and its summary for `gains`, the mean L2 reduction of each track."""
    if len(gains) < 5:
        return TrainingOutcome.UNVALIDATED, "Unvalidated: too little could be held out."
    if abs(gain := gains.mean()) <= 2 * gains.std() / len(gains) ** 0.5:
        return TrainingOutcome.UNCLEAR, "No clear change: the difference in L2 could be chance."
    outcome = TrainingOutcome.BETTER if gain > 0 else TrainingOutcome.WORSE
    return outcome, f"{outcome.title()}: L2 changes by {-gain:+.3f} on what was held out."


def _subsample_tracks(tracks: list[GazeTargetTrack]) -> list[GazeTargetTrack]:
    return [
        replace(track, image_paths=track.image_paths[:MAX_VALIDATION_FRAMES])
        for track in tracks[:: len(tracks) // MAX_VALIDATION_TRACKS + 1]
    ]


def _read_step_count(path: Path) -> int:
    """Return the stored step count, or 1 for a published checkpoint, which stores none."""
    try:
        return int(read_configuration(path, VatNet.STORED_NAME)["steps"])
    except EyelineError:
        return 1


def _create_initial_network(
    config: TrainingConfig, initial_path: Path | None, is_builtin: bool
) -> VatNet:
    """Load VATnet or a ResNet-50 backbone. Missing layers are initialized randomly."""
    if initial_path:
        pretrained = load_vatnet(initial_path)
        network = VatNet(
            config.temporal or bool(pretrained.convlstm_scene),
            True,
            pretrained.width,
            pretrained.blocks,
        )
        network.load_state_dict(pretrained.state_dict(), strict=False)
        return network
    network = VatNet(config.temporal, True)
    weights = (
        download_weights(RESNET50_REPOSITORY) if is_builtin else read_tensors(Path(config.start))
    )
    state_dict = network.state_dict()
    for branch in ("scene", "face"):
        for name in (
            name
            for name in state_dict
            if f"_{branch}." in name and name.startswith(FROZEN_LAYERS[:-1])
        ):
            source = weights.get(name.replace(f"_{branch}", ""))
            # The scene branch's fourth input channel (the head mask) keeps its random weights.
            target = state_dict[name][:, :3] if name.startswith("conv1") else state_dict[name]
            if source is not None and source.shape == target.shape:
                target.copy_(source)
            elif "bn_ds" not in name and "num_batches" not in name:
                raise EyelineError(config.start, "expected VATnet or ResNet-50 weights")
    return network
