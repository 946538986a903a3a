"""The analysis of one complete source, run by a local worker or a Dask worker."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from eyeline.analysis.analyzer import AnalysisRequest
from eyeline.analysis.tracker import BoxPrompts
from eyeline.errors import EyelineError, convert_error
from eyeline.jobs.analysis_driver import AnalysisDriver, wrap_load_errors
from eyeline.jobs.result_cache import open_result_writer
from eyeline.media.discovery import open_source
from eyeline.media.source import Frame, MediaSource
from eyeline.media.video_index import VideoIndex
from eyeline.models.specs import ModelPaths
from eyeline.structures.scene import AnalysisMethod, Scene

PROGRESS_INTERVAL_S = 1
_thread_state = threading.local()  # each worker thread keeps its loaded driver between tasks


class SinkFactory(Protocol):
    """Opens the overlay file at `path`, and yields the function that writes a frame."""

    @property
    def path(self) -> Path: ...

    def __call__(
        self, source: MediaSource
    ) -> AbstractContextManager[Callable[[Frame, Scene], None]]: ...


@dataclass(frozen=True)
class AnalysisTask:
    source_path: Path
    size_bytes: int
    result_path: Path
    model_paths: ModelPaths
    method: AnalysisMethod
    box_prompts: BoxPrompts
    overlay: SinkFactory | None
    index: VideoIndex | None = None  # the project's frame numbering

    @property
    def progress_path(self) -> Path:
        """The file to which the worker writes the completed fraction."""
        return self.result_path.with_suffix(".progress")

    def __call__(
        self, device: str, worker_index: int = 0, thread_count: int = 1
    ) -> EyelineError | None:
        """Write the result file. An error is returned, because Dask logs raised ones."""
        try:
            with wrap_load_errors():
                driver = self._get_driver(device, worker_index, thread_count)
            self._analyze_source(driver)
        except Exception as error:
            return convert_error(error, self.source_path)
        return None

    def _get_driver(self, device: str, worker_index: int, thread_count: int) -> AnalysisDriver:
        from eyeline.models.runtime.devices import assign_worker_device

        if getattr(_thread_state, "key", None) != (self.method, device):
            worker_device = assign_worker_device(device, worker_index, thread_count)
            _thread_state.driver = AnalysisDriver.load(self.model_paths, worker_device)
            _thread_state.key = _thread_state.driver.analyzer.method, device
        if _thread_state.key[0] != self.method:
            raise EyelineError("worker", "has a different version of Eyeline or of its models")
        if not self.result_path.parent.is_dir():
            cause = "not accessible to a worker; all workers need a shared file system"
            raise EyelineError(self.result_path.parent, cause)
        return _thread_state.driver

    def _analyze_source(self, driver: AnalysisDriver) -> None:
        source = open_source(self.source_path, self.index)
        request = AnalysisRequest(0, len(source), box_prompts=self.box_prompts)
        _, device_name = driver.wait_until_ready()
        next_report_time = time.monotonic() + PROGRESS_INTERVAL_S
        with ExitStack() as stack:
            write_scene = stack.enter_context(
                open_result_writer(self.result_path, source, device_name)
            )
            write_overlay = stack.enter_context(self.overlay(source)) if self.overlay else None
            for frame, scene in driver.iter_frames(source, request):
                write_scene(scene)
                if write_overlay:
                    write_overlay(frame, scene)
                if time.monotonic() > next_report_time:
                    next_report_time = time.monotonic() + PROGRESS_INTERVAL_S
                    with suppress(OSError):
                        self.progress_path.write_text(f"{frame.index / len(source):.3f}")
