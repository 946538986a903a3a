"""Batch sampling for VATnet: clips of gaze target datasets and of a project's LAEO pairs."""

from dataclasses import dataclass

import numpy as np

from eyeline.datasets.gaze_target import GazeTargetTrack
from eyeline.geometry import boxes
from eyeline.media.discovery import read_image
from eyeline.media.transforms import create_head_mask, resize_to_square
from eyeline.models.head_prediction import CLIP_LENGTH, TEMPORAL_RADIUS
from eyeline.models.vatnet import INPUT_SIZE_PX
from eyeline.training import augmentation
from eyeline.training.batches import Batch, BatchSampler

type FrameSample = tuple[np.ndarray, np.ndarray, np.ndarray]  # crop, head mask, normalized target


def extract_scene_and_head(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return (INPUT_SIZE_PX, 2 * INPUT_SIZE_PX, 3): the scene on the left, `box` on the right."""
    return np.hstack(
        [resize_to_square(image, INPUT_SIZE_PX), resize_to_square(image, INPUT_SIZE_PX, box)]
    )


def crop_detected_head(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Apply `extract_scene_and_head` with the margin that a detected `box` gets at inference."""
    return extract_scene_and_head(image, boxes.expand_for_vatnet(box))


@dataclass
class GazeTargetBatchSampler(BatchSampler):
    datasets: list[list[GazeTargetTrack]]  # sampled with equal probability

    def __post_init__(self) -> None:
        # Tracks are sampled in proportion to their frame count.
        self._cumulative_lengths = [
            np.cumsum([len(track.image_paths) for track in tracks]) for tracks in self.datasets
        ]

    def _sample_batch(self, rng: np.random.Generator) -> dict[str, Batch]:
        dataset_indices = rng.integers(len(self.datasets), size=2 * (self.config.batch or 1))
        batches = {
            "supervised": _stack_clips(
                [self._sample_dataset_clip(index, rng) for index in dataset_indices]
            )
        }
        if self.pairs:
            rows, geometry = self._sample_pairs(rng)
            clips = [self._get_pair_clip(row, side) for row in rows for side in (0, 1)]
            batches["pairs"] = _stack_clips(clips) | geometry
        return batches

    def _sample_dataset_clip(
        self, dataset_index: int, rng: np.random.Generator
    ) -> list[FrameSample]:
        cumulative_lengths = self._cumulative_lengths[dataset_index]
        track = self.datasets[dataset_index][
            np.searchsorted(cumulative_lengths, rng.integers(cumulative_lengths[-1]), "right")
        ]
        length, mirror = len(track.image_paths), rng.random() < 0.5
        clip_length = CLIP_LENGTH if self.config.temporal else 1
        first_frame = rng.integers(max(length - clip_length, 0) + 1)
        seed = rng.integers(2**32)
        clip = []
        for frame_index in np.arange(first_frame, first_frame + clip_length).clip(max=length - 1):
            image = read_image(track.image_paths[frame_index])
            box = track.get_padded_box(frame_index)
            target = track.get_normalized_targets(frame_index, image)[0]
            size = np.tile(image.shape[1::-1], 2)
            crop = augmentation.degrade_image(
                extract_scene_and_head(image, box), np.random.default_rng(seed), 0.7
            )
            mask = create_head_mask(box / size, INPUT_SIZE_PX)
            if mirror:
                crop = np.roll(crop[:, ::-1], INPUT_SIZE_PX, axis=1)
                mask, target = mask[:, ::-1], target * (-1, 1) + (1, 0)
            clip.append((crop, mask, target))
        return clip

    def _get_pair_clip(self, row: int, head_index: int) -> list[FrameSample]:
        """Return an unaugmented clip, as in the paper.

        The target is the partner's eye position, translated with the partner's box in each frame.
        """
        assert self.pairs
        pair = self.pairs.rows[row]
        crops = self.pairs.heads.get_clip(2 * row + head_index, self.config.temporal)
        centers = boxes.get_centers(pair["boxes"][1 - head_index])
        targets = pair["eye_pixels"][1 - head_index] + centers - centers[TEMPORAL_RADIUS]
        steps = enumerate(crops, 0 if self.config.temporal else TEMPORAL_RADIUS)
        head_boxes = boxes.expand_for_vatnet(pair["boxes"][head_index])
        return [
            (crop, create_head_mask(head_boxes[step], INPUT_SIZE_PX), targets[step])
            for step, crop in steps
        ]


def _stack_clips(clips: list[list[FrameSample]]) -> Batch:
    crops, masks, targets = (
        np.array([[sample[index] for sample in clip] for clip in clips]) for index in range(3)
    )
    return {"crops": crops, "masks": masks, "targets": targets.astype(np.float32)}
