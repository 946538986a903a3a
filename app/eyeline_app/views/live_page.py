"""The live camera page: the frame, gaze signal badges and the control bar."""

import time
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QAction, QPainter

from eyeline.errors import EyelineError
from eyeline.jobs.recording import VideoRecorder
from eyeline.media.camera_capture import list_cameras
from eyeline_app.controllers.session import Session
from eyeline_app.rendering.overlay import Layer, OverlayRenderer
from eyeline_app.state import project_locations
from eyeline_app.views.base import SessionView
from eyeline_app.views.viewer.canvas import FrameCanvas, draw_badge
from eyeline_app.widgets.factories import (
    create_action_button,
    create_button,
    create_column,
    create_combo_box,
    create_row,
    wrap_layout,
)
from eyeline_app.widgets.formatting import format_timestamp

MUTUAL_GAZE_COLOR, CAMERA_GAZE_COLOR, RECORDING_COLOR = "#2fc99b", "#56b4e9", "#c62828"


class LiveCanvas(FrameCanvas):
    recording_start_time: float | None = None  # time.monotonic() at the start of the recording

    def get_overlay_scale(self) -> float:
        return max(self.get_image_rect().width() / 1000, 1)

    def get_active_signals(self) -> list[tuple[int, ...]]:
        return (
            sorted(self.session.camera.gaze_signals.active_signals)
            if self.session.camera and self.viewer.scene
            else []
        )

    def draw_overlay(self, overlay: OverlayRenderer) -> None:
        """Draw links from the filtered gaze signals instead of per-frame probabilities."""
        assert self.viewer.display_frame
        links = dict.fromkeys(self.get_active_signals(), "Mutual gaze")
        overlay.draw_scene(self.viewer.heatmap, self.viewer.layers, links=links)

    def draw_badges(self, painter: QPainter, area: QRectF) -> None:
        font = painter.font()
        font.setPixelSize(round(17 * self.get_overlay_scale()))
        font.setBold(True)
        painter.setFont(font)
        corner = area.topLeft() + QPointF(14, 14)
        badges = (
            []
            if self.recording_start_time is None
            else [
                (
                    "●  Recording  "
                    + format_timestamp(time.monotonic() - self.recording_start_time, 0),
                    RECORDING_COLOR,
                )
            ]
        )
        for track_ids in [] if self.viewer.is_overlay_hidden else self.get_active_signals()[:6]:
            names = " ↔ ".join(map(str, track_ids))
            badges.append(
                (f"{names}  mutual gaze", MUTUAL_GAZE_COLOR)
                if track_ids[1:]
                else (f"{names}  looks at the camera", CAMERA_GAZE_COLOR)
            )
        for text, color in badges:
            corner = draw_badge(painter, corner, text, color).bottomLeft() + QPointF(0, 8)


class LivePage(SessionView):
    _recording_failed = Signal(object)

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._actions, self.canvas = actions, LiveCanvas(session)
        self._last_recording: VideoRecorder | None = None
        self._device_combo = create_combo_box(
            {}, lambda: session.open_camera(self._device_combo.currentData())
        )
        self._device_combo.setMinimumWidth(220)
        self.retry_button = create_button(
            "Try again", lambda: session.open_camera(self._device_combo.currentData()), "primary"
        )
        texts = {
            "record": "Record",
            "mirror": "Mirror",
            "full_screen": "Full screen",
            "close_camera": "Leave",
        }
        buttons = (create_action_button(actions[name], text) for name, text in texts.items())
        layers = (create_action_button(actions[str(layer.name)]) for layer in Layer)
        self.control_bar = wrap_layout(
            create_row(self._device_combo, self.retry_button, *buttons, None, *layers, margin=6)
        )
        self.setLayout(create_column((self.canvas, 1), self.control_bar, spacing=0))
        self._camera: object = None
        self._recording_failed.connect(self._on_recording_failed)
        session.about_to_change.connect(lambda: actions["record"].setChecked(False))

    def start_camera(self) -> None:
        self.session.open_camera(next(iter(list_cameras()), "0"))

    def on_session_changed(self) -> None:
        if not (camera := self.session.camera) or camera is self._camera:
            return
        self._camera, camera.mirrored = camera, self._actions["mirror"].isChecked()
        camera.failed.connect(self._on_camera_failed)
        self.retry_button.hide()
        self._device_combo.clear()
        current_name = (
            f"Camera {camera.camera_id}"
            if camera.camera_id.isdecimal()
            else f"Replay of {Path(camera.camera_id).name}"
        )
        for camera_id, name in ({camera.camera_id: current_name} | list_cameras()).items():
            self._device_combo.addItem(name, camera_id)

    def _on_camera_failed(self, message: str) -> None:
        if self.session.camera and self.session.camera.error_message:
            self._actions["record"].setChecked(False)
            self.viewer.clear(message)
            self.control_bar.show()
            self.retry_button.show()

    def set_mirrored(self, enabled: bool) -> None:
        if self.session.camera:
            self.session.camera.mirrored = enabled

    def set_recording(self, enabled: bool) -> None:
        session, camera = self.session, self.session.camera
        if camera and camera.recording and not enabled:
            self._last_recording = camera.recording
            camera.recording = None
            self.canvas.recording_start_time = None
            self._last_recording.close()
            session.notifier.show_status(f"Recorded {self._last_recording.path}")
        elif camera and enabled and not (camera.error_message or camera.recording):
            with session.notifier.report_errors():
                if not session.project or project_locations.is_demo_project(session.project.path):
                    session.open_project(
                        project_locations.get_recordings_project_path(), create=True
                    )
                assert session.project
                project_locations.add_recent_project(session.project.path, [])
                camera.recording = VideoRecorder(session.project, self._recording_failed.emit)
                self.canvas.recording_start_time = time.monotonic()
        self._actions["record"].setChecked(bool(camera and camera.recording))

    def _on_recording_failed(self, error: EyelineError) -> None:
        self.session.notifier.show_error(error)
        self._actions["record"].setChecked(False)

    def close_camera(self) -> None:
        """Open the last recording if one exists; otherwise restore the previous location."""
        self._actions["record"].setChecked(False)
        recording, self._last_recording, project = self._last_recording, None, self.session.project
        if recording and project and recording.path.exists():
            self.session.open([str(project.path), str(recording.path)])
        else:
            self.session.restore_location()
