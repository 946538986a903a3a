"""Joins the clocks of concatenated MPEG recordings, whose timestamps restart, overlap or jump."""

import numpy as np

from eyeline.media.timing import find_gaps

MAX_FORWARD_JUMP_S = 10  # FFmpeg's threshold for a timestamp discontinuity


def compute_clock_offsets(dts: np.ndarray, pts: np.ndarray, time_base: float) -> np.ndarray:
    """Return the ticks to add to each packet so that a recording starts where the last ended.

    `dts` and `pts` are in ticks of `time_base` seconds, in file order.
    """
    offsets, steps = np.zeros(len(pts), np.int64), np.diff(dts)
    jumps = find_gaps(dts * time_base) & (steps * time_base > MAX_FORWARD_JUMP_S)
    starts = np.flatnonzero((steps < 0) | jumps | (np.diff(pts) == 0)) + 1
    if not len(starts) or not (steps > 0).any():
        return offsets
    frame_ticks = round(np.median(steps[steps > 0]))
    end = pts[: starts[0]].max() + frame_ticks
    for indices in np.split(np.arange(len(pts)), starts)[1:]:
        offsets[indices] = offset = end - pts[indices].min()
        end = pts[indices].max() + offset + frame_ticks
    return offsets
