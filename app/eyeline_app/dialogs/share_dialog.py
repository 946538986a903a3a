"""The dialog that creates a copy of the project for another reviewer."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QFileDialog, QLineEdit, QListWidget, QWidget

from eyeline.review.sharing import create_reviewer_copy
from eyeline.storage.project import PROJECT_SUFFIX
from eyeline_app.controllers.session import Session
from eyeline_app.widgets.factories import create_button, create_column, create_label, create_row


class ShareDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Copy for another reviewer")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(460)
        self._session, self._sources = session, session.progress.sources
        self.reviewer_edit = QLineEdit(placeholderText="The reviewer's name")
        self.video_list = QListWidget()
        self.video_list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.video_list.addItems([source.name for source in self._sources])
        self.video_list.selectAll()
        self.blind_check_box = QCheckBox("Blind: hide everything that the model suggests")
        self.blind_check_box.setChecked(True)
        self.save_button = create_button("Save the copy…", self._save_copy, "primary")
        self.save_button.setDefault(True)
        hint = "It holds the selected videos' analysis and names, but no verdicts or footage."
        widgets = (
            self.reviewer_edit,
            (self.video_list, 1),
            self.blind_check_box,
            create_label(hint, "muted", True),
        )
        footer = create_row(None, create_button("Cancel", self.reject), self.save_button)
        self.setLayout(create_column(*widgets, footer, margin=18, spacing=12))
        for signal in (self.reviewer_edit.textChanged, self.video_list.itemSelectionChanged):
            signal.connect(self._update_save_button)
        self._update_save_button()

    def _update_save_button(self) -> None:
        self.save_button.setEnabled(
            bool(self.reviewer_edit.text().strip() and self.video_list.selectedIndexes())
        )

    def _save_copy(self) -> None:
        session, project, reviewer = self._session, self._session.project, self.reviewer_edit.text()
        assert project
        sanitized_name = "".join(filter(str.isalnum, reviewer))
        default_path = f"{project.path.with_suffix('')}-{sanitized_name}{PROJECT_SUFFIX}"
        options = QFileDialog.Option.DontConfirmOverwrite  # existing files are refused
        if file_name := QFileDialog.getSaveFileName(
            self, "Save", default_path, f"*{PROJECT_SUFFIX}", options=options
        )[0]:
            source_ids = [
                self._sources[index.row()].id for index in self.video_list.selectedIndexes()
            ]
            task = partial(
                create_reviewer_copy,
                project,
                Path(file_name),
                reviewer,
                source_ids,
                self.blind_check_box.isChecked(),
            )
            session.task_queue.submit(task, session.notifier.show_status)
            self.accept()
