"""Identity suggestions that the reviewer dismissed, kept in the project's key-value state."""

import json
from collections.abc import Sequence
from typing import Any

from eyeline.storage.project import Project

_STATE_KEY = "dismissed_matches_{source_id}"


def load_dismissed_matches(project: Project, source_id: int) -> list[Any]:
    """Return pairs of [frame index, box]. Boxes, unlike track ids, survive a new analysis."""
    return list(json.loads(project.get_state(_STATE_KEY.format(source_id=source_id)) or "[]"))


def add_dismissed_match(project: Project, source_id: int, reference_boxes: Sequence[Any]) -> None:
    with project.transaction():
        matches = [*load_dismissed_matches(project, source_id), reference_boxes]
        project.set_state(**{_STATE_KEY.format(source_id=source_id): json.dumps(matches)})
