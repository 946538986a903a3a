"""A thread-safe SQLite connection with nested transactions and user-facing errors."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from eyeline.errors import EyelineError

CORRUPTED_MESSAGE = "is damaged; restore a backup, from the File menu or with `eyeline restore`"
SQLITE_ERROR_MESSAGES = {
    sqlite3.SQLITE_NOTADB: "not an Eyeline project",
    sqlite3.SQLITE_CORRUPT: CORRUPTED_MESSAGE,
    sqlite3.SQLITE_FULL: "the disk is full, so the change was not stored; earlier ones are intact",
    sqlite3.SQLITE_BUSY: "locked by another program; try again",
    sqlite3.SQLITE_READONLY: "is read-only, so changes cannot be stored; work on a copy",
    sqlite3.SQLITE_CANTOPEN: "its directory is not writable or no longer exists",
    sqlite3.SQLITE_IOERR: "I/O error (the drive may be disconnected or full); nothing was stored",
}


class ProjectReplacedError(EyelineError):
    """The project file was replaced or moved while it was open."""

    @classmethod
    def from_path(cls, path: Path) -> ProjectReplacedError:
        cause = "was replaced or moved while it was open, perhaps by a sync client; open it again"
        return cls(path, cause)


@contextmanager
def wrap_sqlite_errors(path: Path) -> Iterator[None]:
    """Convert SQLite errors in the block to EyelineErrors whose subject is `path`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        # An OperationalError without a code reports undecodable text.
        is_operational = isinstance(error, sqlite3.OperationalError)
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT * is_operational)
        if code == sqlite3.SQLITE_READONLY_DBMOVED:
            raise ProjectReplacedError.from_path(path) from error
        raise EyelineError(path, SQLITE_ERROR_MESSAGES.get(code & 255, str(error))) from error
    except UnicodeDecodeError as error:
        raise EyelineError(path, CORRUPTED_MESSAGE) from error


class Database:
    """Threads may share an instance. Only the storage package may run statements on it."""

    def __init__(self, path: Path, connection: sqlite3.Connection, base_directory: Path) -> None:
        self.path, self.directory, self.writable = path, base_directory, False
        self._connection, self._lock, self._nesting_depth = connection, threading.RLock(), 0
        self._abort_error: BaseException | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commit on success, roll back on an exception. A nested transaction is a savepoint."""
        with self._use_connection() as connection:
            # `sqlite3` issues BEGIN at the first write. Until then there is nothing to preserve.
            if has_savepoint := connection.in_transaction:
                connection.execute("SAVEPOINT nested")
            try:
                yield connection
            except BaseException:
                if has_savepoint and connection.in_transaction and not self._abort_error:
                    connection.execute("ROLLBACK TO nested")
                elif not has_savepoint:
                    connection.rollback()
                raise
            finally:
                if has_savepoint and connection.in_transaction and not self._abort_error:
                    connection.execute("RELEASE nested")

    @contextmanager
    def _use_connection(self) -> Iterator[sqlite3.Connection]:
        """Lock the connection for this thread. The outermost block commits or rolls back."""
        connection = self._connection
        with (
            wrap_sqlite_errors(self.path),
            self._lock,
            nullcontext() if self._nesting_depth else connection,
        ):
            had_writes = connection.in_transaction
            self._nesting_depth += 1
            try:
                yield connection
                if self._abort_error:
                    raise self._abort_error
            except BaseException as error:
                # On a full disk SQLite also rolls back the outer transactions, which must fail.
                if had_writes and not connection.in_transaction:
                    self._abort_error = self._abort_error or error
                raise
            finally:
                self._nesting_depth -= 1
                if not self._nesting_depth:
                    self._abort_error = None

    def query(self, statement: str, *parameters: Any) -> list[Any]:
        with self._use_connection() as connection:
            return connection.execute(statement, parameters).fetchall()

    def query_scalar(self, statement: str, *parameters: Any) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        with (
            self._use_connection() as connection,
            closing(connection.execute(statement, parameters)) as cursor,
        ):
            row = cursor.fetchone()
        return row[0] if row else None
