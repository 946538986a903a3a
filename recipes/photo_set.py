"""All training photos and their head labels, as tensors on the training device."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

import eyeline_resources
from eyeline.datasets.head_crops import STORED_CROP_CONTEXT, JpegHeadDataset
from recipes.pack_photos import PHOTO_SIZE, RENDERS
from recipes.sources import PERSON_COLUMN_COUNT, VALIDATION_MODULUS

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SLOT_COUNT = 24  # head slots a photo; a COCO person's slot is its line in the keypoint file
EMPTY, HEAD, IGNORED = range(3)  # the state of a slot


@dataclass
class PhotoSet:
    """Positions are fractions of the photo. Fields begin with the axes (photo, slot)."""

    images: Tensor  # (photo, PHOTO_SIZE, PHOTO_SIZE, 3) RGB bytes
    sources: Tensor
    image_ids: Tensor
    extents: Tensor  # (photo, 2): the original width and height over the longer side
    person_boxes: Tensor
    keypoints: Tensor  # (..., 17, 3): x, y and 1 where the point is labelled
    boxes: Tensor
    states: Tensor

    @property
    def is_validation(self) -> Tensor:
        return (self.image_ids % VALIDATION_MODULUS == 0) & (self.sources != RENDERS)

    @property
    def sizes(self) -> Tensor:
        """The longer side of each head box over the longer side of its photo."""
        return ((self.boxes[..., 2:] - self.boxes[..., :2]) * self.extents[:, None]).amax(dim=-1)

    @property
    def centers(self) -> Tensor:
        return (self.boxes[..., :2] + self.boxes[..., 2:]) / 2


def _pad_rows(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return (photo, SLOT_COUNT, columns), with center and extent converted to corners."""
    rows = np.c_[rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2, rows[:, 4:]]
    padded = np.zeros((len(counts), SLOT_COUNT, rows.shape[1]), np.float32)
    for index, group in enumerate(np.split(rows, np.cumsum(counts)[:-1])):
        padded[index, : len(group)] = group[:SLOT_COUNT]
    return padded


def _read_shard(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as shard:
        encoded = np.split(shard["data"], np.cumsum(shard["byte_counts"])[:-1])
        return {
            "images": np.stack(
                [np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)) for data in encoded]
            ),
            "people": _pad_rows(shard["people"], shard["people_counts"]),
            "boxes": _pad_rows(shard["boxes"], shard["boxes_counts"]),
        } | {name: shard[name] for name in ("sources", "image_ids", "aspect_ratios")}


def _read_renders() -> dict[str, np.ndarray]:
    renders = JpegHeadDataset.load(eyeline_resources.REPLAY)
    count, half = len(renders), 0.5 / STORED_CROP_CONTEXT
    boxes = np.zeros((count, SLOT_COUNT, 4), np.float32)
    boxes[:, 0] = 0.5 - half, 0.5 - half, 0.5 + half, 0.5 + half
    size = PHOTO_SIZE, PHOTO_SIZE
    return {
        "images": np.stack(
            [cv2.resize(renders.get_crop(index, 0), size) for index in range(count)]
        ),
        "people": np.zeros((count, SLOT_COUNT, PERSON_COLUMN_COUNT), np.float32),
        "boxes": boxes,
        "sources": np.full(count, RENDERS),
        "image_ids": np.arange(count),
        "aspect_ratios": np.ones(count),
    }


def load_photo_set(build_directory: Path) -> PhotoSet:
    """Load the shards and the replay renders, with the head labels of `label_heads` if present."""
    with ThreadPoolExecutor() as executor:
        paths = sorted(build_directory.glob("photos/???.npz"))
        shards = [*executor.map(_read_shard, paths), _read_renders()]
    fields = {
        name: torch.cat([torch.from_numpy(shard.pop(name)).to(DEVICE) for shard in shards])
        for name in list(shards[0])
    }
    people, ratios = fields.pop("people"), fields.pop("aspect_ratios").float()
    keypoints = people[..., 4:].unflatten(-1, (17, 3))
    keypoints[..., 2].clamp_(max=1)
    fields |= {
        "extents": torch.stack([ratios, 1 / ratios], dim=1).clamp(max=1),
        "person_boxes": people[..., :4],
        "keypoints": keypoints,
        "states": (fields["boxes"][..., 2] > 0) * HEAD,
    }
    if (path := build_directory / "heads.pt").exists():
        fields |= torch.load(path, map_location=DEVICE)
    return PhotoSet(**fields)
