"""Reader of CSV tables of intervals or frames, exported or written manually."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eyeline.formats.csv_reader import (
    AMBIGUOUS_NUMBER_PATTERN,
    EXTRA_FIELDS_KEY,
    ParseResult,
    parse_answer,
    parse_entries,
    parse_float,
    parse_int,
    read_named_rows,
    unescape_cell,
)
from eyeline.formats.frame_lookup import FrameLookup
from eyeline.formats.interval_table import BOX_COLUMNS, ONLY_PROPOSALS_MESSAGE
from eyeline.structures.annotations import Answer
from eyeline.structures.identity import normalize_name
from eyeline.structures.imported import ImportedInterval, MediaReference, PersonMetadata

MAX_REFERENCE_BOX_COUNT = 200  # per person
MODEL_BASIS = "model"
TIME_COLUMNS = ("start_s", "end_s", "time_s", "duration_s")
EXPORT_ONLY_COLUMNS = ("box_frame", "covered_s", "fingerprint")


@dataclass(frozen=True)
class TableRow:
    line_number: int
    media: MediaReference
    names: tuple[str, str]
    frame_range: tuple[int, int] | None
    times: dict[str, float]  # the filled TIME_COLUMNS
    is_exported: bool  # then end_s is the start of the last frame, not the end of the interval
    answer: Answer
    reviewer: str
    reference_boxes: list[Any]  # [frame index, box] for each of `names`, or empty
    track_cells: tuple[str, ...]  # track_a and track_b
    literal_names: tuple[str, ...]  # numeric names that are not track numbers

    def resolve_frames(self, frame_lookup: FrameLookup) -> tuple[int, int]:
        """Return the first and last frame. Raises ValueError if a time column contradicts them."""
        first_frame, last_frame = self.frame_range or self._find_frames(frame_lookup)
        if not 0 <= first_frame <= last_frame < len(frame_lookup):
            cause = f"is not a range of the video's {len(frame_lookup):,} frames"
            raise ValueError(f"frames {first_frame} to {last_frame} {cause}")
        start_s = frame_lookup.starts[first_frame]
        last_start_s = frame_lookup.starts[last_frame]
        end_s = frame_lookup.ends[last_frame]
        expected = {"duration_s": [frame_lookup.get_duration(first_frame, last_frame)]}
        if self.frame_range:
            expected |= {"start_s": [start_s], "time_s": [start_s], "end_s": [last_start_s]}
            expected["end_s"] += [end_s] * (not self.is_exported)
        if not self.is_exported:
            expected["duration_s"].append(last_start_s - start_s)
            if not self.frame_range and "end_s" in self.times:
                expected["duration_s"].append(self.times["end_s"] - self.times["start_s"])
            elif not self.frame_range:
                expected.clear()
        for column, values in expected.items():
            actual = self.times.get(column, values[0])
            if not any(frame_lookup.is_near(last_frame, value, actual) for value in values):
                columns = "the frame columns" if self.frame_range else "start_s and end_s"
                raise ValueError(
                    f"{column} is {actual:g}, but {columns} (frames {first_frame} to {last_frame})"
                    f" give {values[0]:.3f}; correct or clear the outdated cells"
                )
        return first_frame, last_frame

    def _find_frames(self, frame_lookup: FrameLookup) -> tuple[int, int]:
        start_s = self.times["start_s"]
        if "end_s" not in self.times:
            return frame_lookup.find_frames(start_s, start_s + self.times["duration_s"])
        end_s = self.times["end_s"]
        if self.is_exported or start_s == end_s:
            return frame_lookup.find_nearest_frame(start_s), frame_lookup.find_nearest_frame(end_s)
        first_frame, last_frame = frame_lookup.find_frames(start_s, end_s)
        if last_frame + 1 < len(frame_lookup) and "duration_s" in self.times:
            inclusive_s = frame_lookup.ends[last_frame + 1] - start_s
            is_inclusive = frame_lookup.is_near(
                last_frame + 1, inclusive_s, self.times["duration_s"]
            )
            last_frame += is_inclusive and frame_lookup.is_near(
                last_frame + 1, frame_lookup.starts[last_frame + 1], end_s
            )
        return first_frame, last_frame


def read_interval_table(path: Path) -> ParseResult[TableRow]:
    """Parse the rows that have a verdict. Rows with only a model prediction are skipped."""
    required = {"first_frame", "frame", "start_s"}, {"name_a", "track_a"}, {"verdict", "answer"}
    rows = list(read_named_rows(path, *required))
    cells = (row.get(column, "") for _, row in rows for column in TIME_COLUMNS)
    unambiguous = [cell for cell in cells if not AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)]
    decimal_signs = {sign for sign in ".," if any(sign in cell for cell in unambiguous)}
    entries = ((line_number, (line_number, row)) for line_number, row in rows)
    return parse_entries(
        path,
        entries,
        lambda entry: _parse_row(entry[0], entry[1], decimal_signs),
        ONLY_PROPOSALS_MESSAGE,
    )


def _parse_time(text: str, column: str, decimal_signs: set[str]) -> float:
    """`decimal_signs` are those of the table's unambiguous time cells."""
    if AMBIGUOUS_NUMBER_PATTERN.fullmatch(text) and decimal_signs and text[-4] not in decimal_signs:
        cause = "is ambiguous, as other rows have another decimal separator"
        raise ValueError(f"the {column} {text!r} {cause}; write it as they do")
    return parse_float(text, column)


def _parse_row(line_number: int, row: dict[str, str], decimal_signs: set[str]) -> list[TableRow]:
    def get_cell(*columns: str) -> str:
        return next(filter(None, map(row.get, columns)), "")

    if EXTRA_FIELDS_KEY in row:
        raise ValueError(
            "the row has more fields than the header; quote cells that hold the separator"
        )
    is_model_row = get_cell("basis").casefold() == MODEL_BASIS
    if (is_model_row or (get_cell("laeo") and not get_cell("answer"))) and not get_cell("verdict"):
        return []
    verdict, frame_range = parse_answer(get_cell("verdict", "answer")), None
    times = {c: _parse_time(row[c], c, decimal_signs) for c in TIME_COLUMNS if get_cell(c)}
    if first_frame := get_cell("first_frame", "frame"):
        frame_range = (
            parse_int(first_frame, "frame"),
            parse_int(get_cell("last_frame", "frame"), "last frame"),
        )
    elif "start_s" not in times or not times.keys() & {"end_s", "duration_s"}:
        raise ValueError("the row has neither frame numbers nor start_s and end_s")
    a, b = (unescape_cell(get_cell(f"name_{n}", f"track_{n}"), "name") for n in "ab")
    reference_boxes = []
    if (box_frame := get_cell("box_frame") or first_frame) and all(map(get_cell, BOX_COLUMNS)):
        # A verdict that matches no heads has no names, so its boxes identify its people.
        a, b = a or f"P{9_000_000 + 2 * line_number}", b or f"P{9_000_001 + 2 * line_number}"
        frame_index = parse_int(box_frame, "frame")
        corners = [parse_float(get_cell(column), "corner") for column in BOX_COLUMNS]
        reference_boxes = [[frame_index, corners[:4]], [frame_index, corners[4:]]]
    if not (a and b) or normalize_name(a) == normalize_name(b):
        raise ValueError("the row does not name two people")
    source, reviewer = (
        unescape_cell(get_cell(column), column) for column in ("source", "reviewer")
    )
    paths = (source.removeprefix("./"),) * bool(source)
    media = MediaReference(paths, get_cell("fingerprint").lower())
    is_exported = bool(get_cell(*EXPORT_ONLY_COLUMNS))
    # Where the track columns exist, a number in a name column is a name.
    numeric_names = filter(str.isdecimal, map(get_cell, ("name_a", "name_b")))
    literal_names = tuple(numeric_names) if "track_a" in row else ()
    return [
        TableRow(
            line_number,
            media,
            (a, b),
            frame_range,
            times,
            is_exported,
            verdict,
            reviewer,
            reference_boxes,
            (get_cell("track_a"), get_cell("track_b")),
            literal_names,
        )
    ]


def build_intervals(
    rows: list[TableRow], frame_lookup: FrameLookup
) -> tuple[ParseResult[ImportedInterval], PersonMetadata]:
    """Convert one video's `rows` to frame ranges, joining consecutive single-frame rows."""
    resolved, boxes_by_name, intervals = [], defaultdict(list), list[ImportedInterval]()
    errors = []
    for row in rows:
        try:
            resolved.append((row.resolve_frames(frame_lookup), row))
        except ValueError as error:
            errors.append(f"line {row.line_number}: {error}")
    resolved.sort(key=lambda entry: ([*map(normalize_name, entry[1].names)], entry[0]))
    for (first_frame, last_frame), row in resolved:
        interval = ImportedInterval(
            f"line {row.line_number}", row.names, first_frame, last_frame, row.answer, row.reviewer
        )
        is_adjacent = intervals and intervals[-1].last_frame + 1 == first_frame == last_frame
        if (
            is_adjacent
            and replace(
                intervals[-1],
                location=interval.location,
                first_frame=first_frame,
                last_frame=last_frame,
            )
            == interval
        ):
            interval = replace(intervals.pop(), last_frame=last_frame)
        intervals.append(interval)
        for name, reference_box in zip(row.names, row.reference_boxes, strict=False):
            boxes_by_name[name].append(reference_box)
    sampled = {
        name: sorted(person_boxes)[:: len(person_boxes) // MAX_REFERENCE_BOX_COUNT + 1]
        for name, person_boxes in boxes_by_name.items()
    }
    literal_names = {name for row in rows for name in row.literal_names}
    return ParseResult(intervals, errors=errors), PersonMetadata(sampled, literal_names)
