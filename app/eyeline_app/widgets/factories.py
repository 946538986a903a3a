"""Widget and layout factories. The widgets take no focus, so shortcuts keep working."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QTableView,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

NO_FOCUS = Qt.FocusPolicy.NoFocus


def create_label(text: str = "", style: str = "", wrap: bool = False) -> QLabel:
    """Create a plain-text label. `style` is an object name in the theme's style sheet."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setObjectName(style)
    widget.setWordWrap(wrap)
    if wrap:  # so that a long word cannot widen the window
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def create_button(text: str, on_click: Callable[[], Any], style: str = "") -> QPushButton:
    widget = QPushButton(text.replace("&", "&&"))
    widget.setFocusPolicy(NO_FOCUS)
    widget.setObjectName(style)
    widget.clicked.connect(lambda: on_click())
    return widget


def set_style(widget: QWidget, style: str) -> None:
    if widget.objectName() != style:
        widget.setObjectName(style)
        widget.style().polish(widget)


def create_action_button(action: QAction, text: str = "") -> QToolButton:
    """Create a button for `action`. With `text`, it is filled and shows the shortcut."""
    widget = QToolButton()
    if text:
        action.setIconText(f"{text}  {action.shortcut().toString()}".strip())
        widget.setObjectName("solid")
        widget.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    widget.setDefaultAction(action)
    widget.setFocusPolicy(NO_FOCUS)
    return widget


def add_action_rows(
    grid: QGridLayout,
    actions: Mapping[str, QAction],
    rows: Iterable[dict[str, str]],
    first_row: int = 0,
) -> None:
    """Add action buttons to `grid`. Each of `rows` maps action names to button texts."""
    for row_index, texts in enumerate(rows, first_row):
        for column_index, (name, text) in enumerate(texts.items()):
            grid.addWidget(create_action_button(actions[name], text), row_index, column_index)


def create_combo_box(
    options: dict[str, Any], on_activated: Callable[[], Any] | None = None
) -> QComboBox:
    widget = QComboBox()
    widget.setFocusPolicy(NO_FOCUS)
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for text, value in options.items():
        widget.addItem(text, value)
    if on_activated:
        widget.activated.connect(lambda _: on_activated())
    return widget


def create_table_view() -> QTableView:
    """Create a table view, which, unlike QListView, does not lay out off-screen rows."""
    view = QTableView()
    view.setFocusPolicy(NO_FOCUS)
    view.setShowGrid(False)
    view.setWordWrap(False)
    view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    view.verticalHeader().hide()
    return view


def _populate_layout(layout: QBoxLayout, items: tuple[Any, ...], margin: int, spacing: int) -> Any:
    """Add `items` to `layout`: widgets, layouts, (item, stretch) tuples, or None for a spacer."""
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for entry in items:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if isinstance(item, QWidget):
            layout.addWidget(item, stretch)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addStretch(stretch or 1)
    return layout


def create_row(*items: Any, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    return _populate_layout(QHBoxLayout(), items, margin, spacing)


def create_column(*items: Any, margin: int = 0, spacing: int = 6) -> QVBoxLayout:
    return _populate_layout(QVBoxLayout(), items, margin, spacing)


def wrap_layout(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget
