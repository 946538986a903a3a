"""Track state, and the association of detections with tracks."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from eyeline.analysis.config import TrackerConfig
from eyeline.analysis.temporal_filter import TemporalFilter
from eyeline.geometry import boxes
from eyeline.media.source import Frame
from eyeline.media.transforms import compute_crop_window, crop_square


def compute_appearance_descriptor(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return an (8, 3) vertical RGB profile from the top of the head to the chest."""
    size = boxes.get_sizes(box)
    square = compute_crop_window(box + np.tile((0, 0.55 * size), 2), 2)
    return crop_square(image, square, 8)[:, 3:5].mean(axis=1)


@dataclass(eq=False)
class Track:
    id: int
    box: np.ndarray
    last_seen_time: float  # seconds
    score: float
    forced_until_time: float = -np.inf  # end of the forced detection after a box prompt
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels per second
    appearance: np.ndarray | None = None
    temporal_filter: TemporalFilter = field(default_factory=TemporalFilter)

    def predict_box(self, time: float, config: TrackerConfig) -> np.ndarray:
        return self.box + np.tile(self.velocity, 2) * min(
            time - self.last_seen_time, config.max_extrapolation_s
        )

    def update_box(self, box: np.ndarray, time: float) -> None:
        if time > self.last_seen_time:
            velocity = (boxes.get_centers(box) - boxes.get_centers(self.box)) / (
                time - self.last_seen_time
            )
            self.velocity = 0.3 * self.velocity + 0.6 * velocity
        self.box, self.last_seen_time = box, time

    def update_appearance(self, appearance: np.ndarray) -> None:
        self.appearance = (
            appearance if self.appearance is None else 0.7 * self.appearance + 0.3 * appearance
        )

    def compute_appearance_distances(self, appearances: np.ndarray, default: float) -> np.ndarray:
        """Return (n,) distances: about 0.1 for the same person and 0.5 for another."""
        if self.appearance is None:
            return np.full(len(appearances), default)
        return np.abs(appearances - self.appearance).mean(axis=(1, 2)) / (
            self.appearance.mean() + 10
        )


def _compute_box_distances(expected_boxes: np.ndarray, detected_boxes: np.ndarray) -> np.ndarray:
    """Return (expected, detected) center distances in head sizes, plus log size ratios."""
    expected_sizes = boxes.get_sizes(expected_boxes)[:, None]
    detected_sizes = boxes.get_sizes(detected_boxes)
    shift = boxes.get_centers(expected_boxes)[:, None] - boxes.get_centers(detected_boxes)
    return np.linalg.norm(shift, axis=2) / np.sqrt(expected_sizes * detected_sizes) + np.abs(
        np.log(expected_sizes / detected_sizes)
    )


def _solve_assignment(
    cost: np.ndarray, allowed: np.ndarray, unmatched_cost: float
) -> dict[int, int]:
    """Return the row assigned to each matched column of `cost`."""
    rows, columns = linear_sum_assignment(np.where(allowed, cost, unmatched_cost))
    return {int(c): int(r) for r, c in zip(rows, columns, strict=True) if allowed[r, c]}


def match_boxes(
    expected_boxes: np.ndarray, detected_boxes: np.ndarray, max_distance: float
) -> dict[int, int]:
    """Map indices of `detected_boxes` to those of `expected_boxes` within `max_distance`."""
    cost = _compute_box_distances(expected_boxes, detected_boxes)
    return _solve_assignment(cost, cost < max_distance, max_distance)


def associate_detections(
    tracks: list[Track], detected_boxes: np.ndarray, frame: Frame, config: TrackerConfig
) -> dict[int, Track]:
    """Map indices of `detected_boxes` to the tracks that they continue."""
    if not (tracks and len(detected_boxes)):
        return {}
    threshold, weight = config.appearance_threshold, config.appearance_weight
    appearances = np.array([compute_appearance_descriptor(frame.image, b) for b in detected_boxes])
    appearance_distances = np.array(
        [track.compute_appearance_distances(appearances, threshold) for track in tracks]
    )
    is_similar = appearance_distances < threshold
    predicted_boxes = np.array([track.predict_box(frame.time, config) for track in tracks])
    distances = _compute_box_distances(predicted_boxes, detected_boxes)
    static_distances = _compute_box_distances(np.array([t.box for t in tracks]), detected_boxes)
    track_ages = np.array([frame.time - track.last_seen_time for track in tracks])[:, None]
    # Appearance widens the gate but never narrows it, as it varies with lighting and head pose.
    gates = config.max_association_distance + config.gate_growth_per_s * track_ages * is_similar
    distances = np.where(
        is_similar, np.minimum(distances, (distances + 3 * static_distances) / 4), distances
    )
    cost = distances / gates + weight * appearance_distances.clip(max=2 * threshold)
    assignment = _solve_assignment(cost, distances < gates, 1 + weight * 2 * threshold)
    return {box_index: tracks[track_index] for box_index, track_index in assignment.items()}
