"""The task that trains a head network on LAEO pairs, on heads with gaze labels, or on both."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import nn

import eyeline_resources
from eyeline.datasets.head_crops import (
    HeadDataset,
    JpegHeadDataset,
    StridedSubset,
    extract_head_crop,
)
from eyeline.datasets.project_pairs import PairDataset
from eyeline.datasets.registry import open_dataset
from eyeline.evaluation.comparison import ModelComparison
from eyeline.evaluation.gaze_estimates import GazeEstimator
from eyeline.evaluation.report import TrainingReport
from eyeline.models.checkpoints import save_weights
from eyeline.models.head_network import HeadNetwork
from eyeline.models.head_prediction import CROP_SIZE
from eyeline.models.temporal_network import TemporalNetwork
from eyeline.training.batches import HeadBatchSampler
from eyeline.training.config import TrainingConfig, resolve_start_path
from eyeline.training.criterion import GazeCriterion
from eyeline.training.initialization import load_initial_network
from eyeline.training.optimization import get_rank
from eyeline.training.run_directory import RunDirectory
from eyeline.training.trainer import StepIterator, iter_training_steps
from eyeline.utils.files import write_atomically
from eyeline.utils.json_records import to_stored_value
from eyeline.utils.progress import ProgressReporter

LSTM_WIDTH = 256  # as in the paper; used if the initial network has no LSTM
MAX_VALIDATION_HEADS = 2000  # per dataset
WEIGHT_INTERPOLATION_FACTOR = 0.6  # retained fraction of the weight update in fine-tuning


def train_head_network(
    network: HeadNetwork,
    config: TrainingConfig,
    pairs: PairDataset | None,
    datasets: list[HeadDataset],
    device: torch.device,
    checkpoint: Path | None = None,
) -> StepIterator:
    """Configure `network` for training and return the step iterator. `config` has no None field."""
    if config.temporal and not network.temporal:
        network.temporal = TemporalNetwork(LSTM_WIDTH)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    criterion = GazeCriterion(network, config, device)
    network.train()
    if config.replay:
        # Freeze batch norm statistics: adapting them would degrade accuracy in other domains.
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        network.trunk[0].requires_grad_(False)  # the costliest gradient, with little benefit
        if network.eyes:  # eye lines are too noisy to supervise the eye network
            network.eyes.requires_grad_(False)
    replay = JpegHeadDataset.load(eyeline_resources.REPLAY) if config.replay else None
    batches = HeadBatchSampler(config, pairs, get_rank(), datasets, replay)
    return iter_training_steps(network, criterion, batches, checkpoint)


class GazeTask:
    def __init__(self, config: TrainingConfig) -> None:
        self._network, self._metadata = load_initial_network(config.start)
        self._initial_weights = {
            name: p.detach().clone() for name, p in self._network.named_parameters()
        }
        self.config = config = config.apply_model_defaults(self._metadata)
        self.teacher_path = resolve_start_path(config.start) if config.replay else None
        self.extract_crop = partial(extract_head_crop, crop_size=config.crop_size or CROP_SIZE)
        directories = [
            (dataset_name, Path(directory)) for dataset_name, directory in config.datasets.items()
        ]
        self._train_datasets = [
            open_dataset(*named_directory, "train") for named_directory in directories
        ]
        self._validation_datasets: dict[str, HeadDataset] = {
            dataset_name: StridedSubset(dataset, MAX_VALIDATION_HEADS)
            for dataset_name, directory in directories
            if (dataset := open_dataset(dataset_name, directory, "validation", required=False))
        }

    def train(self, pairs: PairDataset, device: torch.device, checkpoint: Path) -> StepIterator:
        self.config = self.config.apply_size_defaults(
            len(pairs), sum(map(len, self._train_datasets))
        )
        return train_head_network(
            self._network, self.config, pairs, self._train_datasets, device, checkpoint
        )

    @torch.no_grad()
    def _interpolate_weights(self) -> None:
        """Interpolate with the initial weights, which reduces overfitting to noisy LAEO labels."""
        for name, initial_weights in self._initial_weights.items():
            weights = self._network.get_parameter(name)
            weights.lerp_(initial_weights.to(weights), 1 - WEIGHT_INTERPOLATION_FACTOR)

    def finalize_run(
        self,
        run: RunDirectory,
        pairs: PairDataset,
        step_count: int,
        device: torch.device,
        reporter: ProgressReporter,
    ) -> TrainingReport:
        """Calibrate and save the model, write the example grid, and return the report."""
        network, config, metadata = self._network, self.config, self._metadata
        if config.replay and not self._train_datasets:
            self._interpolate_weights()
        metadata = replace(
            metadata,
            steps=metadata.steps + step_count,
            temporal=network.temporal.lstm.hidden_size if network.temporal else 0,
            crop_size=config.crop_size or metadata.crop_size,
            # Without replay the head pose outputs are unconstrained and must not be used.
            gaze_only=metadata.gaze_only or (not config.replay and config.steps != 0),
            trained_on=pairs.merge_trained_spans(metadata.trained_on),
            # Model files are shared, and a full path can contain a user name.
            settings=to_stored_value(config.format_paths(lambda path: path.name)),
        )
        # Evaluate the saved half-precision weights, so that the metrics describe the file.
        temporary_model_path = run.directory / ".draft.safetensors"
        with write_atomically(temporary_model_path) as file:
            save_weights(network, file, metadata.to_stored_dict())
        estimators = (
            GazeEstimator(run.baseline_path, device),
            GazeEstimator(temporary_model_path, device),
        )
        temporary_model_path.unlink()
        validation_pairs = pairs[pairs.rows["is_validation"]]
        comparison = ModelComparison(
            *estimators, validation_pairs, self._validation_datasets, reporter
        )
        metadata = comparison.calibrate_model(bool(config.replay))
        with write_atomically(run.model_path) as file:
            save_weights(network, file, metadata.to_stored_dict())
        comparison.save_examples(run.examples_path)
        dataset_note = f" and {sum(map(len, self._train_datasets)):,} heads with known gaze" * bool(
            self._train_datasets
        )
        training_note = f"Trained for {step_count:,} of {config.steps:,} steps"
        return comparison.build_report(
            [f"{training_note} on {len(pairs.training_subset):,} pair(s){dataset_note}."]
        )
