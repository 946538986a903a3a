"""The project: one SQLite file in which every change is a committed transaction."""

import getpass
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self
from urllib.parse import quote

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.storage.database import Database, wrap_sqlite_errors
from eyeline.storage.schema import APPLICATION_ID, INITIAL_SCHEMA, MIGRATIONS, SCHEMA_VERSION
from eyeline.storage.sources import SourceRepository
from eyeline.utils.files import acquire_file_lock
from eyeline.utils.open_projects import register_open_project
from eyeline.utils.output_guard import is_input_path

type OpenMode = Literal["read", "write", "create"]

PROJECT_SUFFIX, BACKUP_SUFFIX = ".eyeline", ".backup"
IN_USE_MESSAGE = "is in use by another window or run; close that first"


def ensure_project_suffix(path: Path) -> Path:
    """Append PROJECT_SUFFIX, by which the window recognizes projects, unless `path` has it."""
    return (
        path
        if path.suffix.lower() == PROJECT_SUFFIX
        else path.with_name(path.name + PROJECT_SUFFIX)
    )


class Project(Database):
    """An open project file. Create instances with `Project.open`."""

    @classmethod
    def open(
        cls, path: Path, mode: OpenMode, *, base_directory: Path | None = None, lock: bool = True
    ) -> Self:
        """Open `path`. "read" never alters the file; "write" and "create" hold the writer lock.

        `lock=False` is for a caller that acts for the lock's holder, and for a private copy.
        Source paths are relative to `base_directory`, by default the directory of `path`.
        """
        _check_project_path(path, mode)
        real_path = path.resolve()
        with ExitStack() as stack:
            if mode != "read" and lock:
                with suppress(OSError, NotImplementedError):  # some drives have no locks
                    lock_path = real_path.with_name(f".{real_path.name}.lock")
                    stack.enter_context(
                        acquire_file_lock(lock_path, EyelineError(path, IN_USE_MESSAGE))
                    )
            # A reader also uses "rw", so that SQLite can roll back a killed writer's journal.
            uri = f"file:{quote(os.fsencode(real_path), safe='')}?mode=rw{'c' * (mode == 'create')}"
            with wrap_sqlite_errors(path):
                connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
            stack.enter_context(register_open_project(path))
            stack.callback(connection.close)
            project = cls(path, connection, base_directory or real_path.parent)
            project.writable = mode != "read" and all(
                os.access(checked_path, os.W_OK) for checked_path in (real_path, real_path.parent)
            )
            project._check_format(mode)
            project._exit_stack = stack.pop_all()
        return project

    def __init__(self, path: Path, connection: sqlite3.Connection, base_directory: Path) -> None:
        super().__init__(path, connection, base_directory)
        self.sources = SourceRepository(self)
        self._exit_stack = ExitStack()

    def _check_format(self, mode: OpenMode) -> None:
        with self.transaction() as connection:
            if mode == "create" and connection.execute("PRAGMA page_count").fetchone()[0] == 0:
                connection.executescript(f"BEGIN; {INITIAL_SCHEMA} COMMIT;")
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise EyelineError(self.path, "not an Eyeline project")
            if (
                version := connection.execute("PRAGMA user_version").fetchone()[0]
            ) > SCHEMA_VERSION:
                raise EyelineError(self.path, "made by a newer version of Eyeline")
            script = "".join(MIGRATIONS[version - 1 :])
            if script and self.writable:
                try:
                    connection.executescript(
                        f"BEGIN; {script} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"
                    )
                except sqlite3.OperationalError:  # an unwritable project opens read-only
                    connection.rollback()
                    self.writable = False
            if not self.writable:
                connection.executescript(script.replace("CREATE TABLE", "CREATE TEMP TABLE"))
                connection.execute("PRAGMA query_only = 1")

    def close(self) -> None:
        with self._lock:
            self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_state(self, name: str) -> Any:
        return self.query_scalar("SELECT value FROM state WHERE name = ?", name)

    def set_state(self, **values: Any) -> None:
        with self.transaction() as connection:
            connection.executemany("REPLACE INTO state VALUES (?, ?)", values.items())

    @property
    def reviewer(self) -> str:
        """The reviewer name under which edits are stored."""
        return str(self.get_state("reviewer") or getpass.getuser())

    @property
    def blind(self) -> bool:
        """Whether the window hides the model's predictions."""
        return bool(self.get_state("blind"))

    def copy_to(self, path: Path) -> None:
        """Copy the database to `path` incrementally. Concurrent edits proceed and are included."""
        with wrap_sqlite_errors(path), closing(sqlite3.connect(path)) as destination:
            self._connection.backup(destination, pages=256, sleep=0.005)

    @contextmanager
    def open_temporary_copy(self) -> Iterator[Project]:
        """Yield a writable copy with the same sources, which is deleted afterwards."""
        with TemporaryDirectory(prefix="eyeline-") as directory:
            self.copy_to(path := Path(directory, self.path.name))
            with Project.open(
                path, "write", base_directory=self.directory, lock=False
            ) as project_copy:
                yield project_copy

    def check_export_path(self, path: Path) -> None:
        """Raise if `path` is a project, a backup or one of the sources, by any route."""
        source_paths = (record.path for record in self.sources.list_records())
        if path.suffix.lower() in (PROJECT_SUFFIX, BACKUP_SUFFIX) or is_input_path(
            path, chain([self.path], source_paths)
        ):
            raise EyelineError(path, "the export would overwrite a project or one of its sources")


def _check_project_path(path: Path, mode: OpenMode) -> None:
    """Name the cause that SQLite's message omits, without opening the file."""
    with wrap_os_errors(path):
        if mode == "create" and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not stat.S_ISREG(path.stat().st_mode):
            raise EyelineError(path, "is a directory" if path.is_dir() else "not a regular file")
        elif not os.access(path, os.R_OK):
            raise EyelineError(path, "permission denied")
