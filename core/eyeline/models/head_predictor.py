"""Inference with a head network file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.lib.recfunctions import unstructured_to_structured
from scipy.special import expit
from torch import nn

import eyeline_resources
from eyeline.media.transforms import compute_crop_window, crop_square, resize_image
from eyeline.models.head_network import load_head_network
from eyeline.models.head_prediction import (
    BATCH_SIZE,
    CROP_CONTEXT,
    HEAD_PREDICTION_DTYPE,
    TEMPORAL_RADIUS,
)
from eyeline.models.layers import fold_batch_norms
from eyeline.models.runtime.cuda_graphs import create_runner
from eyeline.models.runtime.devices import deterministic_inference, optimize_for_inference

CALIBRATION_IMAGE_COUNT = 12


def _load_calibration_images(size: int) -> torch.Tensor:
    """Return (n, size, size, 3) quantization inputs: shipped renders at maximum contrast."""
    with np.load(eyeline_resources.GENERAL) as stored:
        data = stored["data"]
        spans = stored["spans"][:: 500 // CALIBRATION_IMAGE_COUNT, TEMPORAL_RADIUS]
    images = (cv2.imdecode(data[start:stop], cv2.IMREAD_COLOR_RGB) for start, stop in spans)
    crops = np.stack(
        [resize_image(np.asarray(image)[16:-16, 16:-16], size, size) for image in images]
    )
    return torch.from_numpy((1.8 * crops - 60).clip(0, 255))


def _concatenate_outputs(network: nn.Module, *inputs: torch.Tensor) -> torch.Tensor:
    """Flatten all outputs of `network` into one row per head."""
    return torch.cat([field.reshape(len(field), -1) for field in network(*inputs)], dim=1)


class HeadPredictor:
    """Implements GazePredictor."""

    def __init__(self, path: Path, device_name: str) -> None:
        device = torch.device(device_name)
        network, self.metadata = load_head_network(path)
        calibration_inputs = network.preprocess_crops(
            _load_calibration_images(self.metadata.crop_size).float()
        )
        backbone, network.squeeze = nn.Sequential(network.trunk, network.squeeze), nn.Identity()
        network.trunk = optimize_for_inference(backbone, device, calibration_inputs)  # type: ignore[assignment]
        if network.eyes:
            network.eyes.trunk = optimize_for_inference(network.eyes.trunk, device)  # type: ignore[assignment]
        fold_batch_norms(network)
        self._network = create_runner(partial(_concatenate_outputs, network.to(device)), device)
        self._temporal = network.temporal and create_runner(
            partial(_concatenate_outputs, network.temporal), device
        )

    @deterministic_inference()
    def predict(self, images: Sequence[np.ndarray], input_boxes: np.ndarray) -> np.ndarray:
        predictions = np.zeros(len(input_boxes), HEAD_PREDICTION_DTYPE)
        size = self.metadata.crop_size
        for start in range(0, len(input_boxes), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            crop_windows = compute_crop_window(input_boxes[rows], CROP_CONTEXT)
            crops = [
                crop_square(*pair, size) for pair in zip(images[rows], crop_windows, strict=True)
            ]
            predictions[rows] = unstructured_to_structured(
                self._network(np.stack(crops)), HEAD_PREDICTION_DTYPE
            )
            batch, side = predictions[rows], crop_windows[:, 2:]
            center = crop_windows[:, :2] + side / 2
            batch["is_head"] = expit(batch["is_head"])
            batch["box"] = batch["box"] * side + np.tile(center, 2)
            batch["points"] = batch["points"] * side[:, None] + center[:, None]
            batch["point_errors"] *= side
            batch["gaze_error"] *= self.metadata.gaze_error_scale
        return predictions

    @deterministic_inference()
    def predict_clips(self, clips: np.ndarray) -> np.ndarray:
        """Return each clip's center prediction, refined by the temporal network if present."""
        predictions = clips[:, TEMPORAL_RADIUS].copy()
        if self._temporal:
            fields = (clips[name].astype(np.float32) for name in ("features", "gaze", "gaze_error"))
            values = self._temporal(*fields)
            predictions["gaze"], predictions["gaze_error"] = values[:, :3], values[:, 3]
        return predictions
