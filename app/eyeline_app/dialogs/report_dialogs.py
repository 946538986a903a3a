"""Dialogs for the per-pair summary and the inter-reviewer agreement."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QDialog, QScrollArea, QWidget

from eyeline.jobs.exporting import summarize_sources
from eyeline.review.agreement import Agreement, compute_agreements
from eyeline.review.source_intervals import IntervalBasis, load_source_intervals
from eyeline.structures.review_queue import ItemState, QueueFilter, QueueOrder
from eyeline_app.controllers.session import Session
from eyeline_app.dialogs.file_dialogs import prompt_export
from eyeline_app.widgets.factories import (
    create_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    create_table_view,
)
from eyeline_app.widgets.formatting import capitalize_first
from eyeline_app.widgets.report_formatting import (
    AGREEMENT_COLUMNS,
    NO_OVERLAP_MESSAGE,
    SUMMARY_COLUMNS,
    format_cells,
)


class RecordTableModel(QAbstractTableModel):
    def __init__(self, columns: dict[str, str], records: Sequence[Any]) -> None:
        super().__init__()
        self._columns, self.records = columns, records

    def rowCount(self, parent: Any = None) -> int:
        return len(self.records)

    def columnCount(self, parent: Any = None) -> int:
        return len(self._columns)

    def headerData(self, section: int, _: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        titles = [*self._columns]
        return titles[section % len(titles)] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return format_cells(self._columns, self.records[index.row()])[index.column()]
        return None


class TableDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.session = session
        self.table = create_table_view()
        self.table_model = RecordTableModel({}, [])
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.setStyleSheet("QHeaderView::section { padding-left: 7px }")
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.status_label, self.pending_request = create_label("Counting…", "muted", True), object()
        self.finished.connect(self._discard_pending_request)

    def _discard_pending_request(self) -> None:
        self.pending_request = None

    def load_in_background(self, task: Any, on_result: Any) -> None:
        """Run `task` in the background. Superseded results and those after closing are dropped."""
        request = self.pending_request = object()

        def show_error(message: str) -> None:
            if self.pending_request is request:
                self.status_label.setText(message)

        self.session.task_queue.submit(
            task, lambda result: self.pending_request is request and on_result(result), show_error
        )

    def set_records(self, columns: dict[str, str], records: Sequence[Any]) -> None:
        self.table.setModel(model := RecordTableModel(columns, records))
        self.table_model = model
        for index in range(len(columns) - 1):  # the last one stretches
            self.table.resizeColumnToContents(index)
            self.table.setColumnWidth(index, min(self.table.columnWidth(index), 260) + 14)


class SummaryDialog(TableDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, session, "Summary")
        assert session.project
        self._project, source_id = session.project, session.video and session.video.source_id
        self.basis_combo = create_combo_box(
            {f"Basis: {basis}": basis.value for basis in IntervalBasis}, self._reload_summary
        )
        self.basis_combo.setCurrentIndex(
            [*IntervalBasis].index(IntervalBasis.select_default(session.project))
        )
        self.scope_combo = create_combo_box(
            {**({"This video": source_id} if source_id else {}), "All videos": None},
            self._reload_summary,
        )
        self._plot_label, scroll = create_label(), QScrollArea(widgetResizable=True)
        self._plot_label.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)
        self._plot_label.setStyleSheet("background: white")
        scroll.setWidget(self._plot_label)
        export_buttons = (
            create_button("Export the table…", lambda: self._export_summary("summary")),
            create_button("Export the plot…", lambda: self._export_summary("plot")),
        )
        header = create_row((self.basis_combo, 1), (self.scope_combo, 1), (None, 3))
        footer = create_row(
            (self.status_label, 1), *export_buttons, create_button("Close", self.reject)
        )
        self.setLayout(
            create_column(header, (scroll, 1), (self.table, 1), footer, margin=14, spacing=10)
        )
        self.resize(1060, 560)
        self._reload_summary()

    def _reload_summary(self) -> None:
        project = self._project
        basis = IntervalBasis(self.basis_combo.currentData())
        source_id = self.scope_combo.currentData()

        def compute_summary() -> tuple[list[Any], QImage]:
            from eyeline.evaluation.plots import DPI, plot_pairs

            all_intervals = load_source_intervals(project, basis, source_id)
            plot_pairs(all_intervals).savefig(buffer := BytesIO(), format="png")
            image = QImage.fromData(buffer.getvalue())
            image.setDevicePixelRatio(DPI / 100)
            return summarize_sources(all_intervals), image

        def on_result(result: tuple[list[Any], QImage]) -> None:
            self.set_records(SUMMARY_COLUMNS, sorted(result[0], key=lambda pair: -pair.laeo_s))
            self._plot_label.setPixmap(QPixmap.fromImage(result[1]))
            lacks_share = any(pair.laeo_share is None for pair in result[0])
            self.status_label.setText(
                "A share needs verdicts outside the proposals too. " * lacks_share
                + "Who looked first is always the model's reading."
            )

        self.status_label.setText("Counting…")
        self.load_in_background(compute_summary, on_result)

    def _export_summary(self, format: str) -> None:
        basis = IntervalBasis(self.basis_combo.currentData())
        prompt_export(self, self.session, format, basis, bool(self.scope_combo.currentData()))


class AgreementDialog(TableDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, session, "Agreement")
        self.review_button = create_button(
            "Review the disagreements", self._review_disagreements, "primary"
        )
        self.review_button.setDefault(True)
        export_button = create_button("Export…", lambda: prompt_export(self, session, "agreement"))
        footer = create_row(
            (self.status_label, 1),
            export_button,
            self.review_button,
            create_button("Close", self.reject),
        )
        self.setLayout(create_column((self.table, 1), footer, margin=14, spacing=10))
        self.resize(900, 240)
        project = session.project
        assert project
        self.load_in_background(lambda: compute_agreements(project), self._show_agreements)

    def _show_agreements(self, results: list[Agreement]) -> None:
        self.set_records(AGREEMENT_COLUMNS, results)
        self.review_button.setEnabled(bool(results))
        description = "Cohen's kappa, over the time that both coded."
        self.status_label.setText(
            description if results else f"{capitalize_first(NO_OVERLAP_MESSAGE)}."
        )

    def _review_disagreements(self) -> None:
        self.accept()
        self.session.open_queue(
            queue_filter=QueueFilter(state=ItemState.DISPUTED, order=QueueOrder.TIME)
        )
