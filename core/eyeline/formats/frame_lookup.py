"""Converts the time ranges of imported files to frame indices."""

from functools import cached_property

import numpy as np

from eyeline.media.timing import FrameTimes

TIME_EPSILON_S = 1e-6


class FrameLookup(FrameTimes):
    def __len__(self) -> int:
        return len(self.starts)

    def find_frames(self, start_s: float, end_s: float) -> tuple[int, int]:
        """Return the first and last frame whose midpoint is in [start_s, end_s)."""
        first_frame, stop = np.searchsorted(self._midpoints, [start_s, end_s]).tolist()
        if stop <= first_frame:
            raise ValueError(f"no frame lies from {start_s:g} to {end_s:g} s")
        return first_frame, stop - 1

    def find_nearest_frame(self, time_s: float) -> int:
        """Return the frame that starts nearest to `time_s`, or `len(self)` after the last."""
        return int(np.searchsorted(self._midpoints, time_s))

    def is_near(self, frame_index: int, expected_s: float, actual_s: float) -> bool:
        """Return whether two times differ by at most half the duration of `frame_index`."""
        tolerance = (self.ends[frame_index] - self.starts[frame_index]) / 2 + TIME_EPSILON_S
        return bool(abs(expected_s - actual_s) <= tolerance)

    @cached_property
    def _midpoints(self) -> np.ndarray:
        return (self.starts + self.ends) / 2 + TIME_EPSILON_S
