"""CSV writers with one row per interval, or per pair and frame."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eyeline.formats.csv_writer import escape_path_cell, escape_text_cell, write_csv
from eyeline.structures.exported import ExportedInterval, PairFrame

BOX_COLUMNS = tuple(f"{head}_{corner}" for head in "ab" for corner in ("x1", "y1", "x2", "y2"))
METADATA_COLUMNS = ("basis", "covered_s", "flags")
INTERVAL_COLUMNS = (
    *("source", "start_s", "end_s", "first_frame", "last_frame", "track_a", "track_b"),
    *("laeo", "verdict", "reviewer", "reviewed_at", *BOX_COLUMNS),
    *("name_a", "name_b", "box_frame", *METADATA_COLUMNS, "duration_s", "fingerprint"),
)
FRAME_COLUMNS = (
    *("source", "frame", "time_s", "name_a", "name_b", "laeo", "answer"),
    *(*BOX_COLUMNS, *METADATA_COLUMNS, "fingerprint"),
)
ONLY_PROPOSALS_MESSAGE = "the file has only the model's answers, and no verdicts"
EMPTY_BOX = (None,) * 4


def write_intervals(intervals: Iterable[ExportedInterval], path: Path) -> int:
    return write_csv(path, INTERVAL_COLUMNS, map(_format_interval, intervals))


def _format_interval(interval: ExportedInterval) -> tuple[Any, ...]:
    source, verdict, (box_a, box_b) = interval.source, interval.verdict, interval.boxes
    return (
        *(escape_path_cell(source.name), interval.start_s, interval.end_s),
        *(interval.first_frame, interval.last_frame, *interval.track_ids),
        None if interval.probability is None else round(interval.probability or 0, 3),
        *(
            (verdict.answer, escape_text_cell(verdict.reviewer), verdict.created_at)
            if verdict
            else (None,) * 3
        ),
        *(*(box_a or EMPTY_BOX), *(box_b or EMPTY_BOX), *map(escape_text_cell, interval.names)),
        *(interval.box_frame, interval.basis, source.covered_s, source.flags),
        *(round(interval.duration_s, 3), source.fingerprint),
    )


def write_frames(pair_frames: Iterable[PairFrame], path: Path) -> int:
    rows = (
        (
            *(escape_path_cell(source.name), frame_index, time_s, *map(escape_text_cell, names)),
            *(probability, answer, *(box_a or EMPTY_BOX), *(box_b or EMPTY_BOX)),
            *(source.basis, source.covered_s, source.flags, source.fingerprint),
        )
        for source, frame_index, time_s, names, probability, answer, (box_a, box_b) in pair_frames
    )
    return write_csv(path, FRAME_COLUMNS, rows)
