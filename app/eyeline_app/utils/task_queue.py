"""Runs tasks sequentially on a background thread and delivers their results to the UI thread."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from eyeline.errors import EyelineError, convert_error


def format_error(error: Any) -> str:
    return str(convert_error(error, "background task"))


class TaskQueue(QObject):
    failed = Signal(object)  # EyelineError
    _task_finished = Signal(object, object, object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._executor = ThreadPoolExecutor(1, name)
        self._closed = False
        self._task_finished.connect(self._on_task_finished, Qt.ConnectionType.QueuedConnection)

    def submit(
        self,
        task: Callable[[], Any],
        on_result: Callable[[Any], Any] = lambda _: None,
        on_error: Callable[[str], Any] = lambda _: None,
    ) -> Future[Any]:
        """Queue `task`. Its exception is always reported; `on_error` only resets caller state."""
        future = self._executor.submit(task)
        future.add_done_callback(partial(self._emit_result, on_result, on_error))
        return future

    def _emit_result(self, on_result: Any, on_error: Any, future: Future[Any]) -> None:
        if not self._closed:
            self._task_finished.emit(on_result, on_error, future)
        elif not future.cancelled() and (error := future.exception()):
            logging.getLogger(__name__).error(format_error(error))  # the window is already closed

    def _on_task_finished(self, on_result: Any, on_error: Any, future: Future[Any]) -> None:
        if not (self._closed or future.cancelled()):
            try:
                if error := future.exception():
                    on_error(format_error(error))
                on_result(future.result())  # other exception types propagate to sys.excepthook
            except EyelineError as error:
                self.failed.emit(error)

    def close(self) -> None:
        """Wait for all submitted tasks and discard their results."""
        self._closed = True
        self._executor.shutdown()
