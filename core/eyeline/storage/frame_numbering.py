"""Keeps the frame numbers under which a project's work was stored.

Earlier releases neither joined discontinuous clocks nor numbered undecodable leading frames, and
they stored the index of long videos only.
"""

import numpy as np

from eyeline.media.video_index import VideoIndex, build_index
from eyeline.media.video_reader import VideoSource
from eyeline.storage.database import Database

TIME_TOLERANCE_S = 1e-3
_STORED_TIMES = " UNION ".join(
    [
        "SELECT frame, time_s FROM frames WHERE source = ?1",
        *(
            f"SELECT {columns} FROM {table} WHERE source = ?1"
            for table in ("verdicts", "opinions", "decisions")
            for columns in ("first_frame, start_s", "last_frame, end_s")
        ),
    ]
)


def load_stored_times(database: Database, source_id: int) -> np.ndarray:
    """Return sorted (n, 2) rows of frame index and time, from stored results and verdicts."""
    return np.reshape(database.query(_STORED_TIMES, source_id), (-1, 2))


def load_frame_count(database: Database, source_id: int) -> int:
    return database.query_scalar("SELECT length FROM sources WHERE id = ?", source_id)


def match_stored_numbering(database: Database, source_id: int, source: VideoSource) -> VideoSource:
    """Return `source`, or the same video without repairs if the stored work fits that better."""
    if not source.index.is_repaired:
        return source
    frames, times = load_stored_times(database, source_id).T
    if not (
        len(frames) or database.query_scalar("SELECT 1 FROM analyses WHERE source = ?", source_id)
    ):
        return source
    frame_count = load_frame_count(database, source_id)

    def score_index(index: VideoIndex) -> tuple[bool, int]:
        indexed_times = index.times.take(frames.astype(int), mode="clip")
        matches = np.abs(indexed_times - times) < TIME_TOLERANCE_S
        return len(index.times) == frame_count, int(matches.sum())

    unrepaired = build_index(source.path, repair=False)
    if score_index(unrepaired) > score_index(source.index):
        return VideoSource(source.path, unrepaired)
    return source
