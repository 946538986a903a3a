"""Runs a published gaze target model on the displayed frame, independently of playback."""

import threading
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from eyeline.errors import EyelineError
from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.media.source import Frame
from eyeline.models.specs import ModelPaths
from eyeline.structures.scene import Scene
from eyeline.utils.process import RequestInterruptedError
from eyeline_app.rendering.overlay import render_heatmap
from eyeline_app.state.gaze_target_result import GazeTargetResult
from eyeline_app.state.viewer_model import ViewerModel


class GazeTargetWorker(QObject):
    """The latest request replaces a pending one, so a slow model skips frames."""

    failed = Signal(object)  # EyelineError
    _result_ready = Signal(object)

    def __init__(self, viewer: ViewerModel, device: str) -> None:
        super().__init__()
        self._viewer, self._device = viewer, device
        self._process: AnalyzerProcess | None = None
        self._latest_request: tuple[Frame, Scene] | None = None
        self._request_event = threading.Event()
        self._result_ready.connect(self._on_result_ready)
        viewer.changed.connect(self._submit_request)

    def set_model(self, model_path: Path | None) -> None:
        if self._process and self._process.model_paths.attention != model_path:
            self._process.kill()
            self._request_event.set()
            self._thread.join()
            self._process.close()
            self._process = self._latest_request = None
        if model_path and not self._process:
            self._process = AnalyzerProcess(ModelPaths(attention=model_path), self._device)
            self._thread: threading.Thread = threading.Thread(
                target=self._run_prediction_loop,
                args=(self._process,),
                name="gaze targets",
                daemon=True,
            )
            self._thread.start()
        self._viewer.set_gaze_targets(GazeTargetResult() if model_path else None)

    def _submit_request(self) -> None:
        display_frame, scene = self._viewer.display_frame, self._viewer.scene
        if self._process and display_frame and scene and scene.heads:
            heads = [(head.track, head.box) for head in scene.heads]
            frame, requested_scene = self._latest_request or (None, scene)
            if display_frame.frame is not frame or heads != [
                (other_head.track, other_head.box) for other_head in requested_scene.heads
            ]:
                self._latest_request = (
                    display_frame.frame,
                    self._viewer.get_corrected_scene() or scene,
                )
                self._request_event.set()

    def _on_result_ready(self, result: GazeTargetResult | EyelineError) -> None:
        if isinstance(result, EyelineError):
            self.set_model(None)
            self.failed.emit(result)
        elif self._process:
            self._viewer.set_gaze_targets(result)

    def _run_prediction_loop(self, process: AnalyzerProcess) -> None:
        sequence_id, last_result = 0, GazeTargetResult()
        try:
            with suppress(RequestInterruptedError):
                process.wait_until_ready()
                while self._request_event.wait() and not process.interrupt_event.is_set():
                    self._request_event.clear()
                    if request := self._latest_request:
                        frame, scene = request
                        sequence_id += not (
                            last_result.scene
                            and last_result.is_valid_for(scene)
                            and last_result.scene.frame < scene.frame
                        )
                        scene = process.predict_gaze_targets(scene, frame.image, sequence_id)
                        self._result_ready.emit(
                            last_result := GazeTargetResult(
                                scene, render_heatmap(scene, frame.image)
                            )
                        )
        except EyelineError as error:
            if not process.interrupt_event.is_set():
                self._result_ready.emit(error)
