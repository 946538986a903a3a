"""Video mode: playback, the timeline and interval selection for one source."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.timeline import UNMATCHED_PAIR, Interval, PairKey, PairTimeline
from eyeline.media.source import MediaSource
from eyeline.media.timing import FrameTimes
from eyeline.storage.history import Edit
from eyeline.structures.annotations import Answer, Verdict
from eyeline_app.state.timeline_model import TimelineModel, TimelineSnapshot
from eyeline_app.state.viewer_model import ViewerModel
from eyeline_app.workers.identity_suggester import IdentitySuggester
from eyeline_app.workers.video_player import VideoPlayer

LOOP_MARGIN_S = 0.4
PLAYBACK_SPEEDS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)


class VideoController(QObject):
    """A pinned interval loops and stays selected. Otherwise the selection follows the playhead."""

    selection_changed = Signal()
    about_to_seek = Signal()

    def __init__(
        self, source: MediaSource, snapshot: TimelineSnapshot, viewer: ViewerModel
    ) -> None:
        super().__init__()
        self.source, self.timeline_model, self._viewer = source, TimelineModel(snapshot), viewer
        boundaries = np.r_[source.times, source.times[-1] + source.frame_duration_s]
        self.frame_times = FrameTimes.from_boundaries(boundaries)
        self.source_id = self.timeline_model.predictions.source_id
        self.player = VideoPlayer(source, snapshot.corrections)
        self.identity_suggester = IdentitySuggester(source, self.timeline_model.predictions)
        self.selected_interval: Interval | None = None
        self.marked_range: Interval | None = None  # a range that is not stored yet
        self._selected_pair: PairKey | None = None
        self._pinned_frame: int | None = None  # a frame of the pinned interval
        self.player.changed.connect(self._update_selection)
        self.timeline_model.changed.connect(self._on_timeline_changed)
        self.timeline_model.corrections_changed.connect(self._on_corrections_changed)

    @property
    def timeline(self) -> PairTimeline:
        return self.timeline_model.snapshot.timeline

    @property
    def frame_index(self) -> int:
        """The index of the displayed frame."""
        return (
            self.player.display_frame.frame.index
            if self.player.display_frame
            else self.player.position
        )

    @property
    def active_pair(self) -> PairKey | None:
        """The pair that range marking and key-hold annotation apply to."""
        available_pairs = [
            pair_key for pair_key in self.timeline.rows_by_pair if pair_key != UNMATCHED_PAIR
        ]
        preferred_pairs = (
            self._selected_pair,
            self.selected_interval and self.selected_interval.pair_key,
        )
        return next(
            (pair_key for pair_key in preferred_pairs if pair_key in available_pairs),
            min(available_pairs, default=None),
        )

    def create_editor(self) -> IntervalEditor:
        return IntervalEditor(self.timeline_model.wait_for_timeline(), self.source.times)

    def close(self) -> None:
        self.about_to_seek.emit()
        self.identity_suggester.close()
        self.player.close()
        self.timeline_model.close()

    def toggle_playback(self) -> None:
        self.player.set_playing(not self.player.playing)

    def change_speed(self, offset: int) -> None:
        index = PLAYBACK_SPEEDS.index(self.player.speed) + offset
        self.player.set_speed(PLAYBACK_SPEEDS[min(max(index, 0), len(PLAYBACK_SPEEDS) - 1)])

    def seek(self, frame_index: int) -> None:
        self.about_to_seek.emit()
        if self.player.loop_range and frame_index not in self.player.loop_range:
            self.select_interval(None)
        self.player.seek(frame_index)

    def seek_relative(self, frames: int = 0, seconds: float = 0) -> None:
        self.player.set_playing(False)
        position = self.player.position
        self.seek(self.source.find_frame_at(self.source.times[position] + seconds) + frames)

    def select_pair(self, pair_key: PairKey) -> None:
        self._selected_pair, self._pinned_frame, self.marked_range = pair_key, None, None
        self._update_selection()
        self.selection_changed.emit()

    def select_interval(self, interval: Interval | None, frame_index: int | None = None) -> None:
        """Pin `interval` and seek to `frame_index` (default: start if playing, else middle)."""
        self._pinned_frame, self.marked_range = interval.first_frame if interval else None, None
        if interval:
            self.about_to_seek.emit()
            self._selected_pair = interval.pair_key
            middle_frame = (interval.first_frame + interval.last_frame) // 2
            default_frame = interval.first_frame if self.player.playing else middle_frame
            self.player.seek(default_frame if frame_index is None else frame_index)
        self._update_selection()

    def select_edited_interval(self, edit: Edit) -> None:
        """Select the interval of the first verdict in `edit`, near the edit's location."""
        verdict = next((record for record in edit.annotations if isinstance(record, Verdict)), None)
        if verdict and edit.location:
            interval = self.timeline_model.wait_for_timeline().locate_verdict(verdict)
            frame_index = max(edit.location.frame_index, verdict.first_frame)
            self.select_interval(interval, min(frame_index, verdict.last_frame))

    def mark_range(self, pair_key: PairKey, first_frame: int, last_frame: int) -> None:
        first_frame, last_frame = sorted((first_frame, last_frame))
        self.marked_range = Interval(
            pair_key,
            first_frame,
            last_frame,
            *self.source.times[[first_frame, last_frame]].tolist(),
        )
        self._selected_pair, self._pinned_frame = pair_key, None
        self._update_selection()

    def select_next_interval(self, backward: bool = False, unannotated_only: bool = False) -> bool:
        current_order = (
            self.selected_interval.sort_key
            if self.selected_interval
            else (self.player.position,)  # sorts before every interval that starts there
        )
        candidates = [
            interval
            for interval in self.timeline.list_reviewable_intervals()
            if (
                interval.sort_key < current_order if backward else interval.sort_key > current_order
            )
            and not (unannotated_only and interval.verdict)
        ]
        if candidates:
            self.select_interval(candidates[-1 if backward else 0])
        return bool(candidates)

    def _update_selection(self) -> None:
        row = self.timeline.rows_by_pair.get(self._selected_pair) if self._selected_pair else None
        pinned = (
            row.find_interval_at(self._pinned_frame)
            if row and self._pinned_frame is not None
            else None
        )
        self.player.loop_range = self._get_loop_range(pinned) if pinned else None
        selected = self.marked_range or pinned or self._find_visible_interval()
        previous = self.selected_interval
        self.selected_interval = selected
        if self.player.display_frame:
            pair = selected.pair_key if selected else self._selected_pair or ()
            verdicts = self._get_verdicts()
            self._viewer.set_frame(
                self.player.display_frame,
                self.timeline_model.snapshot.corrections,
                pair,
                verdicts=verdicts,
            )
        if selected != previous:
            self.selection_changed.emit()

    def _get_verdicts(self) -> dict[tuple[int, ...], Answer]:
        intervals = (
            row.find_interval_at(self.frame_index)
            for row in self.timeline.rows_by_pair.values()
            if row.verdicts
        )
        return {
            interval.pair_key: interval.answer
            for interval in intervals
            if interval and interval.verdict
        }

    def _get_loop_range(self, interval: Interval) -> range:
        first_frame = self.source.find_frame_at(interval.start_s - LOOP_MARGIN_S)
        return range(first_frame, self.source.find_frame_at(interval.end_s + LOOP_MARGIN_S) + 1)

    def _find_visible_interval(self) -> Interval | None:
        """Return the displayed proposal or verdict of the selected, else most probable, pair."""
        raw_scene = self.player.display_frame and self.player.display_frame.scene
        pairs = self.timeline_model.snapshot.corrections.get_pairs(raw_scene) if raw_scene else ()
        ranked = sorted(pairs, key=lambda pair: -pair.laeo) if self.timeline.has_scores else pairs
        ranked_ids = ((pair.track_a, pair.track_b) for pair in ranked)
        for pair_key in (self._selected_pair, *ranked_ids):
            row = self.timeline.rows_by_pair.get(pair_key) if pair_key else None
            interval = row and row.find_interval_at(self.frame_index)
            # In a single image, every pair is selectable.
            if interval and (interval.is_proposed or interval.verdict or len(self.source) == 1):
                return interval
        return None

    def _on_timeline_changed(self) -> None:
        if not (self.player.display_frame and self.player.display_frame.scene):
            self.player.refresh_frame()
        self._update_selection()

    def _on_corrections_changed(self) -> None:
        self.player.corrections = self.timeline_model.snapshot.corrections
        self.player.refresh_frame()
        if self.marked_range and self.marked_range.pair_key not in self.timeline.rows_by_pair:
            self.marked_range = None
        self._update_selection()
