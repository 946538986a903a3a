"""The tracker's parameters, which are stored with each analysis."""

from dataclasses import dataclass

FORCED_DETECTION_DURATION_S = 5.0


@dataclass(frozen=True)
class TrackerConfig:
    # Detection
    detection_interval_s: float = 0.235
    max_chunk_length: int = 8  # frames
    video_detection_pixels: int = 640 * 360  # area of the detector's input
    image_detection_pixels: int = 1280 * 720
    # A head must reach either size: the second, over the longer image side, serves small images.
    min_head_size_px: int = 16
    min_head_size_fraction: float = 0.02
    min_detection_score: float = 0.15  # also the score of a tracked head that was not detected
    min_candidate_score: float = 0.3  # detector score at which an untracked box is verified

    # Weights of the detector's log odds, the head network's log odds and a constant, fitted by
    # recipes/calibrate.py.
    joint_weights: tuple[float, ...] = (2.29, 0.34, -0.91)

    # Thresholds on the joint score of the detector and the head network
    image_head_threshold: float = 0.35  # the best F1 in that fit
    # Video offers several chances a second, and a false track lasts. 97% precision in that fit.
    new_track_threshold: float = 0.9
    min_frame_score: float = 0.01
    min_track_score: float = 0.18  # on a track's running mean
    min_score_without_detection: float = 0.9  # on the head network's probability alone

    # A track that starts at a box prompt gets this detector score for this duration.
    forced_detection_score: float = 0.9
    forced_detection_duration_s: float = FORCED_DETECTION_DURATION_S

    # Association
    max_track_age_s: float = 1.5  # time since the last observation
    max_extrapolation_s: float = 1.0
    max_association_distance: float = 1.1  # head sizes between predicted and detected box
    gate_growth_per_s: float = 2.5  # growth of that distance when the appearance matches
    appearance_threshold: float = 0.22  # descriptor distance below which the appearance matches
    appearance_weight: float = 4  # of the descriptor distance in the assignment cost


DEFAULT_TRACKER_CONFIG = TrackerConfig()
