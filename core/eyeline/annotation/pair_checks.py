"""Plausibility checks on a pair of heads, which give the reasons to review it."""

import numpy as np

from eyeline.analysis.intervals import LAEO_THRESHOLD
from eyeline.geometry.head_pose import suggest_depth
from eyeline.structures.annotations import Answer
from eyeline.structures.review_reasons import ReviewReason
from eyeline.structures.scene import Head

MAX_FIT_ERROR = 0.03  # head sizes
MAX_GAZE_SIGMA_DEG = 23
MAX_DEPTH_RATIO = 1.45  # between a head's depth and the depth at which the gaze rays would meet
MAX_PAIR_DISTANCE_M = 5.0  # between people who look at each other


def compute_pair_reasons(
    label: Answer | None, laeo: float, heads: dict[Head, bool]
) -> ReviewReason:
    """`heads` maps each of the two heads to whether a reviewer has verified its pose."""
    a, b = heads
    is_mutual = label == Answer.YES or (label is None and laeo >= LAEO_THRESHOLD)
    unverified_heads = [head for head, is_verified in heads.items() if not is_verified]
    conditions = {
        ReviewReason.DISAGREE: label == (Answer.NO if laeo >= LAEO_THRESHOLD else Answer.YES),
        ReviewReason.POOR_FIT: any(head.fit_error > MAX_FIT_ERROR for head in unverified_heads),
        ReviewReason.DEPTH: is_mutual and bool(unverified_heads) and _has_implausible_depth(a, b),
        ReviewReason.UNCERTAIN: max(a.gaze_sigma_deg, b.gaze_sigma_deg) > MAX_GAZE_SIGMA_DEG,
    }
    return ReviewReason(sum(reason.value for reason, is_met in conditions.items() if is_met))


def _has_implausible_depth(a: Head, b: Head) -> bool:
    log_depth_ratio = np.log(suggest_depth(*np.array([a.eye, a.gaze, b.eye, b.gaze])) / a.eye[2])
    return bool(
        abs(log_depth_ratio) > np.log(MAX_DEPTH_RATIO)
        or np.linalg.norm(np.subtract(a.eye, b.eye)) > MAX_PAIR_DISTANCE_M
    )
