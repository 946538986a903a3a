"""Reads and writes annotation records, and maps their types and fields to stored names."""

import json
from collections.abc import Callable
from typing import Any

from eyeline.errors import EyelineError
from eyeline.storage.database import CORRUPTED_MESSAGE
from eyeline.storage.project import Project
from eyeline.structures.annotations import (
    AddedHead,
    Adjudication,
    Annotation,
    Answer,
    FieldOfViewCorrection,
    HeadAssignment,
    IdentityAssignment,
    MergedVerdict,
    Person,
    PoseCorrection,
    PoseState,
    SplitScreenFlag,
    Verdict,
)

# Table and column names are part of the project format. They are also the keys of the JSON
# records in `journal.removed`.
_COMMON_COLUMNS = {
    "id": "id",
    "source_id": "source",
    "reviewer": "reviewer",
    "created_at": "made_at",
    "origin": "how",
}
_HEAD_COLUMNS = {"frame": "frame", "box": "box"}
_VERDICT_COLUMNS = {
    "first_frame": "first_frame",
    "last_frame": "last_frame",
    "start_s": "start_s",
    "end_s": "end_s",
    "answer": "answer",
    "reference_boxes": "anchors",
    "person_ids": "people",
    "label_id": "label",
}
_TABLES: dict[type[Annotation], tuple[str, dict[str, str]]] = {
    Verdict: ("verdicts", _VERDICT_COLUMNS),
    MergedVerdict: ("opinions", _VERDICT_COLUMNS),
    Adjudication: ("decisions", _VERDICT_COLUMNS),
    Person: ("people", {"person_id": "number", "name": "name", "head_scale": "size"}),
    IdentityAssignment: ("claims", {"person_id": "person", "reference_boxes": "anchors"}),
    AddedHead: ("added_heads", _HEAD_COLUMNS | {"last_frame": "last_frame"}),
    HeadAssignment: ("choices", _HEAD_COLUMNS | {"keyframe_id": "keyframe", "person_id": "person"}),
    PoseCorrection: (
        "fixes",
        _HEAD_COLUMNS | {"state": "state", "eye": "eye", "rotation": "rotation"},
    ),
    FieldOfViewCorrection: ("lenses", {"field_of_view": "field_of_view"}),
    SplitScreenFlag: ("split_screens", {}),
}
TABLE_NAMES = {annotation_type: table for annotation_type, (table, _) in _TABLES.items()}
_COLUMN_NAMES = {
    annotation_type: _COMMON_COLUMNS | columns for annotation_type, (_, columns) in _TABLES.items()
}
_JSON_FIELDS = {"reference_boxes", "person_ids", "box", "eye", "rotation"}
_FIELD_DECODERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_JSON_FIELDS, json.loads),
    "answer": Answer,
    "state": PoseState,
}


def load_annotations[T: Annotation](
    project: Project, annotation_type: type[T], **field_values: Any
) -> list[T]:
    """Return the records whose fields equal `field_values`, in insertion order."""
    columns = _COLUMN_NAMES[annotation_type]
    condition = " AND ".join(["1", *(f"{columns[name]} IS ?" for name in field_values)])
    rows = project.query(
        f"SELECT {', '.join(columns.values())} FROM {TABLE_NAMES[annotation_type]}"
        f" WHERE {condition} ORDER BY rowid",
        *field_values.values(),
    )
    try:
        return [
            annotation_type(
                **{
                    name: _FIELD_DECODERS[name](value) if name in _FIELD_DECODERS else value
                    for name, value in zip(columns, row, strict=True)
                }
            )
            for row in rows
        ]
    except (TypeError, ValueError) as error:
        raise EyelineError(project.path, CORRUPTED_MESSAGE) from error


def save_annotation(project: Project, annotation: Annotation) -> None:
    """Insert or replace a record without a journal entry. Edits go through `EditHistory`."""
    columns, values = _COLUMN_NAMES[type(annotation)], vars(annotation)
    project.query(
        f"REPLACE INTO {TABLE_NAMES[type(annotation)]} ({', '.join(columns.values())})"
        f" VALUES ({', '.join('?' * len(columns))})",
        *(json.dumps(values[name]) if name in _JSON_FIELDS else values[name] for name in columns),
    )


def delete_annotation(project: Project, annotation: Annotation) -> None:
    project.query(f"DELETE FROM {TABLE_NAMES[type(annotation)]} WHERE id = ?", annotation.id)


def to_journal_record(annotation: Annotation) -> dict[str, Any]:
    """Return the JSON object that represents `annotation` in `journal.removed`."""
    columns = _COLUMN_NAMES[type(annotation)]
    return {"table": TABLE_NAMES[type(annotation)]} | {
        column: getattr(annotation, name) for name, column in columns.items()
    }
