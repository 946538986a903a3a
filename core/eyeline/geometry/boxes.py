"""Boxes as (..., 4) arrays of x1, y1, x2, y2."""

import numpy as np
from numpy.typing import ArrayLike

SAME_HEAD_IOU = 0.45


def get_centers(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def get_extents(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def get_sizes(boxes: np.ndarray) -> np.ndarray:
    """Return the length of each box's longer side."""
    return np.asarray(get_extents(boxes).max(axis=-1))


def get_areas(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(get_extents(boxes).clip(0).prod(axis=-1))


def from_center(center: np.ndarray, extent: np.ndarray) -> np.ndarray:
    return np.concatenate([center - extent / 2, center + extent / 2], axis=-1)


def clip_to_image(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.asarray(boxes.clip(0, (width, height, width, height)))


def compute_intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return (n, m) intersection areas of (n, 4) `a` and (m, 4) or (n, m, 4) `b`."""
    low = np.maximum(a[:, None, :2], b[..., :2])
    high = np.minimum(a[:, None, 2:], b[..., 2:])
    return np.asarray((high - low).clip(0).prod(axis=-1))


def compute_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    intersection = compute_intersections(a, b)
    return np.asarray(intersection / (get_areas(a)[:, None] + get_areas(b) - intersection + 1e-9))


def find_match(box: ArrayLike, candidates: ArrayLike) -> int | None:
    """Return the index of the candidate with the highest IoU, if above SAME_HEAD_IOU."""
    ious = compute_iou(np.reshape(box, (1, 4)), np.reshape(candidates, (-1, 4)))[0]
    return int(ious.argmax()) if ious.max(initial=0) > SAME_HEAD_IOU else None


def non_max_suppression(boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """Return indices by descending score, dropping boxes that overlap or nest with a kept one."""
    areas = get_areas(boxes)
    containment = compute_intersections(boxes, boxes) / (np.minimum(areas[:, None], areas) + 1e-9)
    is_duplicate = (compute_iou(boxes, boxes) > SAME_HEAD_IOU) | (containment > 0.7)
    kept_indices: list[int] = []
    for index in np.argsort(-scores, kind="stable"):
        if not is_duplicate[index, kept_indices].any():
            kept_indices.append(int(index))
    return kept_indices


def expand_for_vatnet(box: np.ndarray) -> np.ndarray:
    """Add VATnet's 10% margin. As in its code, the second margin is 10% of the expanded size."""
    low = box[..., :2] - 0.1 * (box[..., 2:] - box[..., :2])
    return np.concatenate([low, box[..., 2:] + 0.1 * (box[..., 2:] - low)], axis=-1)
