"""Continuous annotation by holding an answer's key during playback."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from eyeline.annotation.timeline import PairKey
from eyeline.storage.history import Edit
from eyeline.structures.annotations import Answer
from eyeline_app.controllers.video_controller import VideoController

KEY_HOLD_ORIGIN = "held key"


class KeyHoldAnnotator(QObject):
    """Frames played with no key held are annotated as not LAEO, unless they have a verdict."""

    changed = Signal()

    def __init__(
        self, video: VideoController, pair_key: PairKey, store_edit: Callable[[Edit], object]
    ) -> None:
        super().__init__()
        self._video, self.pair_key, self._store_edit = video, pair_key, store_edit
        self.held_answer: Answer | None = None
        self.pending_frames: range = range(0)  # played but not yet stored
        self._seek_pending = True
        video.player.changed.connect(self._on_player_changed)
        video.about_to_seek.connect(self._on_seek)

    def close(self) -> None:
        self._video.player.changed.disconnect(self._on_player_changed)
        self._video.about_to_seek.disconnect(self._on_seek)
        self._commit_pending()

    def set_held_answer(self, answer: Answer | None) -> None:
        if answer != self.held_answer:
            frame_index = self._video.frame_index
            if answer:  # the displayed frame gets the new answer
                self.pending_frames = range(
                    self.pending_frames.start, min(self.pending_frames.stop, frame_index)
                )
            self._commit_pending()
            self.held_answer = answer
            self.pending_frames = range(frame_index + (not answer), frame_index + 1)
            self.changed.emit()

    def _on_seek(self) -> None:
        self._commit_pending()
        self._seek_pending = True

    def _on_player_changed(self) -> None:
        player, frame_index = self._video.player, self._video.frame_index
        if self._seek_pending or frame_index + 1 < self.pending_frames.stop:
            self._commit_pending()
            # A frame decoded before the seek may still arrive.
            self._seek_pending = abs(frame_index - player.position) > 2
            self.pending_frames = range(frame_index, frame_index)
        if not self._seek_pending and (player.playing or self.pending_frames):
            self.pending_frames = range(self.pending_frames.start, frame_index + 1)
        if not player.playing:
            self._commit_pending()
            self._seek_pending = not self.held_answer
        self.changed.emit()

    def _commit_pending(self) -> None:
        frames = self.pending_frames
        self.pending_frames = range(self.pending_frames.stop, self.pending_frames.stop)
        if frames:
            editor = self._video.create_editor()
            build_edit = editor.overwrite_range if self.held_answer else editor.fill_gaps
            edit = build_edit(
                self.pair_key, frames[0], frames[-1], self.held_answer or Answer.NO, KEY_HOLD_ORIGIN
            )
            self._store_edit(editor.merge_with_previous(self.pair_key, edit))
