"""Queries on imported keyframes: the labelled time points of a dataset such as AVA."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eyeline.media.source import MediaSource
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer

MISSING_FRAME = -1  # the stored `frame` of a keyframe that its source does not contain
VIEW_SEPARATOR = " view "  # between the recording's and the camera's name in a multi-view video


@dataclass(frozen=True)
class Keyframe:
    id: int
    video: str
    second: int
    source_id: int
    time_s: float | None  # within the source; None selects its middle frame
    frame_index: int | None  # None until it is analyzed; then MISSING_FRAME if there is none

    def find_frame_index(self, source: MediaSource) -> int | None:
        """Return the frame index at `time_s`, or None if `source` ends before it."""
        if self.time_s is None:
            return len(source) // 2
        is_past_end = self.time_s > source.times[-1] + source.frame_duration_s
        return None if is_past_end else source.find_nearest_frame(self.time_s)


class PairLabel(NamedTuple):
    id: int
    person_ids: tuple[int, int]
    answer: Answer


def _query_keyframes(project: Project, condition: str, *parameters: Any) -> list[Keyframe]:
    rows = project.query(f"SELECT * FROM keyframes WHERE {condition}", *parameters)
    return [Keyframe(*row) for row in rows]


def find_keyframes(
    project: Project,
    *,
    video: str | None = None,
    second: int | None = None,
    source_id: int | None = None,
) -> list[Keyframe]:
    """Return the keyframes that match every given filter, sorted by video and second."""
    filters = {"video": video, "second": second, "source": source_id}
    values = {column: value for column, value in filters.items() if value is not None}
    condition = " AND ".join(f"{column} = ?" for column in values) or "1"
    return _query_keyframes(project, f"{condition} ORDER BY video, second", *values.values())


def has_keyframes(project: Project, source_id: int) -> bool:
    return bool(project.query_scalar("SELECT 1 FROM keyframes WHERE source = ?", source_id))


def get_label_keyframe(project: Project, label_id: int) -> Keyframe:
    return _query_keyframes(project, "id = (SELECT keyframe FROM labels WHERE id = ?)", label_id)[0]


def load_pair_labels(project: Project, keyframe: Keyframe) -> list[PairLabel]:
    statement = "SELECT id, person_a, person_b, answer FROM labels WHERE keyframe = ?"
    return [
        PairLabel(label_id, (person_a, person_b), Answer(answer))
        for label_id, person_a, person_b, answer in project.query(statement, keyframe.id)
    ]


def load_body_boxes(
    project: Project, keyframe: Keyframe, width: int, height: int
) -> dict[int, list[float]]:
    """Return the imported body boxes by person id, in pixels of a `width` x `height` frame."""
    statement = "SELECT person, x1, y1, x2, y2 FROM bodies WHERE video = ? AND second = ?"
    return {
        person_id: np.multiply(box, (width, height) * 2).tolist()
        for person_id, *box in project.query(statement, keyframe.video, keyframe.second)
    }


def load_head_boxes(project: Project, keyframe: Keyframe, width: int, height: int) -> np.ndarray:
    """Return the (n, 4) imported head boxes, in pixels of a `width` x `height` frame."""
    statement = "SELECT x1, y1, x2, y2 FROM given_heads WHERE video = ? AND second = ?"
    rows = project.query(statement, keyframe.video, keyframe.second)
    return np.reshape(rows, (-1, 4)) * np.tile((width, height), 2)


def find_pending_keyframe(project: Project, source_id: int) -> Keyframe | None:
    """Return the source's earliest keyframe that is not analyzed."""
    condition = "source = ? AND frame IS NULL ORDER BY time_s LIMIT 1"
    return next(iter(_query_keyframes(project, condition, source_id)), None)


def load_keyframes_between(
    project: Project, source_id: int, start_s: float, end_s: float
) -> list[Keyframe]:
    """Return the source's keyframes in the time range, and those without a time."""
    condition = "source = ? AND (time_s IS NULL OR time_s BETWEEN ? AND ?)"
    return _query_keyframes(project, condition, source_id, start_s, end_s)


def get_keyframe(project: Project, keyframe_id: int) -> Keyframe:
    return _query_keyframes(project, "id = ?", keyframe_id)[0]


def list_pending_keyframes(project: Project) -> list[Keyframe]:
    """Return the keyframes of all sources that are not analyzed yet."""
    return _query_keyframes(project, "frame IS NULL")


def list_stale_keyframes(project: Project, source_id: int) -> list[Keyframe]:
    """Return the source's analyzed keyframes whose queue items await a refresh."""
    condition = """source = ? AND EXISTS (
        SELECT 1 FROM stale
        WHERE stale.source = keyframes.source AND frame BETWEEN first_frame AND last_frame
    )"""
    return _query_keyframes(project, condition, source_id)
