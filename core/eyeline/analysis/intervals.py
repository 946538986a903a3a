"""Segmentation of a pair's per-frame LAEO probabilities."""

from itertools import pairwise

import numpy as np

from eyeline.media.timing import find_gaps

LAEO_THRESHOLD = 0.5
MAX_GAP_S = 0.3  # a shorter dip or dropout does not end an interval
MIN_INTERVAL_S = 0.15


def find_true_runs(flags: np.ndarray) -> np.ndarray:
    """Return (n, 2) start and exclusive stop indices of the runs of True in `flags`."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def find_segments(
    frames: np.ndarray, times: np.ndarray, laeo: np.ndarray
) -> list[tuple[int, int, bool]]:
    """Partition the rows into (start index, stop index, is LAEO). `times` is in seconds."""
    dropouts = (np.diff(times) > MAX_GAP_S) & (np.diff(frames) > 1)
    breaks = np.flatnonzero(dropouts | find_gaps(times)) + 1
    segments = []
    for start, stop in zip([0, *breaks], [*breaks, len(times)], strict=True):
        flags = _debounce_flags(times[start:stop], laeo[start:stop] >= LAEO_THRESHOLD)
        edges = [0, *np.flatnonzero(np.diff(flags)) + 1, len(flags)]
        segments += [(int(start + a), int(start + b), bool(flags[a])) for a, b in pairwise(edges)]
    return segments


def _debounce_flags(times: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Fill gaps shorter than MAX_GAP_S, then drop runs shorter than MIN_INTERVAL_S, in place."""
    for start, stop in find_true_runs(~flags):
        if start > 0 and stop < len(flags) and times[stop] - times[start] < MAX_GAP_S:
            flags[start:stop] = True
    for start, stop in find_true_runs(flags):
        covers_all_frames = stop - start == len(flags)  # as in a single image
        if (
            not covers_all_frames
            and times[min(stop, len(times) - 1)] - times[start] < MIN_INTERVAL_S
        ):
            flags[start:stop] = False
    return flags
