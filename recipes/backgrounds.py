"""Synthetic backgrounds for rendered heads."""

import cv2
import numpy as np


def composite_over(layer: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Premultiplied RGBA over RGB."""
    background_weights = cv2.cvtColor(255 - layer[..., 3], cv2.COLOR_GRAY2RGB)
    weighted_background = cv2.multiply(background, background_weights, scale=1 / 255)
    return cv2.add(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), weighted_background)


def generate_background(rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """Draw random rectangles of every scale. Unlike a photo, the result can be redistributed."""
    image = np.full((height, width, 3), rng.uniform(30, 220), np.uint8)
    for size in max(width, height) * np.geomspace(1, 0.03, rng.integers(8, 90)):
        turn = 0 if rng.random() < 0.6 else rng.uniform(0, 180)
        center, sides = rng.random(2) * (width, height), size * rng.uniform(0.05, 1, 2)
        color = (rng.uniform(15, 235) + rng.normal(0, 22, 3)).clip(0, 255)
        corners = cv2.boxPoints((center.tolist(), sides.tolist(), turn))
        cv2.fillConvexPoly(image, corners.astype(np.int32), color.tolist(), cv2.LINE_AA)
    light = cv2.resize(rng.integers(150, 256, (4, 6, 1), np.uint8).repeat(3, 2), (width, height))
    return cv2.blur(cv2.multiply(image, light, scale=1 / 255), (int(rng.integers(1, 6)),) * 2)
