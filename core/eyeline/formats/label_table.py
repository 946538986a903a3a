"""CSV writer of imported labels with their verdicts, heads and predictions."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from eyeline.formats.csv_writer import escape_text_cell, write_csv
from eyeline.structures.exported import LabelReview

COLUMNS = (
    *("video", "second", "person_a", "person_b", "imported"),
    *("verdict", "reviewer", "reviewed_at", "how", "laeo", "reasons", "trainable"),
    *(
        f"{head}_{name}"
        for head in "ab"
        for name in ("x1", "y1", "x2", "y2", "eye_x", "eye_y", "eye_z")
    ),
)


def write_label_reviews(reviews: Iterable[LabelReview], path: Path) -> int:
    return write_csv(path, COLUMNS, (list(_iter_cells(review)) for review in reviews))


def _iter_cells(review: LabelReview) -> Iterator[Any]:
    yield from (escape_text_cell(review.video), review.second, *review.person_ids)
    yield review.imported_answer
    if verdict := review.verdict:
        reviewer = escape_text_cell(verdict.reviewer)
        yield from (verdict.answer, reviewer, verdict.created_at, verdict.origin)
    else:
        yield from [None] * 4
    yield from (review.probability, review.reasons, int(review.is_trainable))
    for head in review.heads:
        yield from [round(value, 4) for value in (*head.box, *head.eye)] if head else [None] * 7
