"""The head boxes of imported tracks, in pixels."""

from collections.abc import Sequence
from typing import NamedTuple

from eyeline.storage.project import Project
from eyeline.structures.annotations import ALL_FRAMES

_NO_PERSON = 0  # stored value of `person` for a box without an identity


class ImportedBox(NamedTuple):
    frame_index: int
    box: list[float]
    person_id: int | None


def add_imported_box(project: Project, source_id: int, imported: ImportedBox) -> bool:
    """Return False if the box was stored already."""
    row = source_id, imported.frame_index, *imported.box, imported.person_id or _NO_PERSON
    statement = "INSERT OR IGNORE INTO given_boxes VALUES (?,?,?,?,?,?,?) RETURNING 1"
    return bool(project.query(statement, *row))


def load_imported_boxes(
    project: Project, source_id: int, first_frame: int = 0, last_frame: int = ALL_FRAMES[1]
) -> list[ImportedBox]:
    rows = project.query(
        "SELECT frame, x1, y1, x2, y2, nullif(person, ?) FROM given_boxes"
        " WHERE source = ? AND frame BETWEEN ? AND ?",
        *(_NO_PERSON, source_id, first_frame, last_frame),
    )
    return [ImportedBox(frame_index, box, person_id) for frame_index, *box, person_id in rows]


def find_person_record_id(
    project: Project, source_id: int, frame_index: int, box: Sequence[float]
) -> str | None:
    """Return the `Person.id` of the person that an earlier import assigned `box` to."""
    record_id: str | None = project.query_scalar(
        "SELECT people.id FROM given_boxes JOIN people"
        " ON people.source = given_boxes.source AND people.number = person"
        " WHERE (given_boxes.source, frame, x1, y1, x2, y2) = (?,?,?,?,?,?)",
        *(source_id, frame_index, *box),
    )
    return record_id
