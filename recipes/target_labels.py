"""The labelled looks as dense tensors of probabilities."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from eyeline.models.gaze_target_network import INSIDE, create_cell_centers
from recipes.photo_set import DEVICE, HEAD, PhotoSet

HEAD_COUNT = 8  # the most heads of one photo that the target network is given
LABEL_SIGMA = 0.03  # of the photo


def select_slots(values: Tensor, slots: Tensor) -> Tensor:
    """Index the second axis of `values` with (photo, HEAD_COUNT) `slots`."""
    return values[torch.arange(len(slots), device=DEVICE)[:, None], slots]


@dataclass
class TargetLabels:
    """Fields begin with the axes (photo, HEAD_COUNT)."""

    slots: Tensor  # of the PhotoSet
    valid: Tensor  # whether the slot holds a head; those that do come first
    is_labelled: Tensor  # by V-COCO or `gaze_targets.csv`
    heatmaps: Tensor  # (..., cells), given that the target is inside the photo
    classes: Tensor  # (..., 3)
    people: Tensor  # (..., HEAD_COUNT): the probability of looking at each other head

    def compute_directions(self, photos: PhotoSet) -> Tensor:
        """Return the mean unit vectors from the heads to their targets; shorter is less certain."""
        parts, cells = [], create_cell_centers(DEVICE)
        origins = select_slots(get_face_points(photos), self.slots)
        for rows in torch.arange(len(origins), device=DEVICE).split(1024):
            offsets = (cells - origins[rows, :, None]) * photos.extents[rows, None, None]
            parts.append((self.heatmaps[rows, ..., None] * normalize(offsets, dim=-1)).sum(dim=2))
        return torch.cat(parts)


def get_face_points(photos: PhotoSet) -> Tensor:
    """Return the mean of the labelled nose and eyes, or else the center of the head."""
    points, labelled = photos.keypoints[..., :3, :2], photos.keypoints[..., :3, 2:]
    mean = (points * labelled).sum(dim=2) / labelled.sum(dim=2).clamp(min=1)
    return mean.where(labelled.any(dim=2), photos.centers)


def load_target_labels(photos: PhotoSet, build_directory: Path) -> TargetLabels:
    looks, has_people = np.load(build_directory / "looks.npy"), photos.keypoints.flatten(1).any(1)
    rows = dict(
        zip(photos.image_ids[has_people].tolist(), has_people.nonzero()[:, 0].tolist(), strict=True)
    )
    in_range = np.maximum(looks["person"], looks["other"]) < photos.states.shape[1]
    looks = looks[np.isin(looks["image_id"], [*rows]) & in_range]
    photo = torch.tensor([rows[image_id] for image_id in looks["image_id"]], device=DEVICE)
    columns = {
        name: torch.tensor(looks[name].tolist(), device=DEVICE) for name in looks.dtype.names or ()
    }
    person, other, is_head = columns["person"], columns["other"], photos.states == HEAD
    usable = is_head[photo, person] & ((other < 0) | is_head[photo, other])
    photo, columns = photo[usable], {name: column[usable] for name, column in columns.items()}
    person, other = columns["person"], columns["other"]

    priorities = (1 + photos.sizes) * is_head
    priorities[photo, person] += 2
    priorities[photo[other >= 0], other[other >= 0]] += 1
    slots = priorities.topk(HEAD_COUNT).indices
    points = torch.stack([columns["x"], columns["y"]], dim=1)
    points = points.where(other[:, None] < 0, get_face_points(photos)[photo, other])
    sigmas = (LABEL_SIGMA**2 + columns["spread"] ** 2).sqrt()[:, None]
    distances = (create_cell_centers(DEVICE) - points[:, None]).norm(dim=2)
    heatmaps = (-((distances / sigmas) ** 2) / 2).softmax(dim=1).half()
    look, head = (slots[photo] == person[:, None]).nonzero().T

    def scatter(values: Tensor) -> Tensor:
        dense = values.new_zeros(*slots.shape, *values.shape[1:])
        dense[photo[look], head] = values[look]
        return dense

    is_labelled = scatter(torch.ones_like(person, dtype=torch.bool))
    return TargetLabels(
        slots=slots,
        valid=select_slots(is_head, slots),
        is_labelled=is_labelled,
        heatmaps=scatter(heatmaps * (columns["kind"] == INSIDE)[:, None]),
        classes=scatter(one_hot(columns["kind"], 3).float()),
        people=scatter((slots[photo] == other[:, None]).float()),
    )
