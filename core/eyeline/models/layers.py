"""Building blocks shared by the networks."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


class Convolution(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad and self.groups > 1 and self.stride[0] == 2:
            # The CPU's gradient of a strided depthwise convolution is 30 times slower than this.
            dense = nn.functional.conv2d(input, self.weight, None, 1, self.padding, 1, self.groups)
            return dense[..., ::2, ::2].contiguous(memory_format=torch.channels_last)
        return super().forward(input)


class ConvNorm(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, kernel: int, stride: int = 1, groups: int = 1
    ):
        super().__init__()
        padding = (kernel - stride + 1) // 2
        self.conv: nn.Conv2d = Convolution(
            in_channels, out_channels, kernel, stride, padding, groups=groups, bias=False
        )
        self.norm: nn.Module = nn.BatchNorm2d(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into its convolution, for inference."""
    for layer in list(network.eval().modules()):
        if isinstance(layer, ConvNorm) and isinstance(layer.norm, nn.BatchNorm2d):
            layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()


def pool_to_grid(features: Tensor, size: int) -> Tensor:
    """Equals `adaptive_avg_pool2d`, which MPS supports only if `size` divides the input's size."""
    for dim in (2, 3):
        length = features.shape[dim]
        bounds = ((i * length // size, -(-(i + 1) * length // size)) for i in range(size))
        means = [features.narrow(dim, start, stop - start).mean(dim) for start, stop in bounds]
        features = torch.stack(means, dim)
    return features


def normalize_images(images: Tensor) -> Tensor:
    """Convert (batch, height, width, 3) uint8 RGB to channels-last NCHW of about unit variance."""
    return images.to(torch.float32, copy=True).sub_(114).mul_(1 / 58).permute(0, 3, 1, 2)


def standardize_images(images: Tensor, dtype: torch.dtype) -> Tensor:
    """Like `normalize_images`, with the exact ImageNet statistics that published models use."""
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).to(images.device)
    return ((images / 255 - mean) / deviation).to(dtype).permute(0, 3, 1, 2)
