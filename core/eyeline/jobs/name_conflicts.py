"""Detection of CSV rows whose name was edited while their boxes still show the previous person."""

import re
from dataclasses import dataclass, field

from eyeline.annotation.identities import IdentityMap
from eyeline.formats.interval_reader import TableRow
from eyeline.structures.identity import is_person_id, is_track_id, normalize_name


@dataclass
class CheckedRows:
    rows: list[TableRow] = field(default_factory=list)  # without conflicts
    errors: list[str] = field(default_factory=list)
    project_names: dict[str, str] = field(default_factory=dict)  # of renamed people, by file name


def _get_name_key(name: str) -> str:
    """Return a comparison key under which track "3" equals the person "P3" created from it."""
    return re.sub(r"^p(?=\d+$)", "", normalize_name(name))


def check_row_names(rows: list[TableRow], identities: IdentityMap) -> CheckedRows:
    """Reject the rows whose name contradicts the identity of the head in their box.

    A name that differs from the project's is a conflict if other rows give that head the project's
    name, or if the name belongs to another person. Otherwise the person was renamed after the
    export, or the tracks were renumbered by a new analysis, and the boxes identify the person.
    """
    reference_boxes = [box for row in rows for box in row.reference_boxes]
    if not reference_boxes:
        return CheckedRows(rows)
    matches = identities.predictions.match_boxes(reference_boxes)
    identity_ids = iter(identities.resolve_matches(matches).tolist())
    heads_by_row = [
        [
            (side, name, track_cell, identity_id)
            for side, name, track_cell, _ in zip(
                "ab", row.names, row.track_cells, row.reference_boxes, strict=False
            )
            if is_person_id(identity_id := next(identity_ids)) or is_track_id(identity_id)
        ]
        for row in rows
    ]
    confirmed_keys = {
        _get_name_key(name)
        for heads in heads_by_row
        for _, name, _, identity_id in heads
        if _get_name_key(name) == _get_name_key(identities.get_name(identity_id))
    }
    named_keys = {_get_name_key(identities.get_name(key)) for key in identities.named_ids}
    checked = CheckedRows()
    for row, heads in zip(rows, heads_by_row, strict=True):
        errors, project_names = [], {}
        for side, name, track_cell, identity_id in heads:
            key, project_name = _get_name_key(name), identities.get_name(identity_id)
            if key == _get_name_key(project_name):
                continue
            # An unassigned track may be a fragment of the named person, unless it was exported as
            # a track.
            is_other_person = (is_person_id(identity_id) or track_cell) and key in named_keys
            if is_other_person or _get_name_key(project_name) in confirmed_keys:
                column = f"track_{side}" if name == track_cell else f"name_{side}"
                errors.append(
                    f"line {row.line_number}: {column} is {name[:60]!r}, but the box {side}_x1 to"
                    f" {side}_y2 is the head of {project_name!r};"
                    " correct or clear the outdated cells"
                )
            elif identity_id in identities.named_ids:
                project_names[name] = project_name
        checked.errors += errors[:1]
        if not errors:
            checked.rows.append(row)
            checked.project_names |= project_names
    return checked
