"""Selects the active models: command-line overrides first, then the project's adopted models."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

import eyeline_resources
from eyeline.geometry.head_mesh import get_embedded_mesh, read_head_mesh
from eyeline.models.specs import ModelPaths, ModelTask
from eyeline.storage import project_models
from eyeline.storage.project import Project
from eyeline.utils.progress import ProgressReporter
from eyeline_app.state.notifier import Notifier
from eyeline_app.state.viewer_model import ViewerModel
from eyeline_app.workers.gaze_target_worker import GazeTargetWorker
from eyeline_app.workers.process_task import ProcessTask


def _change_model(
    project_path: Path, model_path: Path | None, task: ModelTask | None, _: ProgressReporter
) -> str:
    """Adopt `model_path`, or revert the gaze model if it is None. Return the ModelTask value."""
    with Project.open(project_path, "write", lock=False) as project:  # the window holds the lock
        if model_path:
            return project_models.adopt_model(project, model_path, task).value
        project_models.revert_gaze_model(project)
        return ModelTask.GAZE.value


class ModelSelection(QObject):
    # Analysis must stop between these signals, or it would store the previous model's results.
    change_started = Signal()
    change_finished = Signal()

    def __init__(
        self,
        overrides: ModelPaths,
        viewer: ViewerModel,
        gaze_target_worker: GazeTargetWorker,
        notifier: Notifier,
    ) -> None:
        super().__init__()
        self._overrides = overrides
        self._viewer = viewer
        self._gaze_target_worker = gaze_target_worker
        self._notifier = notifier
        self.change_task: ProcessTask | None = None  # the model change in progress
        self.set_project(None)

    def set_project(self, project: Project | None) -> None:
        self._project = project
        project_paths = (
            project_models.get_adopted_paths(project, self._notifier.show_error)
            if project
            else ModelPaths()
        )
        self.model_paths = self._overrides.merge_defaults(project_paths).exclude_embedded()
        self.gaze_model_path = self.model_paths.model or eyeline_resources.HEAD_NETWORK
        self.can_revert = bool(project and project_models.list_adopted_models(project))
        self._viewer.head_mesh = get_embedded_mesh()
        if self.model_paths.template:
            with self._notifier.report_errors():
                self._viewer.head_mesh = read_head_mesh(self.model_paths.template)
        self._gaze_target_worker.set_model(self.model_paths.attention)

    @property
    def analysis_model_paths(self) -> ModelPaths:
        """`model_paths` without the gaze target model, which GazeTargetWorker runs."""
        return self.model_paths._replace(attention=None)

    def get_name(self, task: ModelTask = ModelTask.GAZE) -> str:
        path = self.model_paths.get_path(task)
        return path.stem if path else "embedded"

    def revert_model(self) -> None:
        self.activate_model(None)

    def activate_model(self, model_path: Path | None, task: ModelTask | None = None) -> None:
        """Adopt `model_path` in a subprocess. `task` defaults to the one detected in the file."""
        project = self._project
        if self.change_task or not project:
            return

        def on_finished(task_value: str) -> None:
            self.change_task = None
            changed_task = ModelTask(task_value) if task_value else None
            if changed_task:
                self._overrides = self._overrides.clear_path(changed_task)
            if project is self._project:
                self.set_project(project)
                self.change_finished.emit()
                if changed_task:
                    self._notifier.show_status(f"Now in use: {self.get_name(changed_task)}")

        self.change_task = change_task = ProcessTask(
            partial(_change_model, project.path, model_path, task)
        )
        change_task.error_occurred.connect(self._notifier.show_error)
        change_task.finished.connect(on_finished)
        self.change_started.emit()
        self._notifier.show_status("Changing the model…")
        change_task.start()

    def close(self) -> None:
        if self.change_task:
            self.change_task.cancel()
