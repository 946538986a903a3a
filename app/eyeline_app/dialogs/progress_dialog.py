"""The dialog that shows a subprocess task's progress, warnings and summary."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QProgressBar, QWidget

from eyeline_app.controllers.session import Session
from eyeline_app.widgets.factories import create_button, create_column, create_label, create_row
from eyeline_app.workers.process_task import ProcessTask, TaskFunction


class ProgressDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        title: str,
        function: TaskFunction,
        on_finished: Callable[[], None],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(620)
        self.status_label = create_label("Starting…", wrap=True)
        self._progress_bar = QProgressBar(textVisible=False)
        self.error_log = QPlainTextEdit(readOnly=True)
        self._close_button = create_button("Cancel", self.reject)
        self.error_log.hide()
        self._progress_bar.setRange(0, 0)
        footer = create_row(None, self._close_button)
        self.setLayout(
            create_column(
                self.status_label, self._progress_bar, self.error_log, footer, margin=18, spacing=12
            )
        )
        self.task: ProcessTask | None = ProcessTask(function)
        self._finished_callback = on_finished
        self.task.progressed.connect(self._on_progress)
        self.task.error_occurred.connect(self._on_error)
        self.task.finished.connect(self._on_finished)
        session.closing.connect(self.reject)
        self.task.start()

    def _on_progress(self, phase: str, permille: int) -> None:
        self.status_label.setText(f"{phase}…")
        self._progress_bar.setRange(0, 1000)
        self._progress_bar.setValue(permille)

    def _on_error(self, message: str) -> None:
        self.error_log.show()
        self.error_log.appendPlainText(message)

    def _on_finished(self, summary: str) -> None:
        self.task = None
        self.status_label.setText(summary or "It did not finish.")
        self._progress_bar.hide()
        self._close_button.setText("Close")
        self._finished_callback()

    def reject(self) -> None:
        if self.task:
            self.task.cancel()
        else:
            super().reject()
