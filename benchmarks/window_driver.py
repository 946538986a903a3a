"""Runs the main window with temporary settings, and measures event loop stalls."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from eyeline.models.specs import ModelPaths
from eyeline_app.cli.window import create_window
from eyeline_app.window.main_window import MainWindow


def wait_until(condition: Callable[[], object]) -> float:
    """Process events until `condition()` is true, and return the elapsed milliseconds."""
    start_time = time.perf_counter()
    while not condition():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    return (time.perf_counter() - start_time) * 1000


def run_event_loop(seconds: float) -> None:
    deadline = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > deadline)


def print_latencies(name: str, latencies_ms: Sequence[float]) -> None:
    median, p95, maximum = np.percentile(latencies_ms or [0], [50, 95, 100])
    print(f"{name:28} {median:5.0f} ms median, {p95:5.0f} p95, {maximum:5.0f} max")


class StallMonitor:
    def __init__(self) -> None:
        self._tick_times: list[float] = []
        self._timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(lambda: self._tick_times.append(time.perf_counter()))
        self._timer.start()

    def print_longest_stall(self, phase: str) -> None:
        print(
            f"longest stall, {phase:13} {1000 * np.diff(self._tick_times).max(initial=0):5.0f} ms"
        )
        self._tick_times.clear()


@contextmanager
def launch_window() -> Iterator[tuple[MainWindow, Path, StallMonitor]]:
    """Yield the window, a temporary directory and a stall monitor."""
    application = QApplication([])
    with tempfile.TemporaryDirectory() as temp_directory:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, temp_directory)
        window = create_window(application, ModelPaths(), "auto")
        QApplication.processEvents()
        try:
            yield window, Path(temp_directory), StallMonitor()
        finally:
            window.close()
