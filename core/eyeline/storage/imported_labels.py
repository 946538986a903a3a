"""Imported pair labels and boxes, and their entries in the review queue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from eyeline.storage.label_consensus import LABEL_CONSENSUS_QUERY
from eyeline.storage.predictions import PredictionStore, mark_stale
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer
from eyeline.structures.imported import LabelRow
from eyeline.structures.review_priority import compute_review_priority
from eyeline.structures.review_reasons import ReviewReason


@dataclass(frozen=True)
class LabelCounts:
    label_count: int
    missing_video_count: int
    missing_boxes_count: int


def add_labels(project: Project, rows: Sequence[LabelRow], origin: str) -> list[int]:
    """Insert `rows`, and return the indices of those that conflict with a stored answer."""
    with project.transaction() as connection:
        keyframe_keys = dict.fromkeys((row.video, row.second) for row in rows)
        connection.executemany(
            "INSERT OR IGNORE INTO keyframes (video, second) VALUES (?, ?)", keyframe_keys
        )
        keyframe_ids = {
            (v, s): n for n, v, s in connection.execute("SELECT id, video, second FROM keyframes")
        }
        stored_rows = connection.execute("SELECT keyframe, person_a, person_b, answer FROM labels")
        answers_by_pair = {
            (keyframe_id, min(a, b), max(a, b)): answer for keyframe_id, a, b, answer in stored_rows
        }
        new_rows, conflict_indices = [], []
        for index, (row_number, video, second, a, b, answer) in enumerate(rows):
            key = keyframe_ids[video, second], min(a, b), max(a, b)
            if key not in answers_by_pair:
                new_rows.append((key[0], a, b, answer.value, origin, row_number))
            if answers_by_pair.setdefault(key, answer) != answer:
                conflict_indices.append(index)
        connection.executemany("INSERT INTO labels VALUES (NULL,?,?,?,?,?,?)", new_rows)
    return conflict_indices


def add_body_boxes(project: Project, rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows of video, second, person id and box. A person's first box is kept."""
    with project.transaction() as connection:
        connection.executemany("INSERT OR IGNORE INTO bodies VALUES (?,?,?,?,?,?,?)", rows)


def add_head_boxes(project: Project, rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows of video, second and box, invalidating the keyframes that gain one."""
    analyzed_query = (
        "SELECT source, frame FROM keyframes WHERE video = ? AND second = ? AND frame >= 0"
    )
    with project.transaction() as connection:
        for row in rows:
            if connection.execute(
                "INSERT OR IGNORE INTO given_heads VALUES (?,?,?,?,?,?)", row
            ).rowcount:
                for source_id, frame_index in project.query(analyzed_query, *row[:2]):
                    PredictionStore(project, source_id).invalidate_frames(frame_index, frame_index)


def link_keyframe(project: Project, keyframe_id: int, source_id: int, time_s: float | None) -> None:
    project.query(
        "UPDATE keyframes SET source = ?, time_s = ?, frame = NULL"
        " WHERE id = ? AND NOT (source IS ? AND time_s IS ?)",
        *(source_id, time_s, keyframe_id, source_id, time_s),
    )


_HAS_BOXES_CONDITION = """(
    SELECT count(*) = 2 FROM bodies WHERE bodies.video = keyframes.video
    AND bodies.second = keyframes.second AND person IN (person_a, person_b)
)"""
_LABELS_JOIN = "labels JOIN keyframes ON keyframes.id = labels.keyframe"
_IN_TWO_PAIRS_QUERY = """
    SELECT one.id FROM labels AS one JOIN labels AS other USING (keyframe)
    WHERE one.id != other.id AND one.answer = 'yes' AND other.answer = 'yes'
    AND (one.person_a IN (other.person_a, other.person_b)
        OR one.person_b IN (other.person_a, other.person_b))
"""


def enqueue_labels(project: Project) -> None:
    """Create or update every label's queue item, using only data that needs no analysis."""
    with project.transaction() as connection:
        # Resets the saved queue, so that the window opens a new one.
        connection.execute("DELETE FROM state WHERE name IN ('queue', 'source')")
        connection.execute(
            f"INSERT INTO items (id, video, record, source)"
            f" SELECT labels.id, video, 'label-' || labels.id,"
            f" CASE WHEN source AND frame IS NOT -1 AND {_HAS_BOXES_CONDITION} THEN source END"
            f" FROM {_LABELS_JOIN}"
            " WHERE 1 ON CONFLICT DO UPDATE SET source = excluded.source, frame = NULL"
            " WHERE source IS NOT excluded.source"
        )
        connection.execute(
            "UPDATE items SET reasons = ?, suspicion = ?"
            f" WHERE frame IS NULL AND id IN ({_IN_TWO_PAIRS_QUERY})",
            (
                ReviewReason.TWO_PAIRS.value,
                compute_review_priority(Answer.YES, None, ReviewReason.TWO_PAIRS),
            ),
        )
        for source_id, frame_index in project.query(
            f"SELECT DISTINCT keyframes.source, keyframes.frame FROM {_LABELS_JOIN} JOIN items"
            " ON items.id = labels.id WHERE keyframes.frame >= 0 AND items.source"
            " AND items.frame IS NULL"
        ):
            mark_stale(project, source_id, frame_index, frame_index)


def count_labels(project: Project) -> LabelCounts:
    columns = f"count(*), total(source IS NULL OR frame IS -1), total(NOT {_HAS_BOXES_CONDITION})"
    return LabelCounts(*map(int, project.query(f"SELECT {columns} FROM {_LABELS_JOIN}")[0]))


def load_corrected_labels(
    project: Project, origin: str = "", use_consensus: bool = False
) -> list[LabelRow]:
    """Return the labels in import order with verdicts applied. Disputed labels are unsure."""
    answers = LABEL_CONSENSUS_QUERY if use_consensus else "verdicts"
    rows = project.query(
        "SELECT number, video, second, person_a, person_b,"
        " iif(label, coalesce(reviewed.answer, 'unsure'), labels.answer)"
        f" FROM {_LABELS_JOIN} LEFT JOIN ({answers}) AS reviewed"
        " ON label = labels.id WHERE instr(lower(origin), lower(?)) ORDER BY labels.id",
        origin,
    )
    return [LabelRow._make((*row, Answer(answer))) for *row, answer in rows]


def get_label_origin(project: Project, label_id: int) -> str:
    """Return the name of the file or dataset from which the label was imported."""
    return project.query_scalar("SELECT origin FROM labels WHERE id = ?", label_id)
