"""Base class of the widgets that display the session."""

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QWidget

from eyeline_app.controllers.session import Session
from eyeline_app.controllers.video_controller import VideoController


class SessionView(QWidget):
    """Subclasses override the `on_*` hooks. A session change calls all but `on_theme_changed`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.viewer = session, session.viewer
        self._controller: object = None
        session.changed.connect(self._connect_controller)
        session.viewer.changed.connect(self.on_viewer_changed)

    @property
    def video(self) -> VideoController | None:
        return self.session.video

    def _connect_controller(self) -> None:
        video, queue_controller = self.video, self.session.queue_controller
        if video and video is not self._controller:
            video.timeline_model.changed.connect(self.on_timeline_changed)
            video.selection_changed.connect(self.on_selection_changed)
        if queue_controller and queue_controller is not self._controller:
            queue_controller.changed.connect(self.on_selection_changed)
        if (video or queue_controller) is not self._controller or not self._controller:
            self._controller = video or queue_controller
            for handler in (
                self.on_session_changed,
                self.on_timeline_changed,
                self.on_viewer_changed,
                self.on_selection_changed,
            ):
                handler()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            self.on_theme_changed()

    def on_session_changed(self) -> None:
        pass

    def on_timeline_changed(self) -> None:
        pass

    def on_viewer_changed(self) -> None:
        pass

    def on_selection_changed(self) -> None:
        """Called when the selected interval or the queue's current item changes."""

    def on_theme_changed(self) -> None:
        pass
