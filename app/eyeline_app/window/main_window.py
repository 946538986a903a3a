"""The main window: pages, menus, status bar and window-level events."""

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget

from eyeline.structures.annotations import Answer
from eyeline_app.controllers.session import Mode, Session
from eyeline_app.dialogs.file_dialogs import prompt_snapshot
from eyeline_app.dialogs.models_dialog import ModelsDialog
from eyeline_app.dialogs.training_dialog import TrainingDialog
from eyeline_app.utils.settings import SettingKey
from eyeline_app.views.editor_page import EditorPage
from eyeline_app.views.live_page import LivePage
from eyeline_app.views.start_page import StartPage
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import create_column, wrap_layout
from eyeline_app.widgets.theme import apply_theme
from eyeline_app.window.actions import build_action_table
from eyeline_app.window.error_banner import ErrorBanner
from eyeline_app.window.menus import MenuManager
from eyeline_app.window.status_bar import StatusIndicators
from eyeline_app.workers.audio_player import AudioPlayer

STATUS_TIMEOUT_MS = 6000
WINDOW_FRAME_SIZE = QSize(4, 36)  # reserved for the window decorations
ANSWERS_BY_KEY = dict(zip((Qt.Key.Key_1, Qt.Key.Key_2, Qt.Key.Key_3), Answer, strict=True))


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.audio_player = AudioPlayer()
        self.training_dialog: TrainingDialog | None = None
        self.models_dialog: ModelsDialog | None = None
        self._menus = MenuManager(self, build_action_table(self, self, session))
        self.actions_by_name = self._menus.actions_by_name
        self.editor_page: EditorPage = EditorPage(session, self.actions_by_name)
        self.live_page: LivePage = LivePage(session, self.actions_by_name)
        self.status_indicators = StatusIndicators(session, self.show_training)
        self.error_banner = ErrorBanner()
        self._pages = QStackedWidget()
        for page in (StartPage(session, self.actions_by_name), self.editor_page, self.live_page):
            self._pages.addWidget(page)
        self.setCentralWidget(
            wrap_layout(create_column(self.error_banner, (self._pages, 1), spacing=0))
        )
        self.statusBar().addPermanentWidget(self.status_indicators)
        self.statusBar().setSizeGripEnabled(False)
        self.setAcceptDrops(True)
        self.resize((self.screen().availableSize() - WINDOW_FRAME_SIZE).boundedTo(QSize(1440, 860)))
        if isinstance(geometry := QSettings().value(SettingKey.WINDOW_GEOMETRY), QByteArray):
            self.restoreGeometry(geometry)
        self._menus.restore_state()
        session.notifier.error_occurred.connect(self.error_banner.add_message)
        for signal in (session.notifier.status_changed, self.audio_player.unavailable):
            signal.connect(self._show_status_message)
        for signal in (
            session.changed,
            session.edited,
            self.session.interval_commands.key_hold_toggled,
        ):
            signal.connect(self._update_actions)
        session.changed.connect(self._on_session_changed)
        self._on_session_changed()
        self._update_actions()

    def _show_status_message(self, text: str) -> None:
        self.statusBar().showMessage(text, STATUS_TIMEOUT_MS)

    def _on_session_changed(self) -> None:
        session = self.session
        self._pages.setCurrentIndex({Mode.START: 0, Mode.LIVE: 2}.get(session.mode, 1))
        self.audio_player.set_player(session.video.player if session.video else None)
        names = [
            item.path.name
            for item in (session.video and session.video.source, session.project)
            if item
        ]
        self.setWindowTitle(" — ".join([*names, *["blind"] * session.viewer.blind, "Eyeline"]))
        self._update_bar_visibility()

    def _update_actions(self) -> None:
        session, history = self.session, self.session.history
        key_hold_active = bool(session.interval_commands.annotator)
        conditions = {
            "undo": bool(history and history.undo_stack),
            "redo": bool(history and history.redo_stack),
            "revert_model": session.model_selection.can_revert,
            # In key-hold mode, the answer keys must reach keyPressEvent.
            **{answer.value: not key_hold_active for answer in Answer},
        }
        self._menus.update_enabled(session.mode, session.viewer.blind, conditions)
        self.actions_by_name["pause"].setChecked(
            bool(session.scheduler and session.scheduler.paused)
        )
        self.actions_by_name["key_hold"].setChecked(key_hold_active)
        corrections = session.video and session.video.timeline_model.snapshot.corrections
        is_split_screen = bool(corrections and corrections.identities.is_split_screen)
        for name, checked in {
            "blind": session.viewer.blind,
            "split_screen": is_split_screen,
        }.items():
            with QSignalBlocker(self.actions_by_name[name]):
                self.actions_by_name[name].setChecked(checked)

    def show_training(self) -> None:
        self.training_dialog = self.training_dialog or TrainingDialog(self, self.session)
        self.training_dialog.show()
        self.training_dialog.activateWindow()

    def show_models(self) -> None:
        self.models_dialog = self.models_dialog or ModelsDialog(self, self.session)
        self.models_dialog.show()
        self.models_dialog.activateWindow()

    def save_snapshot(self) -> None:
        prompt_snapshot(
            self.live_page.canvas if self.session.camera else self.editor_page.frame_view,
            self.session,
        )

    def set_light_theme(self, light: bool) -> None:
        application = QApplication.instance()
        if isinstance(application, QApplication) and light != (
            palette.theme is palette.LIGHT_THEME
        ):
            apply_theme(application, light)

    def set_full_screen(self, enabled: bool) -> None:
        state, full_screen_flag = self.windowState(), Qt.WindowState.WindowFullScreen
        self.setWindowState(state | full_screen_flag if enabled else state & ~full_screen_flag)
        self._update_bar_visibility()

    def _update_bar_visibility(self) -> None:
        """Hide all bars in full-screen live mode."""
        hide_bars = (
            self.actions_by_name["full_screen"].isChecked() and self.session.mode == Mode.LIVE
        )
        for bar in (self.menuBar(), self.statusBar(), self.live_page.control_bar):
            bar.setVisible(not hide_bars)

    def cancel_interaction(self) -> None:
        viewer, video = self.session.viewer, self.session.video
        if viewer.is_adding_head:
            viewer.set_adding_head(False)
        elif self.session.interval_commands.annotator:
            self.session.interval_commands.set_key_hold_enabled(False)
        elif self.session.mode == Mode.LIVE:
            self.actions_by_name["full_screen"].setChecked(False)
        elif viewer.is_editing_pose:
            self.editor_page.toggle_pose_editor()
        else:
            viewer.select_head(None)
            if video:
                video.select_interval(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        answer = ANSWERS_BY_KEY.get(Qt.Key(event.key()))
        if answer and self.session.interval_commands.annotator and not event.isAutoRepeat():
            self.session.interval_commands.annotator.set_held_answer(answer)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        annotator = self.session.interval_commands.annotator
        if (
            annotator
            and not event.isAutoRepeat()
            and annotator.held_answer == ANSWERS_BY_KEY.get(Qt.Key(event.key()))
        ):
            annotator.set_held_answer(None)

    def changeEvent(self, event: QEvent) -> None:
        """Pause key-hold annotation on deactivation, as key releases are no longer delivered."""
        deactivated = event.type() == QEvent.Type.ActivationChange and not self.isActiveWindow()
        if deactivated and self.session.interval_commands.annotator and self.session.video:
            self.session.video.player.set_playing(False)
            self.session.interval_commands.annotator.set_held_answer(None)
        super().changeEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Repaint on expose. Without a compositor, closed menus leave artifacts in playback."""
        if event.type() == QEvent.Type.Expose:
            self.update()
        return False

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.session.open(
            [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.actions_by_name["full_screen"].setChecked(False)
        QSettings().setValue(SettingKey.WINDOW_GEOMETRY, self.saveGeometry())
        self.editor_page.save_layout()
        self._menus.save_state()
        self.session.close()
