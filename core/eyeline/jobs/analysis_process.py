"""An analysis driver in a worker process, so that torch never holds the caller's GIL."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from eyeline.analysis.analyzer import AnalysisRequest
from eyeline.analysis.attention import apply_gaze_target_model
from eyeline.analysis.streaming import StreamingAnalyzer
from eyeline.jobs.analysis_driver import AnalysisDriver, AnalyzerUnavailableError, wrap_load_errors
from eyeline.media.source import Frame, MediaSource
from eyeline.models.specs import ModelPaths
from eyeline.structures.scene import AnalysisMethod, Scene
from eyeline.utils.process import WorkerDiedError, WorkerProcess

NICE_INCREMENT = 5  # gives the window priority over the analysis

# The state of the worker process.
_driver: AnalysisDriver
_streaming_analyzer: StreamingAnalyzer


class AnalyzerProcess:
    """For one thread at a time. A new request cancels the previous one.

    Setting `interrupt_event` raises RequestInterruptedError in the waiting thread.
    """

    def __init__(self, model_paths: ModelPaths, device: str, reserved_cores: int = 1) -> None:
        self.model_paths = model_paths
        self._worker = WorkerProcess("analysis")
        self._worker.submit(partial(_load_models, model_paths, device, reserved_cores))
        self._load_result: tuple[AnalysisMethod, str] | None = None
        self._load_error: AnalyzerUnavailableError | None = None
        self.interrupt_event = self._worker.interrupt_event

    @property
    def is_alive(self) -> bool:
        return self._worker.exit_code is None and not self._load_error

    def wait_until_ready(self) -> tuple[AnalysisMethod, str]:
        """Wait for the models to load, and return the analysis method and the device name."""
        if self._load_error:
            raise self._load_error
        try:
            with _wrap_worker_death():
                self._load_result = self._load_result or self._worker.wait_for_result()
        except AnalyzerUnavailableError as error:
            self._load_error = error
            raise
        return self._load_result

    def iter_scenes(self, source: MediaSource, request: AnalysisRequest) -> Iterator[Scene]:
        """Yield the scenes of `request`, then copy any decode warning to `source`."""
        self.wait_until_ready()
        with _wrap_worker_death():
            self._worker.submit(partial(_iter_scenes, source, request))
            decode_warning = yield from self._worker.iter_items()
        source.decode_warning = decode_warning or source.decode_warning

    def analyze_frame(self, frame: Frame) -> Scene:
        """Pass `frame` to the worker's StreamingAnalyzer."""
        return self._call_worker(partial(_analyze_frame, frame))

    def predict_gaze_targets(self, scene: Scene, image: np.ndarray, sequence_id: int) -> Scene:
        """Run `apply_gaze_target_model` with the worker's gaze target model."""
        return self._call_worker(partial(_predict_gaze_targets, scene, image, sequence_id))

    def _call_worker(self, function: Callable[[], Scene]) -> Any:
        self.wait_until_ready()
        with _wrap_worker_death():
            return self._worker.call(function)

    def kill(self) -> None:
        """Kill the worker and release the waiting thread. Any thread may call this."""
        self._worker.kill()

    def close(self) -> None:
        self._worker.close()


@contextmanager
def _wrap_worker_death() -> Iterator[None]:
    try:
        yield
    except WorkerDiedError as error:
        raise AnalyzerUnavailableError(error.subject, error.cause) from error


def _load_models(
    model_paths: ModelPaths, device: str, reserved_cores: int
) -> tuple[AnalysisMethod, str]:
    global _driver, _streaming_analyzer
    if reserved_cores and hasattr(os, "nice"):
        os.nice(NICE_INCREMENT)
    with wrap_load_errors():
        from eyeline.models.runtime.devices import reserve_cores

        reserve_cores(reserved_cores)
        _driver = AnalysisDriver.load(model_paths, device)
        _streaming_analyzer = StreamingAnalyzer(_driver.analyzer.models)
    return _driver.wait_until_ready()


def _iter_scenes(source: MediaSource, request: AnalysisRequest) -> Generator[Scene, None, str]:
    yield from _driver.iter_scenes(source, request)
    return source.decode_warning


def _analyze_frame(frame: Frame) -> Scene:
    return _streaming_analyzer(frame)


def _predict_gaze_targets(scene: Scene, image: np.ndarray, sequence_id: int) -> Scene:
    predictor = _driver.analyzer.models.gaze_target_predictor
    return apply_gaze_target_model(scene, image, predictor, sequence_id) if predictor else scene
