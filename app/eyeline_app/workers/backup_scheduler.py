"""Creates periodic backups of the open project while it is being edited."""

import time

from PySide6.QtCore import QTimer

from eyeline.storage.backups import create_backup
from eyeline.storage.project import Project
from eyeline_app.utils.task_queue import TaskQueue

MIN_BACKUP_INTERVAL_S = 60
INTERVAL_MULTIPLIER = 200  # the backup interval as a multiple of the backup's duration


class BackupScheduler(QTimer):
    def __init__(self, task_queue: TaskQueue) -> None:
        super().__init__(singleShot=True, interval=1000 * MIN_BACKUP_INTERVAL_S)
        self._task_queue = task_queue
        self._project: Project | None = None
        self.timeout.connect(self._start_backup)

    def schedule_backup(self, project: Project | None) -> None:
        self._project = project
        if not self.isActive():
            self.start()

    def flush(self) -> None:
        """Start a scheduled backup immediately. Call this before closing the project."""
        if self.isActive():
            self.stop()
            self._start_backup()

    def _start_backup(self) -> None:
        project = self._project

        def run_timed_backup() -> float:
            start_time = time.monotonic()
            if project:
                create_backup(project)
            return time.monotonic() - start_time

        self._task_queue.submit(
            run_timed_backup,
            lambda duration_s: self.setInterval(
                round(1000 * max(MIN_BACKUP_INTERVAL_S, INTERVAL_MULTIPLIER * duration_s))
            ),
        )
