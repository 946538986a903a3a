"""Gaze refinement from eye patches at twice the backbone's resolution."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample, normalize

from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.models.layers import ConvNorm, normalize_images

PATCH_SIZE_PX, PATCH_SPAN_M = 32, 0.05  # side of an eye patch
EYE_POINT_NAMES = ("left_eye", "right_eye")
# Output channels, kernel size and stride. The final feature map is 1x1.
LAYERS = ((32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1), (64, 3, 2), (96, 4, 4))
HEAD_ONLY_ERROR_RAD = 0.29  # lower bound on the error of gaze predicted from head pose alone


@cache
def _get_sampling_constants(device: torch.device) -> tuple[Tensor, ...]:
    """Return the mesh points, the eyes' indices in them and a patch grid, cached on `device`."""
    mesh = get_embedded_mesh()
    patch_grid = affine_grid(torch.eye(2, 3)[None], [1, 1, PATCH_SIZE_PX, PATCH_SIZE_PX], False)
    eyes = torch.tensor([mesh.names.index(name) for name in EYE_POINT_NAMES])
    return tuple(
        tensor.to(device) for tensor in (torch.tensor(mesh.points).float(), eyes, patch_grid)
    )


def extract_eye_patches(crops: Tensor, points: Tensor, rotation: Tensor) -> Tensor:
    """Return normalized (batch, 2, 3, side, side) patches centered on the eyes in `points`."""
    mesh, eye_indices, patch_grid = _get_sampling_constants(points.device)
    projected = mesh @ rotation[:, :2].mT
    half_size = (
        PATCH_SPAN_M * (points.var(dim=1).sum(dim=1) / projected.var(dim=1).sum(dim=1)).sqrt()
    )
    eyes = 2 * points[:, eye_indices, None, None]
    grid = (eyes + half_size.view(-1, 1, 1, 1, 1) * patch_grid).flatten(1, 2)
    patches = grid_sample(crops.permute(0, 3, 1, 2), grid, align_corners=False)
    return normalize_images(patches.permute(0, 2, 3, 1)).unflatten(2, (2, -1)).transpose(1, 2)


class EyeNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, in_channels = nn.Sequential(), 3
        for out_channels, kernel, stride in LAYERS:
            self.trunk.extend(
                [ConvNorm(in_channels, out_channels, kernel, stride), nn.ReLU(inplace=True)]
            )
            in_channels = out_channels
        self.output = nn.Sequential(
            nn.Linear(2 * in_channels + 3, 128), nn.GELU(), nn.Linear(128, 4)
        )

    def forward(self, patches: Tensor, gaze: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
        """Refine the whole-head `gaze` (batch, 3) and its `error` (batch,) in radians."""
        # Normalize contrast per patch, as eyes are often in shadow.
        x = patches.flatten(0, 1)
        x = x - x.mean(dim=(1, 2, 3), keepdim=True)
        x = x / (x.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 0.07)
        x = self.trunk(x.to(next(self.output.parameters()), memory_format=torch.channels_last))
        x = x.reshape(len(gaze), -1)
        values = self.output(torch.cat([x, gaze.detach().to(x)], dim=1)).float()
        error_scale = 1.3 * values[:, 3].sigmoid() + 0.1
        return normalize(gaze + values[:, :3] / 2), error.clamp(
            min=HEAD_ONLY_ERROR_RAD
        ) * error_scale
