"""The events of `log.jsonl`, and the progress reporter that produces them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from eyeline.errors import EyelineError
from eyeline.utils.json_records import map_stored_keys

TRAINING_PHASE = "Training"
REPORT_INTERVAL_S = 0.25  # minimum time between two progress events of one phase


@dataclass(frozen=True)
class TrainingEvent:
    """One line of `log.jsonl`: a message, or else the progress of a phase."""

    STORED_KEYS = map_stored_keys(
        "total", "losses", "message", phase="stage", completed="done", is_error="problem"
    )

    phase: str = ""
    completed: int = 0
    total: int = 0
    losses: dict[str, float] = field(default_factory=dict)  # unweighted, by loss name
    message: str = ""
    is_error: bool = False


class EventReporter:
    """A `ProgressReporter` that passes progress and messages to `listeners` as events."""

    def __init__(self, *listeners: Callable[[TrainingEvent], None]) -> None:
        self.listeners = list(listeners)
        self._phase, self._next_report_time = "", 0.0

    def update(self, phase: str, completed: int, total: int) -> None:
        if phase != self._phase or time.monotonic() >= self._next_report_time:
            self._phase, self._next_report_time = phase, time.monotonic() + REPORT_INTERVAL_S
            self.emit_event(TrainingEvent(phase, completed, total))

    def warn(self, error: EyelineError) -> None:
        self.emit_event(TrainingEvent(message=str(error), is_error=True))

    def log_message(self, message: str) -> None:
        self.emit_event(TrainingEvent(message=message))

    def emit_event(self, event: TrainingEvent) -> None:
        for listener in self.listeners:
            listener(event)
