"""Builds the menus from the action table and enables the actions of the current mode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QSettings
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from eyeline_app.controllers.session import Mode
from eyeline_app.utils.settings import SettingKey


@dataclass(frozen=True)
class ActionSpec:
    text: str  # "Submenu > Text" places the action in a submenu
    shortcuts: str  # separated by two spaces
    callback: Callable[..., Any]
    name: str = ""  # the key in `actions_by_name`
    modes: Mode | None = None  # defaults to the menu's modes
    checked: bool | None = None  # a checkable action's default; `callback` gets the new state
    setting_key: SettingKey | None = None  # persists the checked state
    auto_repeat: bool = False
    reveals_predictions: bool = False  # disables the action in blind mode


ActionTable = dict[str, tuple[Mode, list[ActionSpec | None]]]  # None is a separator


class MenuManager:
    def __init__(self, window: QMainWindow, table: ActionTable) -> None:
        self.actions_by_name: dict[str, QAction] = {}
        self._modes: dict[QAction, Mode] = {}
        self._persistent_actions: dict[SettingKey, QAction] = {}
        self._prediction_actions: set[QAction] = set()
        for title, (modes, specs) in table.items():
            menu, submenus = window.menuBar().addMenu(title), dict[str, QMenu]()
            for spec in specs:
                if spec is None:
                    menu.addSeparator()
                    continue
                submenu_title, _, text = spec.text.rpartition(" > ")
                if submenu_title and submenu_title not in submenus:
                    submenus[submenu_title] = menu.addMenu(submenu_title)
                action = submenus.get(submenu_title, menu).addAction(text)
                self._prediction_actions |= {action} if spec.reveals_predictions else set()
                window.addAction(action)  # keeps the shortcut active when the menu bar is hidden
                self._configure_action(action, spec)
                self._modes[action] = spec.modes or modes

    def _configure_action(self, action: QAction, spec: ActionSpec) -> None:
        action.setShortcuts([QKeySequence(shortcut) for shortcut in spec.shortcuts.split("  ")])
        action.setAutoRepeat(spec.auto_repeat)
        action.setToolTip(f"{action.text()}  {action.shortcut().toString()}")
        if spec.checked is None:
            action.triggered.connect(lambda _checked=False: spec.callback())
        else:
            action.setCheckable(True)
            action.setChecked(spec.checked)
            action.toggled.connect(spec.callback)
        if spec.name:
            self.actions_by_name[spec.name] = action
        if spec.setting_key:
            self._persistent_actions[spec.setting_key] = action

    def update_enabled(self, mode: Mode, blind: bool, conditions: Mapping[str, bool]) -> None:
        """Enable the actions of `mode`, except those whose name maps to false in `conditions`."""
        disabled = {
            self.actions_by_name[name] for name, enabled in conditions.items() if not enabled
        }
        disabled |= self._prediction_actions if blind else set()
        for action, modes in self._modes.items():
            action.setEnabled(mode in modes and action not in disabled)

    def restore_state(self) -> None:
        for key, action in self._persistent_actions.items():
            action.setChecked(bool(QSettings().value(key, action.isChecked(), bool)))

    def save_state(self) -> None:
        for key, action in self._persistent_actions.items():
            QSettings().setValue(key, action.isChecked())
