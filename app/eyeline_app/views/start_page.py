"""The start page, shown while no project is open."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from eyeline_app.controllers.session import Session
from eyeline_app.state.project_locations import get_recent_projects
from eyeline_app.widgets.factories import create_label

BUTTON_LABELS = {
    "demo": "Try the demo",
    "open": "Open files…",
    "import ava-laeo": "Import AVA-LAEO…",
    "camera": "Live camera",
}


class StartPage(QWidget):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        logo = create_label()
        logo.setPixmap(QApplication.windowIcon().pixmap(88))
        buttons = QHBoxLayout()
        for name, text in BUTTON_LABELS.items():
            button = QPushButton(text)
            button.setAutoDefault(True)  # activated by Return
            button.setObjectName("primary" if name == "demo" else "")
            button.clicked.connect(actions[name].trigger)
            buttons.addWidget(button)
            if not self.focusProxy():
                self.setFocusProxy(button)
        self._heading_label = create_label("Recent projects", "muted")
        self._recent_list = QListWidget()
        self._recent_list.setFixedSize(560, 190)
        self._recent_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._recent_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._recent_list.itemClicked.connect(self._open_recent_project)
        column = QVBoxLayout()
        column.setSpacing(12)
        column.addStretch(3)
        tagline = create_label(
            "See who looks at whom. Drop videos, images or folders here.", "muted"
        )
        for widget in (logo, create_label("Eyeline", "title"), tagline):
            column.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addSpacing(14)
        column.addLayout(buttons)
        column.addSpacing(22)
        column.addWidget(self._heading_label)
        column.addWidget(self._recent_list)
        column.addStretch(2)
        page = QHBoxLayout(self)
        page.addStretch()
        page.addLayout(column)
        page.addStretch()

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocus()
        self._recent_list.clear()
        for path in get_recent_projects():
            item = QListWidgetItem(f"{path.stem}   ·   {path.parent}", self._recent_list)
            item.setData(Qt.ItemDataRole.UserRole, str(path))
        self._heading_label.setVisible(self._recent_list.count() > 0)

    def _open_recent_project(self, item: QListWidgetItem) -> None:
        self._session.open([item.data(Qt.ItemDataRole.UserRole)])
