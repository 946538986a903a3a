"""Per-source analysis and annotation progress, and an estimate of the remaining time."""

import time
from collections import deque

from PySide6.QtCore import QObject, QTimer, Signal

from eyeline.review.source_progress import SourceProgress, compute_source_progress
from eyeline.storage.project import Project
from eyeline_app.utils.task_queue import TaskQueue

MIN_REFRESH_INTERVAL_S = 0.5
INTERVAL_MULTIPLIER = 20  # the refresh interval as a multiple of the query's duration


class ProjectProgress(QObject):
    changed = Signal()

    def __init__(self, task_queue: TaskQueue) -> None:
        super().__init__()
        self._task_queue = task_queue
        self._project: Project | None = None
        self.sources: list[SourceProgress] = []
        self.failures: dict[int, str] = {}
        self.remaining_count = 0
        self._samples = deque[tuple[float, int]](maxlen=30)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._load_progress)

    def set_project(self, project: Project | None) -> None:
        self._project, self.sources, self.failures, self.remaining_count = project, [], {}, 0
        self._samples.clear()
        self.changed.emit()
        self._load_progress()

    def schedule_refresh(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def estimate_remaining_s(self) -> float | None:
        if len(self._samples) < 3:
            return None
        (first_time, first_count), (last_time, last_count) = self._samples[0], self._samples[-1]
        return (
            last_count * (last_time - first_time) / (first_count - last_count)
            if first_count > last_count
            else None
        )

    def _load_progress(self) -> None:
        project, start_time = self._project, time.monotonic()

        def on_loaded(sources: list[SourceProgress]) -> None:
            if project is self._project:
                now, self.sources = time.monotonic(), sources
                self.remaining_count = sum(
                    source.remaining_frames for source in sources if source.id not in self.failures
                )
                interval_s = max(
                    MIN_REFRESH_INTERVAL_S, INTERVAL_MULTIPLIER * min(now - start_time, 0.5)
                )
                if self._samples and (
                    self.remaining_count >= self._samples[-1][1]
                    or now - self._samples[-1][0] > 5 * interval_s
                ):
                    self._samples.clear()  # the analysis was paused, or frames were added
                self._samples.append((now, self.remaining_count))
                self._timer.setInterval(round(1000 * interval_s))
                self.changed.emit()

        if project:
            self._task_queue.submit(lambda: compute_source_progress(project), on_loaded)
