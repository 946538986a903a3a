"""Frame durations. Time in which a source has no frames belongs to no frame."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

# A step between timestamps is a gap if it exceeds both limits.
MIN_GAP_S = 0.5
MIN_GAP_RATIO = 4  # times the local median step, so that a low frame rate is not a series of gaps
MEDIAN_WINDOW = 9


def _compute_local_steps(times: np.ndarray) -> np.ndarray:
    return np.asarray(median_filter(np.diff(times), MEDIAN_WINDOW, mode="mirror"))


def find_gaps(times: np.ndarray) -> np.ndarray:
    """Return (n - 1,) flags: whether a gap follows each of `times` but the last."""
    steps = np.diff(times)
    gaps = steps > MIN_GAP_S
    return gaps & (steps > MIN_GAP_RATIO * _compute_local_steps(times)) if gaps.any() else gaps


@dataclass(frozen=True)
class FrameTimes:
    """The start and end of every frame, in seconds."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def from_boundaries(cls, boundaries: np.ndarray) -> FrameTimes:
        """`boundaries` holds every frame's start, then the last frame's end.

        A frame ends where the next starts. Before a gap, it lasts the local median step.
        """
        starts, ends = boundaries[:-1], boundaries[1:].astype(float)
        if (gaps := find_gaps(boundaries)).any():
            ends[gaps] = (starts + _compute_local_steps(boundaries))[gaps]
        return cls(starts, ends)

    @property
    def durations(self) -> np.ndarray:
        return np.asarray(self.ends - self.starts)

    def get_segments(self, first_frame: int, last_frame: int) -> list[tuple[float, float]]:
        """Return the (start_s, end_s) of each gapless part of an inclusive frame range."""
        starts, ends = (t[first_frame : last_frame + 1] for t in (self.starts, self.ends))
        gaps = starts[1:] > ends[:-1]
        return list(
            zip(starts[np.r_[True, gaps]].tolist(), ends[np.r_[gaps, True]].tolist(), strict=True)
        )

    def get_duration(self, first_frame: int, last_frame: int) -> float:
        """Return the seconds that an inclusive frame range covers, without its gaps."""
        return sum(end - start for start, end in self.get_segments(first_frame, last_frame))
