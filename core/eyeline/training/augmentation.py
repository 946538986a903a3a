"""Geometric and photometric image augmentation."""

import cv2
import numpy as np


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def create_affine_transform(
    source: np.ndarray, target: np.ndarray, scale: float, degrees: float, mirror: bool
) -> np.ndarray:
    """Return the (2, 3) mirror, rotation and scaling that maps point `source` to `target`."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear = scale * np.array([[cos, -sin], [sin, cos]]) @ np.diag([-1 if mirror else 1, 1])
    return np.c_[linear, target - linear @ source]


def transform_points(points: np.ndarray, affine: np.ndarray) -> np.ndarray:
    return np.asarray(points @ affine[:, :2].T + affine[:, 2])


def warp_image(image: np.ndarray, affine: np.ndarray, size_px: int) -> np.ndarray:
    if np.abs(np.linalg.det(affine[:, :2])) < 0.3:
        image = cv2.blur(image, (3, 3))
    # OpenCV counts from pixel centers, whereas labels count from pixel corners.
    shifted = np.c_[affine[:, :2], transform_points(np.full(2, 0.5), affine) - 0.5]
    return cv2.warpAffine(image, shifted, (size_px, size_px))


def degrade_image(image: np.ndarray, rng: np.random.Generator, min_scale: float) -> np.ndarray:
    """Apply random blur, downsampling, color changes, noise and JPEG compression.

    `min_scale` is the lowest simulated resolution, as a fraction of that of `image`.
    """
    size = image.shape[1::-1]
    if rng.random() < 0.15:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 2), None, rng.uniform(0.3, 1.3))
    if rng.random() < 0.06:  # motion blur
        image = cv2.blur(image, rng.permutation([int(rng.integers(1, 5)) * 2 + 1, 1]).tolist())
    if rng.random() < 0.55:
        scale = sample_log_uniform(rng, min_scale, 1)
        image = cv2.resize(
            cv2.blur(image, (2, 2)) if scale < 0.3 else image, None, None, scale, scale
        )
    saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.5, 1.25)
    color_matrix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    gain = sample_log_uniform(rng, 0.15, 0.7) if rng.random() < 0.25 else rng.uniform(0.7, 1.35)
    tint = 1 + rng.normal(0, 0.07, (3, 1)) * (saturation > 0)
    image = cv2.transform(image, color_matrix * gain * tint)
    haze = rng.uniform(0, 50) * (rng.random() < 0.25)
    curve = haze + (255 - haze) * np.linspace(0, 1, 256) ** sample_log_uniform(rng, 0.7, 1.4)
    image = cv2.LUT(image, curve.astype(np.uint8))
    if rng.random() < 0.3:
        noise_amplitude = int(rng.integers(3, 22))
        noise = rng.integers(0, noise_amplitude, image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, noise, 1, -noise_amplitude / 2)
    if rng.random() < 0.4:
        _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])
        image = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return cv2.resize(image, size)
