"""The 3D pane, or a placeholder label where OpenGL is unavailable."""

from contextlib import suppress
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

from eyeline.geometry.camera import compute_norm
from eyeline.geometry.head_pose import SKULL_CENTER, HeadPose
from eyeline_app.controllers.session import Session
from eyeline_app.views.base import SessionView
from eyeline_app.widgets.factories import create_column, create_label

HIT_RADIUS_PX = 22
REDRAW_INTERVAL_MS = 80  # limits the cost of software OpenGL during playback


def has_opengl() -> bool:
    if QGuiApplication.platformName() in ("offscreen", "minimal"):
        return False
    context, surface = QOpenGLContext(), QOffscreenSurface()
    surface.create()
    usable = context.create() and context.makeCurrent(surface)
    return usable and context.format().majorVersion() >= 2


class Scene3DPane(SessionView):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setMinimumSize(200, 140)
        self._drag_pose: HeadPose | None = None
        self._dragged = False
        self.scene_canvas = None
        self._timer = QTimer(self, singleShot=True, interval=REDRAW_INTERVAL_MS)
        self._timer.timeout.connect(self._redraw_scene)
        if has_opengl():
            # vispy raises these on import if the system has no OpenGL library.
            with suppress(OSError, RuntimeError):
                from eyeline_app.views.scene3d.canvas import Scene3DCanvas

                self.scene_canvas = Scene3DCanvas(self.viewer)
        if self.scene_canvas:
            QTimer.singleShot(0, self, self.scene_canvas.precompile_shaders)
            events = self.scene_canvas.canvas.events
            events.mouse_press.connect(self._on_mouse_press, position="first")
            events.mouse_move.connect(self._on_mouse_move)
            events.mouse_release.connect(self._on_mouse_release)
            widget = self.scene_canvas.canvas.native
            # A native window keeps Qt from compositing the main window with software OpenGL.
            widget.setAttribute(Qt.WidgetAttribute.WA_DontCreateNativeAncestors)
            widget.setAttribute(Qt.WidgetAttribute.WA_NativeWindow)
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            widget.setToolTip(
                "Drag to turn, scroll to zoom, Shift-drag to move. The grid is 0.5 m."
            )
        else:
            widget = create_label(
                "The 3D view needs OpenGL, which is not available here.", "placeholder"
            )
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
            widget.setWordWrap(True)
        self.setLayout(create_column(widget))
        self.on_theme_changed()

    def reset_view(self, top_view: bool | None = None) -> None:
        if self.scene_canvas:
            self.scene_canvas.reset_view(top_view)

    def on_theme_changed(self) -> None:
        if self.scene_canvas:
            self.scene_canvas.apply_theme()

    def on_session_changed(self) -> None:
        self.reset_view()

    def on_viewer_changed(self) -> None:
        if not self._timer.isActive() and self.isVisible():
            self._timer.start()

    def _redraw_scene(self) -> None:
        if self.scene_canvas:
            self.scene_canvas.update_scene()

    def _on_mouse_press(self, event: Any) -> None:
        """Select the head under the pointer. In the pose editor, also start a depth drag."""
        viewer = self.viewer
        if not (self.scene_canvas and viewer.scene and viewer.scene.heads and event.button == 1):
            return
        centers = np.array(
            [viewer.get_pose(head).transform_points(SKULL_CENTER) for head in viewer.scene.heads]
        )
        distances = compute_norm(self.scene_canvas.map_to_screen(centers) - event.pos)
        if distances.min() < HIT_RADIUS_PX:
            head = viewer.scene.heads[distances.argmin()]
            viewer.select_head(head.track)
            if viewer.is_editing_pose:
                if self.video:
                    self.video.player.set_playing(False)
                self._drag_pose, self._dragged = viewer.get_pose(head), False
                self._drag_offset = (
                    self.scene_canvas.map_to_screen(np.array([head.eye]))[0] - event.pos
                )
                self.scene_canvas.set_view_locked(True)

    def _on_mouse_move(self, event: Any) -> None:
        if self.scene_canvas and self._drag_pose:
            ray_points = np.outer(np.exp(np.linspace(-1.3, 1.3, 521)), self._drag_pose.eye)
            distances = compute_norm(
                self.scene_canvas.map_to_screen(ray_points) - event.pos - self._drag_offset
            )
            self._dragged = True
            self.viewer.set_preview_pose(
                self._drag_pose.move_to_depth(ray_points[distances.argmin(), 2])
            )
            self._redraw_scene()

    def _on_mouse_release(self, _event: Any) -> None:
        if self.scene_canvas and self._drag_pose:
            self._drag_pose = None
            self.scene_canvas.set_view_locked(False)
            if self._dragged:
                self.session.pose_commands.set_keyframe()
