"""Commands that annotate and edit intervals."""

from PySide6.QtCore import QObject, Signal

from eyeline.annotation.timeline import Interval, make_pair_key
from eyeline.annotation.track_editor import TrackEditor
from eyeline.storage.history import Edit
from eyeline.structures.annotations import MANUAL_ORIGIN, Answer
from eyeline_app.controllers.edit_controller import EditController
from eyeline_app.controllers.key_hold_annotator import KeyHoldAnnotator
from eyeline_app.controllers.video_controller import VideoController
from eyeline_app.controllers.workspace import Workspace
from eyeline_app.state.notifier import Notifier


class IntervalCommands(QObject):
    key_hold_toggled = Signal()
    pending_range_changed = Signal()  # the key-hold range or its answer changed

    def __init__(self, workspace: Workspace, edits: EditController, notifier: Notifier) -> None:
        super().__init__()
        self._workspace = workspace
        self._edits = edits
        self._notifier = notifier
        self.annotator: KeyHoldAnnotator | None = None
        edits.edited.connect(self._validate_annotated_people)

    def _validate_annotated_people(self) -> None:
        """Leave key-hold mode if an undo removed one of its two people."""
        if self.annotator and (video := self._workspace.video):
            people = video.timeline_model.snapshot.corrections.identities.people
            self.set_key_hold_enabled(
                all(identity_id in people for identity_id in self.annotator.pair_key)
            )

    def _require_selection(self) -> tuple[VideoController, Interval] | None:
        if video := self._workspace.video:
            video.timeline_model.wait_for_timeline()
            if video.selected_interval:
                return video, video.selected_interval
        self._notifier.show_status("Select an interval first: click one, or mark one with I and O.")
        return None

    def set_verdict(self, answer: Answer | None) -> None:
        """Store `answer`, or remove the verdict if it is None, and advance the selection."""
        if queue_controller := self._workspace.queue_controller:
            queue_controller.set_verdict(answer)
        elif selection := self._require_selection():
            with self._notifier.report_errors():
                self._set_interval_verdict(*selection, answer)

    def _set_interval_verdict(
        self, video: VideoController, interval: Interval, answer: Answer | None
    ) -> None:
        marked_range = video.marked_range
        edit = video.create_editor().set_answer(interval, answer)
        if not edit.annotations:
            self._notifier.show_status("There is no verdict here. Key 2 rejects a proposal.")
        elif not self._edits.apply_edit(edit):
            return
        elif marked_range:
            video.select_interval(None)
        elif answer:
            row = video.timeline.rows_by_pair[interval.pair_key]
            video.select_interval(row.find_interval_at(interval.first_frame), video.frame_index)
            if not video.select_next_interval(unannotated_only=True):
                self._notifier.show_status("Saved. No later interval is waiting for a verdict.")

    def move_selection(self, offset: int) -> None:
        if self._workspace.queue_controller:
            self._workspace.queue_controller.move_position(offset)
        elif self._workspace.video:
            self._workspace.video.select_next_interval(backward=offset < 0)

    def mark_boundary(self, at_end: bool) -> None:
        if (video := self._workspace.video) and (
            pair_key := video.active_pair or self._ensure_person_pair()
        ):
            frame_index, previous_range = video.frame_index, video.marked_range
            if at_end:
                video.mark_range(
                    pair_key,
                    previous_range.first_frame if previous_range else frame_index,
                    frame_index,
                )
            else:
                video.mark_range(
                    pair_key,
                    frame_index,
                    max(previous_range.last_frame, frame_index) if previous_range else frame_index,
                )
            self._notifier.show_status(
                "I and O mark the ends. Then 1, 2 or 3 judges it, and 0 clears it."
            )

    def trim_interval(self, interval: Interval, first_frame: int, last_frame: int) -> None:
        """Move a verdict's boundaries. A proposal is not editable, so it becomes a marked range."""
        video = self._workspace.video
        assert video
        if not interval.verdict:
            video.mark_range(interval.pair_key, first_frame, last_frame)
        elif self._edits.apply_edit(
            video.create_editor().trim_interval(interval, first_frame, last_frame)
        ):
            retained_frame = max(first_frame, interval.first_frame)
            video.select_interval(
                video.timeline.rows_by_pair[interval.pair_key].find_interval_at(retained_frame),
                video.frame_index,
            )

    def trim_to_playhead(self, at_end: bool) -> None:
        if selection := self._require_selection():
            video, interval = selection
            span = (
                (interval.first_frame, video.frame_index)
                if at_end
                else (video.frame_index, interval.last_frame)
            )
            self.trim_interval(interval, *span)

    def split_interval(self) -> None:
        if selection := self._require_selection():
            video, interval = selection
            if not interval.first_frame < video.frame_index <= interval.last_frame:
                self._notifier.show_status("Move to a frame inside the interval first.")
            elif interval.verdict:
                self._edits.apply_edit(
                    video.create_editor().split_interval(interval.pair_key, video.frame_index)
                )
            else:
                video.mark_range(interval.pair_key, interval.first_frame, video.frame_index - 1)

    def fill_range_as_negative(self) -> None:
        if selection := self._require_selection():
            video, interval = selection
            edit = video.create_editor().fill_gaps(
                interval.pair_key,
                interval.first_frame,
                interval.last_frame,
                Answer.NO,
                MANUAL_ORIGIN,
            )
            if self._edits.apply_edit(edit):
                video.select_interval(None)

    def set_key_hold_enabled(self, enabled: bool) -> None:
        video, annotator = self._workspace.video, self.annotator
        if annotator and not enabled:
            self.annotator = None
            annotator.close()
        elif enabled and not annotator and video and (pair_key := self._ensure_person_pair()):
            video.select_pair(pair_key)
            self.annotator = KeyHoldAnnotator(video, pair_key, self._edits.apply_edit)
            self.annotator.changed.connect(self.pending_range_changed)
        self.key_hold_toggled.emit()

    def _ensure_person_pair(self) -> tuple[int, int] | None:
        """Return the active pair as person ids, which stay valid in frames without detections."""
        video = self._workspace.video
        assert video
        editor = TrackEditor(video.timeline_model.wait_for_timeline(), video.source.times)
        pair_key = video.active_pair
        if pair_key:
            with video.timeline_model.predictions.project.transaction():
                results = [editor.upsert_person(identity_id) for identity_id in pair_key]
        else:
            results = [
                (Edit(""), identity_id) for identity_id in video.timeline.identities.named_ids[:1]
            ]
            results += [editor.create_person(name=name) for name in "AB"[len(results) :]]
        (edit_a, person_a), (edit_b, person_b) = results
        edit = Edit("add people") + edit_a + edit_b
        if edit.annotations and not self._edits.apply_edit(edit):
            return None
        video.timeline_model.wait_for_timeline()
        return make_pair_key(person_a, person_b)
