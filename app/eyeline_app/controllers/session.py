"""The window's composition root: opens projects and switches between modes."""

from collections.abc import Sequence
from contextlib import suppress
from enum import Flag, auto
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from eyeline.errors import EyelineError
from eyeline.media.source import MediaSource
from eyeline.models.specs import ModelPaths
from eyeline.review.sharing import set_blind
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.window_location import (
    QueueLocation,
    SourceLocation,
    find_default_source_id,
    load_window_location,
    save_window_location,
)
from eyeline.structures.review_queue import QueueFilter
from eyeline_app.controllers.analysis_controller import AnalysisController
from eyeline_app.controllers.camera_controller import CameraController
from eyeline_app.controllers.edit_controller import EditController
from eyeline_app.controllers.interval_commands import IntervalCommands
from eyeline_app.controllers.model_selection import ModelSelection
from eyeline_app.controllers.pose_commands import PoseCommands
from eyeline_app.controllers.queue_controller import QueueController
from eyeline_app.controllers.track_commands import TrackCommands
from eyeline_app.controllers.training_controller import TrainingController
from eyeline_app.controllers.video_controller import VideoController
from eyeline_app.controllers.workspace import Workspace
from eyeline_app.state.notifier import Notifier
from eyeline_app.state.project_progress import ProjectProgress
from eyeline_app.state.timeline_model import TimelineSnapshot
from eyeline_app.state.viewer_model import ViewerModel
from eyeline_app.utils.task_queue import TaskQueue
from eyeline_app.workers.analysis_scheduler import AnalysisScheduler
from eyeline_app.workers.backup_scheduler import BackupScheduler
from eyeline_app.workers.gaze_target_worker import GazeTargetWorker
from eyeline_app.workers.path_loading import OpenResult, open_paths


class Mode(Flag):
    START = auto()
    VIDEO = auto()
    QUEUE = auto()
    LIVE = auto()


EDITING_MODES = Mode.VIDEO | Mode.QUEUE


class Session(QObject):
    changed = Signal()  # the project, the mode or the active controller changed
    about_to_change = Signal()
    closing = Signal()
    edited = Signal()
    device_selected = Signal(str)

    def __init__(self, model_paths: ModelPaths | None = None, device: str = "auto") -> None:
        super().__init__()
        self.mode = Mode.START
        self.device = device
        self.source_id: int | None = None  # the source last shown in video mode
        self.camera: CameraController | None = None
        self._request_id = 0  # incremented by each mode change, to discard outdated results
        self._closed = False

        self._workspace = workspace = Workspace()
        self.viewer = viewer = ViewerModel()
        self.notifier = notifier = Notifier()
        self.task_queue = TaskQueue("loader")
        self.progress = ProjectProgress(self.task_queue)
        self._backup_scheduler = BackupScheduler(self.task_queue)
        self.gaze_target_worker = GazeTargetWorker(viewer, device)
        self.model_selection = ModelSelection(
            model_paths or ModelPaths(), viewer, self.gaze_target_worker, notifier
        )
        self.training = TrainingController(device)
        self.analysis = AnalysisController(
            self.model_selection.analysis_model_paths, device, self.progress, notifier
        )
        self.edits = EditController(workspace, self.analysis, self.task_queue, notifier)
        self.interval_commands = IntervalCommands(workspace, self.edits, notifier)
        self.track_commands = TrackCommands(workspace, viewer, self.edits, notifier)
        self.pose_commands = PoseCommands(viewer, self.edits, notifier)
        self._connect_signals()

    def _connect_signals(self) -> None:
        for worker in (self.task_queue, self.training.task_queue, self.gaze_target_worker):
            worker.failed.connect(self.notifier.show_error)
        self.notifier.project_replaced.connect(
            self._reopen_replaced_project, Qt.ConnectionType.QueuedConnection
        )
        self.analysis.device_selected.connect(self.device_selected)
        self.analysis.source_failed.connect(self._on_source_failed)
        self.model_selection.change_started.connect(self._suspend_analysis)
        self.model_selection.change_finished.connect(self.restore_location)
        self.edits.edited.connect(self.edited)
        self.edits.queue_item_requested.connect(self.open_queue)
        self.edits.source_requested.connect(self.show_source)
        self.edited.connect(self.progress.schedule_refresh)
        self.edited.connect(lambda: self._backup_scheduler.schedule_backup(self.project))
        self.about_to_change.connect(lambda: self.interval_commands.set_key_hold_enabled(False))

    @property
    def project(self) -> Project | None:
        return self._workspace.project

    @property
    def history(self) -> EditHistory | None:
        return self._workspace.history

    @property
    def video(self) -> VideoController | None:
        return self._workspace.video

    @property
    def queue_controller(self) -> QueueController | None:
        return self._workspace.queue_controller

    @property
    def scheduler(self) -> AnalysisScheduler | None:
        return self.analysis.scheduler

    def open(self, paths: Sequence[str], show: bool = True) -> None:
        """Open the project or media files in `paths`. If `show` is false, keep the mode."""

        def on_opened(result: OpenResult | None) -> None:
            if result:
                self.open_project(result.project_path)
                if self.project and self.project.writable:
                    self.notifier.show_status(
                        f"Your work is saved at once in {result.project_path}"
                    )
                if show and result.first_source_id:
                    self.show_source(result.first_source_id)
                elif show:
                    self.restore_location()

        current_path = self.project.path if self.project else None
        self.task_queue.submit(
            partial(open_paths, paths, current_path, self.notifier.show_error), on_opened
        )

    def open_project(self, path: Path, create: bool = False) -> None:
        if self.project is None or self.project.path != path:
            project = Project.open(path, "create" if create else "write")
            if not project.writable:
                self.notifier.show_error(f"{path}: is read-only; edits cannot be stored")
            self._release_project()
            self._set_project(project)
        self.progress.set_project(self.project)
        self.changed.emit()

    def _set_project(self, project: Project | None) -> None:
        self._workspace.project = project
        self._workspace.history = EditHistory(project) if project else None
        self.source_id = None
        self.model_selection.set_project(project)
        self.training.set_project(project)

    def reopen_project(self) -> None:
        if project := self.project:
            self.close_project()
            self.open([str(project.path)])

    def _reopen_replaced_project(self) -> None:
        if self.project:
            # The open connection may hold the only copy of the replaced file's edits.
            self._backup_scheduler.schedule_backup(self.project)
            self.reopen_project()
            self.notifier.show_error(
                "The project has been opened again. If edits are missing, restore a backup."
            )

    def set_blind(self, blind: bool) -> None:
        if self.project and blind != self.project.blind:
            with self.notifier.report_errors():
                set_blind(self.project, blind)
                self.reopen_project()
            self.edited.emit()

    def restore_location(self) -> None:
        """Show the project's saved location, or the start page if no project is open."""
        if not self.project:
            self.close_project()
            return
        match load_window_location(self.project):
            case SourceLocation(source_id, frame_index):
                self.show_source(source_id, frame_index)
            case QueueLocation():
                self.open_queue()

    def _save_location(self) -> None:
        project, video = self.project, self.video
        if not (project and (video or self.queue_controller)):
            return
        location = SourceLocation(video.source_id, video.frame_index) if video else QueueLocation()

        def store_location() -> None:
            with suppress(EyelineError):  # a read-only project can still be viewed
                save_window_location(project, location)

        self.task_queue.submit(store_location)

    def _enter_mode(self, mode: Mode) -> None:
        self.about_to_change.emit()
        self._request_id += 1
        self._save_location()
        for controller in (self.video, self.queue_controller, self.camera):
            if controller:
                controller.close()
        self._workspace.video = self._workspace.queue_controller = self.camera = None
        self.mode = mode
        edited_project = self.project if mode in EDITING_MODES else None
        self.viewer.blind = bool(edited_project and edited_project.blind)
        self.viewer.clear("Opening…")
        if not edited_project:
            self.analysis.stop_scheduler()
        if mode != Mode.START:
            self.analysis.ensure_process(self.model_selection.analysis_model_paths)
        if edited_project:
            self.analysis.ensure_scheduler(edited_project)

    def _suspend_analysis(self) -> None:
        self._enter_mode(Mode.START)
        self.changed.emit()

    def _on_source_failed(self, source_id: int, error: EyelineError) -> None:
        """Only the open source's error goes to the banner, as thousands of sources may fail."""
        if self.video and source_id == self.source_id:
            self.notifier.show_error(error)
        elif self.queue_controller:
            self.notifier.show_status(str(error))

    def show_source(
        self, source_id: int | None = None, frame_index: int | None = None, edit: Edit | None = None
    ) -> None:
        """Enter video mode, paused at `frame_index` if given, and select `edit`'s interval.

        `source_id` defaults to the source last shown, or else the project's first source.
        """
        project = self.project
        assert project
        self._enter_mode(Mode.VIDEO)
        self.source_id = source_id = source_id or self.source_id or find_default_source_id(project)
        request_id = self._request_id
        self.changed.emit()

        def load_source() -> tuple[MediaSource, TimelineSnapshot] | str:
            if request_id != self._request_id or source_id is None:
                return "This project has no videos yet. Drop videos here."
            try:
                source = project.sources.open_media(source_id)
                predictions = PredictionStore(project, source_id)
                return source, TimelineSnapshot.load(predictions, len(source))
            except EyelineError as error:
                return str(error)

        def on_loaded(result: tuple[MediaSource, TimelineSnapshot] | str) -> None:
            if request_id != self._request_id:
                return
            if isinstance(result, str):
                self.viewer.clear(result)
            else:
                self._start_playback(*result, frame_index, edit)

        self.task_queue.submit(load_source, on_loaded, on_loaded)

    def _start_playback(
        self,
        source: MediaSource,
        snapshot: TimelineSnapshot,
        frame_index: int | None,
        edit: Edit | None,
    ) -> None:
        assert self.scheduler
        self._workspace.video = video = VideoController(source, snapshot, self.viewer)
        for worker in (video.player, video.timeline_model, video.identity_suggester):
            worker.failed.connect(self.notifier.show_error)
        self.scheduler.progressed.connect(video.timeline_model.on_progress)
        video.player.seek(frame_index or 0)
        self.changed.emit()
        if edit:
            video.select_edited_interval(edit)
        video.player.set_playing(frame_index is None)
        video.player.start()
        self.scheduler.set_player(video.player)
        # The snapshot lacks the results that were stored while it was loading.
        if not snapshot.analyzed.all():
            video.timeline_model.reload()

    def show_adjacent_source(self, offset: int) -> None:
        source_ids = [source.id for source in self.progress.sources]
        index = source_ids.index(self.source_id) + offset if self.source_id in source_ids else 0
        if 0 <= index < len(source_ids):
            self.show_source(source_ids[index])

    def open_queue(
        self, item_id: int | None = None, queue_filter: QueueFilter | None = None
    ) -> None:
        """Enter queue mode. `item_id` and `queue_filter` default to the saved queue's."""
        assert self.project
        self._enter_mode(Mode.QUEUE)
        assert self.scheduler
        self._workspace.queue_controller = queue_controller = QueueController(
            self.project, self.viewer, self.task_queue, self.edits.store_edit, self.notifier
        )
        queue_controller.labels_requested.connect(self.scheduler.prioritize_labels)
        self.scheduler.unit_completed.connect(queue_controller.load_visible_items)
        self.changed.emit()
        queue_controller.load_queue(queue_filter, item_id)
        self._save_location()

    def open_camera(self, camera_id: str) -> None:
        self._enter_mode(Mode.LIVE)
        self.camera = CameraController(camera_id, self.analysis.process, self.viewer)
        self.camera.ready.connect(self.device_selected)
        self.changed.emit()
        self.camera.start()

    def _release_project(self) -> None:
        if self.mode == Mode.LIVE:
            self.about_to_change.emit()  # ends a recording; the camera keeps running
        else:
            self._enter_mode(Mode.START)
        self._backup_scheduler.flush()
        if self.project:
            self.task_queue.submit(self.project.close)  # runs after the tasks that still use it
        self._set_project(None)

    def close_project(self) -> None:
        self._enter_mode(Mode.START)
        self._release_project()
        self.progress.set_project(None)
        self.changed.emit()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.closing.emit()
            self.model_selection.close()
            self.close_project()
            self.gaze_target_worker.set_model(None)
            self.training.close()
            self.task_queue.close()
            self.analysis.close()
