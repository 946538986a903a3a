"""The reasons for which a pair is queued for review."""

from enum import Flag, auto


class ReviewReason(Flag):
    """The bit values are stored in projects, so the order is fixed."""

    DISAGREE = auto()
    TWO_PAIRS = auto()
    POOR_FIT = auto()
    DEPTH = auto()
    UNCERTAIN = auto()
    AMBIGUOUS_HEAD = auto()
    NO_HEAD = auto()
    UNMATCHED_VERDICT = auto()
    UNMATCHED_CORRECTION = auto()
    DISPUTED = auto()
