"""A project's media sources, located by relative path and verified by fingerprint."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from unicodedata import normalize

from eyeline.errors import EyelineError
from eyeline.media.discovery import (
    VIDEO_SUFFIXES,
    compute_fingerprint,
    is_image,
    open_source,
    read_declared_length,
)
from eyeline.media.source import MediaSource
from eyeline.media.video_index import VideoIndex
from eyeline.media.video_reader import VideoSource
from eyeline.storage.database import Database
from eyeline.storage.frame_numbering import match_stored_numbering

RELINK_HINT = "use File > Find missing videos, or `eyeline relink`"
SOURCE_CACHE_SIZE = 8
RECORDING_IDLE_TIMEOUT_S = 10  # a recording unmodified for this long has no writer
MIN_STORED_INDEX_FRAMES = 3000  # longer videos are slow to index, so their index is stored


@dataclass(frozen=True)
class SourceRecord:
    id: int
    name: str  # the path relative to the project's directory
    fingerprint: str
    base_directory: Path

    @property
    def path(self) -> Path:
        return Path(os.path.normpath(self.base_directory / self.name))


class SourceRepository:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._moved_names: dict[int, str] = {}  # by source id, if the project is read-only
        self._open_cached = lru_cache(SOURCE_CACHE_SIZE)(self._open_record)

    def _query_records(self, condition: str, *parameters: Any) -> list[SourceRecord]:
        statement = f"SELECT id, path, fingerprint FROM sources WHERE {condition} ORDER BY id"
        rows = self._database.query(statement, *parameters)
        return [
            SourceRecord(
                source_id, self._moved_names.get(source_id, name), digest, self._database.directory
            )
            for source_id, name, digest in rows
        ]

    def list_records(self) -> list[SourceRecord]:
        return self._query_records("1")

    def __getitem__(self, source_id: int) -> SourceRecord:
        return self._query_records("id = ?", source_id)[0]

    def find_by_path(self, path: Path) -> SourceRecord | None:
        """Return the record of the file at `path`, updating its path if the file was moved."""
        digest, name = compute_fingerprint(path), self.get_relative_path(path)
        candidates = self._query_records(
            "fingerprint = ? OR (fingerprint = '' AND path = ?)", digest, name
        )
        if exact_matches := [candidate for candidate in candidates if candidate.name == name]:
            return exact_matches[0]
        if moved_records := [candidate for candidate in candidates if not candidate.path.exists()]:
            self.update_path(moved_records[0].id, path)
            return self[moved_records[0].id]
        return None

    def update_path(self, source_id: int, path: Path) -> None:
        name = self.get_relative_path(path)
        if self._database.writable:
            self._database.query("UPDATE sources SET path = ? WHERE id = ?", name, source_id)
        else:
            self._moved_names[source_id] = name

    def find_by_name(self, name: str) -> list[SourceRecord]:
        """Return the records at the path `name`, or else those whose paths end with it.

        Letter case and the suffix are optional. A path to a copy matches by fingerprint.
        """
        records, parts, target = self.list_records(), split_path(name), os.path.realpath(name)
        matches = [r for r in records if r.name == name or os.path.realpath(r.path) == target]
        if not matches and os.path.dirname(name) and os.path.exists(name):  # noqa: PTH120
            digest = compute_fingerprint(Path(name))
            return [record for record in records if record.fingerprint == digest]
        if not matches:
            scores = [compute_path_match(name, record.path) for record in records]
            min_score = max(2 * len(parts) - 1, 1, *scores)
            matches = [r for r, score in zip(records, scores, strict=True) if score >= min_score]
        if len(matches) > 1 and len({record.name for record in matches}) == 1:
            with suppress(EyelineError):  # the file was replaced: select its present content
                digest = compute_fingerprint(matches[0].path)
                return [record for record in matches if record.fingerprint == digest] or matches
        return matches

    def get_by_name(self, name: str) -> SourceRecord:
        if len(matches := self.find_by_name(name)) != 1:
            cause = "names several videos; give its path" if matches else "is not in the project"
            raise EyelineError(name, cause)
        return matches[0]

    def add_source(self, path: Path, frame_count: int | None = None) -> SourceRecord:
        return self.find_by_path(path) or self._insert_record(
            self.get_relative_path(path),
            compute_fingerprint(path),
            _read_frame_count(path) if frame_count is None else frame_count,
        )

    def begin_recording(self, path: Path) -> SourceRecord:
        """Add a record before the file is written, so that a killed recording is not orphaned."""
        return self._insert_record(self.get_relative_path(path), "", 0)

    def finish_recording(self, record: SourceRecord) -> None:
        parameters = compute_fingerprint(record.path), _read_frame_count(record.path), record.id
        self._database.query(
            "UPDATE sources SET fingerprint = ?, length = ? WHERE id = ?", *parameters
        )

    def recover_recordings(self) -> None:
        for record in self._query_records("fingerprint = ''"):
            with suppress(EyelineError, OSError):  # `open_media` reports the error later
                if time.time() - record.path.stat().st_mtime > RECORDING_IDLE_TIMEOUT_S:
                    self.finish_recording(record)

    def _insert_record(self, name: str, digest: str, frame_count: int) -> SourceRecord:
        insert = "INSERT INTO sources (path, fingerprint, length) VALUES (?,?,?) RETURNING id"
        source_id = self._database.query_scalar(insert, name, digest, frame_count)
        return SourceRecord(source_id, name, digest, self._database.directory)

    def get_relative_path(self, path: Path) -> str:
        path, directory = path.parent.resolve() / path.name, self._database.directory
        name = Path(os.path.relpath(path, directory) if path.anchor == directory.anchor else path)
        if str(name) != str(name).encode(errors="replace").decode():
            raise EyelineError(path, "its name is not valid Unicode; rename it")
        return name.as_posix()

    def open_media(self, source_id: int) -> MediaSource:
        record = self[source_id]
        if not os.path.exists(record.path):
            raise EyelineError(record.path, f"is missing; {RELINK_HINT}")
        if record.fingerprint not in ("", compute_fingerprint(record.path)):
            raise EyelineError(
                record.path, f"not the file that was added under this name; {RELINK_HINT}"
            )
        return self._open_cached(record)

    def _open_record(self, record: SourceRecord) -> MediaSource:
        database, source_id = self._database, record.id
        stored_index = database.query_scalar(
            "SELECT arrays FROM frame_indexes WHERE source = ?", source_id
        )
        source = open_source(
            record.path, VideoIndex.from_bytes(stored_index) if stored_index else None
        )
        should_store_index = False
        if isinstance(source, VideoSource) and not stored_index:
            matched = match_stored_numbering(database, source_id, source)
            source, should_store_index = (
                matched,
                matched is not source or len(matched) >= MIN_STORED_INDEX_FRAMES,
            )
        with suppress(EyelineError):  # a read-only project still opens its sources
            if isinstance(source, VideoSource) and should_store_index:
                index_bytes = source.index.to_bytes()
                database.query("REPLACE INTO frame_indexes VALUES (?, ?)", source_id, index_bytes)
            update = "UPDATE sources SET length = ? WHERE id = ? AND length != ?"
            database.query(update, len(source), source_id, len(source))
        return source


def split_path(path: str) -> list[str]:
    """Return the case-folded parts of `path` (with either slash), without its root and `..`."""
    pure_path = PureWindowsPath(normalize("NFC", path).casefold())
    return [part for part in pure_path.parts[bool(pure_path.anchor) :] if part != ".."]


def compute_path_match(name: str, path: Path) -> int:
    """Score how well the end of `name` matches the end of `path`; 0 if the file names differ.

    Each common trailing component scores 2. A file name with another video suffix scores 1.
    """
    name_parts, path_parts = split_path(name), split_path(os.path.abspath(path))  # noqa: PTH100
    if not (name_parts and path_parts):
        return 0
    name_file, path_file = PurePosixPath(name_parts.pop()), PurePosixPath(path_parts.pop())
    if name_file.name in (path_file.name, path_file.stem):
        score = 2
    elif name_file.suffix in VIDEO_SUFFIXES and name_file.stem == path_file.stem:
        score = 1
    else:
        return 0
    while name_parts and path_parts and name_parts.pop() == path_parts.pop():
        score += 2
    return score


def _read_frame_count(path: Path) -> int:
    with suppress(EyelineError):
        if not is_image(path):
            return max(read_declared_length(path)[1], 1)
    return 1
