"""Input and output conventions of gaze predictors, importable without torch."""

import numpy as np

CROP_SIZE, CROP_SIZE_RANGE = 112, (48, 448)  # pixels: default and allowed range
CROP_CONTEXT = 1.35  # crop side divided by head size
POINT_COUNT, FEATURE_COUNT = 24, 512
BATCH_SIZE = 32  # heads
TEMPORAL_RADIUS = 3  # frames on each side of a clip's center
CLIP_LENGTH = 2 * TEMPORAL_RADIUS + 1
HEAD_PREDICTION_DTYPE = np.dtype(
    [
        ("is_head", float),  # probability
        ("box", float, 4),  # pixels, not clipped
        ("points", float, (POINT_COUNT, 2)),  # pixels
        ("point_errors", float, POINT_COUNT),  # pixels
        ("rotation", float, (3, 3)),  # from the head mesh's frame to the eye frame
        ("gaze", float, 3),  # in the eye frame
        ("gaze_error", float),  # radians
        ("features", np.float32, FEATURE_COUNT),
    ]
)
