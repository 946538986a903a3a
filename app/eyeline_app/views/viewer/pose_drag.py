"""Converts pointer drags on the frame into head poses."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import Qt

from eyeline.geometry import boxes
from eyeline.geometry.camera import compute_eye_frame, compute_norm
from eyeline.geometry.head_pose import HeadPose
from eyeline_app.rendering.head_mesh import compute_handle_visibility
from eyeline_app.state.viewer_model import ViewerModel

HIT_RADIUS_PX = 12
DragHandler = Callable[[np.ndarray], HeadPose]  # takes the pointer position in pixels


class PoseDragController:
    """Dragged handles stay pinned during later drags, until the pose changes otherwise."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._pinned_handles: dict[int, np.ndarray] = {}

    def find_handle(self, pixel: np.ndarray, zoom: float) -> int | None:
        scene, head = self._viewer.scene, self._viewer.selected_head
        if not (scene and head):
            return None
        pose = self._viewer.get_pose(head)
        distances = compute_norm(scene.camera.project(pose.get_handle_positions()) - pixel) * zoom
        distances += 5 * ~compute_handle_visibility(pose)
        return int(distances.argmin()) if distances.min() < HIT_RADIUS_PX else None

    def begin_drag(
        self, start: np.ndarray, zoom: float, modifiers: Qt.KeyboardModifier
    ) -> DragHandler | None:
        scene, head = self._viewer.scene, self._viewer.selected_head
        if not (scene and head):
            return None
        camera, pose, box = scene.camera, self._viewer.get_pose(head), np.array(head.box)
        size, eye_axes = float(boxes.get_sizes(box)), compute_eye_frame(pose.eye)
        if (handle := self.find_handle(start, zoom)) is not None and not modifiers:
            handle_pixels = camera.project(pose.get_handle_positions())
            self._pinned_handles = {
                index: position
                for index, position in self._pinned_handles.items()
                if compute_norm(handle_pixels[index] - position) < 0.05 * size
            }

            def drag_handle(pixel: np.ndarray) -> HeadPose:
                self._pinned_handles[handle] = handle_pixels[handle] + pixel - start
                return pose.fit_to_handles(self._pinned_handles, camera)

            return drag_handle
        if (np.abs(start - boxes.get_centers(box)) > 0.65 * size).any():
            return None
        if modifiers & Qt.KeyboardModifier.ControlModifier:
            eye_offset = camera.project(pose.eye) - start
            return lambda pixel: HeadPose(
                pose.rotation, camera.unproject(eye_offset + pixel, pose.eye[2]), pose.size
            )
        if modifiers & Qt.KeyboardModifier.ShiftModifier:
            return lambda pixel: pose.rotate_by(eye_axes[2] * (pixel - start)[0] / size * 2)
        return lambda pixel: pose.rotate_by(((pixel - start) * (2, -2) / size)[::-1] @ eye_axes[:2])
