"""Queries and updates that record which sources and keyframes remain to be analyzed."""

from collections.abc import Iterator
from typing import NamedTuple

from eyeline.storage.keyframes import MISSING_FRAME, Keyframe
from eyeline.storage.predictions import mark_stale
from eyeline.storage.project import Project

PAGE_SIZE = 100  # sources per query, so that other threads can use the connection


class SourceCounts(NamedTuple):
    source_id: int
    path: str
    frame_count: int
    analyzed_frame_count: int
    keyframe_count: int
    pending_keyframe_count: int
    label_count: int
    reviewed_label_count: int


def iter_source_counts(project: Project) -> Iterator[SourceCounts]:
    statement = f"""
        SELECT id, path, max(length, 1), coalesce(done, 0),
            (SELECT count(*) FROM keyframes WHERE source = sources.id),
            (SELECT count(*) FROM keyframes WHERE source = sources.id AND frame IS NULL),
            (SELECT count(*) FROM items WHERE source = sources.id AND id > 0),
            (SELECT count(label) FROM verdicts WHERE source = sources.id)
        FROM sources LEFT JOIN analyses ON analyses.source = id
        WHERE id > ? ORDER BY id LIMIT {PAGE_SIZE}
    """
    rows = project.query(statement, 0)
    while rows:
        yield from map(SourceCounts._make, rows)
        rows = project.query(statement, rows[-1][0])


def find_unfinished_source(project: Project, min_source_id: int) -> int | None:
    """Return the lowest id from `min_source_id` on whose keyframes or frames are not analyzed."""
    statement = """
        SELECT id FROM sources LEFT JOIN analyses ON source = id WHERE id >= ? AND CASE
            WHEN EXISTS (SELECT 1 FROM keyframes WHERE source = sources.id)
            THEN EXISTS (SELECT 1 FROM keyframes WHERE source = sources.id AND frame IS NULL)
            ELSE fingerprint != '' AND coalesce(done, 0) < max(length, 1) END
        ORDER BY id LIMIT 1
    """
    return project.query_scalar(statement, min_source_id)


def mark_keyframe_analyzed(project: Project, keyframe: Keyframe, frame_index: int | None) -> None:
    """Store the keyframe's `frame_index`, which is None if the source has no such frame."""
    stored_index = MISSING_FRAME if frame_index is None else frame_index
    with project.transaction():
        project.query("UPDATE keyframes SET frame = ? WHERE id = ?", stored_index, keyframe.id)
        mark_stale(project, keyframe.source_id, stored_index, stored_index)
        if frame_index is None:
            label_ids = "SELECT id FROM labels WHERE keyframe = ?"
            project.query(f"UPDATE items SET source = NULL WHERE id IN ({label_ids})", keyframe.id)
