"""Creation of a project copy for another reviewer, and the queries that merging one needs."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from eyeline.storage.database import wrap_sqlite_errors
from eyeline.storage.imported_labels import enqueue_labels
from eyeline.storage.predictions import mark_stale
from eyeline.storage.project import Project
from eyeline.storage.project_models import STATE_KEYS, list_adopted_models
from eyeline.structures.annotations import ALL_FRAMES
from eyeline.utils.files import write_atomically

_CLEARED_TABLES = ("verdicts", "opinions", "decisions", "journal", "items", "stale", "state")


def write_reviewer_copy(
    project: Project, output_path: Path, source_ids: Sequence[int], **state: Any
) -> None:
    """Copy `source_ids` of `project` without any verdicts, and set the `state` values there."""
    with write_atomically(output_path) as temporary_path:
        project.copy_to(temporary_path)
        with Project.open(temporary_path, "write", lock=False) as copy, copy.transaction():
            _retain_sources(copy, source_ids)
            for record in copy.sources.list_records():
                copy.sources.update_path(record.id, project.sources[record.id].path)
                mark_stale(copy, record.id, *ALL_FRAMES)
            for task, key in STATE_KEYS.items():
                paths = [
                    name and copy.sources.get_relative_path(project.directory / name)
                    for name in list_adopted_models(project, task)[-1:]
                ]
                copy.set_state(**{key: json.dumps(paths)})
            copy.set_state(**state)
            enqueue_labels(copy)
        # Deleted verdicts would otherwise remain readable in the file's free pages.
        with wrap_sqlite_errors(output_path), closing(sqlite3.connect(temporary_path)) as database:
            database.execute("VACUUM")


def _retain_sources(copy: Project, source_ids: Sequence[int]) -> None:
    id_list = f"({', '.join(map(str, map(int, source_ids)))})"
    for (table,) in copy.query("SELECT name FROM sqlite_schema WHERE type = 'table'"):
        if table in _CLEARED_TABLES:
            copy.query(f"DELETE FROM {table}")
        elif "source" in (column[1] for column in copy.query(f"PRAGMA table_info({table})")):
            copy.query(f"DELETE FROM {table} WHERE coalesce(source, 0) NOT IN {id_list}")
    copy.query(f"DELETE FROM sources WHERE id NOT IN {id_list}")
    copy.query("DELETE FROM labels WHERE keyframe NOT IN (SELECT id FROM keyframes)")
    for table in ("bodies", "given_heads"):
        copy.query(f"DELETE FROM {table} WHERE video NOT IN (SELECT video FROM keyframes)")


def load_label_keys(project: Project) -> dict[int, tuple[Any, ...]]:
    """Map each label id to its video, second and sorted person ids."""
    statement = """
        SELECT labels.id, video, second, min(person_a, person_b), max(person_a, person_b)
        FROM labels JOIN keyframes ON keyframes.id = keyframe
    """
    return {row[0]: row[1:] for row in project.query(statement)}


def load_verdict_keys(project: Project) -> list[tuple[str, str, str, str]]:
    """Return the id, timestamp, reviewer and answer of each verdict, sorted by id."""
    return project.query("SELECT id, made_at, reviewer, answer FROM verdicts ORDER BY id")


def load_removed_verdict_keys(project: Project) -> list[tuple[str, str, str, str]]:
    """As `load_verdict_keys`, for removed verdicts, under both the reviewer and the login name."""
    statement = """
        SELECT json_extract(record.value, '$.id'), json_extract(record.value, '$.made_at'),
            author.value, json_extract(record.value, '$.answer')
        FROM journal, json_each(removed) AS record, json_each(
            json_array(journal.reviewer, json_extract(record.value, '$.reviewer'))
        ) AS author
        WHERE json_extract(record.value, '$.table') = 'verdicts'
    """
    return project.query(statement)


def load_merged_verdict_keys(project: Project, reviewer: str) -> list[tuple[str, int, str, str]]:
    """Return the id, source id, timestamp and answer of each verdict merged from `reviewer`."""
    statement = "SELECT id, source, made_at, answer FROM opinions WHERE reviewer = ?"
    return project.query(statement, reviewer)


def load_journal(project: Project) -> list[tuple[str, str, str, str]]:
    """Return the reviewer, timestamp, action and added ids of each edit, oldest first."""
    return project.query("SELECT reviewer, made_at, action, added FROM journal ORDER BY rowid")


def load_pose_correction_ids(project: Project) -> set[str]:
    return {correction_id for (correction_id,) in project.query("SELECT id FROM fixes")}


def find_matching_source(project: Project, fingerprint: str, preferred_id: int) -> int | None:
    """Return the id of a source with `fingerprint`; `preferred_id` if it is one of several."""
    statement = "SELECT id FROM sources WHERE fingerprint = ? ORDER BY id != ?, id"
    return project.query_scalar(statement, fingerprint, preferred_id)
