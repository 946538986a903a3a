"""Drives the main window with synthetic mouse and keyboard events."""

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QInputDialog

from eyeline.geometry import boxes
from eyeline.storage.annotations import load_annotations
from eyeline.storage.project import Project
from eyeline_app.controllers.session import Session
from eyeline_app.window.main_window import MainWindow

Key, Modifier, LEFT_BUTTON = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton.LeftButton
CONTROL, SHIFT = Modifier.ControlModifier, Modifier.ShiftModifier
TIMEOUT_MS = 180_000  # a training process has a lower priority than concurrent tests


class WindowDriver:
    def __init__(self, qtbot, *paths):
        self.qtbot, self.session = qtbot, Session()
        self.window = MainWindow(self.session)
        self.editor_page, self.viewer = self.window.editor_page, self.session.viewer
        qtbot.addWidget(self.window)
        with qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.session.open([str(path) for path in paths])

    @property
    def video(self):
        return self.session.video

    @property
    def queue_controller(self):
        return self.session.queue_controller

    @property
    def heads(self):
        return sorted(self.viewer.scene.heads, key=lambda head: head.box)

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_for_analysis(self):
        self.wait_until(
            lambda: self.video and "Analysed" in self.window.status_indicators.analysis_label.text()
        )
        self.wait_until(
            lambda: (
                self.video.timeline_model.snapshot.analyzed.all()
                and self.video.timeline_model.wait_for_timeline()
            )
        )

    def wait_for_frame(self, index):
        player = self.video.player
        self.wait_until(
            lambda: (
                player.display_frame
                and player.display_frame.scene
                and player.display_frame.frame.index == index
            )
        )

    def press_key(self, key, modifiers=Modifier.NoModifier):
        self.qtbot.keyClick(self.window, key, modifiers)

    def seek_to_start(self):
        for key in (Key.Key_Escape, Key.Key_Left, Key.Key_Home):
            self.press_key(key)
        self.wait_for_frame(0)

    def seek_to_frame(self, frame_index):
        self.video.player.set_playing(False)
        self.video.seek(frame_index)
        self.wait_for_frame(frame_index)

    def locate_timeline_point(self, time_s, row):
        timeline = self.editor_page.timeline_view
        point = timeline.view_box.mapViewToScene(QPointF(time_s, row + 0.5))
        return timeline.plot.viewport(), timeline.plot.mapFromScene(point)

    def locate_pixel(self, pixel):
        return self.editor_page.frame_view, self.editor_page.frame_view.map_from_image(
            np.array(pixel)
        ).toPoint()

    def locate_head(self, head_index):
        """Return the widget and point of a head's center. Heads are indexed left to right."""
        return self.locate_pixel(boxes.get_centers(np.array(self.heads[head_index].box)))

    def click(self, widget, point=None):
        self.qtbot.mouseClick(widget, LEFT_BUTTON, pos=point or widget.rect().center())

    def drag(self, start, end, modifiers=Modifier.NoModifier):
        (widget, a), (_, b) = start, end
        self.qtbot.mousePress(widget, LEFT_BUTTON, modifiers, a)
        for fraction in (0.3, 0.6, 1):
            self.qtbot.wait(30)
            point = QPointF(a + (b - a) * fraction)
            event_arguments = point, widget.mapToGlobal(point), Qt.MouseButton.NoButton
            QApplication.sendEvent(
                widget, QMouseEvent(QEvent.Type.MouseMove, *event_arguments, LEFT_BUTTON, modifiers)
            )
        self.qtbot.mouseRelease(widget, LEFT_BUTTON, modifiers, b)

    def wait_for_item(self):
        self.wait_until(
            lambda: (
                self.queue_controller
                and self.queue_controller.queue.position in self.queue_controller.painted_positions
            )
        )
        return self.queue_controller.current_item

    def enter_person_name(self, text):
        self.press_key(Key.Key_N)
        dialog = self.window.findChildren(QInputDialog)[-1]
        dialog.setTextValue(text)
        self.qtbot.keyClick(dialog, Key.Key_Return)
        self.wait_until(self.window.isActiveWindow)

    def load_annotations(self, annotation_type, **filters):
        """Load the committed annotations through a separate connection."""
        with Project.open(self.session.project.path, "write", lock=False) as project:
            return load_annotations(project, annotation_type, **filters)

    def drop_files(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        event_arguments = (
            Qt.DropAction.CopyAction,
            data,
            Qt.MouseButton.LeftButton,
            Modifier.NoModifier,
        )
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(9, 9), *event_arguments))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(9, 9), *event_arguments))
