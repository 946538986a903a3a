"""Runs the detector over an image pyramid, so that heads of any size are in its range."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from eyeline.geometry import boxes
from eyeline.media.transforms import resize_image
from eyeline.models.checkpoints import load_weights
from eyeline.models.detector_network import ALIGNMENT, Detector, predict_dense_boxes
from eyeline.models.runtime.cuda_graphs import create_runner
from eyeline.models.runtime.devices import deterministic_inference, optimize_for_inference

MIN_SCALE, MAX_SCALE = 0.5, 2.0  # of the first level; a 20 px head is in range at the minimum
LEVEL_FACTOR = 4  # each level is this much smaller than the one before
LEVEL_COUNT = 4
# The head sizes that a level reports, in its pixels. The pyramid's two ends are unbounded.
MIN_LEVEL_SIZE_PX, MAX_LEVEL_SIZE_PX = 22, 140
MAX_TILE_SIZE_PX = 2048  # a larger level is searched in tiles, to limit memory


def _find_peaks(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    """Return each cell's score, or 0 where a neighbor's is higher, and its box."""
    logits, detected_boxes = predict_dense_boxes(network, images)
    scores = logits.sigmoid()
    peaks = scores * (scores == torch.max_pool2d(scores, 3, 1, 1))
    return torch.cat([peaks[..., None], detected_boxes], dim=-1)


def _split_into_tiles(length: int) -> Iterator[slice]:
    """Cover `length` pixels with equal tiles that overlap by at least one head."""
    count = -(-max(length - MAX_LEVEL_SIZE_PX, 1) // (MAX_TILE_SIZE_PX - MAX_LEVEL_SIZE_PX))
    size = -(-(length + (count - 1) * MAX_LEVEL_SIZE_PX) // count)
    return (slice(start, start + size) for start in np.linspace(0, length - size, count, dtype=int))


class HeadDetector:
    def __init__(self, weights: Path, device: torch.device) -> None:
        network = Detector()
        load_weights(network, weights)
        # The first level has a runner of its own, as a change of input size is slow on the CPU.
        self._runners = [
            create_runner(partial(_find_peaks, optimize_for_inference(network, device)), device)
            for _ in range(2)
        ]

    def __call__(
        self, image: np.ndarray, detection_pixels: int, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return boxes and scores, best first.

        The first level has an area of `detection_pixels`, unless that takes a scale out of range.
        """
        size = np.array(image.shape[1::-1])
        scale = np.clip((detection_pixels / size.prod()) ** 0.5, MIN_SCALE, MAX_SCALE)
        levels = []
        for level in range(LEVEL_COUNT):
            level_size = np.ceil(size * scale / LEVEL_FACTOR**level).astype(int)
            image = resize_image(image, *level_size.tolist())
            rows = self._detect_in_tiles(self._runners[level > 0], image, threshold)
            sizes = boxes.get_sizes(rows[:, 1:])
            is_last = (
                level > 0 and level_size.min() < MAX_LEVEL_SIZE_PX
            ) or level == LEVEL_COUNT - 1
            in_range = (sizes > MIN_LEVEL_SIZE_PX * bool(level)) & (
                is_last | (sizes < MAX_LEVEL_SIZE_PX)
            )
            levels.append(rows[in_range] * np.r_[1, np.tile(size / level_size, 2)])
            if is_last:
                break
        rows = np.vstack(levels)
        rows = rows[boxes.non_max_suppression(rows[:, 1:], rows[:, 0])]
        return rows[:, 1:], rows[:, 0]

    @deterministic_inference()
    def _detect_in_tiles(self, runner: Callable, image: np.ndarray, threshold: float) -> np.ndarray:
        """Return rows of score and box, in pixels of `image`."""
        detections = []
        for rows, columns in product(*map(_split_into_tiles, image.shape[:2])):
            tile = image[rows, columns]
            padding = [(0, -length % ALIGNMENT) for length in tile.shape[:2]]
            cells = runner(np.pad(tile, [*padding, (0, 0)])[None])
            origin = np.r_[0, np.tile([columns.start, rows.start], 2)]
            detections.append(cells[cells[..., 0] > threshold] + origin)
        return np.vstack(detections)
