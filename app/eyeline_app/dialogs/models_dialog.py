"""The dialog that lists installed models, downloads others and selects the active ones."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QProgressBar,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from eyeline.models import registry
from eyeline.models.specs import ModelTask
from eyeline.storage.project_models import get_model_copy_path
from eyeline.utils.progress import ProgressReporter
from eyeline_app.controllers.session import Session
from eyeline_app.widgets.factories import create_button, create_column, create_label, create_row
from eyeline_app.workers.process_task import ProcessTask

HINT = (
    "Use a file… takes a Gaze360, VATnet or Gaze-LLE checkpoint, an SMPL, SMPL-X or FLAME model, or"
    " one that Eyeline trained. A project keeps its choice. Another gaze model or head has all"
    " footage analysed again; your edits stay."
)


def _download_model(name: str, reporter: ProgressReporter) -> str:
    return f"{name} is in {registry.download_model(name, reporter)}"


class ModelsDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session, self._entries = session, list[registry.ModelEntry]()
        self._download_task: ProcessTask | None = None
        self.setWindowTitle("Models")
        self.model_list = QTreeWidget()
        self.model_list.setRootIsDecorated(False)
        self.model_list.setHeaderLabels(registry.TABLE_HEADERS)
        self.model_list.currentItemChanged.connect(self._update_controls)
        self.status_label = create_label(wrap=True)
        self.progress_bar = QProgressBar(maximum=1000, textVisible=False)
        self.download_button = create_button("Download", self._start_download)
        self.cancel_button = create_button("Cancel", self._cancel_download)
        self.use_button = create_button("Use", self._activate_selected)
        self._file_button = create_button("Use a file…", self._activate_file)
        buttons = create_row(
            self._file_button,
            (self.status_label, 1),
            self.progress_bar,
            self.cancel_button,
            self.download_button,
            self.use_button,
        )
        hint = create_label(
            f"{HINT} This list shows the files in {registry.get_models_directory()}", "muted", True
        )
        self.setLayout(create_column((self.model_list, 1), hint, buttons, margin=14, spacing=10))
        self.resize(940, 400)
        session.changed.connect(self.refresh_list)
        session.closing.connect(self._cancel_download)

    def showEvent(self, _: object) -> None:
        self.refresh_list()

    def refresh_list(self) -> None:
        project = self._session.project
        model_paths = self._session.model_selection.model_paths.exclude_embedded()

        def load_entries() -> tuple[list[registry.ModelEntry], list[bool]]:
            def is_active(entry: registry.ModelEntry) -> bool:
                active_path, path = model_paths.get_path(entry.task), entry.path
                copy_path = (
                    project
                    and path
                    and entry.is_installed
                    and get_model_copy_path(project, path, entry.task)
                )
                return active_path == path or (bool(active_path) and active_path == copy_path)

            entries = registry.list_models()
            listed_tasks = {entry.task for entry in entries if is_active(entry)}
            entries += [
                registry.describe_model_file(model_path)
                for task, model_path in zip(ModelTask, model_paths, strict=True)
                if model_path and task not in listed_tasks
            ]
            entries.sort(key=lambda entry: list(ModelTask).index(entry.task))
            return entries, list(map(is_active, entries))

        if self.isVisible():
            self._session.task_queue.submit(load_entries, self._on_entries_loaded)

    def _on_entries_loaded(self, result: tuple[list[registry.ModelEntry], list[bool]]) -> None:
        selected_row = self.model_list.currentIndex().row()
        self.model_list.clear()
        self._entries, self._active_flags = result
        for entry, active in zip(*result, strict=True):
            QTreeWidgetItem(self.model_list, entry.to_row(active))
        for column_index in range(self.model_list.columnCount()):
            self.model_list.resizeColumnToContents(column_index)
        self.model_list.setCurrentIndex(self.model_list.model().index(max(selected_row, 0), 0))

    @property
    def _selected_entry(self) -> registry.ModelEntry | None:
        row_index = self.model_list.currentIndex().row()
        return self._entries[row_index] if 0 <= row_index < len(self._entries) else None

    def _update_controls(self) -> None:
        entry = self._selected_entry
        can_switch = bool(self._session.project) and not self._session.model_selection.change_task
        self.download_button.setEnabled(
            bool(entry and not entry.is_installed and not self._download_task)
        )
        active = entry and self._active_flags[self._entries.index(entry)]
        self.use_button.setEnabled(bool(can_switch and entry and entry.is_installed and not active))
        self._file_button.setEnabled(can_switch)
        for widget in (self.progress_bar, self.cancel_button):
            widget.setVisible(bool(self._download_task))

    def _activate_selected(self) -> None:
        if entry := self._selected_entry:
            self._session.model_selection.activate_model(
                entry.path or registry.get_embedded_path(entry.task), entry.task
            )

    def _activate_file(self) -> None:
        if file_name := QFileDialog.getOpenFileName(self, "Use a model")[0]:
            self._session.model_selection.activate_model(Path(file_name))

    def _start_download(self) -> None:
        assert self._selected_entry
        self._download_task = task = ProcessTask(
            partial(_download_model, self._selected_entry.name)
        )
        task.progressed.connect(self._on_progress)
        task.error_occurred.connect(self.status_label.setText)
        task.finished.connect(self._on_download_finished)
        self._on_progress("Connecting", 0)
        task.start()
        self._update_controls()

    def _on_progress(self, file_name: str, permille: int) -> None:
        self.status_label.setText(f"{file_name}…")
        self.progress_bar.setValue(permille)

    def _cancel_download(self) -> None:
        if self._download_task:
            self._download_task.cancel()

    def _on_download_finished(self, summary: str) -> None:
        task, self._download_task = self._download_task, None
        if summary or (task and task.is_canceled):
            self.status_label.setText(summary or "Cancelled. Nothing is left half done.")
        self._update_controls()
        self.refresh_list()
