"""The timeline's time axis and mouse event handling."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal

from eyeline_app.widgets.formatting import format_timestamp


class TimeAxis(pg.AxisItem):
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        steps = (0.02, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
        return [(next((s for s in steps if s * size > 80 * (high - low)), 7200), 0)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [format_timestamp(value, 0 if spacing >= 1 else 2) for value in values]


class TimelineViewBox(pg.ViewBox):
    """Emits left-button clicks and drags. Other buttons pan, and the wheel zooms."""

    clicked = Signal(QPointF)
    dragged = Signal(QPointF, QPointF, object)  # start position, position, event
    hovered = Signal(QPointF)

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.clicked.emit(self.mapToView(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        position = self.mapToView(event.pos())
        if event.button() == Qt.MouseButton.LeftButton:
            self.dragged.emit(self.mapToView(event.buttonDownPos()), position, event)
        else:
            self.translateBy(x=self.mapToView(event.lastPos()).x() - position.x())

    def hoverEvent(self, event: Any) -> None:
        if not event.isExit():
            self.hovered.emit(self.mapToView(event.pos()))
