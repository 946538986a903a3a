"""The editor page: the panel layout for a video or for the review queue."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabWidget, QWidget

from eyeline_app.controllers.session import Mode, Session
from eyeline_app.utils.settings import SettingKey
from eyeline_app.views.base import SessionView
from eyeline_app.views.panels.people_panel import PeoplePanel
from eyeline_app.views.panels.pose_panel import PosePanel
from eyeline_app.views.panels.review_panel import ReviewPanel
from eyeline_app.views.panels.source_list import SourceList
from eyeline_app.views.queue.pair_grid import PairGrid
from eyeline_app.views.queue.pair_preview import PairPreview
from eyeline_app.views.queue.queue_panel import QueuePanel
from eyeline_app.views.scene3d.pane import Scene3DPane
from eyeline_app.views.timeline.timeline_view import TimelineView
from eyeline_app.views.viewer.frame_view import FrameView
from eyeline_app.views.viewer.playback_bar import PlaybackBar
from eyeline_app.widgets.factories import NO_FOCUS, create_column, wrap_layout

HORIZONTAL, VERTICAL = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


def _create_tabs(pages: dict[str, QWidget]) -> QTabWidget:
    tabs = QTabWidget()
    tabs.setFocusPolicy(NO_FOCUS)
    tabs.tabBar().setFocusPolicy(NO_FOCUS)
    for title, page in pages.items():
        tabs.addTab(page, title)
    return tabs


def _create_stack(*pages: QWidget) -> QStackedWidget:
    stack = QStackedWidget()
    for page in pages:
        stack.addWidget(page)
    return stack


class EditorPage(SessionView):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._actions, self.splitters = actions, dict[SettingKey, QSplitter]()
        self.frame_view, self.scene_pane = FrameView(session), Scene3DPane(session)
        self.timeline_view = TimelineView(session, session.interval_commands)
        self.pair_preview = PairPreview(session)
        self.source_list = SourceList(session, actions)
        self.queue_panel = QueuePanel(session, actions)
        self.review_panel = ReviewPanel(session, actions, session.interval_commands)
        self.people_panel = PeoplePanel(session, actions)
        self.pose_panel = PosePanel(session, actions, self.source_list.get_selected_source_ids)
        self.pair_grid = PairGrid(session, actions)
        self._left_tabs = _create_tabs({"Videos": self.source_list, "Queue": self.queue_panel})
        self._right_tabs = _create_tabs(
            {"Pair": self.review_panel, "Fit": self.pose_panel, "People": self.people_panel}
        )
        self._bottom_stack = _create_stack(self.timeline_view, self.pair_preview)
        viewer_pane = wrap_layout(
            create_column((self.frame_view, 1), PlaybackBar(session, actions), spacing=0)
        )
        side_splitter = self._create_splitter(
            SettingKey.SIDE_SPLITTER, VERTICAL, {self.scene_pane: 330, self._right_tabs: 270}
        )
        upper_splitter = self._create_splitter(
            SettingKey.VIEWER_SPLITTER, HORIZONTAL, {viewer_pane: 830, side_splitter: 370}
        )
        self._center_stack = _create_stack(
            self._create_splitter(
                SettingKey.TIMELINE_SPLITTER,
                VERTICAL,
                {upper_splitter: 590, self._bottom_stack: 200},
            ),
            self.pair_grid,
        )
        self.setLayout(
            create_column(
                self._create_splitter(
                    SettingKey.MAIN_SPLITTER,
                    HORIZONTAL,
                    {self._left_tabs: 240, self._center_stack: 1200},
                )
            )
        )
        self._left_tabs.tabBarClicked.connect(self._on_tab_clicked)
        self._right_tabs.currentChanged.connect(
            lambda _: self.viewer.set_editing_pose(
                self._right_tabs.currentWidget() is self.pose_panel
            )
        )

    def _create_splitter(
        self, key: SettingKey, orientation: Qt.Orientation, sizes: dict[QWidget, int]
    ) -> QSplitter:
        """Create a splitter with initial `sizes` in pixels. Only the largest pane stretches."""
        splitter = QSplitter(orientation, handleWidth=1)
        for index, (widget, size) in enumerate(sizes.items()):
            splitter.addWidget(widget)
            splitter.setStretchFactor(index, int(size == max(sizes.values())))
        splitter.setSizes(list(sizes.values()))
        if isinstance(state := QSettings().value(key), QByteArray):
            splitter.restoreState(state)
        self.splitters[key] = splitter
        return splitter

    def save_layout(self) -> None:
        for key, splitter in self.splitters.items():
            QSettings().setValue(key, splitter.saveState())

    def on_session_changed(self) -> None:
        queue_mode = self.session.mode == Mode.QUEUE
        self._left_tabs.setCurrentIndex(queue_mode)
        self._bottom_stack.setCurrentIndex(queue_mode)
        self._actions["grid"].setChecked(False)
        self.scene_pane.setVisible(not self.viewer.blind)
        if self.viewer.blind and self.viewer.is_editing_pose:
            self.toggle_pose_editor()
        self._right_tabs.setTabEnabled(
            self._right_tabs.indexOf(self.pose_panel), not self.viewer.blind
        )
        self.frame_view.setFocus()

    def _on_tab_clicked(self, tab_index: int) -> None:
        if tab_index not in (-1, self._left_tabs.currentIndex()):
            self.toggle_queue()

    def toggle_queue(self) -> None:
        """Switch to the queue, or from the queue to its current item's video."""
        if queue_controller := self.session.queue_controller:
            self.session.show_source(
                *(
                    (location.source_id, location.frame_index)
                    if (location := queue_controller.location)
                    else ()
                )
            )
        else:
            self.session.open_queue()

    def set_grid_mode(self, enabled: bool) -> None:
        self._center_stack.setCurrentIndex(enabled)
        if self.session.queue_controller and self.session.queue_controller.grid_mode != enabled:
            self.session.queue_controller.set_grid_mode(enabled)

    def toggle_pose_editor(self) -> None:
        self._right_tabs.setCurrentWidget(
            self.review_panel if self.viewer.is_editing_pose else self.pose_panel
        )
        if self.video and self.viewer.is_editing_pose:
            self.video.player.set_playing(False)
