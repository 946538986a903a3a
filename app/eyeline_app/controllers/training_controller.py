"""Starts and monitors the project's latest fine-tuning run."""

import shutil
import time
from collections import deque
from enum import Enum, auto
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.evaluation.report import TrainingReport
from eyeline.storage.project import Project
from eyeline.storage.project_models import get_training_directory
from eyeline.training.config import TrainingConfig
from eyeline.training.event_log import TRAINING_PHASE, TrainingEvent
from eyeline.training.run_directory import RunDirectory
from eyeline.training.training_process import start_training_process
from eyeline.utils.process import WorkerProcess
from eyeline_app.utils.task_queue import TaskQueue
from eyeline_app.widgets.formatting import format_duration

POLL_INTERVAL_MS = 300


class TrainingPhase(Enum):
    IDLE = auto()
    RUNNING = auto()
    INTERRUPTED = auto()
    FINISHED = auto()


class TrainingController(QObject):
    phase_changed = Signal()
    progressed = Signal()

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device, self.task_queue = device, TaskQueue("training")
        self._project: Project | None = None
        self._process: WorkerProcess | None = None
        self._timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._timer.timeout.connect(self._poll_events)
        self._set_run(None)

    def _set_run(self, run: RunDirectory | None, running: bool = False) -> None:
        self.run, self._log_offset, self.total_steps = run, 0, 0
        self.latest_event, self.messages = TrainingEvent("Starting"), list[str]()
        self.losses: dict[int, dict[str, float]] = {}  # by step; a resumed run repeats steps
        self._recent_events = deque[tuple[float, TrainingEvent]](maxlen=100)
        self._update_phase(running)
        self._timer.start()

    def _update_phase(self, running: bool) -> None:
        run = self.run
        self.report = TrainingReport.load(run.report_path) if run and run.is_finished else None
        if running:
            self.phase = TrainingPhase.RUNNING
        elif self.report:
            self.phase = TrainingPhase.FINISHED
        elif run and run.is_resumable:
            self.phase = TrainingPhase.INTERRUPTED
        else:
            self.phase = TrainingPhase.IDLE
        self.phase_changed.emit()

    def set_project(self, project: Project | None) -> None:
        """Load the latest run of `project`. An active run is killed and remains resumable."""
        self._kill_process()
        self._project = project
        usable_runs = [run for run in self._list_runs() if run.is_finished or run.is_resumable]
        self._set_run(usable_runs[-1] if usable_runs else None)

    def _list_runs(self) -> list[RunDirectory]:
        directories = get_training_directory(self._project).glob("run-*") if self._project else ()
        runs_by_index = {
            int(directory.name[4:]): RunDirectory(directory)
            for directory in directories
            if directory.name[4:].isdecimal()
        }
        return [runs_by_index[index] for index in sorted(runs_by_index)]

    def start(self, settings: TrainingConfig, active_model: Path) -> None:
        project, previous_runs = self._project, self._list_runs()
        assert project
        run = RunDirectory(
            get_training_directory(project)
            / f"run-{int(previous_runs[-1].directory.name[4:]) + 1 if previous_runs else 1}"
        )

        def initialize_run() -> str:
            try:
                with run.acquire_lock():
                    run.initialize_run(settings, project, active_model)
            except EyelineError as error:
                return str(error)
            return ""

        def on_initialized(error_message: str) -> None:
            if self.run is run and not error_message:
                self.resume()
                return
            # Initialization failed, or the run was canceled during it.
            shutil.rmtree(run.directory, ignore_errors=True)
            if self.run and self.run.directory == run.directory:
                self.messages += [error_message] * bool(error_message)
                self._update_phase(False)

        self._set_run(run, running=True)
        self.task_queue.submit(initialize_run, on_initialized, on_initialized)

    def resume(self) -> None:
        assert self.run
        self._process = start_training_process(self.run, self._device)
        self.latest_event = TrainingEvent("Starting")
        self.messages = []
        self._update_phase(True)
        self._timer.start()

    def stop_early(self) -> None:
        """End training after the current step. The model is still saved and evaluated."""
        assert self.run
        with wrap_os_errors(self.run.stop_flag_path):
            self.run.stop_flag_path.touch()

    def cancel(self) -> None:
        """Kill the run and delete its directory."""
        run, initialized = self.run, self.phase != TrainingPhase.RUNNING or self._process
        self._kill_process()
        if run and initialized and not run.is_finished:
            with run.acquire_lock():  # another process may be using the run
                run.remove_temporary_files()
            shutil.rmtree(run.directory, ignore_errors=True)
        self.set_project(self._project)

    def _kill_process(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _estimate_remaining_s(self) -> float | None:
        """Estimate the remaining time of the current phase."""
        latest = self.latest_event
        for timestamp, event in self._recent_events:
            if event.phase == latest.phase and 0 < event.completed < latest.completed:
                return (
                    (latest.total - latest.completed)
                    * (self._recent_events[-1][0] - timestamp)
                    / (latest.completed - event.completed)
                )
        return None

    def format_progress(self) -> str:
        """Return the progress text, which is empty unless a run is active."""
        event, remaining_s = self.latest_event, self._estimate_remaining_s()
        percent_text = f" {100 * event.completed // event.total}%" if event.total else "…"
        remaining_text = (
            "" if remaining_s is None else f", about {format_duration(remaining_s)} left"
        )
        return f"{event.phase}{percent_text}{remaining_text}" * (
            self.phase == TrainingPhase.RUNNING
        )

    def _poll_events(self) -> None:
        exit_code = self._process.exit_code if self._process else None
        events, self._log_offset = self.run.read_events(self._log_offset) if self.run else ([], 0)
        for event in events:
            if event.message:
                self.messages.append(event.message)
            else:
                self.latest_event = event
            if event.phase == TRAINING_PHASE and event.losses:
                self.losses[event.completed], self.total_steps = event.losses, event.total
        if events:
            self._recent_events.append((time.monotonic(), self.latest_event))
            self.progressed.emit()
        elif exit_code is not None:
            self._kill_process()
            self.messages += ["The training process ended unexpectedly."] * bool(exit_code)
            self._update_phase(False)
        elif not self._process:
            self._timer.stop()

    def close(self) -> None:
        self.set_project(None)
        self.task_queue.close()
