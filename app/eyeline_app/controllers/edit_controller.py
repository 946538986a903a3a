"""Stores edits, propagates them to the active controller, and implements undo and redo."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from eyeline.annotation.pose_editor import set_split_screen
from eyeline.storage.history import Edit, EditHistory, EditLocation
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import ALL_FRAMES, Verdict
from eyeline_app.controllers.analysis_controller import AnalysisController
from eyeline_app.controllers.workspace import Workspace
from eyeline_app.state.notifier import Notifier
from eyeline_app.utils.task_queue import TaskQueue


class EditController(QObject):
    edited = Signal()
    # Undo and redo request these when the edit's location is not open.
    queue_item_requested = Signal(object)  # item id, which exceeds a Qt int
    source_requested = Signal(int, int, object)  # source id, frame index, Edit

    def __init__(
        self,
        workspace: Workspace,
        analysis: AnalysisController,
        task_queue: TaskQueue,
        notifier: Notifier,
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._analysis = analysis
        self._task_queue = task_queue
        self._notifier = notifier

    def _get_location(self) -> EditLocation | None:
        if queue_controller := self._workspace.queue_controller:
            return queue_controller.location
        video = self._workspace.video
        return EditLocation(video.source_id, video.frame_index) if video else None

    def store_edit(self, edit: Edit) -> bool:
        """Store `edit` without updating the views. Return whether anything was stored."""
        if (history := self._workspace.history) and edit.annotations:
            with self._notifier.report_errors():
                history.apply_edit(replace(edit, location=self._get_location()))
                self.edited.emit()
                return True
        return False

    def apply_edit(self, edit: Edit) -> bool:
        """Store `edit` and update the views. Return whether anything was stored."""
        if is_stored := self.store_edit(edit):
            self._propagate_edit(edit)
        return is_stored

    def _propagate_edit(self, edit: Edit) -> None:
        if video := self._workspace.video:
            video.timeline_model.on_edited(edit)
        if queue_controller := self._workspace.queue_controller:
            queue_controller.on_edited(edit)
        only_verdicts = all(isinstance(annotation, Verdict) for annotation in edit.annotations)
        if self._analysis.scheduler and not only_verdicts:
            self._analysis.scheduler.reschedule()

    def undo(self) -> None:
        self._step_history(lambda history: history.undo() if history.undo_stack else None)

    def redo(self) -> None:
        self._step_history(lambda history: history.redo() if history.redo_stack else None)

    def _step_history(self, step: Callable[[EditHistory], Edit | None]) -> None:
        if video := self._workspace.video:
            video.player.set_playing(False)  # also commits a pending key-hold range
        with self._notifier.report_errors():
            if (history := self._workspace.history) and (edit := step(history)):
                self._propagate_edit(edit)
                self.edited.emit()
                self._notifier.show_status(edit.action.capitalize())
                if edit.location:
                    self._restore_location(edit.location, edit)

    def _restore_location(self, location: EditLocation, edit: Edit) -> None:
        queue_controller, video = self._workspace.queue_controller, self._workspace.video
        if location.item_id and queue_controller and not queue_controller.loading:
            queue_controller.go_to_item(location.item_id)
        elif location.item_id:
            self.queue_item_requested.emit(location.item_id)
        elif video and video.source_id == location.source_id:
            video.seek(location.frame_index)
            video.select_edited_interval(edit)
        else:
            self.source_requested.emit(location.source_id, location.frame_index, edit)

    def set_split_screen(self, enabled: bool) -> None:
        """Set the open video's split-screen flag."""
        project, video = self._workspace.project, self._workspace.video
        if project and video:
            self.apply_edit(set_split_screen(project, [video.source_id], enabled))

    def reanalyze_sources(self, source_ids: Sequence[int]) -> None:
        project = self._workspace.project
        assert project

        def invalidate_sources() -> None:
            for source_id in source_ids:
                PredictionStore(project, source_id).invalidate_frames(*ALL_FRAMES)

        def on_invalidated(_: object) -> None:
            if video := self._workspace.video:
                video.timeline_model.reload()
            self._propagate_edit(Edit(""))
            if self._analysis.scheduler:
                self._analysis.scheduler.set_paused(False)
            self.edited.emit()

        self._task_queue.submit(invalidate_sources, on_invalidated)
