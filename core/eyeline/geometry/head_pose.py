"""A head's position and rotation, and the operations used to correct them."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from eyeline.geometry.camera import Camera, compute_angle, compute_eye_frame, normalize_vectors
from eyeline.geometry.head_mesh import HeadMesh, get_embedded_mesh
from eyeline.geometry.pnp import solve_head_poses

HANDLE_NAMES = ("left_eye", "right_eye", "nose", "left_ear", "right_ear")
SKULL_CENTER = np.array([0, -0.005, 0.085])  # metres, in the head mesh's frame


@dataclass(frozen=True, eq=False)
class HeadPose:
    rotation: np.ndarray  # (3, 3), from the head mesh's frame to the camera's
    eye: np.ndarray  # (3,) metres, midway between the eyes
    size: float = 1.0  # scale relative to the head mesh
    mesh: HeadMesh = field(default_factory=get_embedded_mesh)

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.size * points @ self.rotation.T + self.eye)

    def get_handle_positions(self) -> np.ndarray:
        return self.transform_points(self.mesh.get_points(*HANDLE_NAMES))

    def move_to_depth(self, depth: float) -> HeadPose:
        """Move the head along its camera ray to `depth` in metres."""
        return replace(self, eye=self.eye * depth / self.eye[2])

    def rotate_by(self, rotation_vector: np.ndarray) -> HeadPose:
        """Rotate about the skull's center by `rotation_vector`, in the camera frame."""
        return self._rotate_about_center(
            Rotation.from_rotvec(rotation_vector).as_matrix() @ self.rotation
        )

    def flip_depth(self) -> HeadPose:
        """Reflect the facing direction in depth, which preserves the silhouette."""
        ray = normalize_vectors(self.transform_points(SKULL_CENTER))
        return self._rotate_about_center(
            (np.eye(3) - 2 * np.outer(ray, ray)) @ self.rotation * (-1, 1, 1)
        )

    def _rotate_about_center(self, rotation: np.ndarray) -> HeadPose:
        eye = self.transform_points(SKULL_CENTER) - self.size * rotation @ SKULL_CENTER
        return replace(self, rotation=rotation, eye=eye)

    def fit_to_handles(self, constraints: dict[int, np.ndarray], camera: Camera) -> HeadPose:
        """Fit the pose to `constraints` (pixels by handle index), moving other handles least."""
        pixels, errors = camera.project(self.get_handle_positions()), np.ones(len(HANDLE_NAMES))
        pixel_error = 0.02 * self.size * camera.focal / self.eye[2]
        for handle, pixel in constraints.items():
            pixels[handle], errors[handle] = pixel, 0.02
        observations = pixels[None], errors[None] * pixel_error, self.rotation[None]
        handles = self.mesh.get_points(*HANDLE_NAMES) * self.size
        rotations, eyes = solve_head_poses(handles, *observations, 1.0, camera, robust=False)
        return replace(self, rotation=rotations[0], eye=eyes[0])

    def convert_camera(self, old: Camera, new: Camera, size: float) -> HeadPose:
        """Return the pose with the same projection under camera `new` and head scale `size`."""
        depth = self.eye[2] * new.focal / old.focal * size / self.size
        eye = new.unproject(old.project(self.eye), depth)
        return HeadPose(
            compute_eye_frame(eye).T @ compute_eye_frame(self.eye) @ self.rotation,
            eye,
            size,
            self.mesh,
        )


def suggest_depth(
    eye: np.ndarray, gaze: np.ndarray, other_eye: np.ndarray, other_gaze: np.ndarray
) -> float:
    """Return the depth of `eye` that best aligns both gazes with the line between the eyes."""
    log_ratios = np.linspace(-1, 1, 201)
    positions = eye * np.exp(log_ratios)[:, None]
    lines = normalize_vectors(other_eye - positions)
    # The last term is a prior for when the gazes barely constrain the depth.
    costs = (
        compute_angle(lines, gaze) ** 2
        + compute_angle(-lines, other_gaze) ** 2
        + 0.1 * log_ratios**2
    )
    return float(positions[costs.argmin(), 2])
