"""The result of a training run: metrics before and after, and example crops."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QGridLayout, QWidget

from eyeline.evaluation.report import TABLE_HEADERS, TrainingReport
from eyeline_app.widgets.factories import create_column, create_label

EXAMPLES_WIDTH_PX = 690
CAPTION = (
    "The heads that changed most: before above, after below. The arrow is the model's gaze,"
    " the ring is where it should point, and the number is the error in degrees."
)


class TrainingResultView(QWidget):
    def __init__(self, report: TrainingReport, examples_path: Path) -> None:
        super().__init__()
        table = QGridLayout()
        table.setSpacing(3)
        table.setColumnStretch(0, 1)
        for row_index, cells in enumerate(
            [TABLE_HEADERS, *(metric.to_row() for metric in report.figures)]
        ):
            for column_index, text in enumerate(cells):
                cell = create_label(text, "muted" if row_index == 0 or column_index == 1 else "")
                if column_index:
                    cell.setAlignment(Qt.AlignmentFlag.AlignRight)
                    cell.setMinimumWidth(70)
                table.addWidget(cell, row_index, column_index)
        summary = create_label(report.summary, "heading", True)
        notes = create_label(" ".join(report.notes), "muted", True)
        example_widgets = (
            (self._create_image_label(examples_path), create_label(CAPTION, "muted", True))
            if examples_path.exists()
            else ()
        )
        self.setLayout(
            create_column(summary, table, notes, *example_widgets, None, margin=12, spacing=8)
        )

    def _create_image_label(self, path: Path) -> QWidget:
        image_label, pixel_ratio = create_label(), self.devicePixelRatioF()
        transform_mode = Qt.TransformationMode.SmoothTransformation
        pixmap = QPixmap(path).scaledToWidth(round(EXAMPLES_WIDTH_PX * pixel_ratio), transform_mode)
        pixmap.setDevicePixelRatio(pixel_ratio)
        image_label.setPixmap(pixmap)
        return image_label
