"""Queries from which the training and evaluation labels are built."""

from collections.abc import Iterator
from typing import NamedTuple

from eyeline.storage.project import Project

PAGE_SIZE = 2000  # rows per query; other threads can use the connection between queries
_LABELS_QUERY = """
    SELECT labels.id, keyframe, keyframes.source, video, second,
        coalesce(verdicts.answer, labels.answer), how, origin
    FROM labels JOIN keyframes ON keyframes.id = keyframe LEFT JOIN verdicts ON label = labels.id
    WHERE labels.id > ? ORDER BY labels.id LIMIT ?
"""


class ImportedLabelRow(NamedTuple):
    label_id: int
    keyframe_id: int
    source_id: int | None  # None if the video is not in the project
    video: str
    time_s: float
    answer: str  # the verdict's answer if there is a verdict, otherwise the imported one
    verdict_origin: str | None  # None if there is no verdict
    file_name: str


def iter_imported_label_rows(project: Project) -> Iterator[ImportedLabelRow]:
    """Yield every imported label joined with its keyframe and verdict, in id order."""
    last_id = 0
    while rows := project.query(_LABELS_QUERY, last_id, PAGE_SIZE):
        yield from map(ImportedLabelRow._make, rows)
        last_id = rows[-1][0]


def load_keyframe_video_offsets(project: Project) -> dict[int, tuple[str, float]]:
    """Map the id of each source with keyframes to its video id and its start in that video (s)."""
    query = "SELECT source, video, min(second - coalesce(time_s, 0)) FROM keyframes GROUP BY source"
    return {source_id: (video, start_s) for source_id, video, start_s in project.query(query)}


def list_sources_with_merged_intervals(project: Project) -> list[int]:
    """Return the ids of the sources that have interval verdicts merged from other reviewers."""
    rows = project.query("SELECT DISTINCT source FROM opinions WHERE label IS NULL")
    return [source_id for (source_id,) in rows]


def is_frame_analyzed(project: Project, source_id: int, frame_index: int) -> bool:
    query = "SELECT 1 FROM frames WHERE source = ? AND frame = ?"
    return bool(project.query_scalar(query, source_id, frame_index))
