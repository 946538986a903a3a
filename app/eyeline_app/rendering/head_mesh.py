"""Draws a posed head mesh and its drag handles over the frame."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainterPath, QPen

from eyeline.geometry.head_pose import HANDLE_NAMES, HeadPose
from eyeline.structures.scene import Head
from eyeline_app.rendering.overlay import SHADOW_COLOR, OverlayRenderer, build_polyline
from eyeline_app.widgets import palette

HANDLE_RADIUS_PX = 5
_HANDLE_NORMALS = np.array([(0.3, 0, -1), (-0.3, 0, -1), (0, 0, -1), (1, 0, 0), (-1, 0, 0)])


def compute_handle_visibility(pose: HeadPose) -> np.ndarray:
    """Return a boolean per handle: whether it faces the camera, within a tolerance."""
    return np.asarray(
        _HANDLE_NORMALS @ pose.rotation.T @ pose.eye / np.linalg.norm(pose.eye) < 0.45
    )


def draw_mesh(overlay: OverlayRenderer, pose: HeadPose, color: QColor, opacity: float) -> None:
    mesh = pose.mesh
    points = pose.transform_points(mesh.vertices)
    front_facing = (mesh.normals @ pose.rotation.T * points).sum(axis=1) < 0
    pixels = overlay.map_to_view(overlay.scene.camera.project(points))
    segments = pixels[mesh.edges[front_facing[mesh.edges].all(axis=1)]].reshape(-1, 4)
    overlay.painter.setPen(QPen(palette.apply_alpha(color, opacity), 1))
    overlay.painter.drawLines([QLineF(*segment) for segment in segments.tolist()])


def draw_handles(overlay: OverlayRenderer, pose: HeadPose) -> None:
    """Draw the pose's drag handles. Occluded handles are hollow."""
    pixels = overlay.map_to_view(overlay.scene.camera.project(pose.get_handle_positions()))
    for name, pixel, visible in zip(
        HANDLE_NAMES, pixels, compute_handle_visibility(pose), strict=True
    ):
        marker = QPainterPath()
        marker.addEllipse(QPointF(*pixel), *[HANDLE_RADIUS_PX - (not visible)] * 2)
        if visible:
            overlay.painter.fillPath(marker, QColor("#f0e442" if name == "nose" else "white"))
        overlay.painter.strokePath(marker, QPen(SHADOW_COLOR if visible else QColor("white"), 1.3))


def draw_implied_gaze(overlay: OverlayRenderer, head: Head, partner: Head) -> None:
    endpoints = overlay.map_to_view(overlay.scene.camera.project(np.array([head.eye, partner.eye])))
    overlay.stroke_path(build_polyline(endpoints), QColor("white"), 1.2, dashed=True)
