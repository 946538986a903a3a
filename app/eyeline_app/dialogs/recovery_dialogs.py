"""Dialogs for relinking missing videos and restoring a backup."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from eyeline.storage import backups
from eyeline.storage.project import PROJECT_SUFFIX
from eyeline.storage.relinking import relink_sources
from eyeline_app.controllers.session import Session


def prompt_relink(parent: QWidget, session: Session) -> None:
    def on_relinked(summary: str) -> None:
        session.reopen_project()
        session.task_queue.submit(lambda: summary, session.notifier.show_status)

    if session.project and (
        directory := QFileDialog.getExistingDirectory(parent, "Search this folder")
    ):
        session.task_queue.submit(
            partial(relink_sources, session.project, Path(directory)), on_relinked
        )


def prompt_restore_backup(parent: QWidget, session: Session) -> None:
    """Restore a backup of the open project, or of a project file that the user selects."""
    if session.project:
        project_path = session.project.path
        session.task_queue.submit(partial(backups.create_backup, session.project))
    elif file_name := QFileDialog.getOpenFileName(
        parent, "Restore", "", f"Projects (*{PROJECT_SUFFIX})"
    )[0]:
        project_path = Path(file_name)
    else:
        return

    def show_backups(backups_by_label: dict[str, Path]) -> None:
        if not backups_by_label:
            session.notifier.show_error(
                f"{project_path} has no backup yet. One is made once you have edited it."
            )
            return
        dialog = QInputDialog(parent)
        dialog.setWindowTitle("Restore a backup")
        dialog.setLabelText("It becomes a new project beside this one, which stays as it is.")
        dialog.setOption(QInputDialog.InputDialogOption.UseListViewForComboBoxItems)
        dialog.setComboBoxItems([*backups_by_label])
        dialog.setOkButtonText("Restore")
        dialog.textValueSelected.connect(lambda text: restore_selected(backups_by_label[text]))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def restore_selected(backup: Path) -> None:
        task = partial(backups.restore_backup, project_path, backup)
        session.task_queue.submit(task, lambda path: session.open([str(path)]))

    session.task_queue.submit(
        lambda: {
            backups.describe_backup(backup_path): backup_path
            for backup_path in backups.list_backups(project_path)
        },
        show_backups,
    )
