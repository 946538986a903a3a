"""The keyboard shortcut reference, generated from the menus."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QFormLayout, QGridLayout, QMainWindow, QMenu

from eyeline_app.widgets.factories import create_label

MOUSE_HELP = (
    "Timeline: click selects, drag scrubs, Shift-drag marks a range, and dragging an end of the "
    "selected interval trims it.\nPicture and timeline: scroll to zoom, and drag with the right "
    "button to move."
)


def create_shortcuts_dialog(window: QMainWindow) -> QDialog:
    dialog = QDialog(window)
    dialog.setWindowTitle("Keys")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    grid = QGridLayout(dialog)
    grid.setContentsMargins(24, 20, 24, 20)
    grid.setSpacing(18)
    all_menus = window.menuBar().findChildren(
        QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly
    )
    menus = [menu for menu in all_menus if len(menu.actions()) > 1]
    for index, menu in enumerate(menus):
        form = QFormLayout()
        form.setSpacing(4)
        form.addRow(create_label(menu.title().replace("&", ""), "heading"))
        for submenu in (menu, *menu.findChildren(QMenu)):
            for action in submenu.actions():
                if shortcut := action.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
                    shortcut_label = create_label(shortcut, "muted")
                    shortcut_label.setMinimumWidth(70)
                    form.addRow(
                        shortcut_label,
                        create_label(
                            f"{submenu.title()}: " * (submenu is not menu) + action.text()
                        ),
                    )
        grid.addLayout(form, *divmod(index, 5))
    help_label = create_label(MOUSE_HELP, "muted")
    grid.addWidget(help_label, grid.rowCount(), 0, 1, 5)
    grid.setSizeConstraint(QGridLayout.SizeConstraint.SetFixedSize)
    return dialog
