"""The open project and its active editor."""

from dataclasses import dataclass

from eyeline.storage.history import EditHistory
from eyeline.storage.project import Project
from eyeline_app.controllers.queue_controller import QueueController
from eyeline_app.controllers.video_controller import VideoController


@dataclass
class Workspace:
    """The target of edit commands. The session sets at most one of the two controllers."""

    project: Project | None = None
    history: EditHistory | None = None
    video: VideoController | None = None
    queue_controller: QueueController | None = None
