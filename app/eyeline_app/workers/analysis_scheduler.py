"""Schedules a project's analysis: upcoming queue items, the open video, then the rest."""

import threading
import time
from collections.abc import Iterator

from PySide6.QtCore import QObject, Signal

from eyeline.errors import EyelineError, Notice
from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.jobs.project_analysis import AnalysisUpdate
from eyeline.storage.keyframes import get_label_keyframe
from eyeline.storage.project import Project
from eyeline.utils.process import RequestInterruptedError
from eyeline_app.workers.video_player import VideoPlayer

PLAYBACK_LEAD_S = 0.6  # during playback, analysis starts this far ahead of the playhead
MAX_LAG_S = 0.5  # a playhead further ahead than this restarts the analysis there
LOOKAHEAD_S = 4  # the range analyzed ahead of the playhead in a source with keyframes
POLL_INTERVAL_S = 0.1


class AnalysisScheduler(QObject):
    ready = Signal(str)  # the device name
    progressed = Signal(object)  # AnalysisUpdate
    unit_completed = Signal()  # a keyframe or a source is complete
    failed = Signal(object)  # EyelineError
    source_failed = Signal(int, object)  # source id, EyelineError

    def __init__(self, project: Project, process: AnalyzerProcess) -> None:
        super().__init__()
        self._project, self._process = project, process
        self._pending_analysis = PendingAnalysis(project, process, self.source_failed.emit)
        self.paused = bool(project.get_state("paused"))  # the queue's next items are still analysed
        self.fps = 0.0  # the analysis rate
        self._player: VideoPlayer | None = None
        self._priority_label_ids: list[int] = []
        self._finalized_key: tuple[int, int] | None = None
        self._reschedule_event, self._idle = threading.Event(), False
        self._thread = threading.Thread(
            target=self._run_scheduler_loop, name="analysis", daemon=True
        )

    def start(self) -> None:
        self._process.interrupt_event.clear()
        self._thread.start()

    def close(self) -> None:
        self._process.interrupt_event.set()
        self._reschedule_event.set()
        self._thread.join()

    def reschedule(self) -> None:
        """Search all sources again for frames to analyze."""
        self._idle = False
        self._reschedule_event.set()

    def set_player(self, player: VideoPlayer | None) -> None:
        self._player, self._finalized_key = player, None
        if player:
            self._pending_analysis.failed_source_ids.discard(
                player.corrections.predictions.source_id
            )
        self.reschedule()

    def prioritize_labels(self, label_ids: list[int]) -> None:
        """Analyze the keyframes of `label_ids` first, in the given order."""
        self._priority_label_ids = label_ids
        self._reschedule_event.set()

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self.reschedule()
        self._project.set_state(paused=paused)

    def _run_scheduler_loop(self) -> None:
        try:
            self.ready.emit(self._process.wait_until_ready()[1])
            while not self._process.interrupt_event.is_set():
                self._reschedule_event.clear()
                if not (
                    self._analyze_priority_keyframe()
                    or (
                        not self.paused
                        and (self._analyze_open_source() or self._analyze_remaining())
                    )
                ):
                    self._reschedule_event.wait(POLL_INTERVAL_S)
        except RequestInterruptedError:
            pass
        except EyelineError as error:
            self.failed.emit(error)

    def _analyze_priority_keyframe(self) -> bool:
        for label_id in self._priority_label_ids:
            keyframe = get_label_keyframe(self._project, label_id)
            if keyframe.frame_index is None and keyframe.source_id not in (
                None,
                *self._pending_analysis.failed_source_ids,
            ):
                for update in self._pending_analysis.catch_source_errors(
                    keyframe.source_id, self._pending_analysis.analyze_keyframe(keyframe)
                ):
                    self.progressed.emit(update)
                self.unit_completed.emit()
                return True
        return False

    def _analyze_open_source(self) -> bool:
        """Analyze from the playhead, and return whether any frame was missing."""
        if not (player := self._player):
            return False
        start_time = time.monotonic()
        frame_count = 0
        source_id = player.corrections.predictions.source_id
        for update in self._pending_analysis.catch_source_errors(
            source_id, self._analyze_from_playhead(player)
        ):
            frame_count += len(update.frames)
            self.fps = frame_count / (time.monotonic() - start_time)
            self.progressed.emit(update)
            if self._reschedule_event.is_set() or self._is_behind_playhead(
                player, update.frames.stop
            ):
                return True
        return frame_count > 0

    def _analyze_from_playhead(self, player: VideoPlayer) -> Iterator[AnalysisUpdate]:
        predictions, source = player.corrections.predictions, player.source
        analysis = self._pending_analysis.get_source_analysis(predictions.source_id)
        playhead_s = source.times[player.position]
        target_frame = source.find_frame_at(
            playhead_s + PLAYBACK_LEAD_S * player.playing * player.speed
        )
        start = analysis.find_missing_frame(target_frame)
        stop = source.find_frame_at(playhead_s + LOOKAHEAD_S) + 1
        if analysis.has_labels:
            if start is not None and target_frame <= start < (target_frame + stop) / 2:
                yield from analysis.analyze_from(start, stop)
        elif start is not None:
            yield from analysis.analyze_from(start)
        elif self._finalized_key != (key := (predictions.source_id, predictions.get_generation())):
            self._finalized_key = key
            analysis.finish()
            self.unit_completed.emit()
            if source.warning:
                self.source_failed.emit(predictions.source_id, Notice(source.path, source.warning))

    def _is_behind_playhead(self, player: VideoPlayer, analyzed_until: int) -> bool:
        playhead, source_id = player.position, player.corrections.predictions.source_id
        lag_s = (playhead - analyzed_until) * player.source.frame_duration_s
        within_tolerance = (
            -2 * PLAYBACK_LEAD_S * player.playing * player.speed <= lag_s <= MAX_LAG_S
        )
        return (
            not self._pending_analysis.get_source_analysis(source_id).analyzed_mask[playhead]
            and not within_tolerance
        )

    def _analyze_remaining(self) -> bool:
        if self._idle:
            return False
        for update in self._pending_analysis.analyze_all():
            self.progressed.emit(update)
            if self._reschedule_event.is_set() or self._analyze_open_source():
                return True
        self._idle = not self._reschedule_event.is_set()
        self.unit_completed.emit()
        return False
