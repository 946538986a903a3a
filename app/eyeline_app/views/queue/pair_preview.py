"""The queue item's preview: head thumbnails, candidate heads and a looping clip."""

import cv2
import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent

from eyeline.geometry.head_body_matching import compute_matching_costs
from eyeline.structures.scene import Head
from eyeline_app.controllers.session import Session
from eyeline_app.rendering.image_conversion import to_qimage
from eyeline_app.rendering.thumbnails import draw_head_thumbnail, draw_tag
from eyeline_app.state.review_item import ReviewItem
from eyeline_app.views.base import SessionView
from eyeline_app.views.queue.pair_crop import draw_pair
from eyeline_app.widgets import palette

GAP_PX = 8
MAX_CANDIDATES = 8  # per person, including "none"
KEYFRAME_PAUSE_MS = 500  # an imported label applies to the keyframe only
CENTERED_TEXT_FLAGS = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap


class PairPreview(SessionView):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setMinimumHeight(120)
        self.setMouseTracking(True)
        self.candidates: list[tuple[QRectF, int, Head | None]] = []  # rectangle, person id, head
        self.clip_index = 0
        self._review_item: ReviewItem | None = None
        self._clip_rect = QRectF()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._show_next_frame)

    def on_selection_changed(self) -> None:
        queue_controller = self.session.queue_controller
        self._review_item = review_item = (
            queue_controller.current_item
            if queue_controller and not queue_controller.grid_mode
            else None
        )
        self._timer.stop()
        if review_item:
            self.clip_index = [time_s for time_s, _ in review_item.clip.encoded_frames].index(
                review_item.display_frame.frame.time
            )
            self._timer.start(KEYFRAME_PAUSE_MS // 2)
        self.update()

    def _show_next_frame(self) -> None:
        if review_item := self._review_item:
            frames = review_item.clip.encoded_frames
            self.clip_index = (self.clip_index + 1) % len(frames)
            time_s = frames[self.clip_index][0]
            next_time_s = frames[min(self.clip_index + 1, len(frames) - 1)][0]
            should_pause = time_s == next_time_s or (
                review_item.item.label_id and time_s == review_item.display_frame.frame.time
            )
            self._timer.start(
                KEYFRAME_PAUSE_MS if should_pause else round(1000 * (next_time_s - time_s))
            )
            self.update(self._clip_rect.toAlignedRect())

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (review_item := self._review_item):
            return
        size = min(self.height() - 2 * GAP_PX, self.width() // 6)
        top = (self.height() - size) / 2
        side_width = size + (size / 2 + GAP_PX) * bool(review_item.keyframe_matches) + 2 * GAP_PX
        width = min(self.width() - 2 * side_width, 2.4 * size)
        self._clip_rect = QRectF((self.width() - width) / 2, top, width, size)
        with QPainter(self) as painter:
            self._draw_clip(painter, review_item)
            if self._clip_rect.toAlignedRect().contains(event.rect()):
                return
            self.candidates = []
            head_order = list(range(len(review_item.boxes)))
            if review_item.keyframe_matches and review_item.pair:
                bodies = [
                    review_item.keyframe_matches.matches[person_id].body_box
                    for person_id in review_item.pair.person_ids
                ]
                head_order.sort(key=lambda i: (review_item.boxes[i] or bodies[i])[0])
            else:
                head_order.sort(key=lambda i: (review_item.boxes[i] or [0])[0])
            for is_right, index in enumerate(head_order):
                left = (
                    self._clip_rect.right() + GAP_PX
                    if is_right
                    else self._clip_rect.left() - GAP_PX - size
                )
                rect = QRectF(left, top, size, size)
                self._draw_person(painter, review_item, index, rect)
                if review_item.keyframe_matches and review_item.pair:
                    left = rect.right() + GAP_PX if is_right else rect.left() - GAP_PX - size / 2
                    self._draw_candidates(
                        painter,
                        review_item,
                        review_item.pair.person_ids[index],
                        QRectF(left, top, size / 2, size),
                    )

    def _draw_clip(self, painter: QPainter, review_item: ReviewItem) -> None:
        (time_s, jpeg_data) = review_item.clip.encoded_frames[self.clip_index]
        rect = self._clip_rect
        is_keyframe = time_s == review_item.display_frame.frame.time
        image = (
            review_item.display_frame.image
            if is_keyframe
            else to_qimage(np.asarray(cv2.imdecode(jpeg_data, cv2.IMREAD_COLOR)))
        )
        draw_pair(painter, rect, image, review_item, outlined=False)
        in_segment = (
            review_item.segment
            and review_item.segment.start_s <= time_s <= review_item.segment.end_s
        )
        color = QColor(
            palette.DARK_THEME.accent if in_segment else palette.DARK_THEME.secondary_text
        )
        fraction = (self.clip_index + 1) / len(review_item.clip.encoded_frames)
        painter.fillRect(QRectF(rect.x(), rect.bottom() - 3, rect.width() * fraction, 3), color)
        if in_segment:
            draw_tag(painter, rect, "keyframe" if review_item.item.label_id else "interval", color)

    def _draw_person(
        self, painter: QPainter, review_item: ReviewItem, index: int, rect: QRectF
    ) -> None:
        box, scene = review_item.boxes[index], self.viewer.scene
        head = scene.find_head_by_box(box) if scene and box else None
        name = (
            str(review_item.pair.person_ids[index])
            if review_item.pair
            else self.viewer.get_name(head.track)
            if head
            else ""
        )
        if box:
            ambiguous = (
                review_item.keyframe_matches
                and review_item.pair
                and review_item.keyframe_matches.matches[
                    review_item.pair.person_ids[index]
                ].is_ambiguous
            )
            color = (
                palette.get_track_color(head.track)
                if head
                else QColor(palette.DARK_THEME.secondary_text)
            )
            draw_head_thumbnail(
                painter,
                rect,
                review_item.display_frame.frame.image,
                box,
                name + "  head?" * bool(ambiguous),
                color,
            )
        else:
            painter.fillRect(rect, QColor(palette.theme.base))
            painter.setPen(QColor(palette.theme.secondary_text))
            painter.drawText(
                rect, CENTERED_TEXT_FLAGS, f"{name} has no head.\nClick one, or press A to draw it."
            )

    def _draw_candidates(
        self, painter: QPainter, review_item: ReviewItem, person_id: int, area: QRectF
    ) -> None:
        assert review_item.keyframe_matches
        match = review_item.keyframe_matches.matches[person_id]
        heads = review_item.keyframe_matches.scene.heads
        cost = compute_matching_costs(
            np.array([match.body_box]), np.reshape([head.box for head in heads], (-1, 4))
        )[0]
        size = area.width() / 2
        for cell_index, head in enumerate(
            [*(heads[i] for i in np.argsort(cost)[: MAX_CANDIDATES - 1]), None]
        ):
            row_index, column_index = divmod(cell_index, 2)
            rect = QRectF(
                area.x() + column_index * size, area.y() + row_index * size, size - 4, size - 4
            )
            self.candidates.append((rect, person_id, head))
            is_assigned = head == match.head
            color = QColor(palette.theme.text if is_assigned else palette.theme.border)
            if head:
                draw_head_thumbnail(
                    painter, rect, review_item.display_frame.frame.image, head.box, "", color
                )
            else:
                painter.setPen(color)
                painter.drawRect(rect)
                painter.setPen(QColor(palette.theme.secondary_text))
                painter.drawText(rect, CENTERED_TEXT_FLAGS, "none")

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hovered_ids = [
            person_id for rect, person_id, _ in self.candidates if rect.contains(event.position())
        ]
        self.setCursor(
            Qt.CursorShape.PointingHandCursor if hovered_ids else Qt.CursorShape.ArrowCursor
        )
        self.setToolTip(f"Give this head to person {hovered_ids[0]}" if hovered_ids else "")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for rect, person_id, head in self.candidates:
            if (
                rect.contains(event.position())
                and self._review_item
                and self._review_item.keyframe_matches
            ):
                self.session.edits.apply_edit(
                    self._review_item.keyframe_matches.assign_head(person_id, head)
                )
                return
