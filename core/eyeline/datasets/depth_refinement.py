"""Refinement of a LAEO pair's relative depth and focal length from its estimated gazes.

Errors in these two quantities make a raw LAEO gaze label about as inaccurate as the model being
trained. Given that the pair is LAEO, the estimated gazes define a posterior over both. Image
positions and values set by a reviewer are not changed.
"""

import numpy as np

from eyeline.datasets.project_pairs import compute_implied_gazes
from eyeline.geometry.camera import compute_angle, from_eye_frame, to_eye_frame

# Search grid: log factors applied to the fitted depth ratio and to the focal length.
LOG_DEPTH_RATIOS, LOG_FOCAL_RATIOS = (
    grid.ravel() for grid in np.meshgrid(np.linspace(-0.6, 0.6, 41), np.linspace(-0.5, 1, 7))
)
LOG_DEPTH_STD = 0.1
# Limits the rotation of the eye line, so that an inaccurate model cannot confirm its own estimates.
MAX_LINE_ROTATION_RAD = np.radians(22)
LOG_FOCAL_MEAN, LOG_FOCAL_STD = 0.15, 0.3  # focal lengths usually exceed the assumed one


def _compute_robust_cost(deviations: np.ndarray) -> np.ndarray:
    """Return the Student's t negative log-likelihood, which limits the effect of outliers."""
    return np.asarray(2.5 * np.log1p(deviations**2 / 3))


def _rescale_eyes(
    eyes: np.ndarray, log_depth_ratio: np.ndarray, log_focal_ratio: np.ndarray
) -> np.ndarray:
    """Move `eyes` (2, 3) by each pair of log factors, keeping their pixels. Returns (..., 2, 3)."""
    rescaled = eyes * np.exp(np.stack([log_depth_ratio, -log_depth_ratio], -1) / 2)[..., None]
    rescaled[..., 2] *= np.exp(log_focal_ratio)[..., None]
    return np.asarray(rescaled)


def refine_depths(rows: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Return a copy of `rows` (n,) of PAIR_DTYPE with the posterior mean geometry.

    `estimates` (2n,) holds the initial model's `gaze` and `gaze_error` (radians) for each head.
    """
    rows = rows.copy()
    for row, pair_estimates in zip(rows, estimates.reshape(-1, 2), strict=True):
        if row["is_verified"]:
            continue
        log_focal_ratios = LOG_FOCAL_RATIOS * (not row["has_known_focal"])
        lines = compute_implied_gazes(
            _rescale_eyes(row["eyes"], LOG_DEPTH_RATIOS, log_focal_ratios)
        )
        residuals = compute_angle(lines, pair_estimates["gaze"])
        cost = _compute_robust_cost(residuals / (0.6 * pair_estimates["gaze_error"])).sum(
            axis=1
        ) + _compute_robust_cost(LOG_DEPTH_RATIOS / LOG_DEPTH_STD)
        cost += ((log_focal_ratios - LOG_FOCAL_MEAN) / LOG_FOCAL_STD) ** 2 / 2
        cost[
            compute_angle(lines, compute_implied_gazes(row["eyes"][None])).max(axis=1)
            > MAX_LINE_ROTATION_RAD
        ] = np.inf
        weights = np.exp(cost.min() - cost)
        eyes = _rescale_eyes(
            row["eyes"], *np.average([LOG_DEPTH_RATIOS, log_focal_ratios], 1, weights)
        )
        row["headings"] = from_eye_frame(to_eye_frame(row["headings"], row["eyes"]), eyes)
        row["eyes"] = eyes
    return rows
