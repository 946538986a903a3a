"""Batched cropping and image degradation on the training device."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, conv2d, grid_sample, interpolate, pad

from recipes.photo_set import DEVICE


def sample_uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).uniform_(low, high)


def sample_log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return sample_uniform(math.log(low), math.log(high), *shape).exp()


def sample_normal(deviation: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).normal_(0, deviation)


def sample_flags(probability: float, *shape: int) -> Tensor:
    return sample_uniform(0, 1, *shape) < probability


def warp_maps(maps: Tensor, centers: Tensor, scales: Tensor, size: int) -> Tensor:
    """Resample windows of (batch, channels, rows, columns) `maps`, with zeros outside them.

    `centers` and `scales` are (batch, 2) fractions of the input. A negative scale mirrors.
    """
    theta = torch.cat([scales.diag_embed(), 2 * centers[..., None] - 1], dim=2)
    grid = affine_grid(theta, [len(maps), 1, size, size], align_corners=False)
    return grid_sample(maps.float(), grid, align_corners=False)


def warp_images(images: Tensor, centers: Tensor, scales: Tensor, size: int) -> Tensor:
    """As `warp_maps`, from channels-last bytes to channels-first floats."""
    return warp_maps(images.permute(0, 3, 1, 2), centers, scales, size)


def _blur_images(images: Tensor, max_sigma: float) -> Tensor:
    """Apply a separable Gaussian blur, mostly weak and sometimes along one axis as motion does."""
    count, radius = len(images), math.ceil(2 * max_sigma)
    sigmas = sample_log_uniform(0.4, max_sigma, count, 1) * sample_flags(0.3, count, 1)
    sigmas = sigmas * torch.where(sample_flags(0.2, count, 2), 0.2, 1) + 0.01
    taps = torch.arange(-radius, radius + 1, device=DEVICE)
    kernels = (-((taps / sigmas[..., None]) ** 2) / 2).softmax(dim=-1).repeat_interleave(3, dim=0)
    x = pad(images, (radius,) * 4, mode="replicate").flatten(0, 1)[None].contiguous()
    x = conv2d(x, kernels[:, 0, None, None, :].contiguous(), groups=3 * count)
    x = conv2d(x, kernels[:, 1, None, :, None].contiguous(), groups=3 * count)
    return x.view(images.shape)


def degrade_images(images: Tensor, max_sigma: float) -> Tensor:
    """Vary blur, color, exposure and noise of channels-first images with values from 0 to 255."""
    shape = len(images), 1, 1, 1
    x = _blur_images(images, max_sigma) / 255
    gray = x.mean(dim=1, keepdim=True)
    saturation = sample_uniform(0.5, 1.3, *shape) * sample_flags(0.9, *shape)
    dark = sample_flags(0.15, *shape)
    gain = torch.where(
        dark, sample_log_uniform(0.14, 0.7, *shape), sample_uniform(0.7, 1.3, *shape)
    )
    tint = 1 + sample_normal(0.07, len(images), 3, 1, 1) * (saturation > 0)
    x = (torch.lerp(gray, x, saturation) * (gain * tint)).clamp(0, 1)
    haze = sample_uniform(0, 0.2, *shape) * sample_flags(0.2, *shape)
    x = x.pow(sample_log_uniform(0.75, 1.3, *shape)) * (1 - haze) + haze
    noise = interpolate(2 * avg_pool2d(torch.randn_like(x), 2), x.shape[2:], mode="bilinear")
    x = x + noise * (sample_uniform(0, 0.03, *shape) * sample_flags(0.3, *shape))
    return x.clamp(0, 1) * 255
