"""Qt initialization for rendering without a window."""

import sys

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QApplication


def ensure_application() -> QCoreApplication:
    """Return a QApplication, which font rendering requires. On Linux it needs no display."""
    platform_args = ["-platform", "offscreen"] if sys.platform == "linux" else []
    return QApplication.instance() or QApplication(["eyeline", *platform_args])
