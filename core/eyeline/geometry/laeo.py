"""Probabilities of looking at each other (LAEO) under uncertain gaze, depth and focal length.

Each gaze gives a likelihood ratio: looking at the other person against a uniform direction. The
ratio is marginalized over a grid of relative depths and focal lengths. For mutual gaze, both
people's ratios are multiplied under the same hypothesis before marginalizing. A logistic
regression combines that ratio with the gaze target network's probabilities. A second one, without
the network, is the upper bound: the network was trained on photos and misses brief glances aside.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from eyeline.geometry.camera import compute_eye_frame, compute_norm, normalize_vectors, to_eye_frame

# From geometry alone, LAEO log odds = slope * log likelihood ratio + offset. This is the default of
# ModelMetadata.calibration, which an audit replaces. recipes/calibrate.py checks it.
CALIBRATION = 0.48, -1.42
MIN_PROBABILITY, MIN_LIKELIHOOD_RATIO = 0.005, 0.001  # added before taking logarithms
GEOMETRY_FEATURES = [0, 2, 3]  # the columns of `compute_pair_features` without the network's
_DEPTH_Z_SCORES = np.linspace(-2.4, 2.4, 15)
_DEPTH_WEIGHTS = np.exp(-(_DEPTH_Z_SCORES**2) / 2) / np.exp(-(_DEPTH_Z_SCORES**2) / 2).sum()


@dataclass(frozen=True)
class LaeoConfig:
    """The LAEO model's parameters, which are stored with each analysis."""

    log_depth_ratio_std: float = 0.14  # caused by the variation of head sizes
    # Hypotheses relative to the assumed focal length, which most videos exceed.
    focal_ratios: tuple[float, ...] = (0.75, 1.2, 2.0)
    focal_weights: tuple[float, ...] = (0.25, 0.45, 0.3)
    angular_tolerance_deg: float = 13  # covers a face's extent and the synthetic-to-real gap
    position_error_m: float = 0.03
    pitch_weight: float = 2  # on real pairs, pitch is measured more accurately than yaw
    max_typical_distance_m: float = 4.0  # the prior is halved at this distance
    student_t_dof: int = 3  # degrees of freedom of the gaze error

    # Logistic regressions fitted by recipes/calibrate.py. Each weighs the geometric evidence, the
    # gaze target network's evidence, for pairs the visibility, and a constant.
    pair_weights: tuple[float, ...] = (0.27, 0.85, 2.88, 1.01)
    geometry_weights: tuple[float, ...] = (0.6, 6.15, -1.11)  # without the network's evidence
    person_weights: tuple[float, ...] = (0.13, 0.92, -0.06)
    camera_weights: tuple[float, ...] = (0.41, 0.84, -0.62)
    looks_at_threshold: float = 0.3  # half of the best F1, which is the F1-optimal threshold


DEFAULT_LAEO_CONFIG = LaeoConfig()


@dataclass(frozen=True)
class LikelihoodRatios:
    at_other: np.ndarray  # (n, n): row looks at column
    mutual: np.ndarray  # (n, n)
    at_camera: np.ndarray  # (n,)
    visibility: np.ndarray  # (n, n): probability that the line of sight is unoccluded


def _compute_likelihood_ratio(
    residual: np.ndarray, error: np.ndarray, config: LaeoConfig
) -> np.ndarray:
    """Return a Student-t density over the uniform one, for (..., 3) eye-frame `residual`."""
    dof, pitch_weight = config.student_t_dof, config.pitch_weight
    width = dof * (error**2 + np.radians(config.angular_tolerance_deg) ** 2) / np.pi
    total = (1 - (1 + 2 / width) ** -dof) * width / dof / 2 / pitch_weight**0.5
    squared = residual**2 @ (1, pitch_weight, 1)
    return np.asarray((1 + squared / 2 / width) ** -(dof + 1) / total)


def compute_likelihood_ratios(
    eyes: np.ndarray,
    gazes: np.ndarray,
    errors: np.ndarray,
    config: LaeoConfig = DEFAULT_LAEO_CONFIG,
) -> LikelihoodRatios:
    """Evaluate (n, 3) `eyes` in metres, (n, 3) unit `gazes` and (n,) mean `errors` in radians."""
    eye_frame_gazes = to_eye_frame(gazes, eyes)
    # A longer focal length scales all depths and leaves eye-frame gazes unchanged.
    positions = eyes * np.c_[np.ones((len(config.focal_ratios), 2)), config.focal_ratios][:, None]
    depth_ratios = np.exp(config.log_depth_ratio_std * _DEPTH_Z_SCORES)
    weights = np.outer(config.focal_weights, _DEPTH_WEIGHTS)
    others = positions[:, None, None] * depth_ratios[:, None, None, None]
    # Indexed by focal length, depth ratio, observer and target.
    offsets = others - positions[:, None, :, None]
    lines = normalize_vectors(offsets) @ compute_eye_frame(positions)[:, None].mT
    direction_errors = np.arctan2(config.position_error_m, compute_norm(offsets))
    ratios = _compute_likelihood_ratio(
        lines - eye_frame_gazes[:, None], np.hypot(errors[:, None], direction_errors), config
    )
    reverse_ratios = ratios[:, ::-1].swapaxes(2, 3)
    distance_weights = (1 - np.eye(len(eyes))) / (
        1 + (compute_norm(eyes[:, None] - eyes) / config.max_typical_distance_m) ** 4
    )
    return LikelihoodRatios(
        at_other=np.einsum("fd,fdab->ab", weights, ratios) * distance_weights,
        mutual=np.einsum("fd,fdab->ab", weights, ratios * reverse_ratios) * distance_weights,
        at_camera=_compute_likelihood_ratio(eye_frame_gazes - (0, 0, -1), errors, config),
        visibility=_compute_visibility(eyes),
    )


def _compute_visibility(eyes: np.ndarray) -> np.ndarray:
    count = len(eyes)
    if count < 3:
        return np.ones((count, count))
    offsets = eyes[None] - eyes[:, None]
    # Indexed by observer, target and third person.
    lines, third_person_offsets = offsets[:, :, None], offsets[:, None]
    # Depth has the largest error, so the occluder's ellipsoid is longest in z.
    ellipsoid_radii = np.array([0.16, 0.16, np.hypot(0.16, 0.1 * np.median(eyes[:, 2]))])
    line_fractions = (lines * third_person_offsets / ellipsoid_radii**2).sum(
        axis=-1
    ) / compute_norm(lines / ellipsoid_radii) ** 2
    residual = (line_fractions[..., None] * lines - third_person_offsets) / ellipsoid_radii
    residual[..., 1] *= np.where(residual[..., 1] > 0, 0.25, 1)  # the body occludes too
    occlusion = (
        ellipsoid_radii[0]
        / ellipsoid_radii[2]
        * np.exp(-(compute_norm(residual) ** 2) / 2)
        * (np.abs(line_fractions - 0.5) < 0.4)
    )
    return np.asarray((1 - occlusion).prod(axis=2))


def _compute_log_ratio(ratio: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(ratio + MIN_LIKELIHOOD_RATIO))


def compute_target_features(ratio: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Return (..., 3) inputs of `LaeoConfig.person_weights` or `camera_weights`.

    `ratio` is the geometric likelihood ratio, and `probability` is the gaze target network's.
    """
    log_odds = np.log((probability + MIN_PROBABILITY) / (1 - probability + MIN_PROBABILITY))
    return np.stack([_compute_log_ratio(ratio), log_odds, np.ones_like(ratio)], axis=-1)


def compute_pair_features(ratios: LikelihoodRatios, people: np.ndarray) -> np.ndarray:
    """Return (n, n, 4) inputs of `LaeoConfig.pair_weights`. `people[a, b]` is P(a looks at b)."""
    logs = np.log(people + MIN_PROBABILITY)
    mutual, visibility = _compute_log_ratio(ratios.mutual), _compute_log_ratio(ratios.visibility)
    return np.stack([mutual, logs + logs.T, visibility, np.ones_like(logs)], axis=-1)


def compute_laeo_probabilities(
    ratios: LikelihoodRatios,
    people: np.ndarray,
    calibration: tuple[float, float] = CALIBRATION,
    config: LaeoConfig = DEFAULT_LAEO_CONFIG,
) -> np.ndarray:
    """Return symmetric (n, n) probabilities. Each person's sum to 1 at most.

    An audited `calibration` shifts the log odds by its difference from the default one.
    """
    slope, offset = np.subtract(calibration, CALIBRATION)
    features = compute_pair_features(ratios, people)
    upper_bound = features[..., GEOMETRY_FEATURES] @ config.geometry_weights
    log_odds = np.minimum(features @ config.pair_weights, upper_bound)
    log_odds += slope * features[..., 0] + offset
    probabilities = expit(log_odds) * (1 - np.eye(len(people)))
    totals = probabilities.sum(axis=1).clip(min=1)
    return np.asarray(probabilities / np.maximum(totals[:, None], totals))


def compute_log_odds_change(before: LikelihoodRatios, after: LikelihoodRatios) -> np.ndarray:
    """Return the (n, n) change of the LAEO log odds when corrections move the heads."""
    mutual = _compute_log_ratio(after.mutual) - _compute_log_ratio(before.mutual)
    return np.asarray(CALIBRATION[0] * mutual)
