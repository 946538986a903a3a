"""The pinhole camera and the eye frame, for NumPy arrays and torch tensors alike.

The camera frame has x right, y down and z forward, in metres.
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np


def _get_array_module(array: Any) -> Any:
    return sys.modules["torch"] if type(array).__module__.startswith("torch") else np


def compute_norm[Array: Any](vectors: Array) -> Array:
    return ((vectors * vectors).sum(-1) + 1e-24) ** 0.5


def normalize_vectors[Array: Any](vectors: Array) -> Array:
    return vectors / compute_norm(vectors)[..., None]


def compute_angle[Array: Any](a: Array, b: Array) -> Array:
    """Return the angle in radians between unit vectors `a` and `b`."""
    return 2 * _get_array_module(a).arctan2(compute_norm(a - b), compute_norm(a + b))


def compute_eye_frame[Array: Any](position: Array) -> Array:
    """Return (..., 3, 3) rotations from the camera frame to the eye frame at `position`.

    In the eye frame, +x is image left, +y is up, and (0, 0, -1) points at the camera.
    """
    xp = _get_array_module(position)
    forward = normalize_vectors(position)
    left = normalize_vectors(xp.stack([-forward[..., 2], 0 * forward[..., 1], forward[..., 0]], -1))
    return xp.stack([left, xp.linalg.cross(forward, left), forward], -2)


def from_eye_frame[Array: Any](direction: Array, position: Array) -> Array:
    return (direction[..., None, :] @ compute_eye_frame(position))[..., 0, :]


def to_eye_frame[Array: Any](direction: Array, position: Array) -> Array:
    return (compute_eye_frame(position) @ direction[..., None])[..., 0]


def to_yaw_pitch[Array: Any](direction: Array) -> Array:
    """Convert eye-frame `direction` to (..., 2) radians, positive to image left and upwards."""
    xp = _get_array_module(direction)
    # The small term keeps the gradient finite for a gaze straight up or down.
    yaw = xp.arctan2(direction[..., 0], 1e-12 - direction[..., 2])
    return xp.stack([yaw, xp.arctan2(direction[..., 1], compute_norm(direction[..., ::2]))], -1)


def from_yaw_pitch(angles: np.ndarray) -> np.ndarray:
    yaw, pitch = angles[..., 0], angles[..., 1]
    return np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), -np.cos(pitch) * np.cos(yaw)], -1)


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    focal: float  # pixels

    @classmethod
    def from_image_size(cls, width: int, height: int) -> Camera:
        """Assume a focal length equal to the longer image side, as Kothari et al. do."""
        return cls(width, height, float(max(width, height)))

    @property
    def field_of_view(self) -> float:
        """The horizontal field of view in degrees."""
        return float(np.degrees(2 * np.arctan2(self.width / 2, self.focal)))

    def with_field_of_view(self, degrees: float) -> Camera:
        focal = self.width / 2 / np.tan(np.radians(degrees) / 2)
        return Camera(self.width, self.height, float(focal))

    def project[Array: Any](self, points: Array) -> Array:
        x, y, z = (points[..., axis] for axis in range(3))
        pixels = [x / z * self.focal + self.width / 2, y / z * self.focal + self.height / 2]
        return _get_array_module(points).stack(pixels, -1)

    def unproject[Array: Any](self, pixels: Array, depth: Any = 1.0) -> Array:
        x = (pixels[..., 0] - self.width / 2) / self.focal * depth
        y = (pixels[..., 1] - self.height / 2) / self.focal * depth
        return _get_array_module(pixels).stack([x, y, 0 * x + depth], -1)


def sample_cone(direction: np.ndarray, lateral_angles: np.ndarray) -> np.ndarray:
    """Return (..., n, 3) directions offset from `direction` by (..., n, 2) radians."""
    lateral_axes = compute_eye_frame(direction + np.array([0, 0, 1e-6]))[..., :2, :]
    angles = compute_norm(lateral_angles)[..., None]
    return (
        np.cos(angles) * direction[..., None, :]
        + np.sin(angles) * (lateral_angles / angles) @ lateral_axes
    )
