"""Gaze estimation on head datasets, with the same predictor as video analysis."""

from pathlib import Path

import numpy as np
import torch

from eyeline.datasets.head_crops import HeadDataset
from eyeline.datasets.project_pairs import PairDataset
from eyeline.geometry import boxes
from eyeline.geometry.camera import from_eye_frame
from eyeline.geometry.laeo import compute_likelihood_ratios
from eyeline.models.head_prediction import BATCH_SIZE, CLIP_LENGTH, CROP_CONTEXT
from eyeline.models.registry import load_gaze_predictor
from eyeline.utils.progress import ProgressReporter

GAZE_ESTIMATE_DTYPE = np.dtype([("gaze", float, 3), ("gaze_error", float)])


class GazeEstimator:
    def __init__(self, model_path: Path, device: torch.device) -> None:
        self._predictor = load_gaze_predictor(model_path, str(device))
        self.metadata = self._predictor.metadata

    def __call__(
        self,
        dataset: HeadDataset,
        reporter: ProgressReporter | None = None,
        phase: str = "Estimating gaze",
    ) -> np.ndarray:
        """Return (n,) of GAZE_ESTIMATE_DTYPE: eye-frame gaze, and predicted error in radians."""
        estimates = np.zeros(len(dataset), GAZE_ESTIMATE_DTYPE)
        for start in range(0, len(dataset), BATCH_SIZE):
            if reporter:
                reporter.update(phase, start, len(dataset))
            rows = range(start, min(start + BATCH_SIZE, len(dataset)))
            is_temporal = bool(self.metadata.temporal) and any(map(dataset.has_clip, rows))
            crops = [
                crop for head_index in rows for crop in dataset.get_clip(head_index, is_temporal)
            ]
            crop_sizes = np.array([crop.shape[1::-1] for crop in crops])
            # Every model sees the same region, whatever margin it adds to a box.
            box_sizes = crop_sizes / dataset.context * (CROP_CONTEXT / self.metadata.crop_context)
            input_boxes = boxes.from_center(crop_sizes / 2, box_sizes)
            clips = self._predictor.predict(crops, input_boxes).reshape(len(rows), -1)
            predictions = self._predictor.predict_clips(
                np.broadcast_to(clips, (len(rows), CLIP_LENGTH))
            )
            estimates[rows] = predictions[list(GAZE_ESTIMATE_DTYPE.names or ())]
        return estimates


def compute_log_likelihood_ratios(pairs: PairDataset, estimates: np.ndarray) -> np.ndarray:
    """Return the LAEO log likelihood ratio (n,) of each pair from its heads' `estimates` (2n,)."""
    eyes, pair_estimates = pairs.rows["eyes"], estimates.reshape(-1, 2)
    pair_inputs = zip(
        eyes,
        from_eye_frame(pair_estimates["gaze"], eyes),
        pair_estimates["gaze_error"],
        strict=True,
    )
    return np.log([compute_likelihood_ratios(*pair).mutual[0, 1] for pair in pair_inputs])
