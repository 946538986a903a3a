"""Manages the lifetimes of the analyzer process and of the open project's scheduler."""

from PySide6.QtCore import QObject, Signal

from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.models.specs import ModelPaths
from eyeline.storage.project import Project
from eyeline_app.state.notifier import Notifier
from eyeline_app.state.project_progress import ProjectProgress
from eyeline_app.workers.analysis_scheduler import AnalysisScheduler


class AnalysisController(QObject):
    device_selected = Signal(str)
    source_failed = Signal(int, object)  # source id, EyelineError

    def __init__(
        self, model_paths: ModelPaths, device: str, progress: ProjectProgress, notifier: Notifier
    ) -> None:
        super().__init__()
        self._device = device
        self._progress = progress
        self._notifier = notifier
        self.process = AnalyzerProcess(model_paths, device)
        self.scheduler: AnalysisScheduler | None = None

    def ensure_process(self, model_paths: ModelPaths) -> None:
        """Restart the analyzer process if it has exited or does not use `model_paths`."""
        if not self.process.is_alive or self.process.model_paths != model_paths:
            self.stop_scheduler()
            self.process.close()
            self.process = AnalyzerProcess(model_paths, self._device)

    def ensure_scheduler(self, project: Project) -> None:
        """Start analyzing `project`, or clear the running scheduler's priorities."""
        if self.scheduler:
            self.scheduler.set_player(None)
            self.scheduler.prioritize_labels([])
            return
        self.scheduler = scheduler = AnalysisScheduler(project, self.process)
        scheduler.ready.connect(self.device_selected)
        scheduler.failed.connect(self._notifier.show_error)
        scheduler.source_failed.connect(self._on_source_failed)
        scheduler.progressed.connect(self._progress.schedule_refresh)
        scheduler.unit_completed.connect(self._progress.schedule_refresh)
        scheduler.start()

    def _on_source_failed(self, source_id: int, error: object) -> None:
        self._progress.failures[source_id] = str(error)
        self._progress.schedule_refresh()
        self.source_failed.emit(source_id, error)

    def set_paused(self, paused: bool) -> None:
        if self.scheduler and paused != self.scheduler.paused:
            with self._notifier.report_errors():
                self.scheduler.set_paused(paused)

    def stop_scheduler(self) -> None:
        if self.scheduler:
            self.scheduler.close()
            self.scheduler = None

    def close(self) -> None:
        self.stop_scheduler()
        self.process.close()
