"""Conversion between a Head and the flat row used by CSV files and projects."""

from collections.abc import Sequence
from typing import Any

from eyeline.structures.scene import Head

HEAD_COLUMNS = (
    *("track", "x1", "y1", "x2", "y2", "score"),
    *(f"{name}_{axis}" for name in ("eye", "head", "gaze") for axis in "xyz"),
    *("gaze_sigma_deg", "target_x", "target_y", "target_inside", "looks_at"),
    *("up_x", "up_y", "up_z", "fit_error"),
)


def head_to_row(head: Head) -> tuple[Any, ...]:
    return (
        *(head.track, *head.box, head.score),
        *(*head.eye, *head.head, *head.gaze),
        *(head.gaze_sigma_deg, *head.target, head.target_inside, head.looks_at),
        *(*head.up, head.fit_error),
    )


def head_from_row(row: Sequence[Any]) -> Head:
    return Head(
        track=row[0],
        box=tuple(row[1:5]),
        score=row[5],
        eye=tuple(row[6:9]),
        head=tuple(row[9:12]),
        gaze=tuple(row[12:15]),
        gaze_sigma_deg=row[15],
        target=tuple(row[16:18]),
        target_inside=row[18],
        looks_at=row[19],
        up=tuple(row[20:23]),
        fit_error=row[23],
    )
