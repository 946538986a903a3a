"""Runs one job in a worker process, where it can import torch and be canceled."""

import threading
import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from eyeline.errors import EyelineError
from eyeline.utils.process import RequestInterruptedError, WorkerProcess, send_item
from eyeline.utils.progress import ProgressReporter

type TaskFunction = Callable[[ProgressReporter], str]  # picklable; returns a summary
PROGRESS_INTERVAL_S = 0.1


class _ParentReporter:
    """The reporter in the worker process. It forwards rate-limited progress and all warnings."""

    _next_report_time = 0.0

    def update(self, phase: str, completed: int, total: int) -> None:
        if time.monotonic() > self._next_report_time:
            self._next_report_time = time.monotonic() + PROGRESS_INTERVAL_S
            send_item((phase, 1000 * completed // max(total, completed, 1)))

    def warn(self, error: EyelineError) -> None:
        send_item(error)


class ProcessTask(QObject):
    error_occurred = Signal(str)
    progressed = Signal(str, int)  # the phase, and its completed permille
    finished = Signal(str)  # the summary; empty after a failure or cancellation
    _process_ended = Signal(str)

    def __init__(self, function: TaskFunction) -> None:
        super().__init__()
        self._function = function
        self._thread = threading.Thread(target=self._wait_for_worker, name="task", daemon=True)
        self.is_canceled = False
        # Relayed, so that slots without a QObject also run on the UI thread.
        self._process_ended.connect(self.finished)

    def start(self) -> None:
        self._worker = WorkerProcess("background task")
        self._worker.submit(partial(self._function, _ParentReporter()))
        self._worker.shutdown()
        self._thread.start()

    def cancel(self) -> None:
        self.is_canceled = True
        self._worker.kill()
        self._thread.join()

    def _wait_for_worker(self) -> None:
        summary = ""
        try:
            summary = self._worker.wait_for_result(self._emit_item)
        except EyelineError as error:
            self.error_occurred.emit(str(error))
        except RequestInterruptedError:
            pass
        self._worker.join()
        self._process_ended.emit(summary)

    def _emit_item(self, item: EyelineError | tuple[str, int]) -> None:
        if isinstance(item, EyelineError):
            self.error_occurred.emit(str(item))
        else:
            self.progressed.emit(*item)
