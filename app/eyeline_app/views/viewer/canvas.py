"""The widget that paints a frame and its overlay with QPainter, without OpenGL."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from eyeline_app.controllers.session import Session
from eyeline_app.rendering.overlay import OverlayRenderer
from eyeline_app.views.base import SessionView
from eyeline_app.widgets import palette


class FrameCanvas(SessionView):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.zoom, self.center = 1.0, np.full(2, 0.5)  # in normalized image coordinates
        self.setMinimumSize(320, 180)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def on_viewer_changed(self) -> None:
        self.update()

    def get_image_rect(self) -> QRectF:
        """Return the frame's rectangle in widget coordinates, which may exceed the widget."""
        if not self.viewer.display_frame:
            return QRectF(self.rect())
        aspect_mode = Qt.AspectRatioMode.KeepAspectRatio
        size = (
            QSizeF(self.viewer.display_frame.image.size()).scaled(QSizeF(self.size()), aspect_mode)
            * self.zoom
        )
        widget_size = np.array([self.width(), self.height()])
        image_size = np.array([size.width(), size.height()])
        pan_limit = (0.5 - widget_size / image_size / 2).clip(0)
        self.center = self.center.clip(0.5 - pan_limit, 0.5 + pan_limit)
        return QRectF(QPointF(*(widget_size / 2 - self.center * image_size)), size)

    def paintEvent(self, event: QPaintEvent) -> None:
        viewer, display_frame = self.viewer, self.viewer.display_frame
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(palette.NEAR_BLACK))
            painter.setPen(QColor(palette.DARK_THEME.secondary_text))
            if not display_frame:
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(20, 0, -20, 0), flags, viewer.message)
                return
            area = self.get_image_rect()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, display_frame.image)
            if viewer.scene and not viewer.is_overlay_hidden:
                painter.save()
                self.draw_overlay(
                    OverlayRenderer(
                        painter, viewer.scene, area, self.get_overlay_scale(), viewer.get_name
                    )
                )
                painter.restore()
            self.draw_badges(painter, area & QRectF(self.rect()))
        viewer.frame_painted.emit(display_frame)

    def get_overlay_scale(self) -> float:
        return 1.0

    def draw_overlay(self, overlay: OverlayRenderer) -> None:
        raise NotImplementedError

    def draw_badges(self, painter: QPainter, area: QRectF) -> None:
        raise NotImplementedError


def draw_badge(
    painter: QPainter, corner: QPointF, text: str, fill_color: str = palette.NEAR_BLACK
) -> QRectF:
    metrics = painter.fontMetrics()
    rect = QRectF(
        corner,
        QSizeF(metrics.horizontalAdvance(text) + metrics.height() * 1.4, metrics.height() * 1.7),
    )
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(palette.apply_alpha(fill_color, 0.88))
    painter.drawRoundedRect(rect, 5, 5)
    painter.setPen(QColor(palette.NEAR_BLACK if QColor(fill_color).lightness() > 122 else "white"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
    return rect
