"""Reader of MGTR head boxes for AVA keyframes. MGTR pair labels lack person ids and are ignored."""

import json
import re
from math import inf
from pathlib import Path
from typing import Any

from eyeline.formats.csv_reader import ParseResult, parse_entries, read_lines

_KEYFRAME_PATH_PATTERN = re.compile(r"(?:.*/)?([^/]+)/(\d{1,5})\.\w+")


def _parse_head_boxes(line: str) -> list[tuple[Any, ...]]:
    try:
        entry = json.loads(line)
        name, width, height = entry["file_name"], entry["width"], entry["height"]
        corners = [
            (x / width, y / height, (x + w) / width, (y + h) / height)
            for x, y, w, h in (head["box"] for head in entry["gt_bboxes"])
        ]
        match = _KEYFRAME_PATH_PATTERN.fullmatch(name)
    except (ValueError, KeyError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError("not an MGTR JSON object; expected one object per line") from error
    if not match:
        raise ValueError(f"{name[:60]!r} is not an AVA keyframe")
    if not all(abs(value) < inf for box in corners for value in (*box, width, height)):
        raise ValueError("a box, width or height is not a finite number")
    return [(match[1], int(match[2]), *box) for box in corners]


def read_head_boxes(path: Path) -> ParseResult[tuple[Any, ...]]:
    """Return rows of video id, second and normalized x1, y1, x2, y2."""
    lines = (
        (line_number, line) for line_number, line in enumerate(read_lines(path), 1) if line.strip()
    )
    return parse_entries(path, lines, _parse_head_boxes)
