"""Tracks the project files that this process has open, which only SQLite may access.

Closing any descriptor of a file releases all of the process's POSIX locks on it, SQLite's
included. Another process can then roll back a running transaction and corrupt the database.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eyeline.errors import EyelineError

type FileId = tuple[int, int]

_open_file_ids: list[FileId | None] = []  # one entry per connection


def get_file_id(path: Path) -> FileId | None:
    """Return the device and inode that `path` resolves to, or None if it has none."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None


@contextmanager
def register_open_project(path: Path) -> Iterator[None]:
    _open_file_ids.append(file_id := get_file_id(path))
    try:
        yield
    finally:
        _open_file_ids.remove(file_id)


def check_not_open_project(path: Path) -> None:
    """Call before opening a path that the user supplied."""
    if (file_id := get_file_id(path)) and file_id in _open_file_ids:
        raise EyelineError(path, "is an open Eyeline project, not an input file")
