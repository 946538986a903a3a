"""Resizing and cropping of network inputs, shared by training and analysis."""

import cv2
import numpy as np
from PIL import Image

from eyeline.geometry import boxes


def compute_crop_window(box: np.ndarray, context: float) -> np.ndarray:
    """Return integer (left, top, side) of a centered square `context` times the size of `box`."""
    side = np.maximum(np.rint(boxes.get_sizes(box) * context), 2)[..., None]
    return np.concatenate([np.rint(boxes.get_centers(box) - side / 2), side], axis=-1).astype(int)


def resize_image(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize after repeated halving, which avoids aliasing faster than area interpolation."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


def letterbox_image(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Fit `image` into `width` x `height` with black bars, preserving its aspect ratio."""
    if image.shape[:2] == (height, width):
        return image
    scale = min(width / image.shape[1], height / image.shape[0])
    inner_height, inner_width = (max(round(side * scale), 1) for side in image.shape[:2])
    left, top = (width - inner_width) // 2, (height - inner_height) // 2
    return _extract_region(
        resize_image(image, inner_width, inner_height), -left, -top, width, height
    )


def _extract_region(image: np.ndarray, left: int, top: int, width: int, height: int) -> np.ndarray:
    """Return a region of `image`, zero-padded beyond its borders."""
    visible = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if visible.shape[:2] == (height, width):
        return visible
    padded = np.zeros((height, width, image.shape[2]), np.uint8)
    y, x = max(-top, 0), max(-left, 0)
    padded[y : y + visible.shape[0], x : x + visible.shape[1]] = visible
    return padded


def crop_square(image: np.ndarray, crop_window: np.ndarray, size: int) -> np.ndarray:
    """Return the (left, top, side) `crop_window` of `image`, resized to `size` x `size`."""
    left, top, side = crop_window.tolist()
    return resize_image(_extract_region(image, left, top, side, side), size, size)


def resize_to_square(image: np.ndarray, side: int, box: np.ndarray | None = None) -> np.ndarray:
    """Resize `image`, or its `box`, with the Pillow filter that published models expect."""
    if box is not None:
        left, top, right, bottom = box.astype(int).tolist()
        image = _extract_region(image, left, top, max(right - left, 1), max(bottom - top, 1))
    return np.array(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))


def create_head_mask(box: np.ndarray, side: int) -> np.ndarray:
    """Return a (side, side) mask of `box`, whose coordinates are normalized to [0, 1]."""
    left, top, right, bottom = (box * side).astype(int).clip(0, side - 1)
    mask = np.zeros((side, side), np.float32)
    mask[top:bottom, left:right] = 1
    return mask
