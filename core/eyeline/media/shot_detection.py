"""Detection of shot boundaries and flashes from thumbnail differences."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from eyeline.media.source import Frame
from eyeline.media.transforms import resize_image

THUMBNAIL_SIZE = (64, 36)
MIN_FRAME_DIFFERENCE = 0.38
MIN_DIFFERENCE_RATIO = 2.5  # relative to recent motion, so that a fast pan is no boundary
BLACK_LEVEL = 6
MAX_FLASH_FRAMES = 3
MAX_FLASH_S = 0.5  # at a lower frame rate, only a single frame can be a flash


@dataclass(frozen=True)
class DecodedFrame:
    frame: Frame
    thumbnail: np.ndarray
    is_shot_boundary: bool
    is_flash: bool = False  # interrupts a shot, which continues after it


def create_thumbnail(image: np.ndarray) -> np.ndarray:
    return resize_image(
        cv2.resize(image, (256, 144), interpolation=cv2.INTER_NEAREST), *THUMBNAIL_SIZE
    )


def compute_frame_difference(before: np.ndarray, after: np.ndarray) -> float:
    """Return 0 for equal images at any brightness, about 1 for unrelated. Ignores black bars."""
    black_mask = cv2.inRange(cv2.max(before, after), np.zeros(3, int), np.full(3, BLACK_LEVEL))
    left, top, width, height = cv2.boundingRect(cv2.bitwise_not(black_mask))
    if not width:
        return 0.0
    stacked = np.stack([before, after])[:, top : top + height, left : left + width]
    stacked = stacked.reshape(2, -1).astype(np.float32)
    stacked -= stacked.mean(axis=1, keepdims=True)
    stacked /= np.abs(stacked).mean(axis=1, keepdims=True) + 2
    return float(np.abs(stacked[0] - stacked[1]).mean())


class ShotBoundaryDetector:
    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._motion = 0.0

    def _measure_change(self, thumbnail: np.ndarray) -> float:
        return (
            0.0 if self._previous is None else compute_frame_difference(self._previous, thumbnail)
        )

    @property
    def _threshold(self) -> float:
        return max(MIN_FRAME_DIFFERENCE, MIN_DIFFERENCE_RATIO * self._motion)

    def continues_shot(self, thumbnail: np.ndarray) -> bool:
        """Whether `thumbnail` continues the current shot. Does not change the state."""
        return self._measure_change(thumbnail) <= self._threshold

    def is_shot_boundary(self, thumbnail: np.ndarray) -> bool:
        """Advance to `thumbnail`, and return whether it starts a new shot."""
        difference = self._measure_change(thumbnail)
        is_boundary = difference > self._threshold
        # The motion estimate decays gradually, so that a duplicate frame does not reset it.
        self._previous, self._motion = thumbnail, max(difference, 0.7 * self._motion)
        return is_boundary


def detect_shots(frames: Iterable[Frame]) -> Iterator[DecodedFrame]:
    """Mark shot boundaries. A change that reverts within MAX_FLASH_FRAMES is a flash instead."""
    detector = ShotBoundaryDetector()
    remaining = ((frame, create_thumbnail(frame.image)) for frame in frames)
    lookahead = deque[tuple[Frame, np.ndarray]]()
    while current := (lookahead.popleft() if lookahead else next(remaining, None)):
        frame, thumbnail = current
        is_flash = False
        if not detector.continues_shot(thumbnail):
            lookahead.extend(islice(remaining, MAX_FLASH_FRAMES - len(lookahead)))
            is_flash = any(
                detector.continues_shot(later_thumbnail)
                for offset, (later_frame, later_thumbnail) in enumerate(lookahead)
                if offset == 0 or later_frame.time - frame.time <= MAX_FLASH_S
            )
        yield DecodedFrame(
            frame, thumbnail, not is_flash and detector.is_shot_boundary(thumbnail), is_flash
        )
