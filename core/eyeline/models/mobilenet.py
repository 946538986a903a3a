"""The convolutional stages of MobileNetV4-small (Qin et al., 2024)."""

from torch import Tensor, nn

from eyeline.models.layers import ConvNorm

STAGE_WIDTHS = 64, 96, 960  # output channels at strides 8, 16 and 32
# Inputs, outputs, kernel and stride of the first stage's convolutions.
STEM = (3, 32, 3, 2), (32, 32, 3, 2), (32, 32, 1, 1), (32, 96, 3, 2), (96, 64, 1, 1)
# The arguments of each block in the other two stages.
STRIDE_16_BLOCKS = (64, 5, 192, 5, 96), *[(96, 0, 192, 3, 96)] * 4, (96, 3, 384, 0, 96)
STRIDE_32_BLOCKS = (
    *((96, 3, 576, 3, 128), (128, 5, 512, 5, 128), (128, 0, 512, 5, 128), (128, 0, 384, 5, 128)),
    *[(128, 0, 512, 3, 128)] * 2,
)


class InvertedBottleneck(nn.Module):
    """A kernel of 0 omits that depthwise convolution. A block that widens has stride 2."""

    def __init__(
        self, inputs: int, first_kernel: int, expanded: int, middle_kernel: int, outputs: int
    ) -> None:
        super().__init__()
        self.is_residual, self.layers = inputs == outputs, nn.Sequential()
        if first_kernel:
            self.layers.append(ConvNorm(inputs, inputs, first_kernel, groups=inputs))
        self.layers.extend([ConvNorm(inputs, expanded, 1), nn.ReLU()])
        if middle_kernel:
            stride = 1 if self.is_residual else 2
            depthwise = ConvNorm(expanded, expanded, middle_kernel, stride, groups=expanded)
            self.layers.extend([depthwise, nn.ReLU()])
        self.layers.append(ConvNorm(expanded, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.is_residual else self.layers(x)


def build_mobilenet_v4_stages() -> nn.ModuleList:
    stem = nn.Sequential(*(layer for each in STEM for layer in (ConvNorm(*each), nn.ReLU())))
    middle, last = (
        nn.Sequential(*(InvertedBottleneck(*block) for block in blocks))
        for blocks in (STRIDE_16_BLOCKS, STRIDE_32_BLOCKS)
    )
    return nn.ModuleList([stem, middle, last.extend([ConvNorm(128, 960, 1), nn.ReLU()])])
