"""A non-modal banner that lists error messages."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from eyeline_app.widgets.factories import create_button, create_label, create_row

MAX_VISIBLE_MESSAGES = 4


class ErrorBanner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.messages: list[str] = []
        self._label = create_label()
        self._label.setWordWrap(True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._button = create_button("", self._dismiss_messages)
        self.setLayout(layout := create_row((self._label, 1), self._button))
        layout.setContentsMargins(14, 6, 8, 6)
        self.hide()

    def add_message(self, message: str) -> None:
        if message not in self.messages:
            self.messages.append(message)
            self._update_content()

    def _dismiss_messages(self) -> None:
        del self.messages[:MAX_VISIBLE_MESSAGES]
        self._update_content()

    def _update_content(self) -> None:
        hidden_count = len(self.messages) - MAX_VISIBLE_MESSAGES
        self._label.setText("\n".join(self.messages[:MAX_VISIBLE_MESSAGES]))
        self._button.setText(f"{hidden_count} more" if hidden_count > 0 else "Dismiss")
        self.setVisible(bool(self.messages))
