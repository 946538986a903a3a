"""Draws the region of a frame that contains both heads of a pair."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from eyeline.geometry import boxes
from eyeline_app.state.review_item import ReviewItem
from eyeline_app.widgets import palette


def draw_pair(
    painter: QPainter, rect: QRectF, image: QImage, review_item: ReviewItem, outlined: bool
) -> None:
    """Draw the pair's region into `rect`. `image` is the full frame at any scale."""
    image_size = np.array(review_item.display_frame.frame.image.shape[1::-1], float)
    head_boxes = np.reshape([box for box in review_item.boxes if box], (-1, 4))
    union_box = np.r_[0, 0, image_size]
    if len(head_boxes) == 2:
        margin = 0.45 * boxes.get_sizes(head_boxes).max()
        union_box = np.r_[
            head_boxes[:, :2].min(axis=0) - margin, head_boxes[:, 2:].max(axis=0) + margin
        ]
    rect_size = np.array([rect.width(), rect.height()])
    zoom = (rect_size / np.minimum(boxes.get_extents(union_box), image_size)).min()
    extent = np.minimum(rect_size / zoom, image_size)
    crop_origin = (boxes.get_centers(union_box) - extent / 2).clip(0, image_size - extent)
    target = QRectF(0, 0, *extent * zoom)
    target.moveCenter(rect.center())
    painter.fillRect(rect, QColor(palette.NEAR_BLACK))
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(
        target, image, QRectF(*np.r_[crop_origin, extent] * image.width() / image_size[0])
    )
    painter.setPen(QPen(QColor(255, 255, 255, 190), 1.5))
    for box in head_boxes if outlined else ():
        position = (box[:2] - crop_origin) * zoom + (target.x(), target.y())
        painter.drawRoundedRect(QRectF(*position, *boxes.get_extents(box) * zoom) & target, 4, 4)
