"""Review of the queue, one item or one grid page at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from eyeline.review.items import build_verdict_edit
from eyeline.review.queue import QueueStatistics, ReviewQueue
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit, EditLocation
from eyeline.storage.project import Project
from eyeline.structures.annotations import AUDIT_ORIGIN, Answer, PoseCorrection, Verdict
from eyeline.structures.review_queue import ItemState, QueueFilter, is_label_item
from eyeline.structures.review_reasons import ReviewReason
from eyeline_app.state.notifier import Notifier
from eyeline_app.state.preview_clip import PreviewClip
from eyeline_app.state.review_item import ReviewItem, load_review_item
from eyeline_app.state.viewer_model import ViewerModel
from eyeline_app.utils.task_queue import TaskQueue
from eyeline_app.workers.clip_prefetcher import ClipPrefetcher

PAGE_SIZE = 12
PREFETCH_COUNT = 10
SAVE_DELAY_MS = 500
INPUT_FLUSH_DELAY_MS = 3


class QueueController(QObject):
    queue_loaded = Signal()
    changed = Signal()
    labels_requested = Signal(object)  # label ids to analyze next, in order

    def __init__(
        self,
        project: Project,
        viewer: ViewerModel,
        task_queue: TaskQueue,
        store_edit: Callable[[Edit], bool],
        notifier: Notifier,
    ) -> None:
        super().__init__()
        self.project = project
        self._viewer = viewer
        self._task_queue = task_queue
        self._store_edit = store_edit
        self._notifier = notifier
        self.queue = ReviewQueue(QueueFilter(), np.zeros(0, np.int64))
        self.annotated, self.statistics = np.zeros(0, bool), QueueStatistics([], 0)
        self.loading, self.grid_mode = True, False
        self.review_items: dict[int, ReviewItem] = {}  # the visible items, by queue position
        self.answer_overrides: dict[int, Answer] = {}  # set by clicks in grid mode
        self.painted_positions: set[int] = set()  # only these positions accept a verdict
        self.prefetcher = ClipPrefetcher(project)
        self._request_id = 0
        self._save_timer = QTimer(self, singleShot=True, interval=SAVE_DELAY_MS)
        self._save_timer.timeout.connect(self._save_position)
        self.prefetcher.clip_loaded.connect(self.load_visible_items)
        viewer.frame_painted.connect(self._on_frame_painted)

    def close(self) -> None:
        self._request_id += 1
        self._viewer.frame_painted.disconnect(self._on_frame_painted)
        self.prefetcher.close()
        self.loading = True  # ignores signals that are already queued
        if self._save_timer.isActive():
            self._save_timer.stop()
            self._save_position()

    @property
    def current_item(self) -> ReviewItem | None:
        return self.review_items.get(self.queue.position)

    @property
    def visible_positions(self) -> range:
        start = self.queue.position
        return range(
            start, min(start + (PAGE_SIZE if self.grid_mode else 1), len(self.queue.item_ids))
        )

    def load_queue(
        self, queue_filter: QueueFilter | None = None, item_id: int | None = None
    ) -> None:
        """Rebuild the queue with `queue_filter`, or restore the saved queue if it is None."""
        project, self.loading, self._request_id = self.project, True, self._request_id + 1
        request_id, self.review_items, self.painted_positions = self._request_id, {}, set()
        self._save_timer.stop()
        self._viewer.clear("Ordering the queue…")
        self.changed.emit()

        def read_queue() -> tuple[ReviewQueue, np.ndarray, QueueStatistics]:
            queue = (
                ReviewQueue.from_filter(project, queue_filter)
                if queue_filter
                else ReviewQueue.from_saved_state(project)
            )
            return queue, queue.load_annotated_mask(project), QueueStatistics.from_project(project)

        def on_loaded(result: tuple[ReviewQueue, np.ndarray, QueueStatistics]) -> None:
            if request_id == self._request_id:
                (self.queue, self.annotated, self.statistics), self.loading = result, False
                self._task_queue.submit(partial(replace(self.queue).save_state, project))
                self.queue_loaded.emit()
                if item_id:
                    self.go_to_item(item_id)
                else:
                    self.set_position(self.queue.position)

        def show_error(message: str) -> None:
            if request_id == self._request_id:
                self._viewer.clear(f"The queue could not be loaded: {message}. F5 tries again.")

        self._task_queue.submit(read_queue, on_loaded, show_error)

    def _save_position(self) -> None:
        position = self.queue.position
        self._task_queue.submit(lambda: self.project.set_state(position=position))

    def set_position(self, position: int) -> None:
        if self.loading:
            return
        self.queue.position = position = max(min(position, len(self.queue.item_ids) - 1), 0)
        self.review_items, self.answer_overrides, self.painted_positions = {}, {}, set()
        next_positions = (
            np.arange(self.visible_positions.stop, len(self.annotated))
            if self.grid_mode
            else self._get_next_positions()
        )
        prefetch_positions = [
            *self.visible_positions,
            *next_positions[: PAGE_SIZE if self.grid_mode else PREFETCH_COUNT],
            position + 1,
            position - 1,
        ]
        item_ids = [
            int(self.queue.item_ids[index])
            for index in prefetch_positions
            if 0 <= index < len(self.queue.item_ids)
        ]
        self.prefetcher.request_items(item_ids)
        self._viewer.selected_id = None
        self.load_visible_items()
        self.labels_requested.emit(list(filter(is_label_item, item_ids)))
        self._save_timer.start()

    def _get_next_positions(self) -> np.ndarray:
        """Return the later positions that a verdict advances through."""
        start = self.queue.position + 1
        skipped = self.annotated[start:] & (
            self.queue.filter.state in (ItemState.OPEN, ItemState.DISPUTED)
        )
        return np.flatnonzero(~skipped) + start

    def go_to_item(self, item_id: int) -> None:
        """Select `item_id`, inserting it at the current position if the filter excludes it."""
        queue = self.queue
        if item_id not in queue.item_ids:
            queue.item_ids = np.insert(queue.item_ids, queue.position, item_id)
            self.annotated = queue.load_annotated_mask(self.project)
            self._task_queue.submit(partial(replace(queue).save_state, self.project))
            self.queue_loaded.emit()
        self.set_position(int(np.argmax(queue.item_ids == item_id)))

    def move_position(self, offset: int) -> None:
        self.set_position(self.queue.position + offset * (PAGE_SIZE if self.grid_mode else 1))

    def set_grid_mode(self, enabled: bool) -> None:
        self.grid_mode = enabled
        self.set_position(self.queue.position)

    def load_visible_items(self) -> None:
        """Load the visible items that are missing or were awaiting analysis."""
        if self.loading:
            return
        pending_positions = [
            position
            for position in self.visible_positions
            if position not in self.review_items or self.review_items[position].awaiting_analysis
        ]
        clip: PreviewClip | str | None = (
            "Nothing here. Change the filter, or press F5 once more is analysed."
        )
        for position in pending_positions:
            item_id = int(self.queue.item_ids[position])
            clip = self.prefetcher.clips.get(item_id, "Opening…")
            if isinstance(clip, PreviewClip) and (
                review_item := load_review_item(self.project, item_id, clip)
            ):
                self.review_items[position] = review_item
        if self.visible_positions and not pending_positions:
            return
        if (review_item := self.current_item) and not self.grid_mode:
            verdicts = (
                {review_item.identity_ids: review_item.verdict.answer}
                if review_item.verdict
                else {}
            )
            self._viewer.set_frame(
                review_item.display_frame,
                review_item.corrections,
                review_item.identity_ids,
                review_item.keyframe_matches,
                review_item.unmatched_boxes,
                verdicts,
            )
        else:
            self._viewer.clear(clip if isinstance(clip, str) else "")
        self.changed.emit()

    def _on_frame_painted(self, display_frame: object) -> None:
        if (
            self.current_item
            and self.current_item.segment
            and display_frame is self.current_item.display_frame
        ):
            self.mark_painted(self.queue.position)

    def mark_painted(self, position: int) -> None:
        """Accept verdicts for `position` once earlier key events have been processed."""
        QTimer.singleShot(INPUT_FLUSH_DELAY_MS, self, partial(self.painted_positions.add, position))

    def on_edited(self, edit: Edit) -> None:
        """Reload the visible items after an edit that this controller did not store."""
        if any(isinstance(annotation, Verdict) for annotation in edit.annotations):
            self.annotated = self.queue.load_annotated_mask(self.project)
        self.review_items, self.painted_positions = {}, set()
        self.load_visible_items()

    def set_verdict(self, answer: Answer | None) -> None:
        review_item, position = self.current_item, self.queue.position
        if review_item and ReviewReason.UNMATCHED_CORRECTION in review_item.reasons:
            if answer:
                self._notifier.show_status(
                    "Press A and draw the head to bring this fix back, or 0 to remove it."
                )
            else:
                self._remove_pose_correction(review_item.item.verdict_id)
        elif (
            review_item
            and position in self.painted_positions
            and not self.grid_mode
            and self._store_verdicts({position: answer}, "queue")
        ):
            if answer:
                self._go_to_next_item()
            else:
                self.on_edited(Edit(""))

    def _remove_pose_correction(self, correction_id: str) -> None:
        corrections = load_annotations(self.project, PoseCorrection, id=correction_id)
        if self._store_edit(Edit("remove fix", tuple(corrections))):
            self._go_to_next_item()

    def _go_to_next_item(self) -> None:
        next_positions = self._get_next_positions()
        self.set_position(int(next_positions[0]) if len(next_positions) else self.queue.position)
        if not len(next_positions):
            self._notifier.show_status("Saved. That was the end of the queue; F5 makes a new one.")

    def cycle_answer(self, position: int) -> None:
        """Advance the grid cell at `position` to its next answer."""
        if position in self.painted_positions:
            order = [Answer.YES, Answer.NO, Answer.UNSURE]
            if self.review_items[position].default_answer == Answer.NO:
                order = [Answer.NO, Answer.YES, Answer.UNSURE]
            self.answer_overrides[position] = order[
                (order.index(self.get_answer(position)) + 1) % 3
            ]
            self.changed.emit()

    def get_answer(self, position: int) -> Answer:
        return self.answer_overrides.get(position) or self.review_items[position].default_answer

    def accept_page(self) -> None:
        """Store the page's answers. Cells that lack a head are skipped unless they were clicked."""
        clips = (
            self.prefetcher.clips.get(int(self.queue.item_ids[position]))
            for position in self.visible_positions
        )
        pending = any(clip is None for clip in clips) or any(
            position not in self.painted_positions
            and (review_item.segment or review_item.awaiting_analysis)
            for position, review_item in self.review_items.items()
        )
        if not self.grid_mode or self.loading or pending:
            self._notifier.show_status(
                "The page is not ready yet." if self.grid_mode else "G shows a page of pairs."
            )
            return
        answers: dict[int, Answer | None] = {
            position: self.get_answer(position)
            for position in sorted(self.painted_positions)
            if position in self.answer_overrides
            or (all(self.review_items[position].boxes) and not self.annotated[position])
        }
        if not answers or self._store_verdicts(answers, "grid"):
            is_last_page = self.visible_positions.stop == len(self.queue.item_ids)
            self.move_position(not is_last_page)
            self._notifier.show_status(
                f"Saved {len(answers)} verdict(s)." + " That was the last page." * is_last_page
            )

    def _store_verdicts(self, answers: dict[int, Answer | None], origin: str) -> bool:
        origin = AUDIT_ORIGIN if self.queue.filter.is_audit else origin
        edit = Edit("judge")
        for position, answer in answers.items():
            review_item = self.review_items[position]
            assert review_item.segment
            edit += build_verdict_edit(
                self.project, review_item.item, review_item.segment, answer, origin
            )
        if not self._store_edit(edit):
            return False
        self.annotated[list(answers)] = [answer is not None for answer in answers.values()]
        return True

    @property
    def location(self) -> EditLocation | None:
        if not (self.visible_positions and self.review_items):
            return None
        review_item = self.current_item or next(iter(self.review_items.values()))
        return EditLocation(
            review_item.corrections.predictions.source_id,
            review_item.display_frame.frame.index,
            int(self.queue.item_ids[self.queue.position]),
        )
