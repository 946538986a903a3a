"""The application's style sheet and palette."""

from PySide6.QtCore import QSettings
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

import eyeline_resources
from eyeline_app.utils.settings import SettingKey
from eyeline_app.widgets import palette

STYLE_SHEET = """
QLabel#muted, QStatusBar, QStatusBar QLabel {{ color: {secondary_text} }}
QLabel#heading {{ font-size: 15px; font-weight: 600 }}
QLabel#title {{ font-size: 34px; font-weight: 300 }}
QLabel#space {{ font-weight: 600 }}
QLabel#reasons {{ color: {proposal}; font-weight: 600 }}
QLabel#placeholder {{ color: {secondary_text}; background: {base}; padding: 16px }}
QStatusBar {{ border-top: 1px solid {border} }}
QStatusBar::item {{ border: none }}
QStatusBar QLabel {{ padding: 0 10px }}
QMenuBar {{ border-bottom: 1px solid {border} }}
QSplitter::handle {{ background: {border} }}
QPushButton {{ background: {button}; border: none; border-radius: 5px; padding: 8px 12px }}
QPushButton:hover, QPushButton:focus {{ background: {border} }}
QPushButton:disabled {{ background: {panel} }}
QPushButton#primary {{ background: {accent}; color: {base}; font-weight: 600 }}
QPushButton#small {{ padding: 3px 6px }}
QToolButton {{ border: 1px solid transparent; border-radius: 5px; padding: 5px 3px }}
QToolButton {{ color: {secondary_text} }}
QToolButton:hover {{ background: {panel} }}
QToolButton:checked {{ background: {button}; border-color: {border}; color: {text} }}
QToolButton:disabled {{ background: none; border-color: transparent; color: {border} }}
QToolButton#solid {{ background: {button}; color: {text}; padding: 4px 3px }}
QToolButton#solid:hover {{ background: {border} }}
QToolButton#solid:checked {{ background: {accent}; color: {base} }}
QToolButton#solid:disabled {{ background: {panel}; color: {secondary_text} }}
QTabWidget::pane {{ border: none; border-top: 1px solid {border}; top: -1px }}
QTabBar::tab {{ padding: 7px 14px; color: {secondary_text}; border-bottom: 2px solid transparent }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent} }}
QProgressBar {{ background: {button}; border: none; border-radius: 2px; max-height: 4px }}
QProgressBar::chunk {{ background: {accent}; border-radius: 2px }}
QListWidget, QTableView {{ background: {window}; border: none; outline: none }}
QListWidget::item, QTreeWidget::item {{ padding: 6px 8px }}
QTableView::item {{ padding: 0 4px }}
QListWidget::item:hover {{ background: {panel} }}
QListWidget::item:selected, QTableView::item:selected {{ background: {button}; color: {text} }}
QTreeWidget QHeaderView::section {{ padding-left: 10px }}
QHeaderView::section {{ background: {window}; color: {secondary_text} }}
QHeaderView::section {{ border: none; padding: 5px 0 }}
QGraphicsView {{ border: none }}
QScrollBar:vertical {{ background: {base}; width: 10px }}
QScrollBar::handle {{ background: {border}; border-radius: 4px; min-height: 24px; margin: 1px }}
QScrollBar::handle:disabled {{ background: {base} }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0 }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none }}
QFrame#banner {{ background: {error_background}; border-bottom: 1px solid #e69f00 }}
"""


def apply_theme(application: QApplication, light: bool | None = None) -> None:
    """Apply the light or dark theme. If `light` is None, use the saved setting."""
    light = bool(QSettings().value(SettingKey.LIGHT_THEME, False, bool)) if light is None else light
    palette.theme = theme = palette.LIGHT_THEME if light else palette.DARK_THEME
    role, qt_palette = QPalette.ColorRole, QPalette(QColor(theme.button), QColor(theme.window))
    for roles, color in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), theme.text),
        ((role.Base, role.ToolTipBase), theme.base if light else theme.panel),
        ((role.Highlight, role.Link), theme.accent),
        ((role.HighlightedText,), theme.base),
        ((role.PlaceholderText,), "#7d8696"),
    ):
        for color_role in roles:
            qt_palette.setColor(color_role, QColor(color))
    for color_role in (role.WindowText, role.Text, role.ButtonText):
        qt_palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor("#7d8696"))
    if not application.styleSheet():
        application.setStyle("Fusion")
        application.setWindowIcon(QIcon(str(eyeline_resources.ICON)))
    application.setPalette(qt_palette)
    application.setStyleSheet(STYLE_SHEET.format(**theme._asdict()))
