"""Dialogs that select the files and options of an import or a merge, and run it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QFileDialog, QFormLayout, QLineEdit, QWidget

from eyeline.jobs.format_registry import ImportOption, get_import_specs
from eyeline.jobs.importing import ImportJob, ImportOptions
from eyeline.jobs.merging import merge_projects
from eyeline.storage.project import PROJECT_SUFFIX
from eyeline.utils.progress import ProgressReporter
from eyeline_app.controllers.session import Session
from eyeline_app.dialogs.ava_import_dialog import AvaImportDialog
from eyeline_app.dialogs.progress_dialog import ProgressDialog
from eyeline_app.state import project_locations
from eyeline_app.state.exchange_messages import format_import_results
from eyeline_app.widgets.factories import create_button, create_column, create_combo_box, create_row
from eyeline_app.workers.process_task import TaskFunction


def prompt_import(parent: QWidget, session: Session, format_name: str) -> None:
    spec = get_import_specs()[format_name]
    if ImportOption.BODY_BOXES in spec.options:
        AvaImportDialog(parent, session, format_name).open()
        return
    title = spec.title or format_name
    if not (files := _prompt_paths(parent, title, spec.patterns)):
        return
    project_path, uv_file = session.project.path if session.project else None, ""
    includes_media = ImportOption.SOURCE not in spec.options
    if not project_path or (includes_media and project_locations.is_demo_project(project_path)):
        project_path = project_locations.get_project_path(files[0]).with_suffix(PROJECT_SUFFIX)
    if ImportOption.UV_CHART in spec.options and session.viewer.head_mesh.smpl is not None:
        caption = "DensePose's UV_Processed.mat; cancel to go without"
        uv_file = QFileDialog.getOpenFileName(parent, caption, "", "*.mat")[0]
    options = ImportOptions(uv_path=Path(uv_file) if uv_file else None, device=session.device)
    job = ImportJob(format_name, project_path, files, options)
    if includes_media:
        _start_task(parent, session, title, project_path, partial(_run_import, job))
    else:
        ImportOptionsDialog(parent, session, title, job).open()


def prompt_merge(parent: QWidget, session: Session) -> None:
    title = "Reviewers' copies"
    if session.project and (files := _prompt_paths(parent, title, (f"*{PROJECT_SUFFIX}",))):
        path = session.project.path
        _start_task(parent, session, title, path, partial(_run_merge, path, files))


def _prompt_paths(parent: QWidget, title: str, patterns: tuple[str, ...]) -> list[Path]:
    """Ask for files that match `patterns`, or for one directory if `patterns` is empty."""
    if patterns:
        filters = f"{title} ({' '.join(patterns)});;All (*)"
        return list(map(Path, QFileDialog.getOpenFileNames(parent, title, "", filters)[0]))
    directory = QFileDialog.getExistingDirectory(parent, title)
    return [Path(directory)] if directory else []


def _run_import(job: ImportJob, reporter: ProgressReporter) -> str:
    return format_import_results(job.run(reporter))


def _run_merge(project_path: Path, copy_paths: list[Path], reporter: ProgressReporter) -> str:
    return "\n".join(merge_projects(project_path, copy_paths, reporter))


def _start_task(
    parent: QWidget, session: Session, title: str, project_path: Path, task: TaskFunction
) -> None:
    """Close the project, run `task` in a subprocess, and then open `project_path`."""

    def reopen_project() -> None:
        session.open([str(project_path)] * project_path.exists())

    session.close_project()  # releases the write lock
    session.task_queue.submit(
        lambda: None, lambda _: ProgressDialog(parent, session, title, task, reopen_project).open()
    )


class ImportOptionsDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, title: str, job: ImportJob) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(520)
        videos: dict[str, str | None] = {"The one that the file names": None}
        if video := session.video:
            videos[video.source.path.name] = str(video.source.path)
        self.video_combo = create_combo_box(videos)
        self.overwrite_check_box = QCheckBox("Overrule verdicts that differ")
        self.tier_edit = QLineEdit(placeholderText="by default, all that are named like A & B")
        self.positive_value_edit = QLineEdit(
            placeholderText="besides yes, LAEO, 1 and an empty one"
        )
        form = QFormLayout()
        form.addRow("Video", self.video_combo)
        if ImportOption.TIERS in job.spec.options:
            form.addRow("Tier", self.tier_edit)
            form.addRow("Value for LAEO", self.positive_value_edit)
        if ImportOption.OVERWRITE in job.spec.options:
            form.addRow("", self.overwrite_check_box)
        self.import_button = create_button("Import", self.accept, "primary")
        self.import_button.setDefault(True)
        footer = create_row(None, create_button("Cancel", self.reject), self.import_button)
        self.setLayout(create_column(form, footer, margin=18, spacing=14))

        def start_import() -> None:
            task = partial(_run_import, replace(job, options=self._get_options()))
            _start_task(parent, session, title, job.project_path, task)

        self.accepted.connect(start_import)

    def _get_options(self) -> ImportOptions:
        tier_name = self.tier_edit.text().strip()
        yes_value = self.positive_value_edit.text().strip()
        return ImportOptions(
            source=self.video_combo.currentData(),
            overwrite=self.overwrite_check_box.isChecked(),
            tier_names=[tier_name] if tier_name else [],
            yes_values=[yes_value] if yes_value else [],
        )
