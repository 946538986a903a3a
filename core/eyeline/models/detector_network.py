"""The head detector: a center heatmap with a box per cell, on a MobileNetV3 backbone."""

import torch
from torch import Tensor, nn

from eyeline.models.layers import ConvNorm, normalize_images

STRIDE = 8
ALIGNMENT = 32  # input sides are multiples of this
WIDTH = 64
# Kernel, expanded channels, output channels and stride of each block, for strides 8, 16 and 32.
STAGES = (
    ((3, 16, 16, 1), (3, 64, 24, 2), (3, 72, 24, 1), (5, 72, 40, 2), *[(5, 120, 40, 1)] * 2),
    ((3, 240, 80, 2), (3, 200, 80, 1), *[(3, 184, 80, 1)] * 2, (3, 480, 112, 1), (3, 672, 112, 1)),
    ((5, 672, 160, 2), *[(5, 960, 160, 1)] * 2),
)


class InvertedResidual(nn.Sequential):
    """Omits squeeze-and-excitation, which would make a score depend on the whole image."""

    def __init__(
        self, in_channels: int, kernel: int, hidden_channels: int, out_channels: int, stride: int
    ):
        activation = nn.Hardswish if out_channels >= 80 else nn.ReLU
        expand = [ConvNorm(in_channels, hidden_channels, 1), activation(inplace=True)]
        super().__init__(
            *(expand if hidden_channels != in_channels else []),
            ConvNorm(hidden_channels, hidden_channels, kernel, stride, groups=hidden_channels),
            activation(inplace=True),
            ConvNorm(hidden_channels, out_channels, 1),
        )
        self.residual = stride == 1 and in_channels == out_channels

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        return output + input if self.residual else output


def _create_fusion_block() -> nn.Module:
    return InvertedResidual(WIDTH, 3, 2 * WIDTH, WIDTH, 1)


class Detector(nn.Module):
    STORED_NAME = "Detector"

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(ConvNorm(3, 16, 3, 2), nn.Hardswish(inplace=True))
        self.stages = nn.ModuleList()
        channels = 16
        for stage in STAGES:
            blocks = nn.Sequential()
            for block in stage:
                blocks.append(InvertedResidual(channels, *block))
                channels = block[2]
            self.stages.append(blocks)
        self.laterals = nn.ModuleList(ConvNorm(stage[-1][2], WIDTH, 1) for stage in STAGES)
        self.mix16 = _create_fusion_block()
        self.mix8 = nn.Sequential(_create_fusion_block(), _create_fusion_block(), nn.ReLU())
        self.output = nn.Conv2d(WIDTH, 5, 1)

    def forward(self, x: Tensor) -> Tensor:
        """Map normalized images to (batch, 5, rows, columns): logit, center offset, log size."""
        x, levels = self.stem(x), []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            x = stage(x)
            levels.append(lateral(x))
        x = self.mix16(levels[1] + nn.functional.interpolate(levels[2], scale_factor=2))
        return self.output(self.mix8(levels[0] + nn.functional.interpolate(x, scale_factor=2)))


def predict_dense_boxes(network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """Return (batch, rows, columns) logits and (batch, rows, columns, 4) boxes in pixels."""
    cells = network(normalize_images(images)).permute(0, 2, 3, 1).float()
    rows, columns = (torch.arange(n, device=cells.device) for n in cells.shape[1:3])
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
    center = (grid + 0.5 + cells[..., 1:3]) * STRIDE
    half_size = cells[..., 3:].clamp(max=4).exp() * 2 * STRIDE
    return cells[..., 0], torch.cat([center - half_size, center + half_size], dim=-1)
