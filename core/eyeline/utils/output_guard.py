"""Prevents a command from replacing a file that it did not write and the user did not name."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.utils.files import write_atomically
from eyeline.utils.open_projects import check_not_open_project, get_file_id

MANIFEST_NAME = ".eyeline-outputs.json"
PENDING = "pending"  # replaces the digest while a file is being written, so a killed run resumes


def is_input_path(path: Path, input_paths: Iterable[Path]) -> bool:
    """Whether `path` is one of `input_paths`, or a file of an input directory of frames.

    Files are compared by inode, which covers links, `..` and case-insensitive file systems.
    """
    real_path = Path(os.path.realpath(path))
    if not (file_id := get_file_id(real_path)):  # it may be the path of a missing input
        candidates = (other for other in input_paths if other.name == real_path.name)
        return any(Path(os.path.realpath(other)) == real_path for other in candidates)
    file_ids = {file_id, get_file_id(real_path.parent) if real_path.is_file() else None} - {None}
    return any(get_file_id(input_path) in file_ids for input_path in input_paths)


def add_default_suffix(name: str, suffix: str) -> Path:
    """Complete a save dialog's `name`. The dialog did not confirm replacing the completed path."""
    if Path(name).suffix:
        return Path(name)
    if os.path.lexists(path := Path(name + suffix)):
        raise EyelineError(path, "exists already; select it by its full name to replace it")
    return path


class OutputGuard:
    """Guards the files whose names a command derives inside an output directory.

    The directory's manifest maps each relative path to a hash of its content and its `owner`,
    a string that identifies the command or the exported video.
    """

    def __init__(self, directory: Path) -> None:
        self._directory, self._manifest_path = directory, directory / MANIFEST_NAME
        self._digests = self._read_manifest()

    def check_replaceable(
        self, path: Path, owner: str, is_own_file: Callable[[Path], bool] = lambda _: False
    ) -> None:
        """Raise unless `path` is absent or is an unmodified output of `owner`.

        `is_own_file` decides for a file that the manifest does not list.
        """
        if not os.path.lexists(path):
            return
        check_not_open_project(path)
        digest = self._digests.get(self._get_key(path))
        if path.is_file() and (
            digest == PENDING
            or (digest == _hash_file(path, owner) if digest else is_own_file(path))
        ):
            return
        cause = "would be overwritten, and is not an unmodified export or output of this command"
        raise EyelineError(path, f"{cause}; move it, or choose another directory")

    def record_file(self, path: Path, owner: str) -> None:
        self._update_manifest({path: _hash_file(path, owner)})

    @contextmanager
    def record_writes(self, paths: Sequence[Path], owner: str) -> Iterator[None]:
        """Record those of `paths` that exist after the block. They must have been checked."""
        self._update_manifest(dict.fromkeys(paths, PENDING))
        try:
            yield
        finally:
            with suppress(EyelineError):  # on a full disk the entries stay pending
                self._update_manifest(
                    {path: _hash_file(path, owner) if path.is_file() else "" for path in paths}
                )

    def _read_manifest(self) -> dict[str, str]:
        with suppress(EyelineError, OSError, TypeError, ValueError):
            check_not_open_project(self._manifest_path)
            return dict(json.loads(self._manifest_path.read_bytes()))
        return {}

    def _update_manifest(self, digests: dict[Path, str]) -> None:
        """An empty digest removes the entry."""
        if not digests:
            return
        entries = self._read_manifest() | {self._get_key(p): d for p, d in digests.items()}
        self._digests = {key: digest for key, digest in entries.items() if digest}
        if not self._digests:
            with wrap_os_errors(self._manifest_path):
                self._manifest_path.unlink(missing_ok=True)
            return
        with write_atomically(self._manifest_path, str(os.getpid())) as temporary_path:
            temporary_path.write_text(json.dumps(self._digests, indent=1), encoding="utf-8")

    def _get_key(self, path: Path) -> str:
        return path.absolute().relative_to(self._directory.absolute()).as_posix()


def _hash_file(path: Path, owner: str) -> str:
    with wrap_os_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(owner))).hexdigest()
