"""Atomic writes, unique file names and file locks."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.utils.open_projects import check_not_open_project


@contextmanager
def write_atomically(path: Path, writer_id: str = "") -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block raises no exception.

    `writer_id` distinguishes processes that may write the same file concurrently.
    """
    with wrap_os_errors(path):
        temporary_path = path.parent / f".{path.name}{writer_id}.part"
        if path.parent.is_file():
            raise EyelineError(path.parent, "is a file, not a directory")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            # The path may be a killed writer's file, or a link to another file.
            temporary_path.unlink(missing_ok=True)
            yield temporary_path
            check_not_open_project(temporary_path)
            _sync_to_disk(temporary_path, os.O_RDWR)
            temporary_path.replace(path)
            with suppress(OSError):  # Windows and some network drives cannot sync a directory
                _sync_to_disk(path.parent, os.O_RDONLY)
        finally:
            with suppress(OSError):
                temporary_path.unlink()


def _sync_to_disk(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def find_unused_path(directory: Path, stem: str, suffix: str) -> Path:
    """Return the first numbered name that is neither a file nor a dangling link."""
    paths = (directory / name for name in iter_numbered_names(stem, suffix))
    return next(path for path in paths if not os.path.lexists(path))


def iter_numbered_names(stem: str, suffix: str) -> Iterator[str]:
    """Yield `stem`, `stem-2`, `stem-3` and so on, each with `suffix`."""
    return (f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in count(1))


@contextmanager
def acquire_file_lock(lock_path: Path, busy_error: EyelineError) -> Iterator[None]:
    """Hold an OS lock on `lock_path`, or raise `busy_error`. Any thread may exit the block."""
    lock = FileLock(lock_path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise busy_error from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with wrap_os_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
            busy_error = EyelineError(directory, "another run is using it")
            stack.enter_context(acquire_file_lock(directory / ".lock", busy_error))
        yield
