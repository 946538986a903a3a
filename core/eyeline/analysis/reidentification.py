"""Appearance descriptors, and a score for whether two of them show the same person.

A descriptor holds a color histogram for each of four regions around the head box. It matches
people within a scene, where clothes and lighting are constant. It is not face recognition.
"""

import numpy as np

from eyeline.geometry import boxes
from eyeline.media.transforms import crop_square

# Left, top, right and bottom, in head sizes from the center of the head box.
REGIONS = {
    "hair": (-0.3, -0.46, 0.3, -0.1),
    "face": (-0.22, -0.1, 0.22, 0.32),
    "collar": (-0.45, 0.45, 0.45, 0.9),
    "chest": (-0.6, 0.75, 0.6, 1.5),
}
# Bin centers for log brightness and two log color ratios. Color bins are densest near gray.
BRIGHTNESS_BINS = np.linspace(2.8, 5.5, 6)
RED_GREEN_BINS = 0.3 * np.sinh(np.linspace(-1.1, 1.9, 7))
YELLOW_BLUE_BINS = 0.3 * np.sinh(np.linspace(-1.7, 1.9, 7))
CROP_SIDE, CROP_TOP = 2.0, -0.5  # head sizes
CROP_SIZE_PX = 48
MIN_VISIBLE_FRACTION = 0.3  # of a region; below this, its histogram is NaN
MAX_PADDING_LEVEL = 4  # brightest value of a letterbox bar
BLACK_OFFSET = 12  # added before the logarithm, to limit noise in dark pixels
DISTANCE_OFFSET = 0.1  # bounds the evidence from one region

# Logistic regression on `compute_log_distances`, by region. See benchmarks/reidentification.py.
NEUTRAL_DISTANCES = np.array([-0.35, -0.53, -0.36, -0.4])
WEIGHTS = np.array([2.55, 1.32, 3.32, 2.31])
MATCH_THRESHOLD = 1.46


def compute_person_descriptor(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the (region, bin) normalized histograms of the head at `box` in an RGB image."""
    head_size = boxes.get_sizes(box)
    corner = boxes.get_centers(box) + head_size * np.array([-CROP_SIDE / 2, CROP_TOP])
    window = np.rint([*corner, max(CROP_SIDE * head_size, 2)]).astype(int)
    crop = crop_square(image, window, CROP_SIZE_PX)
    is_visible = _compute_content_mask(crop)
    red, green, blue = np.log(crop.astype(np.float32) + BLACK_OFFSET).transpose(2, 0, 1)
    brightness = _compute_bin_weights((red + green + blue) / 3, BRIGHTNESS_BINS)
    red_green = _compute_bin_weights(red - green, RED_GREEN_BINS)
    yellow_blue = _compute_bin_weights((red + green) / 2 - blue, YELLOW_BLUE_BINS)
    histograms = []
    for region in REGIONS.values():
        offsets = np.subtract(region, (-CROP_SIDE / 2, CROP_TOP) * 2)
        left, top, right, bottom = np.rint(offsets * CROP_SIZE_PX / CROP_SIDE).astype(int)
        mask = np.zeros_like(is_visible)
        mask[top:bottom, left:right] = is_visible[top:bottom, left:right]
        colors = red_green[mask][:, :, None] * yellow_blue[mask][:, None]
        counts = np.tensordot(brightness[mask], colors, (0, 0)).ravel()
        is_usable = mask[top:bottom, left:right].mean() >= MIN_VISIBLE_FRACTION
        histograms.append(counts / (counts.sum() if is_usable else np.nan))
    return np.array(histograms, np.float16)


def _compute_bin_weights(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return (..., bin) weights that divide each value linearly between its two nearest bins."""
    indices = np.arange(len(centers))
    return np.asarray(
        (1 - np.abs(np.interp(values, centers, indices)[..., None] - indices)).clip(0)
    )


def _compute_content_mask(crop: np.ndarray) -> np.ndarray:
    """Exclude black rows and columns, which are letterbox bars or lie outside the image."""
    is_lit = crop.max(axis=2) > MAX_PADDING_LEVEL
    return np.outer(is_lit.any(axis=1), is_lit.any(axis=0))


def average_descriptors(descriptors: np.ndarray) -> np.ndarray:
    """Return the mean of (n, region, bin) descriptors, ignoring regions that are not visible."""
    totals = np.nansum(descriptors, axis=0, dtype=np.float32)
    counts = totals.sum(axis=1, keepdims=True)
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def compute_log_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the (..., region) logarithms of the Hellinger distances."""
    differences = np.sqrt(a, dtype=np.float32) - np.sqrt(b, dtype=np.float32)
    return np.asarray(np.log(np.linalg.norm(differences, axis=-1) + DISTANCE_OFFSET))


def compute_match_scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the log likelihood ratio of same person to different people, with broadcasting.

    A region that is missing from either descriptor contributes nothing.
    """
    similarities = NEUTRAL_DISTANCES - compute_log_distances(a, b)
    return np.asarray(np.nansum(WEIGHTS * similarities, axis=-1))
