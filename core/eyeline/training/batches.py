"""Batch sampling. A batch depends only on seed, rank and step, so resumption is exact."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader

from eyeline.datasets.head_crops import HeadDataset
from eyeline.datasets.project_pairs import PairDataset
from eyeline.errors import EyelineError
from eyeline.models.head_prediction import CROP_CONTEXT, CROP_SIZE
from eyeline.training import augmentation
from eyeline.training.config import TrainingConfig

ROLL_STD_DEG, SHIFT_STD, LOG_SCALE_STD = 8, 0.05, 0.09  # SHIFT_STD is in head sizes
DEGRADATION_PROBABILITY = 0.8

type Batch = dict[str, np.ndarray]


def sample_augmented_views(
    dataset: HeadDataset,
    head_index: int,
    view_count: int,
    config: TrainingConfig,
    rng: np.random.Generator,
    degrade_probability: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return augmented crops (view_count, frames, size, size, 3) and a (3, 3) matrix.

    The second view is mirrored relative to the first. The matrix maps a gaze from the head's eye
    frame to that of the first view.
    """
    clip, size = dataset.get_clip(head_index, config.temporal), config.crop_size or CROP_SIZE
    source_size = np.array(clip[0].shape[1::-1])
    roll, mirror, crops = rng.normal(0, ROLL_STD_DEG), rng.random() < 0.5, []
    rotation = np.eye(3)
    rotation[:2, :2] = augmentation.create_affine_transform(
        source_size, source_size, 1, roll, mirror
    )[:, :2]
    for view in range(view_count):
        center = source_size / 2 + rng.normal(0, SHIFT_STD, 2) * source_size / dataset.context
        scale = (
            size
            / source_size.max()
            * dataset.context
            / CROP_CONTEXT
            * np.exp(rng.normal(0, LOG_SCALE_STD))
        )
        affine = augmentation.create_affine_transform(
            center, np.full(2, size / 2), scale, roll, mirror
        )
        jitter = np.pad(rng.normal(0, 0.01 * size, (len(clip), 2, 1)), ((0, 0), (0, 0), (2, 0)))
        stacked_frames = np.vstack(
            [
                augmentation.warp_image(frame, frame_affine, size)
                for frame, frame_affine in zip(clip, affine + jitter, strict=True)
            ]
        )
        if rng.random() < degrade_probability:
            stacked_frames = augmentation.degrade_image(stacked_frames, rng, 0.4)
        crops.append(stacked_frames.reshape(-1, size, size, 3)[:, :, :: -1 if view else 1])
    return np.stack(crops), rotation


@dataclass
class BatchSampler(ABC):
    """A map-style dataset for DataLoader, whose item at index `step` is that step's batch."""

    config: TrainingConfig
    pairs: PairDataset | None
    rank: int

    def __getitem__(self, step: int) -> dict[str, Batch] | EyelineError:
        try:
            return self._sample_batch(np.random.default_rng([self.config.seed, self.rank, step]))
        except EyelineError as error:
            return error  # DataLoader would replace a raised error's message by a traceback

    @abstractmethod
    def _sample_batch(self, rng: np.random.Generator) -> dict[str, Batch]: ...

    def _sample_pairs(self, rng: np.random.Generator) -> tuple[np.ndarray, Batch]:
        """Return row indices (n,) into `pairs`, and their `eyes` and `headings` (n, 2, 3)."""
        assert self.pairs
        batch_size, pair_count = self.config.batch or 1, len(self.pairs)
        rows = rng.choice(
            pair_count, min(batch_size, 4 * pair_count), replace=pair_count < batch_size
        )
        return rows, {
            name: self.pairs.rows[name][rows].astype(np.float32) for name in ("eyes", "headings")
        }

    def iter_batches(
        self, steps: range, device: torch.device, worker_count: int
    ) -> Iterator[dict[str, dict[str, torch.Tensor]]]:
        dataset: Any = self
        for batch in DataLoader(
            dataset,
            None,
            sampler=steps,
            num_workers=worker_count,
            worker_init_fn=_disable_opencv_threads,
        ):
            if isinstance(batch, EyelineError):
                raise batch
            yield {
                name: {key: tensor.to(device) for key, tensor in sub_batch.items()}
                for name, sub_batch in batch.items()
            }


@dataclass
class HeadBatchSampler(BatchSampler):
    datasets: list[HeadDataset]  # with gaze labels; sampled with equal probability
    replay: HeadDataset | None

    def _sample_batch(self, rng: np.random.Generator) -> dict[str, Batch]:
        batches, view_count, batch_size = {}, 1 + self.config.symmetry, self.config.batch or 1
        if self.pairs:
            rows, geometry = self._sample_pairs(rng)
            pair_heads = [(self.pairs.heads, 2 * row + side) for row in rows for side in (0, 1)]
            batches["pairs"] = self._build_crop_batch(pair_heads, view_count, rng) | geometry
        if self.datasets:
            datasets = (
                self.datasets[i] for i in rng.integers(len(self.datasets), size=2 * batch_size)
            )
            batches["supervised"] = self._build_crop_batch(
                [(dataset, rng.integers(len(dataset))) for dataset in datasets], view_count, rng
            )
        if self.replay:
            rows = rng.integers(len(self.replay), size=batch_size)
            batches["replay"] = self._build_crop_batch([(self.replay, row) for row in rows], 1, rng)
        return batches

    def _build_crop_batch(
        self, samples: Sequence[tuple[HeadDataset, Any]], view_count: int, rng: np.random.Generator
    ) -> Batch:
        crops, rotations = zip(
            *(
                sample_augmented_views(
                    *sample, view_count, self.config, rng, DEGRADATION_PROBABILITY
                )
                for sample in samples
            ),
            strict=True,
        )
        rotation = np.array(rotations, np.float32)
        gaze = np.array([dataset.gaze[head_index] for dataset, head_index in samples], np.float32)
        return {
            "crops": np.stack(crops, 1),
            "rotation": rotation,
            "gaze": (rotation @ gaze[..., None])[..., 0],
        }


def _disable_opencv_threads(_: int) -> None:
    cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
