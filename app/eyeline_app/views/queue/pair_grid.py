"""A grid of queue items whose answers are accepted a page at a time."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAction, QColor, QMouseEvent, QPainter, QPaintEvent, QPen

from eyeline_app.controllers.queue_controller import PAGE_SIZE, QueueController
from eyeline_app.controllers.session import Session
from eyeline_app.rendering.thumbnails import draw_tag
from eyeline_app.views.base import SessionView
from eyeline_app.views.queue.pair_crop import draw_pair
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import (
    create_action_button,
    create_column,
    create_label,
    create_row,
)

COLUMN_COUNT, GAP_PX, BUTTON_BAR_HEIGHT_PX = 4, 8, 46


class PairGrid(SessionView):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        hint = create_label(
            "Click a pair whose answer is wrong; click again for unsure.", "muted", True
        )
        buttons = create_action_button(actions["previous"]), create_action_button(actions["next"])
        accept_button = create_action_button(actions["accept_page"], "Accept the page")
        self.setLayout(
            create_column(None, create_row(*buttons, (hint, 1), accept_button), margin=GAP_PX)
        )

    def on_selection_changed(self) -> None:
        self.update()

    def accept_page(self) -> None:
        if self.session.queue_controller:
            self.session.queue_controller.accept_page()

    def get_cell_rect(self, cell_index: int) -> QRectF:
        row_index, column_index = divmod(cell_index, COLUMN_COUNT)
        width = (self.width() - GAP_PX) / COLUMN_COUNT
        height = (self.height() - BUTTON_BAR_HEIGHT_PX - GAP_PX) / (PAGE_SIZE // COLUMN_COUNT)
        return QRectF(
            GAP_PX + column_index * width,
            GAP_PX + row_index * height,
            width - GAP_PX,
            height - GAP_PX,
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if (queue_controller := self.session.queue_controller) and queue_controller.grid_mode:
            with QPainter(self) as painter:
                for cell_index, position in enumerate(queue_controller.visible_positions):
                    self._draw_cell(
                        painter, queue_controller, position, self.get_cell_rect(cell_index)
                    )

    def _draw_cell(
        self, painter: QPainter, queue_controller: QueueController, position: int, rect: QRectF
    ) -> None:
        review_item = queue_controller.review_items.get(position)
        if not (review_item and review_item.segment):
            painter.fillRect(rect, QColor(palette.theme.base))
            painter.setPen(QColor(palette.theme.secondary_text))
            clip_or_message = queue_controller.prefetcher.clips.get(
                int(queue_controller.queue.item_ids[position]), "Opening…"
            )
            text = (
                clip_or_message
                if isinstance(clip_or_message, str)
                else "Analysing…"
                if review_item and review_item.awaiting_analysis
                else "Not a pair"
            )
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)
            return
        draw_pair(painter, rect, review_item.display_frame.image, review_item, outlined=True)
        color, symbol, name = palette.ANSWER_STYLES[queue_controller.get_answer(position)]
        changed = queue_controller.get_answer(position) != review_item.default_answer
        text = f"{symbol} {name}" + (
            " (changed)" if changed else " (judged)" * bool(review_item.verdict)
        )
        if not all(review_item.boxes) and position not in queue_controller.answer_overrides:
            color, text = palette.DARK_THEME.secondary_text, "A head is missing: left for later"
        painter.setPen(QPen(QColor(color), 5 if changed else 2))
        painter.drawRect(rect)
        draw_tag(painter, rect, text, QColor(color))
        queue_controller.mark_painted(position)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if queue_controller := self.session.queue_controller:
            for cell_index, position in enumerate(queue_controller.visible_positions):
                if self.get_cell_rect(cell_index).contains(event.position()):
                    queue_controller.cycle_answer(position)
