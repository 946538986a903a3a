"""The playback bar: transport controls, the current time and overlay layer toggles."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPainter, QPixmap, QPolygonF

from eyeline_app.controllers.session import Session
from eyeline_app.controllers.video_controller import PLAYBACK_SPEEDS
from eyeline_app.rendering.overlay import Layer
from eyeline_app.views.base import SessionView
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import (
    create_action_button,
    create_combo_box,
    create_label,
    create_row,
)
from eyeline_app.widgets.formatting import format_timestamp

Polygon = list[tuple[float, float]]


def _create_bar_polygon(x: float, width: float) -> Polygon:
    return [(x, 10), (x + width, 10), (x + width, 38), (x, 38)]


def _create_icon(*polygons: Polygon) -> QIcon:
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(palette.theme.text))
        for polygon in polygons:
            painter.drawPolygon(QPolygonF([QPointF(*point) for point in polygon]))
    return QIcon(pixmap)


class PlaybackBar(SessionView):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._actions = actions
        self._playing: bool | None = None
        self._time_label = create_label(wrap=True)
        self._time_label.setWordWrap(False)
        self._speed_combo = create_combo_box(
            {f"{speed:g}x": speed for speed in PLAYBACK_SPEEDS}, self._on_speed_selected
        )
        self._speed_combo.setFixedWidth(64)
        previous_button, play_button, next_button = (
            create_action_button(actions[name]) for name in ("previous", "play", "next")
        )
        self._video_controls = (
            play_button,
            self._speed_combo,
            create_action_button(actions["key_hold"]),
        )
        actions["key_hold"].setIconText("Code")
        layers = (create_action_button(actions[str(layer.name)]) for layer in Layer)
        widgets = (
            previous_button,
            play_button,
            next_button,
            self._speed_combo,
            self._video_controls[2],
            (self._time_label, 1),
            *layers,
        )
        self.setLayout(create_row(*widgets, margin=5, spacing=4))
        self.on_theme_changed()

    def on_theme_changed(self) -> None:
        self._icons = (
            _create_icon([(13, 7), (41, 24), (13, 41)]),
            _create_icon(_create_bar_polygon(11, 9), _create_bar_polygon(28, 9)),
        )
        for name, icon in (
            ("previous", _create_icon(_create_bar_polygon(10, 5), [(38, 10), (16, 24), (38, 38)])),
            ("play", self._icons[bool(self._playing)]),
            ("next", _create_icon(_create_bar_polygon(33, 5), [(10, 10), (32, 24), (10, 38)])),
        ):
            self._actions[name].setIcon(icon)
            self._actions[name].setIconVisibleInMenu(False)

    def _on_speed_selected(self) -> None:
        if self.video:
            self.video.player.set_speed(self._speed_combo.currentData())

    def on_session_changed(self) -> None:
        for widget in self._video_controls:
            widget.setVisible(not self.session.queue_controller)

    def on_viewer_changed(self) -> None:
        video, display_frame = self.video, self.viewer.display_frame
        playing = bool(video and video.player.playing)
        if playing != self._playing:
            self._playing = playing
            self._actions["play"].setIcon(self._icons[playing])
        if video:
            self._speed_combo.setCurrentIndex(PLAYBACK_SPEEDS.index(video.player.speed))
        duration_text = f" / {format_timestamp(video.source.times[-1])}" if video else ""
        frame = display_frame and display_frame.frame
        self._time_label.setText(
            f"  {format_timestamp(frame.time)}{duration_text}    frame {frame.index}"
            if frame
            else ""
        )
