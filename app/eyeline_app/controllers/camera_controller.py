"""Live mode: one thread displays and records every frame, and another analyzes the latest."""

import threading
import time
from contextlib import closing, suppress
from dataclasses import replace

import cv2
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage, QTransform

from eyeline.analysis.streaming import GazeSignalFilter, mirror_scene
from eyeline.errors import EyelineError
from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.jobs.recording import VideoRecorder
from eyeline.media.camera_capture import open_frame_stream
from eyeline.media.source import Frame
from eyeline.structures.scene import Scene
from eyeline.utils.process import RequestInterruptedError
from eyeline_app.rendering.overlay import render_heatmap
from eyeline_app.state.display_frame import DisplayFrame
from eyeline_app.state.viewer_model import ViewerModel

MAX_SCENE_AGE_S = 0.5
CAPTURE_JOIN_TIMEOUT_S = 1.0  # an unresponsive camera driver must not block the UI thread


class CameraController(QObject):
    ready = Signal(str)  # the compute device's name
    failed = Signal(str)
    _frame_ready = Signal()

    def __init__(self, camera_id: str, process: AnalyzerProcess, viewer: ViewerModel) -> None:
        super().__init__()
        self.camera_id, self._process, self._viewer = camera_id, process, viewer
        self.mirrored, self.error_message = False, ""
        self.recording: VideoRecorder | None = None
        self.gaze_signals = GazeSignalFilter()
        self.displayed_count = self.analyzed_count = 0  # frames since the start
        self._latest_frame: Frame | None = None
        self._pending_frame: DisplayFrame | None = None  # captured but not yet displayed
        self._latest_result: tuple[Scene, QImage | None] | None = None
        self._frame_event, self._closing = threading.Event(), False
        self._frame_ready.connect(self._on_frame_ready)
        self._threads = [
            threading.Thread(target=target, name=name, daemon=True)
            for name, target in (
                ("camera", self._run_capture_loop),
                ("analysis", self._run_analysis_loop),
            )
        ]

    def start(self) -> None:
        self._viewer.clear("Starting the camera…")
        self._process.interrupt_event.clear()
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing = True
        self._process.interrupt_event.set()
        self._frame_event.set()
        self._threads[0].join(CAPTURE_JOIN_TIMEOUT_S)
        self._threads[1].join()

    def _run_capture_loop(self) -> None:
        try:
            with closing(open_frame_stream(self.camera_id)) as capture:
                for frame_index, image in enumerate(capture):
                    if self._closing:
                        return
                    frame = self._latest_frame = Frame(frame_index, time.monotonic(), image)
                    self._frame_event.set()
                    if recording := self.recording:
                        recording.add_frame(frame)
                    output_frame = (
                        replace(frame, image=cv2.flip(image, 1)) if self.mirrored else frame
                    )
                    self._pending_frame = DisplayFrame.from_frame(output_frame)
                    self._frame_ready.emit()
        except EyelineError as error:
            self._report_error(error)

    def _run_analysis_loop(self) -> None:
        try:
            with suppress(RequestInterruptedError):
                self.ready.emit(self._process.wait_until_ready()[1])
                while self._frame_event.wait() and not self._closing:
                    self._frame_event.clear()
                    frame = self._latest_frame
                    assert frame
                    scene = self._process.analyze_frame(frame)
                    self.gaze_signals.update(scene)
                    heatmap = render_heatmap(scene, frame.image)
                    if self.mirrored:
                        scene = mirror_scene(scene)
                        heatmap = heatmap and heatmap.transformed(QTransform.fromScale(-1, 1))
                    self._latest_result = (scene, heatmap)
                    self.analyzed_count += 1
        except EyelineError as error:
            self._report_error(error)

    def _report_error(self, error: EyelineError) -> None:
        if not self._closing:
            self.error_message = str(error)
            self.failed.emit(self.error_message)

    def _on_frame_ready(self) -> None:
        display_frame, self._pending_frame = self._pending_frame, None
        if display_frame and not (self._closing or self.error_message):
            scene, heatmap = self._latest_result or (None, None)
            if scene and display_frame.frame.time - scene.time_s < MAX_SCENE_AGE_S:
                display_frame = replace(display_frame, scene=scene, heatmap=heatmap)
            self.displayed_count += 1
            self._viewer.set_frame(display_frame, None)
