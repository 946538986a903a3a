"""Head thumbnails without overlay."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from eyeline.media.transforms import compute_crop_window, crop_square
from eyeline_app.rendering.image_conversion import to_qimage
from eyeline_app.widgets import palette


def draw_head_thumbnail(
    painter: QPainter,
    rect: QRectF,
    image: np.ndarray,
    box: Sequence[float],
    name: str,
    color: QColor,
) -> None:
    size_px = max(round(rect.width() * painter.device().devicePixelRatioF()), 1)
    painter.drawImage(
        rect, to_qimage(crop_square(image, compute_crop_window(np.array(box), 1.4), size_px))
    )
    painter.setPen(QPen(color, 2))
    painter.drawRect(rect)
    if name:
        draw_tag(painter, rect, name, color)


def draw_tag(painter: QPainter, rect: QRectF, text: str, color: QColor) -> None:
    tag_rect = (
        QRectF(rect.x(), rect.y(), painter.fontMetrics().horizontalAdvance(text) + 14, 20) & rect
    )
    painter.fillRect(tag_rect, color)
    painter.setPen(QColor(palette.NEAR_BLACK))
    painter.drawText(tag_rect, Qt.AlignmentFlag.AlignCenter, text)
