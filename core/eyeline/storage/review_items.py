"""The `items` table of the review queue, and the `stale` frame ranges that await a refresh."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from eyeline.storage.project import Project
from eyeline.structures.review_queue import ItemSegment, ItemState, QueueFilter, QueueItem
from eyeline.structures.review_reasons import ReviewReason
from eyeline.utils.json_records import from_stored_dict, to_stored_value

PAGE_SIZE = 5000  # items per query, so that other threads can use the connection
_NULL_SOURCE_KEY = 1 << 40  # sorts items without a source last
_HAS_VERDICT = "EXISTS (SELECT 1 FROM verdicts WHERE verdicts.id = record)"
_IS_UNMATCHED = f"reasons & {ReviewReason.UNMATCHED_VERDICT.value}"
_IS_DISPUTED_SEGMENT = f"reasons & {ReviewReason.DISPUTED.value}"
_IS_DISPUTED_LABEL = """EXISTS (
    SELECT 1 FROM opinions WHERE label = items.id AND answer != coalesce(
        (SELECT answer FROM verdicts WHERE label = items.id),
        (SELECT answer FROM opinions WHERE label = items.id)
    )
)"""
_STATE_CONDITIONS = {
    ItemState.OPEN: f"source AND NOT {_IS_DISPUTED_SEGMENT}"
    f" AND ({_IS_UNMATCHED} OR NOT {_HAS_VERDICT})",
    ItemState.DISPUTED: f"({_IS_DISPUTED_SEGMENT} OR {_IS_DISPUTED_LABEL})",
    ItemState.ANNOTATED: _HAS_VERDICT,
    ItemState.CHANGED: "EXISTS (SELECT 1 FROM verdicts JOIN labels ON labels.id = label"
    " WHERE label = items.id AND verdicts.answer != labels.answer)",
    ItemState.MISSING: "source IS NULL",
    ItemState.ALL: "1",
}


class LabelItemUpdate(NamedTuple):
    reasons: ReviewReason
    priority: float
    laeo: float | None
    frame_index: int | None
    label_id: int


class ItemSortKeys(NamedTuple):
    """Columns of n items. Each has shape (n,)."""

    item_ids: np.ndarray
    priorities: np.ndarray  # in millionths
    seconds: np.ndarray  # of the keyframe; 0 for an interval
    frames: np.ndarray
    source_ids: np.ndarray

    def count_unanalyzed(self) -> int:
        """Count the items that have a source but no analysis."""
        return int(((self.frames < 0) & (self.source_ids != _NULL_SOURCE_KEY)).sum())


def load_stored_item(project: Project, item_id: int) -> QueueItem | None:
    for row in project.query("SELECT * FROM items WHERE id = ?", item_id):
        _, video, verdict_id, source_id, reasons, priority, laeo, frame, segment_json = row
        segment = from_stored_dict(ItemSegment, json.loads(segment_json)) if segment_json else None
        values: Any = ReviewReason(reasons), priority, laeo, frame, segment
        return QueueItem(item_id, video, verdict_id, source_id, *values)
    return None


def list_stale_sources(project: Project, source_id: int | None) -> list[tuple[int, int]]:
    """Return each stale source, or only `source_id`, with the id of its last stale range."""
    statement = "SELECT source, max(rowid) FROM stale WHERE source = coalesce(?, source) GROUP BY 1"
    return project.query(statement, source_id)


def replace_source_items(
    project: Project,
    source_id: int,
    label_updates: Iterable[LabelItemUpdate],
    interval_items: Iterable[QueueItem],
    last_stale_id: int,
) -> None:
    """Store a source's refreshed items, and delete its stale ranges up to `last_stale_id`."""
    label_rows = [(update.reasons.value, *update[1:]) for update in label_updates]
    interval_rows = [
        (
            *(item.id, item.video, item.verdict_id, source_id, item.reasons.value),
            *(item.priority, item.laeo, item.frame_index),
            json.dumps(to_stored_value(item.segment)),
        )
        for item in interval_items
    ]
    with project.transaction() as connection:
        update = "UPDATE items SET reasons = ?, suspicion = ?, laeo = ?, frame = ? WHERE id = ?"
        connection.executemany(update, label_rows)
        project.query("DELETE FROM items WHERE source = ? AND id < 0", source_id)
        connection.executemany("REPLACE INTO items VALUES (?,?,?,?,?,?,?,?,?)", interval_rows)
        project.query("DELETE FROM stale WHERE source = ? AND rowid <= ?", source_id, last_stale_id)


def load_sort_keys(project: Project, queue_filter: QueueFilter) -> ItemSortKeys:
    """Return the sort keys of the items that match `queue_filter`."""
    statement = f"""
        SELECT id, CAST(suspicion * 1e6 AS INT), coalesce((
            SELECT second FROM labels JOIN keyframes ON keyframes.id = keyframe
            WHERE labels.id = items.id
        ), 0), coalesce(frame, -1), coalesce(source, {_NULL_SOURCE_KEY})
        FROM items WHERE id > ?1 AND {_STATE_CONDITIONS[ItemState(queue_filter.state)]}
        AND reasons & ?2 = ?2 AND ?3 IN ('', video) ORDER BY id LIMIT {PAGE_SIZE}
    """
    pages, last_id = [np.zeros((0, 5), np.int64)], -(2**62)
    while rows := project.query(statement, last_id, queue_filter.reason, queue_filter.video):
        pages.append(np.array(rows, np.int64))
        last_id = rows[-1][0]
    return ItemSortKeys(*np.vstack(pages).T)


def load_interval_item_ids(project: Project) -> np.ndarray:
    return np.array(project.query("SELECT id FROM items WHERE id < 0"), np.int64).ravel()


def load_annotated_item_ids(project: Project) -> np.ndarray:
    """Return the ids of the items that have a verdict which still matches its heads."""
    statement = f"""
        SELECT items.id FROM verdicts JOIN items ON items.id = label WHERE NOT {_IS_UNMATCHED}
        UNION ALL SELECT id FROM items WHERE id < 0 AND {_HAS_VERDICT} AND NOT {_IS_UNMATCHED}
    """
    return np.array(project.query(statement), np.int64).ravel()


def load_disputed_item_ids(project: Project) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids of the disputed items, and of those among them that are adjudicated."""
    rows = project.query(
        "SELECT items.id, EXISTS (SELECT 1 FROM decisions WHERE decisions.id = record)"
        f" FROM items WHERE {_STATE_CONDITIONS[ItemState.DISPUTED]}"
    )
    item_ids, is_adjudicated = np.array(rows, np.int64).reshape(-1, 2).T
    return item_ids, item_ids[is_adjudicated > 0]


def list_item_videos(project: Project) -> list[str]:
    return [name for (name,) in project.query("SELECT DISTINCT video FROM items ORDER BY video")]


def count_items_without_source(project: Project) -> int:
    return project.query_scalar("SELECT count(*) FROM items WHERE source IS NULL")
