"""Rolling backups beside a project. A backup is a project file without predictions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.storage.annotations import TABLE_NAMES
from eyeline.storage.imported_labels import enqueue_labels
from eyeline.storage.predictions import mark_stale
from eyeline.storage.project import BACKUP_SUFFIX, PROJECT_SUFFIX, Project
from eyeline.storage.relinking import relink_moved_project
from eyeline.structures.annotations import ALL_FRAMES
from eyeline.utils.files import find_unused_path, write_atomically

# The last backup is kept for 10 seconds, 12 hours and 30 days. Keys are timestamp prefix lengths.
RETENTION_COUNTS = {19: 10, 13: 12, 10: 30}
TIMESTAMP_FORMAT = "%Y-%m-%d %H.%M.%S"
TIMESTAMP_GLOB = "####-##-## ##.##.##".replace("#", "[0-9]")
MUTABLE_TABLES = (
    "sources",
    "state",
    *TABLE_NAMES.values(),
)
APPEND_ONLY_TABLES = (
    "journal",
    "keyframes",
    "labels",
    "bodies",
    "given_heads",
    "given_fits",
    "given_boxes",
)
ANALYSIS_TABLES = ("frame_indexes", "analyses", "frames", "heads", "pairs")
PAGE_SIZE = 2000  # rows per query, so that other threads can use the connection
_LATEST_EDIT_QUERY = "SELECT rowid, made_at, added FROM journal ORDER BY rowid DESC LIMIT 1"


def get_backup_directory(project_path: Path) -> Path:
    return project_path.with_name(f"{project_path.stem}-backups")


def list_backups(project_path: Path) -> list[Path]:
    """Return the project's backup files, newest first."""
    return sorted(
        get_backup_directory(project_path).glob(f"{TIMESTAMP_GLOB}{BACKUP_SUFFIX}"), reverse=True
    )


def describe_backup(backup_path: Path) -> str:
    try:
        with Project.open(backup_path, "read") as project:
            description = f"{project.query_scalar('SELECT count(*) FROM verdicts'):,} verdict(s)"
    except EyelineError:
        description = "damaged"
    return f"{backup_path.stem}  ·  {description}"


def create_backup(project: Project) -> None:
    """Write a backup if the journal has changed since the last one, and prune old backups."""
    latest_edits, existing_paths = project.query(_LATEST_EDIT_QUERY), list_backups(project.path)
    with (
        suppress(EyelineError, IndexError),
        Project.open(existing_paths[0], "read") as latest_backup,
    ):
        latest_edits = [
            edit for edit in latest_edits if edit not in latest_backup.query(_LATEST_EDIT_QUERY)
        ]
    if not (latest_edits and project.writable):
        return
    path = (
        get_backup_directory(project.path) / f"{datetime.now():{TIMESTAMP_FORMAT}}{BACKUP_SUFFIX}"
    )
    with (
        write_atomically(path) as temporary_path,
        Project.open(temporary_path, "create", lock=False) as backup_project,
        backup_project.transaction() as connection,
    ):
        with project.transaction():  # one consistent snapshot
            for table in MUTABLE_TABLES:
                _copy_table(project, table, connection)
        for table in APPEND_ONLY_TABLES:
            _copy_table(project, table, connection)
    backup_paths, retained_paths = list_backups(project.path)[::-1], set()
    for prefix_length, max_count in RETENTION_COUNTS.items():
        last_by_period = {backup.name[:prefix_length]: backup for backup in backup_paths}
        retained_paths.update([*last_by_period.values()][-max_count:])
    with wrap_os_errors(path.parent):
        for expired_path in set(backup_paths) - retained_paths:
            expired_path.unlink()


@contextmanager
def open_for_update(path: Path, create: bool = False) -> Iterator[Project]:
    """Open and back up a project for a command. A newly created one that stays empty is removed."""
    is_new, is_empty = create and not os.path.lexists(path), False
    try:
        with Project.open(path, "create" if create else "write") as project:
            relink_moved_project(project)
            create_backup(project)
            try:
                yield project
            finally:
                is_empty = is_new and not project.query_scalar(
                    "SELECT 1 FROM sources UNION SELECT 1 FROM labels"
                )
    finally:
        if is_empty:
            path.unlink()


def _copy_table(project: Project, table: str, destination: sqlite3.Connection) -> None:
    with project.transaction() as connection:
        cursor = connection.execute(f"SELECT * FROM {table}")
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(cursor.description))})"
    while True:
        with project.transaction():
            rows = cursor.fetchmany(PAGE_SIZE)
        if not rows:
            return
        destination.executemany(insert, rows)


def restore_backup(project_path: Path, backup_path: Path) -> Path:
    """Restore as a new project beside `project_path`, reusing its readable predictions."""
    restored_path = find_unused_path(
        project_path.parent, f"{project_path.stem} restored", PROJECT_SUFFIX
    )
    with (
        Project.open(backup_path, "read") as backup_project,
        write_atomically(restored_path) as temporary_path,
    ):
        backup_project.copy_to(temporary_path)
        with (
            suppress(sqlite3.DatabaseError),
            closing(sqlite3.connect(temporary_path)) as connection,
            connection,
        ):
            if project_path.is_file():
                connection.execute("ATTACH ? AS old", (str(project_path),))
                source_ids = "SELECT id FROM sources JOIN old.sources USING (id, fingerprint)"
                for table in ANALYSIS_TABLES:
                    rows = f"SELECT * FROM old.{table} WHERE source IN ({source_ids})"
                    connection.execute(f"INSERT INTO {table} {rows}")
        with (
            Project.open(temporary_path, "write", lock=False) as restored,
            restored.transaction() as connection,
        ):
            connection.execute("UPDATE keyframes SET frame = NULL")
            enqueue_labels(restored)
            for record in restored.sources.list_records():
                mark_stale(restored, record.id, *ALL_FRAMES)
    return restored_path
