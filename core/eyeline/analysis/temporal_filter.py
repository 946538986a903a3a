"""Adaptive low-pass filtering of one track's measurements. Large changes pass without lag."""

from dataclasses import dataclass

import numpy as np

from eyeline.geometry import boxes
from eyeline.geometry.camera import compute_norm, normalize_vectors

DIRECTION_TIME_CONSTANT_S = 0.08
DEPTH_TIME_CONSTANT_S = 0.5  # depth is the noisiest measurement and the slowest to change
UNFILTERED_ROTATION_RAD = 0.35  # a change per frame of this size passes unfiltered
UNFILTERED_SHIFT = 0.08  # the same for position, in head sizes


@dataclass(frozen=True)
class HeadMeasurement:
    box: np.ndarray
    eye_pixel: np.ndarray  # of the point between the eyes
    depth: float  # metres
    head: np.ndarray
    up: np.ndarray
    gaze: np.ndarray
    gaze_error: float  # radians
    fit_error: float  # head sizes


class TemporalFilter:
    def __init__(self) -> None:
        self._previous: HeadMeasurement | None = None
        self._time = 0.0
        self._sample_count = 0
        self._depth_rate = 0.0

    def __call__(self, new: HeadMeasurement, time: float) -> HeadMeasurement:
        self._sample_count += 1
        if self._previous:
            new = self._blend_measurements(self._previous, new, max(time - self._time, 1e-3))
        self._previous, self._time = new, time
        return new

    def _blend_measurements(
        self, old: HeadMeasurement, new: HeadMeasurement, elapsed: float
    ) -> HeadMeasurement:
        base_gain = 1 - np.exp(-elapsed / DIRECTION_TIME_CONSTANT_S)

        def filter_vector(
            before: np.ndarray, after: np.ndarray, unfiltered_change: float
        ) -> np.ndarray:
            gain = (
                base_gain
                + (1 - base_gain) * min(compute_norm(after - before) / unfiltered_change, 1) ** 2
            )
            return np.asarray(before + gain * (after - before))

        size = float(boxes.get_sizes(new.box))
        head = normalize_vectors(filter_vector(old.head, new.head, UNFILTERED_ROTATION_RAD))
        up = filter_vector(old.up, new.up, UNFILTERED_ROTATION_RAD)
        return HeadMeasurement(
            box=filter_vector(old.box, new.box, 2 * UNFILTERED_SHIFT * size),
            eye_pixel=filter_vector(old.eye_pixel, new.eye_pixel, UNFILTERED_SHIFT * size),
            depth=self._filter_depth(old.depth, new.depth, elapsed),
            head=head,
            up=normalize_vectors(up - up @ head * head),
            gaze=normalize_vectors(filter_vector(old.gaze, new.gaze, UNFILTERED_ROTATION_RAD)),
            gaze_error=old.gaze_error + base_gain * (new.gaze_error - old.gaze_error),
            fit_error=old.fit_error + base_gain * (new.fit_error - old.fit_error),
        )

    def _filter_depth(self, old: float, new: float, elapsed: float) -> float:
        """Apply an alpha-beta filter to log depth, which follows steady motion without lag."""
        gain = 1 - np.exp(-elapsed / DEPTH_TIME_CONSTANT_S)
        expected = np.log(old) + self._depth_rate * min(elapsed, DEPTH_TIME_CONSTANT_S)
        innovation = np.log(new) - expected
        self._depth_rate += 0.3 * gain**2 * innovation / elapsed
        return float(np.exp(expected + max(gain, 1 / self._sample_count) * innovation))
