"""Batched robust perspective-n-point (PnP) by Gauss-Newton iteration."""

import numpy as np
from scipy.spatial.transform import Rotation

from eyeline.geometry.camera import Camera, compute_norm

ITERATION_COUNT = 4


def solve_head_poses(
    model: np.ndarray,
    pixels: np.ndarray,
    errors: np.ndarray,
    initial_rotation: np.ndarray,
    rotation_error: float,
    camera: Camera,
    robust: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 3, 3) rotations and (n, 3) positions of the origin of (k, 3) `model`.

    `pixels` is (n, k, 2), with expected `errors` (n, k) in pixels. `initial_rotation` (n, 3, 3) is
    also a prior, with a standard deviation of `rotation_error` radians.
    """
    observed = camera.unproject(pixels)[..., :2]
    scale = (camera.focal / errors)[..., None]
    rotation, rotation_offset = initial_rotation, np.zeros((len(initial_rotation), 3))
    position = _estimate_initial_position(model @ initial_rotation.mT, observed)
    for _ in range(ITERATION_COUNT if robust else 5 * ITERATION_COUNT):
        rotated_points = model @ rotation.mT
        points = rotated_points + position[:, None]
        projected = points[..., :2] / points[..., 2:]
        residual = (observed - projected) * scale
        translation_jacobian = np.concatenate(
            [np.broadcast_to(np.eye(2), (*projected.shape, 2)), -projected[..., None]], 3
        )
        translation_jacobian = translation_jacobian * (scale / points[..., 2:])[..., None]
        jacobian = np.concatenate(
            [np.cross(rotated_points[:, :, None], translation_jacobian), translation_jacobian],
            axis=3,
        )
        # Cauchy weights: outliers get little weight.
        weighted = jacobian / (1 + robust * (compute_norm(residual) / 2) ** 2)[..., None, None]
        hessian = np.einsum("nkai,nkaj->nij", weighted, jacobian)
        gradient = np.einsum("nkai,nka->ni", weighted, residual)
        hessian += np.diag([rotation_error**-2] * 3 + [1e-9] * 3)
        gradient[:, :3] -= rotation_offset * rotation_error**-2
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        # Limit the step, so that the head stays in front of the camera.
        step /= np.maximum(3 * np.abs(step[:, 5:]) / position[:, 2:], 1)
        rotation = Rotation.from_rotvec(step[:, :3]).as_matrix() @ rotation
        rotation_offset, position = rotation_offset + step[:, :3], position + step[:, 3:]
    return rotation, position


def _estimate_initial_position(rotated_points: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Estimate depth from the ratio of 3D to 2D spread, using medians to reject outliers."""
    center, observed_center = np.median(rotated_points, axis=1), np.median(observed, axis=1)
    spread = np.median(compute_norm((rotated_points - center[:, None])[..., :2]), axis=1)
    depth = (spread / np.median(compute_norm(observed - observed_center[:, None]), axis=1)).clip(
        0.3, 1e3
    )
    return np.asarray(np.c_[observed_center * depth[:, None], depth] - center)
