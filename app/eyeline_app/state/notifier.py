"""The channel for error and status messages to the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject, Signal

from eyeline.errors import EyelineError
from eyeline.storage.database import ProjectReplacedError


class Notifier(QObject):
    """All methods may be called on any thread."""

    error_occurred = Signal(str)
    status_changed = Signal(str)
    project_replaced = Signal()

    def show_status(self, message: str) -> None:
        self.status_changed.emit(message)

    def show_error(self, error: EyelineError | str) -> None:
        self.error_occurred.emit(str(error))
        if isinstance(error, ProjectReplacedError):
            self.project_replaced.emit()

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Show and suppress an EyelineError raised in the block."""
        try:
            yield
        except EyelineError as error:
            self.show_error(error)
