"""Reader and writer of AVA-LAEO pair labels, and reader of AVA body boxes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eyeline.formats.csv_reader import ParseResult, parse_entries, parse_int, read_table_rows
from eyeline.formats.csv_writer import write_csv
from eyeline.structures.annotations import Answer
from eyeline.structures.imported import LabelRow

ANSWERS_BY_CODE = {0: Answer.NO, 1: Answer.YES, 9: Answer.UNSURE}
CODES_BY_ANSWER = {answer: code for code, answer in ANSWERS_BY_CODE.items()}
_VIDEO_ID_PATTERN = re.compile(r"[\w-][\w\u0300-\u036f. -]*")


def parse_video_id(text: str) -> str:
    if text.startswith(("#", "=")):
        raise ValueError(
            f"a spreadsheet turned the video id into {text[:30]!r}; restore it as text"
        )
    if not _VIDEO_ID_PATTERN.fullmatch(text):
        raise ValueError(f"{text[:30]!r} is not a video id")
    return text


def _parse_label_row(fields: list[str]) -> list[LabelRow]:
    if len(fields) != 6:
        hint = ", as in AVA's boxes" if len(fields) == 8 else ""
        raise ValueError(f"{len(fields)} fields{hint}; a pair label has 6")
    row_number = parse_int(fields[0], "row number")
    second = parse_int(fields[2], "second")
    code = parse_int(fields[5], "label")
    a, b = parse_int(fields[3], "person id"), parse_int(fields[4], "person id")
    if code not in ANSWERS_BY_CODE:
        raise ValueError(f"the label {code} is not 0, 1 or 9")
    if a == b:
        raise ValueError(f"person {a} is paired with themselves")
    return [LabelRow(row_number, parse_video_id(fields[1]), second, a, b, ANSWERS_BY_CODE[code])]


def _parse_body_row(fields: list[str]) -> list[tuple[Any, ...]]:
    if len(fields) == 2:  # a keyframe without people
        return []
    if len(fields) != 8:
        raise ValueError(f"{len(fields)} fields; an AVA box has 8, the last being the person id")
    try:
        x1, y1, x2, y2 = (float(text.replace(",", ".")) for text in fields[2:6])
    except ValueError:
        x1 = y1 = x2 = y2 = 0
    if not (-0.5 <= x1 < x2 <= 1.5 and -0.5 <= y1 < y2 <= 1.5):
        raise ValueError(f"{' '.join(fields[2:6])[:60]!r} is not a box in normalized coordinates")
    person_key = (
        parse_video_id(fields[0]),
        parse_int(fields[1], "second"),
        parse_int(fields[7], "person id"),
    )
    return [(*person_key, x1, y1, x2, y2)]


def read_labels(path: Path) -> ParseResult[LabelRow]:
    return parse_entries(path, read_table_rows(path), _parse_label_row)


def read_body_boxes(path: Path) -> ParseResult[tuple[Any, ...]]:
    """Return rows of video id, second, person id and normalized x1, y1, x2, y2."""
    return parse_entries(path, read_table_rows(path), _parse_body_row)


def write_labels(rows: Sequence[LabelRow], path: Path) -> int:
    return write_csv(
        path,
        (),
        (
            (row_number, video, f"{second:04}", a, b, CODES_BY_ANSWER[answer])
            for row_number, video, second, a, b, answer in rows
        ),
    )
