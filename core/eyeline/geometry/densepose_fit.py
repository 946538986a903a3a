"""Fits the head mesh to DensePose's head pixels (Kothari et al., supplement D.2)."""

from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera, compute_norm, normalize_vectors
from eyeline.geometry.head_mesh import HeadMesh, get_embedded_mesh
from eyeline.geometry.head_pose import HeadPose
from eyeline.geometry.pnp import solve_head_poses

RIGHT_HEAD_PART, LEFT_HEAD_PART = 23, 24  # DensePose's parts for the halves of the head
MAX_PIXEL_COUNT, MIN_PIXEL_COUNT, RING_COUNT = 1000, 50, 10
POINT_ERROR_M = 0.008  # typical residual
MAX_MEDIAN_RESIDUAL_M = 0.028
SILHOUETTE_CENTER = (0, 0.01, 0.075)  # metres in the head frame, averaged over views
REAR_VIEW_COSINE = -0.3  # between the facing direction and the direction to the camera
MIN_AREA_M2 = 0.013  # about 40% of a head's silhouette
# UV coordinates of SMPL's landmarks in the left chart. The right chart is mirrored in u.
LANDMARKS = {"nose": (0.0021, 0.4769), "left_eye": (0.2142, 0.597), "left_ear": (0.5543, 0.4851)}


class UvChart:
    """Maps DensePose's (part, u, v) to a 3D point on the head mesh."""

    def __init__(self, halves: Mapping[int, tuple[np.ndarray, np.ndarray]]) -> None:
        self._halves = {
            part: (LinearNDInterpolator(*landmarks), NearestNDInterpolator(*landmarks))
            for part, landmarks in halves.items()
        }

    @classmethod
    def from_mesh(cls, mesh: HeadMesh) -> UvChart:
        """Approximate the chart for any `mesh`, without DensePose's lookup table."""
        uv, points = _flatten_left_half()
        right = uv * (-1, 1) + (1, 0), mesh.transfer_points(points * (-1, 1, 1))
        return cls({LEFT_HEAD_PART: (uv, mesh.transfer_points(points)), RIGHT_HEAD_PART: right})

    def __call__(self, parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
        points = np.zeros((len(parts), 3))
        for part, (linear, nearest) in self._halves.items():
            interpolated = linear(part_uv := uv[parts == part])
            points[parts == part] = np.where(np.isnan(interpolated), nearest(part_uv), interpolated)
        return points


@cache
def _flatten_left_half() -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 2) UVs and (n, 3) points of the left half, by geodesic MDS as in DensePose."""
    mesh = get_embedded_mesh()
    points = np.unique(mesh.vertices[mesh.vertices[:, 0] > -1e-4].round(3), axis=0)
    points = np.unique(np.vstack([points, mesh.get_points(*LANDMARKS)]), axis=0)
    distances = cdist(points, points)
    squared_distances = shortest_path(distances * (distances < 0.045)) ** 2
    centered = (
        squared_distances
        - squared_distances.mean(axis=0)
        - squared_distances.mean(axis=1)[:, None]
        + squared_distances.mean()
    )
    values, vectors = np.linalg.eigh(-centered / 2)
    planar = (vectors[:, -2:] * values[-2:] ** 0.5) @ (1, 1j)
    landmarks = cdist(mesh.get_points(*LANDMARKS), points).argmin(axis=1)
    expected_uv = [*LANDMARKS.values()]
    fits = [
        (np.polyfit(embedding[landmarks], np.array(expected_uv) @ (1, 1j), 1, full=True), embedding)
        for embedding in (planar, planar.conj())
    ]
    (similarity, *_), planar = min(fits, key=lambda fit: fit[0][1].real.sum())
    uv = np.polyval(similarity, planar)
    return np.c_[uv.real, uv.imag], points


def sample_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return up to MAX_PIXEL_COUNT indices, uniform in distance from the centroid."""
    distances = compute_norm(pixels - pixels.mean(axis=0))
    rings = (distances / distances.max() * RING_COUNT).astype(int).clip(max=RING_COUNT - 1)
    weights = 1 / np.bincount(rings)[rings]
    count = min(len(pixels), MAX_PIXEL_COUNT)
    return np.random.default_rng(0).choice(len(pixels), count, False, weights / weights.sum())


def fit_densepose(
    pixels: np.ndarray, parts: np.ndarray, uv: np.ndarray, chart: UvChart, camera: Camera
) -> tuple[HeadPose, float] | None:
    """Return the pose and median residual in pixels, or None if no plausible head fits."""
    if len(pixels) < MIN_PIXEL_COUNT:
        return None
    sampled_indices, area, centroid = sample_pixels(pixels), len(pixels), pixels.mean(axis=0)
    pixels, points = pixels[sampled_indices], chart(parts[sampled_indices], uv[sampled_indices])
    if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] < 0.01 * len(points) ** 0.5:
        return None
    rays = camera.unproject(pixels)[:, :2].copy()
    _, rotation_vector, translation = cv2.solvePnP(
        points, rays, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP
    )
    error = POINT_ERROR_M * camera.focal / max(translation[2, 0], 0.1)
    errors, initial_rotation = np.full(len(pixels), error), cv2.Rodrigues(rotation_vector)[0]
    # The back of a head is nearly featureless, so the silhouette constrains its rotation.
    is_rear_view = initial_rotation[:, 2] @ normalize_vectors(translation[:, 0]) < REAR_VIEW_COSINE
    errors = np.r_[errors, 4 * error / len(pixels) ** 0.5 if is_rear_view else 1e6][None]
    model_points = np.vstack([points, SILHOUETTE_CENTER])
    observed = np.vstack([pixels, centroid])[None]
    rotations, eyes = solve_head_poses(
        model_points, observed, errors, initial_rotation[None], 1, camera, not is_rear_view
    )
    pose = HeadPose(rotations[0], eyes[0])
    residual = float(
        np.median(compute_norm(camera.project(pose.transform_points(points)) - pixels))
    )
    pixels_per_meter = camera.focal / pose.eye[2]
    return (
        (pose, residual)
        if area > MIN_AREA_M2 * pixels_per_meter**2
        and residual < MAX_MEDIAN_RESIDUAL_M * pixels_per_meter
        else None
    )


def compute_bounding_box(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the bounding box of (n, 2) `pixels`, clipped to the image."""
    return boxes.clip_to_image(
        np.r_[pixels.min(axis=0), pixels.max(axis=0)], camera.width, camera.height
    )
