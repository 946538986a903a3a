"""The open source's corrections and timeline, synchronized with analysis updates and edits."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.timeline import PairTimeline
from eyeline.jobs.project_analysis import AnalysisUpdate
from eyeline.storage.history import Edit
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import (
    AddedHead,
    IdentityAssignment,
    Person,
    SplitScreenFlag,
    Verdict,
)
from eyeline_app.utils.task_queue import TaskQueue


@dataclass
class TimelineSnapshot:
    generation: int
    analyzed: np.ndarray
    corrections: SceneCorrections
    timeline: PairTimeline

    @classmethod
    def load(cls, predictions: PredictionStore, frame_count: int) -> TimelineSnapshot:
        generation = predictions.get_generation()
        analyzed = predictions.load_analyzed_mask(frame_count)
        corrections = SceneCorrections(predictions)
        timeline = PairTimeline(corrections.identities, predictions.project.blind)
        timeline.list_reviewable_intervals()  # fills the interval cache off the UI thread
        return cls(generation, analyzed, corrections, timeline)

    def add_progress(self, progress: AnalysisUpdate) -> None:
        if progress.generation == self.generation:
            # Skip frames loaded from the project, whose track ids may be newer.
            self.timeline.add_scenes(
                [scene for scene in progress.scenes if not self.analyzed[scene.frame]]
            )
            self.analyzed[progress.frames.start : progress.frames.stop] = True


class TimelineModel(QObject):
    """Applies incremental changes in place, and reloads in the background after others."""

    changed = Signal()
    corrections_changed = Signal()  # corrected scenes must be recomputed
    failed = Signal(object)  # EyelineError

    def __init__(self, snapshot: TimelineSnapshot) -> None:
        super().__init__()
        self.snapshot, self.predictions = snapshot, snapshot.timeline.predictions
        self._task_queue = TaskQueue("timeline")
        self._task_queue.failed.connect(self.failed)
        self._stale = False  # the last reload failed
        self._reload_future: Future[Any] | None = None
        # Changes to replay on the snapshot that is being loaded.
        self._pending_changes: list[Callable[[TimelineSnapshot], None]] = []
        self._reload_again = self._closed = False

    def close(self) -> None:
        self._closed = True  # ignores updates that are already queued
        self._task_queue.close()

    def on_progress(self, progress: AnalysisUpdate) -> None:
        if self._closed or progress.source_id != self.predictions.source_id:
            return
        pending_frames = self.snapshot.corrections.pending_frames
        resolves_pending = (
            (pending_frames >= progress.frames.start) & (pending_frames < progress.frames.stop)
        ).any()
        if (
            progress.tracks_merged
            or resolves_pending
            or progress.generation > self.snapshot.generation
        ):
            self._reload_again = bool(self._reload_future)
            if not self._reload_future:
                self.reload()
        self._apply_change(lambda snapshot: snapshot.add_progress(progress))

    def on_edited(self, edit: Edit) -> None:
        annotation_types = {
            type(annotation)
            for annotation in edit.annotations
            if annotation.source_id == self.predictions.source_id
        }
        if annotation_types - {Verdict}:
            self.snapshot.corrections = SceneCorrections(self.predictions)
            if self._reload_future or annotation_types & {
                AddedHead,
                IdentityAssignment,
                Person,
                SplitScreenFlag,
            }:
                self.reload()
            self.corrections_changed.emit()
        self._apply_change(lambda snapshot: snapshot.timeline.apply_edit(edit))

    def _apply_change(self, change: Callable[[TimelineSnapshot], None]) -> None:
        change(self.snapshot)
        if self._reload_future:
            self._pending_changes.append(change)
        self.changed.emit()

    def reload(self) -> None:
        if self._reload_future:
            self._reload_future.cancel()
        self._pending_changes = []
        self._reload_again = False
        frame_count = len(self.snapshot.analyzed)
        self._reload_future = future = self._task_queue.submit(
            lambda: TimelineSnapshot.load(self.predictions, frame_count),
            lambda _: self._on_snapshot_loaded(future),
            lambda _: self._abort_reload(future),
        )

    def _abort_reload(self, future: Future[Any]) -> None:
        if future is self._reload_future:
            self._reload_future, self._pending_changes, self._stale = None, [], True

    def _on_snapshot_loaded(self, future: Future[Any]) -> None:
        if future is self._reload_future:
            if future.exception():
                self._abort_reload(future)
            self.snapshot = future.result()
            self._reload_future, self._stale = None, False
            for change in self._pending_changes:
                change(self.snapshot)
            if self._reload_again:
                self.reload()
            self.corrections_changed.emit()
            self.changed.emit()

    def wait_for_timeline(self) -> PairTimeline:
        """Return the up-to-date timeline to base an edit on, blocking until reloads finish."""
        if self._stale and not self._reload_future:
            self.reload()
        while self._reload_future:
            self._on_snapshot_loaded(self._reload_future)
        return self.snapshot.timeline
