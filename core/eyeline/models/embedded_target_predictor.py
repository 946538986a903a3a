"""Runs the embedded gaze target network on NumPy arrays."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from eyeline.media.transforms import resize_image
from eyeline.models.checkpoints import load_weights
from eyeline.models.gaze_target_network import (
    CAMERA,
    GRID_SIZE,
    INSIDE,
    SCENE_SIZE,
    GazeTargetNetwork,
)
from eyeline.models.layers import normalize_images
from eyeline.models.protocols import TargetProbabilities
from eyeline.models.runtime.devices import deterministic_inference, optimize_for_inference


class EmbeddedTargetPredictor:
    """Implements SceneTargetPredictor."""

    def __init__(self, path: Path, device: torch.device) -> None:
        network = GazeTargetNetwork()
        load_weights(network, path)
        self._backbone, self._device = optimize_for_inference(network.backbone, device), device
        self._decoder = network.decoder.to(device).eval()
        self._head_projection = network.head_projection.to(device)

    @deterministic_inference()
    def encode_scene(self, image: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(resize_image(image, SCENE_SIZE, SCENE_SIZE)).to(self._device)
        return self._decoder.encode_scene(self._backbone(normalize_images(pixels[None])))

    @deterministic_inference()
    def decode_heads(
        self,
        scene_features: Tensor,
        image_size: np.ndarray,
        boxes: np.ndarray,
        cues: np.ndarray,
        head_features: np.ndarray,
    ) -> list[TargetProbabilities]:
        extents = np.tile(image_size / image_size.max(), (len(boxes), 1))
        *inputs, features = (
            torch.from_numpy(array.astype(np.float32)).to(self._device)
            for array in (extents, boxes / np.tile(image_size, 2), cues, head_features)
        )
        valid = torch.ones(boxes.shape[:2], dtype=torch.bool, device=self._device)
        output = self._decoder(scene_features, *inputs, valid, self._head_projection(features))
        heatmaps, classes, people = (logits.softmax(dim=2).cpu().numpy() for logits in output[:3])
        heatmaps = heatmaps.reshape(*boxes.shape[:2], GRID_SIZE, GRID_SIZE)
        fields = heatmaps, classes[..., INSIDE], classes[..., CAMERA], people[..., :-1]
        return list(map(TargetProbabilities, *fields, strict=True))
