"""The queue panel: filters, progress and the item list."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar, QTableView

from eyeline.review.items import load_item, load_item_verdict
from eyeline.review.reason_labels import BLIND_MODE_REASONS, REASON_LABELS, format_reasons
from eyeline.storage.keyframes import get_label_keyframe
from eyeline.structures.review_queue import ItemState, QueueFilter, QueueOrder
from eyeline.structures.review_reasons import ReviewReason
from eyeline_app.controllers.queue_controller import QueueController
from eyeline_app.controllers.session import Session
from eyeline_app.views.base import SessionView
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import (
    create_action_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    create_table_view,
)
from eyeline_app.widgets.formatting import capitalize_first, format_timestamp


class QueueTableModel(QAbstractTableModel):
    """Table model that loads each item lazily, when its row is painted."""

    def __init__(self) -> None:
        super().__init__()
        self._queue_controller: QueueController | None = None
        self._row_count, self.text_cache = 0, dict[int, str]()

    def set_controller(self, queue_controller: QueueController | None) -> None:
        self.beginResetModel()
        self._queue_controller = queue_controller
        self._row_count = len(queue_controller.queue.item_ids) if queue_controller else 0
        self.text_cache = {}
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return self._row_count

    def columnCount(self, parent: Any = None) -> int:
        return 1

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole or not self._queue_controller:
            return None
        if index.row() not in self.text_cache:
            self.text_cache[index.row()] = self._format_row(self._queue_controller, index.row())
        return self.text_cache[index.row()]

    def _format_row(self, queue_controller: QueueController, position: int) -> str:
        item = load_item(queue_controller.project, int(queue_controller.queue.item_ids[position]))
        if item is None:
            return "gone"
        verdict = (
            load_item_verdict(queue_controller.project, item)
            if queue_controller.annotated[position]
            else None
        )
        symbol = f"{palette.ANSWER_STYLES[verdict.answer][1]}  " if verdict else ""
        timestamp = (
            format_timestamp(item.segment.start_s)
            if item.segment
            else get_label_keyframe(queue_controller.project, item.id).second
        )
        state = (
            ItemState.MISSING
            if not item.source_id
            else "not analysed yet"
            if item.frame_index is None
            else ""
        )
        blind = queue_controller.project.blind
        probability_text = "" if item.laeo is None or blind else f"model {item.laeo:.0%}"
        detail = (
            format_reasons(item.reasons & BLIND_MODE_REASONS if blind else item.reasons)
            or state
            or probability_text
        )
        return f"{symbol}{PurePosixPath(item.video).name}  ·  {timestamp}\n{detail}"


class QueuePanel(SessionView):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        reasons = {"Any reason": 0} | {
            capitalize_first(text): reason.value
            for reason, text in REASON_LABELS.items()
            if reason != ReviewReason.DISPUTED
        }
        self.filter_combos = {
            "video": create_combo_box({"All videos": ""}, self.reload_queue),
            "state": create_combo_box(
                {capitalize_first(state): state.value for state in ItemState}, self.reload_queue
            ),
            "reason": create_combo_box(reasons, self.reload_queue),
            "order": create_combo_box(
                {capitalize_first(order): order.value for order in QueueOrder}, self.reload_queue
            ),
        }
        self._table_model = QueueTableModel()
        self.table = create_table_view()
        self.notes_label = create_label(style="muted", wrap=True)
        session.progress.changed.connect(self._update_status)
        self.table.setModel(self._table_model)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.horizontalHeader().hide()
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height() + 12)
        self.table.pressed.connect(self._on_row_pressed)
        self.progress_label = create_label(style="muted")
        self._progress_bar = QProgressBar(textVisible=False)
        buttons = create_row(
            create_action_button(actions["refresh"], "Refresh"),
            create_action_button(actions["grid"], "Grid"),
        )
        header = create_column(
            *self.filter_combos.values(),
            buttons,
            self.progress_label,
            self._progress_bar,
            self.notes_label,
            margin=8,
            spacing=5,
        )
        self.setLayout(create_column(header, (self.table, 1), spacing=0))

    def reload_queue(self) -> None:
        if self.session.queue_controller:
            filter_values = {
                name: combo.currentData() for name, combo in self.filter_combos.items()
            }
            self.session.queue_controller.load_queue(QueueFilter(**filter_values))

    def _on_row_pressed(self, index: QModelIndex) -> None:
        if self.session.queue_controller:
            self.session.queue_controller.set_position(index.row())

    def on_session_changed(self) -> None:
        self._table_model.set_controller(None)
        self.filter_combos["reason"].setEnabled(not self.viewer.blind)
        if self.session.queue_controller:
            self.session.queue_controller.queue_loaded.connect(self._on_queue_loaded)

    def _on_queue_loaded(self) -> None:
        queue_controller, video_combo = self.session.queue_controller, self.filter_combos["video"]
        assert queue_controller
        if video_combo.count() != len(
            queue_controller.statistics.video_names
        ) + 1 or queue_controller.statistics.video_names[:1] != [video_combo.itemData(1)]:
            video_combo.clear()
            for text, value in {
                "All videos": "",
                **{name: name for name in queue_controller.statistics.video_names},
            }.items():
                video_combo.addItem(text, value)
        for name, value in asdict(queue_controller.queue.filter).items():
            combo = self.filter_combos[name]
            combo.setCurrentIndex(max(combo.findData(value), 0))
        self._table_model.set_controller(queue_controller)

    def on_selection_changed(self) -> None:
        if not (queue_controller := self.session.queue_controller) or queue_controller.loading:
            self.progress_label.setText("…")
            return
        annotated_count = int(queue_controller.annotated.sum())
        item_count = len(queue_controller.annotated)
        self.progress_label.setText(f"{annotated_count:,} of {item_count:,} judged")
        self._progress_bar.setUpdatesEnabled(
            False
        )  # or it paints the window before the rest is ready
        self._progress_bar.setRange(0, max(item_count, 1))
        self._progress_bar.setValue(annotated_count)
        self._progress_bar.setUpdatesEnabled(True)
        self.table.selectRow(queue_controller.queue.position)
        self.table.scrollTo(
            self._table_model.index(min(queue_controller.queue.position + 2, item_count - 1), 0)
        )
        self._update_status()

    def _update_status(self) -> None:
        queue_controller, notes = self.session.queue_controller, []
        if queue_controller and queue_controller.statistics.missing_count:
            notes.append(
                f"{queue_controller.statistics.missing_count:,} labels lack their video or boxes."
            )
        if (
            queue_controller
            and queue_controller.queue.unranked_count
            and queue_controller.queue.filter.order == QueueOrder.PRIORITY
        ):
            analysis_state = (
                "still being analysed" if self.session.progress.remaining_count else "analysed now"
            )
            notes.append(
                f"{queue_controller.queue.unranked_count:,} are unranked, "
                f"and {analysis_state}. F5 ranks them."
            )
        self.notes_label.setText(" ".join(notes))
        self.notes_label.setVisible(bool(notes))
        self._table_model.text_cache.clear()
        self.table.viewport().update()
