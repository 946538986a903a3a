"""The table of a project's sources, with their analyzed and annotated fractions."""

from collections.abc import Mapping
from html import escape
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QHeaderView

from eyeline_app.controllers.session import Session
from eyeline_app.state.project_progress import ProjectProgress
from eyeline_app.views.base import SessionView
from eyeline_app.widgets.factories import (
    create_action_button,
    create_column,
    create_label,
    create_row,
    create_table_view,
)
from eyeline_app.widgets.formatting import format_duration

ItemRole = Qt.ItemDataRole
COLUMN_HEADERS = ("Video", "Analysed", "Coded")


class SourceTableModel(QAbstractTableModel):
    def __init__(self, progress: ProjectProgress) -> None:
        super().__init__()
        self._progress, self.sources = progress, progress.sources

    def reload_sources(self) -> None:
        if len(self.sources) != len(self._progress.sources):
            self.beginResetModel()
            self.sources = self._progress.sources
            self.endResetModel()
        self.sources = self._progress.sources

    def rowCount(self, parent: Any = None) -> int:
        return len(self.sources)

    def columnCount(self, parent: Any = None) -> int:
        return len(COLUMN_HEADERS)

    def headerData(self, section: int, orientation: Any, role: int = ItemRole.DisplayRole) -> Any:
        horizontal = orientation == Qt.Orientation.Horizontal
        return COLUMN_HEADERS[section] if horizontal and role == ItemRole.DisplayRole else None

    def data(self, index: Any, role: int = ItemRole.DisplayRole) -> Any:
        source = self.sources[index.row()]
        failure = self._progress.failures.get(source.id)
        if role == ItemRole.DisplayRole:
            analyzed_text = "problem" if failure else f"{int(100 * source.analyzed_fraction)}%"
            return (source.name, analyzed_text, f"{int(100 * source.annotated_fraction)}%")[
                index.column()
            ]
        if role == ItemRole.ToolTipRole:
            return f"<p>{escape(failure or source.name)}</p>"
        if role == ItemRole.TextAlignmentRole and index.column():
            return Qt.AlignmentFlag.AlignCenter
        return None


class SourceList(SessionView):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self.table_model, self.table = SourceTableModel(session.progress), create_table_view()
        self.table.setModel(self.table_model)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setHighlightSections(False)
        for index in (1, 2):
            widths = map(self.fontMetrics().horizontalAdvance, (COLUMN_HEADERS[index], "  100%  "))
            header.resizeSection(index, max(widths) + 10)
        self.table.clicked.connect(self._on_row_clicked)
        self.remaining_label = create_label(style="muted", wrap=True)
        footer = create_row(
            (self.remaining_label, 1), create_action_button(actions["pause"], "Pause"), margin=8
        )
        self.setLayout(create_column((self.table, 1), footer, spacing=0))
        session.progress.changed.connect(self._update_progress)
        actions["pause"].toggled.connect(lambda _: self._update_progress())

    def get_selected_source_ids(self) -> list[int]:
        return [
            self.table_model.sources[index.row()].id
            for index in self.table.selectionModel().selectedRows()
        ]

    def _on_row_clicked(self, index: QModelIndex) -> None:
        """Open the clicked source, unless a modifier key extends the selection."""
        source_id = self.table_model.sources[index.row()].id
        if not QApplication.keyboardModifiers() and not (
            self.video and source_id == self.session.source_id
        ):
            self.session.show_source(source_id)

    def on_session_changed(self) -> None:
        for index, source in enumerate(self.table_model.sources):
            if source.id == self.session.source_id:
                self.table.selectRow(index)

    def _update_progress(self) -> None:
        progress, scheduler = self.session.progress, self.session.scheduler
        self.table_model.reload_sources()
        if not self.table.selectionModel().hasSelection():
            self.on_session_changed()
        self.table.viewport().update()
        if not progress.remaining_count:
            self.remaining_label.setText(
                "All analysed" if progress.sources and not progress.failures else ""
            )
        elif scheduler and scheduler.paused:
            self.remaining_label.setText("Analysis paused")
        else:
            remaining_s = progress.estimate_remaining_s()
            self.remaining_label.setText(
                f"About {format_duration(remaining_s)} left" if remaining_s else "Analysing…"
            )
