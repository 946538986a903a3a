"""A number field whose typed value goes only to the object that it was typed for."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QDoubleSpinBox, QWidget

COMMIT_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
POINTER_EVENTS = (QEvent.Type.MouseButtonPress, QEvent.Type.Wheel)


class NumberField(QDoubleSpinBox):
    """Return, Tab, a click elsewhere and Ctrl shortcuts commit the text. Escape discards it."""

    focused = Signal()

    def __init__(
        self,
        minimum: float,
        maximum: float,
        decimals: int,
        unit: str,
        on_commit: Callable[[float], Any],
    ) -> None:
        super().__init__(decimals=decimals, minimum=minimum, maximum=maximum, suffix=unit)
        self._target: object = None
        self.setSingleStep(5 * 10**-decimals)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.valueChanged.connect(on_commit)

    def show_value(self, value: float | None, target: object) -> None:
        """Uncommitted text is kept while `target` stays the same, and discarded otherwise."""
        if target == self._target and self.hasFocus() and self.lineEdit().isModified():
            return
        self._target = target
        with QSignalBlocker(self):
            self.setValue(value or 0)
            self.lineEdit().setModified(False)
            self.setEnabled(bool(value))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            has_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            if event.type() == QEvent.Type.ShortcutOverride and not has_control:
                event.accept()
                return True
            is_escape = event.key() == Qt.Key.Key_Escape
            if event.type() == QEvent.Type.KeyPress and (is_escape or event.key() in COMMIT_KEYS):
                if is_escape:
                    self.setValue(self.value())
                self.interpretText()
                self.clearFocus()
                return True
        return super().event(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if application := QApplication.instance():
            application.installEventFilter(self)
        self.focused.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if application := QApplication.instance():
            application.removeEventFilter(self)
        super().focusOutEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Commit before the selection can change: buttons and shortcuts do not take the focus."""
        is_outside = (
            event.type() in POINTER_EVENTS
            and isinstance(watched, QWidget)
            and watched not in (self, self.lineEdit())
        )
        if is_outside or event.type() == QEvent.Type.Shortcut:
            self.clearFocus()
        return False
