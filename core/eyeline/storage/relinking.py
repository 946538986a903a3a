"""Relinks a project's sources after they, or the project, have moved."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.media.discovery import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    check_directory,
    compute_fingerprint,
)
from eyeline.storage.project import Project
from eyeline.storage.sources import SourceRecord


def _try_fingerprint(path: Path) -> str | None:
    with suppress(EyelineError):
        return compute_fingerprint(path)
    return None


def list_missing_sources(project: Project) -> list[SourceRecord]:
    records = project.sources.list_records()
    return [record for record in records if record.fingerprint and not os.path.exists(record.path)]


def relink_sources(project: Project, directory: Path) -> str:
    """Search `directory` recursively for missing or changed sources, and return a summary."""
    if not project.writable:
        raise EyelineError(project.path, "is read-only, so new source paths cannot be stored")
    records = (record for record in project.sources.list_records() if record.fingerprint)
    missing_records = [
        record for record in records if _try_fingerprint(record.path) != record.fingerprint
    ]
    names = {record.path.name.casefold() for record in missing_records}
    check_directory(directory)
    paths = sorted(
        _iter_media_paths(directory, names), key=lambda path: path.name.casefold() not in names
    )
    remaining = _relink_by_fingerprint(project, missing_records, paths)
    remaining_note = (
        f"; still missing: {', '.join(record.name for record in remaining[:5])}" * bool(remaining)
    )
    found_count = len(missing_records) - len(remaining)
    return f"Found {found_count:,} of {len(missing_records):,} missing file(s){remaining_note}"


def _iter_media_paths(directory: Path, names: set[str]) -> Iterator[Path]:
    """Yield candidate paths. Images are included only if one is missing, as they are numerous."""
    include_images = any(name.endswith(IMAGE_SUFFIXES) for name in names)
    suffixes = VIDEO_SUFFIXES + IMAGE_SUFFIXES * include_images
    for parent, directory_names, file_names in os.walk(directory):
        for name in sorted(directory_names + file_names):
            if name.casefold() in names or name.lower().endswith(suffixes):
                yield Path(parent, name)


def _relink_by_fingerprint(
    project: Project, missing_records: list[SourceRecord], paths: Iterable[Path]
) -> list[SourceRecord]:
    """Relink the records whose fingerprint is among `paths`, and return the others."""
    records_by_fingerprint: dict[str | None, list[SourceRecord]] = {}
    for record in missing_records:
        records_by_fingerprint.setdefault(record.fingerprint, []).append(record)
    for path in paths:
        if not records_by_fingerprint:
            break
        for record in records_by_fingerprint.pop(_try_fingerprint(path), ()):
            project.sources.update_path(record.id, path)
    return [record for records in records_by_fingerprint.values() for record in records]


def relink_moved_project(project: Project) -> None:
    """Search for missing sources at their previous location and beside the project."""
    previous_directory = project.get_state("folder")
    with suppress(EyelineError):  # a read-only project still opens
        missing_records = list_missing_sources(project)
        previous_paths = [
            Path(os.path.normpath(Path(previous_directory, r.name)))
            for r in missing_records
            if previous_directory
        ]
        _relink_by_fingerprint(
            project,
            missing_records,
            previous_paths + [project.directory / record.path.name for record in missing_records],
        )
        if previous_directory != str(project.directory) and not list_missing_sources(project):
            project.set_state(folder=str(project.directory))
