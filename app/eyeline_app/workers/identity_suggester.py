"""Computes identity suggestions for one source on a background thread."""

import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.identity_suggestions import (
    AppearanceSampler,
    IdentitySuggestion,
    SegmentSamples,
    suggest_identities,
)
from eyeline.media.source import MediaSource
from eyeline.storage.predictions import PredictionStore
from eyeline_app.utils.task_queue import TaskQueue

REFRESH_DELAY_MS = 300  # coalesces requests, which are frequent during analysis
PARTIAL_RESULT_INTERVAL_S = 5.0


class IdentitySuggester(QObject):
    """Runs one pass at a time. A long pass also publishes partial results."""

    changed = Signal()
    failed = Signal(object)  # EyelineError
    _partial_result_ready = Signal(object)

    def __init__(self, source: MediaSource, predictions: PredictionStore) -> None:
        super().__init__()
        self.suggestions: list[IdentitySuggestion] = []
        self._predictions, self._sampler = predictions, AppearanceSampler(source)
        self._is_running = self._is_stale = False
        self._task_queue = TaskQueue("identities")
        self._task_queue.failed.connect(self.failed)
        self._timer = QTimer(self, singleShot=True, interval=REFRESH_DELAY_MS)
        self._timer.timeout.connect(self._start_pass)
        self._partial_result_ready.connect(
            self._publish_suggestions, Qt.ConnectionType.QueuedConnection
        )

    @property
    def is_busy(self) -> bool:
        return self._is_running or self._is_stale

    def request_refresh(self) -> None:
        if not self._sampler.cancel_event.is_set():
            if not self.is_busy:
                self._timer.start()
            self._is_stale = True

    def close(self) -> None:
        """Cancel the current pass. Blocks for at most the decoding of one sample."""
        self._timer.stop()
        self._sampler.cancel_event.set()
        self._task_queue.close()

    def _start_pass(self) -> None:
        self._is_running, self._is_stale = True, False
        self._task_queue.submit(self._run_pass, self._finish_pass, lambda _: self._finish_pass([]))

    def _run_pass(self) -> list[IdentitySuggestion]:
        identities, publish_time = IdentityMap(self._predictions), time.monotonic()
        samples: SegmentSamples = {}
        for batch in self._sampler.sample_segments(identities):
            samples |= batch
            if time.monotonic() - publish_time > PARTIAL_RESULT_INTERVAL_S:
                self._partial_result_ready.emit(suggest_identities(identities, samples))
                publish_time = time.monotonic()
        return (
            [] if self._sampler.cancel_event.is_set() else suggest_identities(identities, samples)
        )

    def _finish_pass(self, suggestions: list[IdentitySuggestion]) -> None:
        self._is_running = False
        if self._is_stale:
            self._timer.start()
        self._publish_suggestions(suggestions)

    def _publish_suggestions(self, suggestions: list[IdentitySuggestion]) -> None:
        self.suggestions = suggestions
        self.changed.emit()
