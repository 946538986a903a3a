"""Theme and track colors. Every color is accompanied by a number, shape or label."""

from typing import NamedTuple

from PySide6.QtGui import QColor

from eyeline.structures.annotations import Answer
from eyeline.structures.identity import get_display_number


class Theme(NamedTuple):
    window: str
    panel: str
    base: str
    button: str
    border: str
    text: str
    secondary_text: str
    accent: str
    proposal: str
    error_background: str


DARK_THEME = Theme(
    window="#1b1e24",
    panel="#22262e",
    base="#121418",
    button="#2e343f",
    border="#3a414e",
    text="#e8ebf0",
    secondary_text="#9aa3b2",
    accent="#56b4e9",
    proposal="#f0e442",
    error_background="#4a2c14",
)
LIGHT_THEME = Theme(
    window="#f3f4f6",
    panel="#e6e9ee",
    base="#ffffff",
    button="#dde1e8",
    border="#c3c9d3",
    text="#1b1e24",
    secondary_text="#565f6e",
    accent="#0072b2",
    proposal="#8a6d00",
    error_background="#ffe6c2",
)
theme = DARK_THEME  # the active theme
NEAR_BLACK = DARK_THEME.base  # the frame background and badge text color in both themes
# Based on the Okabe-Ito color-blind-safe palette, plus two lighter colors.
TRACK_COLORS = (
    "#56b4e9",
    "#e69f00",
    "#2fc99b",
    "#e08fc0",
    "#f0e442",
    "#ff7f3f",
    "#b0a4ff",
    "#dddddd",
)
# Color, symbol and label of each answer.
ANSWER_STYLES = {
    Answer.YES: ("#2fc99b", "✓", "LAEO"),
    Answer.NO: ("#ff7f3f", "✕", "Not LAEO"),
    Answer.UNSURE: ("#b0a4ff", "?", "Unsure"),
}


def apply_alpha(color: QColor | str, alpha: float) -> QColor:
    result = QColor(color)
    result.setAlphaF(alpha)
    return result


def get_track_color(track_id: int) -> QColor:
    return QColor(TRACK_COLORS[(get_display_number(track_id) - 1) % len(TRACK_COLORS)])
