"""Vertex arrays for the 3D pane, in meters in the camera frame."""

from collections.abc import Callable, Mapping

import numpy as np
from PySide6.QtGui import QColor

from eyeline.analysis.intervals import LAEO_THRESHOLD
from eyeline.geometry.camera import Camera, normalize_vectors
from eyeline.geometry.head_pose import HeadPose
from eyeline.structures.annotations import Answer
from eyeline.structures.scene import Head, Scene
from eyeline_app.widgets import palette

LIGHT_DIRECTION = normalize_vectors(np.array([-0.3, -0.7, -0.65]))
RAY_LENGTH_M = 0.5
FRUSTUM_DEPTH_M = 0.3


def _get_head_color(head: Head) -> np.ndarray:
    return np.array(palette.get_track_color(head.track).getRgbF())


def build_head_meshes(
    heads: tuple[Head, ...], get_pose: Callable[[Head], HeadPose]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (n, 3) vertices, (m, 3) triangles and (n, 4) RGBA colors for all `heads`."""
    vertices, colors = [], []
    for head in heads:
        pose = get_pose(head)
        mesh = pose.mesh
        vertices.append(pose.transform_points(mesh.vertices))
        intensity = 0.62 + 0.38 * (mesh.normals @ pose.rotation.T @ LIGHT_DIRECTION)
        colors.append(
            np.c_[intensity[:, None] * _get_head_color(head)[:3], np.ones(len(intensity))]
        )
    triangles = [mesh.triangles + index * len(mesh.vertices) for index in range(len(heads))]
    return np.vstack(vertices), np.vstack(triangles), np.vstack(colors)


def build_gaze_lines(
    scene: Scene, verdicts: Mapping[tuple[int, ...], Answer]
) -> tuple[np.ndarray, np.ndarray]:
    """Return (2n, 3) segment endpoints and RGBA colors: gaze rays and dashed LAEO links."""
    eyes = {head.track: np.array(head.eye) for head in scene.heads}
    endpoints = [np.outer((0, RAY_LENGTH_M), head.gaze) + head.eye for head in scene.heads]
    colors = [np.tile(_get_head_color(head), (2, 1)) for head in scene.heads]
    for pair in scene.pairs:
        verdict = verdicts.get((pair.track_a, pair.track_b))
        if verdict == Answer.YES if verdict else pair.laeo >= LAEO_THRESHOLD:
            endpoints.append(np.linspace(eyes[pair.track_a], eyes[pair.track_b], 24))
            colors.append(np.tile(np.array(QColor(palette.theme.text).getRgbF()), (24, 1)))
    return np.vstack(endpoints), np.vstack(colors)


def build_frustum(camera: Camera) -> np.ndarray:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (camera.width, camera.height)
    far_corners = camera.unproject(corners, FRUSTUM_DEPTH_M)
    return np.stack(
        [0 * far_corners, far_corners, far_corners, np.roll(far_corners, 1, axis=0)], axis=1
    ).reshape(-1, 3)


def build_floor_grid(height: float) -> np.ndarray:
    """Return the segment endpoints of a 0.5 m grid in the plane y = `height`."""
    x_lines = [(x, height, z) for z in np.arange(0, 12.1, 0.5) for x in (-5, 5)]
    z_lines = [(x, height, z) for x in np.arange(-5, 5.1, 0.5) for z in (0, 12)]
    return np.array(x_lines + z_lines)
