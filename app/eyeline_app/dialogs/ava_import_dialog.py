"""The dialog that selects AVA-LAEO's label, box and video paths and imports them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from eyeline.errors import EyelineError
from eyeline.formats.ava_media import AvaVideoType
from eyeline.jobs.importing import ImportJob, ImportOptions
from eyeline.storage.project import PROJECT_SUFFIX, ensure_project_suffix
from eyeline.utils.progress import WarningCollector
from eyeline_app.controllers.session import Session
from eyeline_app.state import project_locations
from eyeline_app.state.exchange_messages import format_import_results
from eyeline_app.widgets.factories import (
    create_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
)

FIELDS = {
    "labels": ("Pair labels", "ava_laeo_val.csv"),
    "boxes": ("AVA's boxes", "ava_val_v2.2.csv"),
    "heads": ("Head boxes", "optional: MGTR's ava_testScence.json"),
    "videos": ("Video folder", "full videos, 15-minute cuts, 3-second clips or frame dumps"),
    "project": ("Project", "by default, beside the labels"),
}
VIDEO_TYPE_OPTIONS = {
    "Tell by their length": AvaVideoType.AUTO,
    "Full films": AvaVideoType.FULL,
    "15-minute cuts": AvaVideoType.CUT,
}


class AvaImportDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, format_name: str) -> None:
        super().__init__(parent)
        self._format_name = format_name
        self._session, self._busy = session, False
        self.setWindowTitle("Import AVA-LAEO")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(640)
        self.fields = {name: QLineEdit(placeholderText=hint) for name, (_, hint) in FIELDS.items()}
        self._video_type_combo = create_combo_box(
            {text: video_type.value for text, video_type in VIDEO_TYPE_OPTIONS.items()}
        )
        form = QFormLayout()
        for name, field in self.fields.items():
            form.addRow(
                FIELDS[name][0],
                create_row((field, 1), create_button("Browse…", partial(self._browse_path, name))),
            )
        form.insertRow(4, "Videos are", self._video_type_combo)
        if session.project and not project_locations.is_demo_project(session.project.path):
            self.fields["project"].setText(str(session.project.path))
        self.error_log = QPlainTextEdit(readOnly=True)
        self.error_log.hide()
        self._status_label = create_label(
            "Anything that you leave out can be added later in the same way.", "muted", True
        )
        self.import_button = create_button("Import", self._start_import, "primary")
        self._close_button = create_button("Cancel", self.reject)
        self.import_button.setDefault(True)
        footer = create_row((self._status_label, 1), self._close_button, self.import_button)
        self.setLayout(create_column(form, self.error_log, footer, margin=18, spacing=14))

    def _browse_path(self, name: str) -> None:
        start_directory = next(
            (str(Path(field.text()).parent) for field in self.fields.values() if field.text()), ""
        )
        title, options = FIELDS[name][0], QFileDialog.Option.DontConfirmOverwrite
        prompts: dict[str, Callable[[], str]] = {
            "videos": lambda: QFileDialog.getExistingDirectory(self, title, start_directory),
            "project": lambda: QFileDialog.getSaveFileName(
                self, title, start_directory, f"*{PROJECT_SUFFIX}", options=options
            )[0],
        }
        if path := prompts.get(
            name, lambda: QFileDialog.getOpenFileName(self, title, start_directory)[0]
        )():
            self.fields[name].setText(path)

    def _start_import(self) -> None:
        paths = {
            name: Path(field.text().strip()).expanduser()
            for name, field in self.fields.items()
            if field.text().strip()
        }
        labels_path = paths.get("labels", Path())
        project_path = paths.pop("project", None) or labels_path.parent / labels_path.stem
        if not (paths and project_path.name):
            self._status_label.setText(
                "Choose the pair labels, or a project and what to add to it."
            )
            return
        project_path = ensure_project_suffix(project_path)
        files = [paths[name] for name in ("labels", "heads") if name in paths]
        options = ImportOptions(
            box_files=[paths["boxes"]] if "boxes" in paths else [],
            video_directory=paths.get("videos"),
            video_type=AvaVideoType(self._video_type_combo.currentData()),
        )
        job = ImportJob(self._format_name, project_path, files, options)
        reporter = WarningCollector()
        previous_project = self._session.project.path if self._session.project else None

        def run_import() -> str | None:
            try:
                return format_import_results(job.run(reporter))
            except EyelineError as error:
                reporter.warn(error)
                return None

        self._busy = True
        self.setEnabled(False)
        self._status_label.setText("Importing…")
        self._session.close_project()  # releases the write lock
        self._session.task_queue.submit(
            run_import,
            partial(self._on_import_finished, project_path, previous_project, reporter.warnings),
        )

    def _on_import_finished(
        self,
        project_path: Path,
        previous_project: Path | None,
        errors: list[EyelineError],
        summary: str | None,
    ) -> None:
        self._busy = False
        self.setEnabled(True)
        if path_to_open := project_path if summary else previous_project:
            self._session.open([str(path_to_open)])
        self._status_label.setText(summary or "Nothing was imported.")
        self.error_log.setVisible(bool(errors))
        self.error_log.setPlainText("\n".join(["Left out:", *map(str, errors)]))
        if summary:
            self._close_button.setText("Review")
            self._close_button.setDefault(True)
            self.import_button.setVisible(bool(errors))
            self.fields["project"].setText(str(project_path))

    def reject(self) -> None:
        if not self._busy:
            super().reject()
