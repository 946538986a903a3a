"""Datasets of square head crops, from which training and evaluation take network inputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from eyeline.errors import wrap_os_errors
from eyeline.media.transforms import compute_crop_window, crop_square
from eyeline.models.head_prediction import CLIP_LENGTH, CROP_CONTEXT, TEMPORAL_RADIUS
from eyeline.utils.files import write_atomically

# Stored crop side divided by head size. The margin allows translation and rotation augmentation.
STORED_CROP_CONTEXT = 1.75


class HeadDataset(ABC):
    """Heads, each with a clip of up to CLIP_LENGTH crops and a gaze label."""

    gaze: np.ndarray  # (n, 3) unit vectors in each head's eye frame
    context: float = STORED_CROP_CONTEXT  # crop side divided by head size

    def __len__(self) -> int:
        return len(self.gaze)

    @abstractmethod
    def get_crop(self, head_index: int, offset: int) -> np.ndarray:
        """Return the RGB crop (size, size, 3) at `offset` frames from the labelled frame."""

    def has_clip(self, head_index: int) -> bool:
        """Return whether the head has crops other than that of the labelled frame."""
        return False

    def compute_cluster_ids(self) -> np.ndarray:
        """Return an id (n,) for each head. Heads with equal ids have correlated errors."""
        return np.arange(len(self))

    def get_clip(self, head_index: int, temporal: bool) -> list[np.ndarray]:
        """Return CLIP_LENGTH crops centered on the labelled frame if `temporal`, otherwise one."""
        return [
            self.get_crop(head_index, offset)
            for offset in (range(-TEMPORAL_RADIUS, TEMPORAL_RADIUS + 1) if temporal else [0])
        ]


class StridedSubset(HeadDataset):
    """An evenly spaced subset of at most `max_count` heads of `dataset`."""

    def __init__(self, dataset: HeadDataset, max_count: int) -> None:
        self._dataset, self._stride = dataset, -(-len(dataset) // max_count)
        self.gaze, self.context = dataset.gaze[:: self._stride], dataset.context

    def get_crop(self, head_index: int, offset: int) -> np.ndarray:
        return self._dataset.get_crop(head_index * self._stride, offset)

    def has_clip(self, head_index: int) -> bool:
        return self._dataset.has_clip(head_index * self._stride)

    def compute_cluster_ids(self) -> np.ndarray:
        return self._dataset.compute_cluster_ids()[:: self._stride]


def extract_head_crop(image: np.ndarray, box: np.ndarray, crop_size: int) -> np.ndarray:
    """Crop `box` with STORED_CROP_CONTEXT, at the resolution of a `crop_size` px network input."""
    return crop_square(
        image,
        compute_crop_window(box, STORED_CROP_CONTEXT),
        round(crop_size * STORED_CROP_CONTEXT / CROP_CONTEXT),
    )


def encode_jpeg(image: np.ndarray, quality: int = 95) -> np.ndarray:
    return cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]


@dataclass
class JpegHeadDataset(HeadDataset):
    """Crops stored as JPEG, which takes about a twentieth of the memory of raw pixels."""

    gaze: np.ndarray
    data: np.ndarray  # concatenated JPEG bytes
    spans: np.ndarray  # (n, CLIP_LENGTH, 2) start and end offsets of each crop in `data`

    @classmethod
    def from_clips(
        cls, clips: Iterable[Sequence[np.ndarray]], gaze: np.ndarray | None = None
    ) -> JpegHeadDataset:
        """Build a dataset from `clips`, each of which has 1 or CLIP_LENGTH JPEG-encoded crops."""
        buffers, spans, end = [np.zeros(0, np.uint8)], [], 0
        for clip in clips:
            ends = end + np.cumsum([0, *map(len, clip)])
            spans.append(np.broadcast_to(np.c_[ends[:-1], ends[1:]], (CLIP_LENGTH, 2)))
            buffers += clip
            end = ends[-1]
        gaze = np.zeros((len(spans), 3)) if gaze is None else gaze
        return cls(
            gaze, np.concatenate(buffers), np.array(spans, np.int64).reshape(-1, CLIP_LENGTH, 2)
        )

    def get_crop(self, head_index: int, offset: int) -> np.ndarray:
        data = self.data[slice(*self.spans[head_index, TEMPORAL_RADIUS + offset])]
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))

    def has_clip(self, head_index: int) -> bool:
        return bool(np.ptp(self.spans[head_index, :, 0]))

    def __getitem__(self, head_indices: np.ndarray) -> JpegHeadDataset:
        return JpegHeadDataset(self.gaze[head_indices], self.data, self.spans[head_indices])

    def save(self, path: Path, **extra_arrays: np.ndarray) -> None:
        """Write an `.npz` file with the arrays `gaze`, `data`, `spans` and `extra_arrays`."""
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(
                file,
                allow_pickle=False,
                gaze=self.gaze,
                data=self.data,
                spans=self.spans,
                **extra_arrays,
            )

    @classmethod
    def load(cls, path: Path) -> JpegHeadDataset:
        with wrap_os_errors(path), np.load(path) as arrays:
            return cls(arrays["gaze"], arrays["data"], arrays["spans"])
