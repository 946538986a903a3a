"""Decodes one source on a background thread and paces its playback."""

import threading
import time

from PySide6.QtCore import QObject, Signal

from eyeline.annotation.corrections import SceneCorrections
from eyeline.errors import EyelineError
from eyeline.media.source import Frame, MediaSource
from eyeline_app.state.display_frame import DisplayFrame

MAX_DECODE_AHEAD_FRAMES = 30  # up to this distance, decoding is faster than seeking
MAX_LAG_S = 0.25  # a larger lag resets the playback clock


class VideoPlayer(QObject):
    """A new seek replaces a pending one, and a new frame replaces an undisplayed one."""

    changed = Signal()
    failed = Signal(object)  # EyelineError
    _frame_ready = Signal()

    def __init__(self, source: MediaSource, corrections: SceneCorrections) -> None:
        super().__init__()
        self.source, self.corrections = source, corrections
        self.speed = 1.0
        self.display_frame: DisplayFrame | None = None
        self.position = 0  # the index of the frame last requested or played
        self.playing = False
        self.loop_range: range | None = None
        self._condition = threading.Condition()
        self._seek_requested, self._closing = True, False
        self._latest_frame: DisplayFrame | None = None
        self._frames, self._next_decode_index = source.read_frames(), 0
        self._frame_ready.connect(self._on_frame_ready)
        self._thread = threading.Thread(target=self._run_playback_loop, name="player", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def seek(self, frame_index: int) -> None:
        with self._condition:
            self.position = min(max(frame_index, 0), len(self.source) - 1)
            self._seek_requested = True
            self._condition.notify()

    def set_playing(self, playing: bool) -> None:
        with self._condition:
            self.playing = playing and len(self.source) > 1
            at_end = self.playing and self.position == len(self.source) - 1
            self.seek(0 if at_end and not self.loop_range else self.position)
        self.changed.emit()

    def set_speed(self, speed: float) -> None:
        with self._condition:
            self.speed = speed
            self.seek(self.position)  # resets the playback clock
        self.changed.emit()

    def refresh_frame(self) -> None:
        """Reload the displayed frame's predictions while paused."""
        if not self.playing:
            self.seek(self.position)

    def close(self) -> None:
        with self._condition:
            self._closing = self._seek_requested = True
            self._condition.notify()
        self._thread.join()
        self._frames = iter(())  # closes the decoder and its file

    def _on_frame_ready(self) -> None:
        if not self._closing:
            self.display_frame = self._latest_frame
            self.changed.emit()

    def _run_playback_loop(self) -> None:
        clock_origin = 0.0  # the clock value at video time 0
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._seek_requested or self.playing)
                if self._closing:
                    return
                did_seek, self._seek_requested = self._seek_requested, False
                target_index = (
                    self.position
                    if did_seek
                    else self._get_next_frame_index(self._read_clock() - clock_origin)
                )
            try:
                display_frame = self._build_display_frame(target_index)
            except EyelineError as error:
                self.failed.emit(error)
                display_frame = None
            with self._condition:
                if display_frame is None:
                    self.playing = False
                else:
                    delay_s = (
                        clock_origin + display_frame.frame.time - self._read_clock()
                    ) / self.speed
                    if did_seek or target_index < self.position or delay_s < -MAX_LAG_S:
                        clock_origin = self._read_clock() - display_frame.frame.time
                    elif self._condition.wait_for(lambda: self._seek_requested, delay_s):
                        continue
                    self._latest_frame = display_frame
                    if not self._seek_requested:
                        self.position = display_frame.frame.index
                        self.playing &= (
                            bool(self.loop_range) or self.position < len(self.source) - 1
                        )
            self._frame_ready.emit()

    def _read_clock(self) -> float:
        return time.monotonic() * self.speed

    def _get_next_frame_index(self, time_s: float) -> int:
        """Return the next frame to display, skipping frames earlier than `time_s`."""
        frames = self.loop_range or range(len(self.source))
        if self.position >= frames[-1]:
            return frames[0]
        return min(max(self.position + 1, self.source.find_frame_at(time_s)), frames[-1])

    def _build_display_frame(self, frame_index: int) -> DisplayFrame | None:
        display_frame = self._latest_frame
        if display_frame is None or display_frame.frame.index != frame_index:
            frame = self._decode_frame(frame_index)
            if frame is None:
                return None
            display_frame = DisplayFrame.from_frame(frame)
        return display_frame.attach_predictions(self.corrections)

    def _decode_frame(self, frame_index: int) -> Frame | None:
        if not 0 <= frame_index - self._next_decode_index <= MAX_DECODE_AHEAD_FRAMES:
            self._frames = self.source.read_frames(frame_index)
        frame = next((frame for frame in self._frames if frame.index >= frame_index), None)
        self._next_decode_index = frame.index + 1 if frame else len(self.source)
        return frame
