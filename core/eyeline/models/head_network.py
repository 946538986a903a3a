"""The head network: surface points, rotation and gaze from one head crop, on ResNet-18."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu, softplus

from eyeline.models.checkpoints import load_weights
from eyeline.models.eye_network import EyeNetwork, extract_eye_patches
from eyeline.models.head_prediction import FEATURE_COUNT, POINT_COUNT
from eyeline.models.layers import ConvNorm, normalize_images, pool_to_grid
from eyeline.models.metadata import (
    HEAD_NETWORK_STORED_NAME,
    ModelMetadata,
    read_head_network_metadata,
)
from eyeline.models.resnet import build_resnet18
from eyeline.models.temporal_network import TemporalNetwork

GRID_SIZE = 4


class HeadOutput(NamedTuple):
    """Positions are in crop sides from the crop's center; directions are in the eye frame."""

    logit: Tensor  # (batch,) log odds that the crop is centered on a head
    box: Tensor  # (batch, 4)
    points: Tensor  # (batch, POINT_COUNT, 2)
    point_errors: Tensor  # (batch, POINT_COUNT) predicted distance error
    rotation: Tensor  # (batch, 3, 3)
    gaze: Tensor  # (batch, 3)
    gaze_error: Tensor  # (batch,) predicted angular error in radians
    features: Tensor  # (batch, FEATURE_COUNT) input of the temporal network


class HeadNetwork(nn.Module):
    STORED_NAME = HEAD_NETWORK_STORED_NAME

    def __init__(self, temporal: int = 0, eyes: bool = False) -> None:
        super().__init__()
        self.trunk = build_resnet18()
        self.squeeze: nn.Module = ConvNorm(512, 96, 1)
        # The 4x4 grid is flattened, not pooled, because points need their position.
        self.hidden = nn.Linear(96 * GRID_SIZE**2, FEATURE_COUNT)
        self.output_sizes = (1, 4, 2 * POINT_COUNT, POINT_COUNT, 3, 3, 3, 1)
        self.output = nn.Linear(FEATURE_COUNT, sum(self.output_sizes))
        self.temporal = TemporalNetwork(temporal) if temporal else None
        self.eyes = EyeNetwork() if eyes else None

    def preprocess_crops(self, pixels: Tensor) -> Tensor:
        """Normalize the backbone's input, at half resolution if there is an eye network."""
        if self.eyes:  # equals avg_pool2d, which is six times slower on three channels
            rows = pixels[:, :-1:2] + pixels[:, 1::2]
            pixels = (rows[:, :, :-1:2] + rows[:, :, 1::2]).mul_(0.25)
        return normalize_images(pixels).to(self.hidden.weight.dtype)

    def forward(self, crops: Tensor) -> HeadOutput:
        """`crops` is (batch, side, side, 3) uint8 RGB."""
        pixels = crops.float()
        grid = self.squeeze(self.trunk(self.preprocess_crops(pixels)))
        if grid.shape[-1] != GRID_SIZE:
            grid = pool_to_grid(grid, GRID_SIZE)
        features = relu(self.hidden(relu(grid).flatten(1))).float()
        # Half precision is too coarse for directions and points.
        with torch.autocast(crops.device.type, enabled=False):
            weight, bias = self.output.weight.float(), self.output.bias.float()
            values = nn.functional.linear(features, weight, bias).split(self.output_sizes, dim=1)
        logit, box, points, point_errors, back, down, eyes, gaze_error = values
        # The eye frame's x and y axes are opposite to the crop's.
        back, down, eyes = (torch.cat([-v[:, :2], v[:, 2:]], dim=1) for v in (back, down, eyes))
        back = normalize(back)
        down = normalize(down - (down * back).sum(dim=1, keepdim=True) * back)
        output = HeadOutput(
            logit=logit[:, 0],
            box=box / 4,
            points=points.unflatten(1, (POINT_COUNT, 2)) / 4,
            point_errors=softplus(point_errors) / 10 + 0.004,
            rotation=torch.stack([torch.cross(down, back, dim=1), down, back], dim=2),
            gaze=normalize(eyes / 2 - back),
            gaze_error=softplus(gaze_error[:, 0]) / 2 + 0.03,
            features=features,
        )
        if not self.eyes:
            return output
        with torch.autocast(crops.device.type, enabled=False):
            patches = extract_eye_patches(
                pixels, output.points.detach(), output.rotation.detach().float()
            )
        gaze, error = self.eyes(patches, output.gaze, output.gaze_error)
        return output._replace(gaze=gaze, gaze_error=error)


def load_head_network(path: Path) -> tuple[HeadNetwork, ModelMetadata]:
    metadata = read_head_network_metadata(path)
    network = HeadNetwork(metadata.temporal, metadata.eyes)
    load_weights(network, path)
    return network, metadata
