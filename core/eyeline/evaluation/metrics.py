"""Metrics for gaze estimates and LAEO probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, stdtrit

from eyeline.geometry.camera import compute_angle, normalize_vectors, to_yaw_pitch
from eyeline.geometry.laeo import CALIBRATION
from eyeline.utils.json_records import map_stored_keys

MAX_FRONTAL_ANGLE_DEG = 40  # between the true gaze and the direction to the camera
BIN_WIDTH_DEG, MIN_BIN_COUNT = 1.8, 21  # as in the paper
MIN_AUDITED_PAIRS = 10
CALIBRATION_PRIOR_STD = np.array([0.2, 1.0])  # of slope and offset; regularizes small audits


@dataclass(frozen=True)
class BinnedCurve:
    STORED_KEYS = map_stored_keys("x", "y", "counts")

    x: list[float]
    y: list[float]
    counts: list[int]


@dataclass(frozen=True)
class GazeScore:
    """Mean angular errors in degrees, and the head counts that they are computed on."""

    STORED_KEYS = map_stored_keys(
        "heads",
        "error",
        "frontal_heads",
        "frontal_error",
        "constant_error",
        "stated_error",
        "calibration_gap",
        "by_stated",
        "bin_deg",
        "by_yaw",
    )

    heads: int
    error: float
    frontal_heads: int
    frontal_error: float | None
    constant_error: float  # of the best constant prediction
    stated_error: float  # predicted by the model
    calibration_gap: float  # mean |predicted - actual| over quintiles of predicted error
    by_stated: BinnedCurve  # actual against predicted error
    bin_deg: float  # bin width of `by_yaw`
    by_yaw: BinnedCurve


def compute_errors_deg(estimates: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    return np.asarray(np.degrees(compute_angle(estimates["gaze"], ground_truth)))


def compute_error_margin(values: np.ndarray, cluster_ids: np.ndarray) -> float:
    """Return the confidence margin of `values.mean()`, at the level of two standard errors.

    Uses the cluster-robust standard error and Student's t. A single cluster gives infinity.
    """
    indices = np.unique(cluster_ids, return_inverse=True)[1]
    residual_sums = np.bincount(indices, values - values.mean())
    if (cluster_count := len(residual_sums)) < 2:
        return np.inf
    variance = (residual_sums**2).sum() * cluster_count / (cluster_count - 1) / len(values) ** 2
    return float(stdtrit(cluster_count - 1, ndtr(2)) * variance**0.5)


def score_gaze(estimates: np.ndarray, ground_truth: np.ndarray) -> GazeScore:
    """Score `estimates` (n,) of GAZE_ESTIMATE_DTYPE against eye-frame `ground_truth` (n, 3)."""
    errors = compute_errors_deg(estimates, ground_truth)
    predicted_errors = np.degrees(estimates["gaze_error"])
    frontal_errors = errors[-ground_truth[:, 2] >= np.cos(np.radians(MAX_FRONTAL_ANGLE_DEG))]
    quintiles = [rows for rows in np.array_split(np.argsort(predicted_errors), 5) if len(rows)]
    predicted_means, actual_means = (
        np.array([values[rows].mean() for rows in quintiles])
        for values in (predicted_errors, errors)
    )
    return GazeScore(
        len(errors),
        float(errors.mean()),
        len(frontal_errors),
        float(frontal_errors.mean()) if len(frontal_errors) else None,
        _compute_constant_baseline_error(ground_truth),
        float(predicted_errors.mean()),
        float(np.abs(predicted_means - actual_means).mean()),
        BinnedCurve(
            predicted_means.tolist(), actual_means.tolist(), [len(rows) for rows in quintiles]
        ),
        *_bin_errors_by_yaw(np.degrees(to_yaw_pitch(ground_truth)[:, 0]), errors),
    )


def _compute_constant_baseline_error(ground_truth: np.ndarray) -> float:
    subsample = ground_truth[:: len(ground_truth) // 2000 + 1]
    candidates = np.vstack(
        [subsample[::10], normalize_vectors(ground_truth.mean(axis=0) - (0, 0, 1e-9))]
    )
    best_direction = candidates[compute_angle(candidates[:, None], subsample).mean(axis=1).argmin()]
    return float(np.degrees(compute_angle(best_direction, ground_truth)).mean())


def _bin_errors_by_yaw(yaws: np.ndarray, errors: np.ndarray) -> tuple[float, BinnedCurve]:
    """Return the bin width and the curve. Bins widen until the valid ones hold 80% of the heads."""
    for width in BIN_WIDTH_DEG * np.array([1, 2, 5, 10, 20]):
        bins = ((yaws + 180) % 360 // width).astype(int)
        counts = np.bincount(bins)
        valid_bins = np.flatnonzero(counts >= MIN_BIN_COUNT)
        if counts[valid_bins].sum() >= 0.8 * len(yaws):
            break
    means = np.bincount(bins, errors)[valid_bins] / counts[valid_bins]
    bin_centers = ((valid_bins + 0.5) * width - 180).round(2)
    return round(float(width), 1), BinnedCurve(
        bin_centers.tolist(), means.tolist(), counts[valid_bins].tolist()
    )


def compute_average_precision(scores: np.ndarray, ground_truth: np.ndarray) -> float | None:
    """Return the average precision of `scores`, or None if `ground_truth` has only one class."""
    if ground_truth.all() or not ground_truth.any():
        return None
    counts_at_threshold = [
        len(subset) - np.searchsorted(np.sort(subset), scores[ground_truth])
        for subset in (scores[ground_truth], scores)
    ]
    return float(np.mean(counts_at_threshold[0] / counts_at_threshold[1]))


def fit_calibration(log_ratios: np.ndarray, ground_truth: np.ndarray) -> tuple[float, float]:
    """Fit the log odds' slope and offset by logistic regression, with a prior at CALIBRATION."""

    def compute_cost(coefficients: np.ndarray) -> float:
        margins = np.where(ground_truth, -1, 1) * np.polyval(coefficients, log_ratios)
        return float(
            np.logaddexp(0, margins).sum()
            + (((coefficients - CALIBRATION) / CALIBRATION_PRIOR_STD) ** 2).sum() / 2
        )

    slope, offset = minimize(compute_cost, CALIBRATION, bounds=[(0.05, 3), (-12, 12)]).x
    return round(float(slope), 3), round(float(offset), 3)
