"""The protocol through which every long-running job reports progress and skipped inputs."""

from dataclasses import dataclass, field
from typing import Protocol

from eyeline.errors import EyelineError


class ProgressReporter(Protocol):
    def update(self, phase: str, completed: int, total: int) -> None:
        """Report that `completed` of `total` units of `phase` are done."""

    def warn(self, error: EyelineError) -> None:
        """Report an input that was skipped. The job continues."""


@dataclass
class WarningCollector:
    """A reporter that discards progress and keeps the warnings."""

    warnings: list[EyelineError] = field(default_factory=list)

    def update(self, phase: str, completed: int, total: int) -> None:
        pass

    def warn(self, error: EyelineError) -> None:
        self.warnings.append(error)


@dataclass(frozen=True)
class SubtaskReporter:
    """Reports a subtask's progress as units `offset` onwards of the `total` units of `phase`."""

    parent: ProgressReporter
    phase: str
    offset: int
    total: int

    def update(self, phase: str, completed: int, total: int) -> None:
        self.parent.update(self.phase, self.offset + completed, self.total)

    def warn(self, error: EyelineError) -> None:
        self.parent.warn(error)
