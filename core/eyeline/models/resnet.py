"""ResNet-18, and the conversion of torchvision's and timm's `state_dict` keys."""

import re
from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn.functional import relu

from eyeline.models.layers import ConvNorm

_BLOCK_KEYS = {
    "conv1": "first.conv",
    "bn1": "first.norm",
    "conv2": "second.conv",
    "bn2": "second.norm",
}
_BLOCK_KEYS |= {"downsample.0": "shortcut.conv", "downsample.1": "shortcut.norm"}
_STEM_KEYS = {"conv1": "0.conv", "bn1": "0.norm"}


class ResidualBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int):
        super().__init__()
        stride = out_channels // in_channels
        self.first = ConvNorm(in_channels, out_channels, 3, stride)
        self.second = ConvNorm(out_channels, out_channels, 3)
        self.shortcut = (
            ConvNorm(in_channels, out_channels, 1, stride) if stride > 1 else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return relu(self.second(relu(self.first(x), inplace=True)) + self.shortcut(x), inplace=True)


def build_resnet18() -> nn.Sequential:
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    stem = (ConvNorm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    return nn.Sequential(*stem, *map(ResidualBlock, widths, widths[1:], strict=False))


def convert_resnet_keys(weights: Mapping[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
    """Rename the backbone's keys under `prefix` to those of `build_resnet18`."""

    def convert_key(name: str) -> str:
        layer, _, field = name.removeprefix(prefix).rpartition(".")
        block = re.fullmatch(r"layer([1-4])\.([01])\.(.+)", layer)
        if block and block[3] in _BLOCK_KEYS:
            return (
                f"{prefix}{2 * int(block[1]) + int(block[2]) + 1}.{_BLOCK_KEYS[block[3]]}.{field}"
            )
        return f"{prefix}{_STEM_KEYS[layer]}.{field}" if layer in _STEM_KEYS else name

    return {convert_key(name): tensor for name, tensor in weights.items()}
