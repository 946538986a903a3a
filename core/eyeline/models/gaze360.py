"""Gaze360's network (Kellnhofer et al., ICCV 2019), for users who have its checkpoint."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from eyeline.geometry.camera import from_yaw_pitch
from eyeline.media.transforms import resize_to_square
from eyeline.models.head_prediction import (
    BATCH_SIZE,
    CLIP_LENGTH,
    HEAD_PREDICTION_DTYPE,
    TEMPORAL_RADIUS,
)
from eyeline.models.layers import standardize_images
from eyeline.models.registry import GAZE360
from eyeline.models.resnet import build_resnet18, convert_resnet_keys
from eyeline.models.runtime.devices import prepare_for_inference
from eyeline.models.safe_pickle import load_matching_weights, read_tensors

WIDTH = 256  # of the features and the LSTM
BOX_MARGIN = 0.15  # of the box's width and height, on each side, as in Gaze360's demo


class Gaze360(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.base_model = build_resnet18()
        self.fc1, self.fc2 = nn.Linear(512, 1000), nn.Linear(1000, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, 2, batch_first=True, bidirectional=True)
        self.last_layer = nn.Linear(2 * WIDTH, 3)

    def extract_features(self, crops: Tensor) -> Tensor:
        pooled = self.base_model(standardize_images(crops, next(self.parameters()).dtype)).mean(
            dim=(2, 3)
        )
        return self.fc2(self.fc1(pooled.float()).relu())

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Map (batch, CLIP_LENGTH, WIDTH) to (batch, 2) yaw and pitch and (batch,) spread."""
        values = self.last_layer(self.lstm(features)[0][:, TEMPORAL_RADIUS])
        angles = values[:, :2].tanh() * values.new_tensor([torch.pi, torch.pi / 2])
        return angles, torch.pi * values[:, 2].sigmoid()


def load_gaze360(path: Path) -> Gaze360:
    network, tensors = Gaze360(), convert_resnet_keys(read_tensors(path), "base_model.")
    load_matching_weights(
        network,
        {name.replace("base_model.fc", "fc"): t for name, t in tensors.items()},
        path,
        "Gaze360",
    )
    return network.eval()


class Gaze360Predictor:
    """Implements GazePredictor, without head pose."""

    def __init__(self, path: Path, device: str) -> None:
        self.metadata, self._device = GAZE360.read_metadata(path), torch.device(device)
        self._network = load_gaze360(path).to(self._device)
        prepare_for_inference(self._network.base_model, self._device)

    @torch.inference_mode()
    def predict(self, images: Sequence[np.ndarray], input_boxes: np.ndarray) -> np.ndarray:
        predictions = np.zeros(len(input_boxes), HEAD_PREDICTION_DTYPE)
        for start in range(0, len(input_boxes), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            margins = BOX_MARGIN * (input_boxes[rows, 2:] - input_boxes[rows, :2])
            regions = zip(
                images[rows], np.rint(input_boxes[rows] + np.c_[-margins, margins]), strict=True
            )
            crops = np.stack(
                [resize_to_square(image, self.metadata.crop_size, box) for image, box in regions]
            )
            features = self._network.extract_features(torch.from_numpy(crops).to(self._device))
            predictions["features"][rows, :WIDTH] = features.cpu().numpy()
        return self.predict_clips(predictions[:, None].repeat(CLIP_LENGTH, axis=1))

    @torch.inference_mode()
    def predict_clips(self, clips: np.ndarray) -> np.ndarray:
        predictions = clips[:, TEMPORAL_RADIUS].copy()
        features = torch.tensor(clips["features"][..., :WIDTH].copy(), device=self._device)
        angles, spread = (values.cpu().numpy() for values in self._network(features))
        # For a normal error, each angle's 0.9 quantile is within 3% of the mean angular error.
        predictions["gaze"], predictions["gaze_error"] = from_yaw_pitch(angles), spread
        return predictions
