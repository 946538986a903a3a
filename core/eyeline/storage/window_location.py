"""The location at which the window reopens a project."""

from dataclasses import dataclass

from eyeline.storage.project import Project

_STORED_QUEUE_SOURCE = 0  # the stored `source` value that denotes the review queue


@dataclass(frozen=True)
class QueueLocation:
    """The review queue, which stores its own position."""


@dataclass(frozen=True)
class SourceLocation:
    source_id: int | None = None  # None selects the default source
    frame_index: int | None = None  # None starts playback at the first frame


type WindowLocation = QueueLocation | SourceLocation


def save_window_location(project: Project, location: WindowLocation) -> None:
    if isinstance(location, SourceLocation):
        project.set_state(source=location.source_id, frame=location.frame_index)
    else:
        project.set_state(source=_STORED_QUEUE_SOURCE)


def load_window_location(project: Project) -> WindowLocation:
    """Return the saved location. The default is the queue if the project has imported labels."""
    source_id = project.get_state("source")
    if source_id is None:
        return QueueLocation() if project.query_scalar("SELECT 1 FROM labels") else SourceLocation()
    if source_id == _STORED_QUEUE_SOURCE:
        return QueueLocation()
    return SourceLocation(source_id, project.get_state("frame"))


def find_default_source_id(project: Project) -> int | None:
    """Return the id of the first source added, or None if the project has no sources."""
    source_id: int | None = project.query_scalar("SELECT min(id) FROM sources")
    return source_id
