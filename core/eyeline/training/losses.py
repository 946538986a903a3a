"""The losses of Kothari et al. Each returns one value per head or per pair.

Single gazes are unit vectors (..., 3) in the eye frame. Arguments of pair losses are (..., 2, 3) in
the camera frame. `scale` is the paper's s: the expected error of yaw and of pitch, in radians.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from eyeline.geometry.camera import compute_norm, normalize_vectors, to_yaw_pitch
from eyeline.training.config import PseudoLabelMode

# A gaze with a shorter image projection is near the camera ray, and its 2D direction is unstable.
MIN_PROJECTED_RAY_LENGTH = 0.1
# Below this cosine between heading and eye line, the plane normal to the eye line is used instead.
MIN_FACE_PLANE_COSINE = 0.5
# Below this cosine between gaze and plane normal, the ray is treated as not intersecting the plane.
MIN_INCIDENCE_COSINE = 0.3


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1)


def _compute_eye_lines(eyes: Tensor) -> Tensor:
    """Return the vector from each person's eyes to the partner's."""
    return eyes.flip(-2) - eyes


def _compute_angular_residuals(gaze: Tensor, target: Tensor) -> Tensor:
    """Return the yaw and pitch residuals (..., 2), wrapped to [-pi, pi)."""
    return (to_yaw_pitch(target) - to_yaw_pitch(gaze) + torch.pi) % (2 * torch.pi) - torch.pi


def compute_aleatoric_loss(gaze: Tensor, scale: Tensor, target: Tensor) -> Tensor:
    """Return the Laplace negative log-likelihood of the yaw and pitch residuals."""
    return 2 * scale.log() + _compute_angular_residuals(gaze, target).abs().sum(-1) / scale


def compute_pinball_loss(gaze: Tensor, scale: Tensor, target: Tensor) -> Tensor:
    """Return Gaze360's quantile loss; the estimate -/+ `scale` are the 0.1 and 0.9 quantiles."""
    residuals = _compute_angular_residuals(gaze, target)
    low, high = residuals + scale[..., None], residuals - scale[..., None]
    return (torch.maximum(0.1 * low, -0.9 * low) + torch.maximum(0.9 * high, -0.1 * high)).mean(-1)


GAZE_LOSSES = {"aleatoric": compute_aleatoric_loss, "pinball": compute_pinball_loss}


def compute_symmetry_loss(
    gazes: Tensor, scales: Tensor, loss_function: Callable[[Tensor, Tensor, Tensor], Tensor]
) -> Tensor:
    """Use each view's mirrored gaze as the other's target. Axis 0 holds a crop and its mirror."""
    return loss_function(gazes, scales, gazes.flip(0).detach() * gazes.new_tensor([-1, 1, 1])).mean(
        0
    )


def compute_pseudo_label_loss(gazes: Tensor, scales: Tensor, variant: PseudoLabelMode) -> Tensor:
    """Return the cosine distance of both gazes from a shared pseudo label, weighted by `scales`."""
    aligned = gazes * gazes.new_tensor([[1], [-1]])
    if variant == "naive":
        return 1 - _dot(aligned[..., 0, :], aligned[..., 1, :])
    first_weight = scales[..., 1] / scales.sum(-1)
    first_weight = (
        (first_weight >= 0.5).to(first_weight) if variant == "confident" else first_weight
    )
    # Without detach(), both gazes would get the same gradient regardless of their weights.
    target = normalize_vectors(
        torch.lerp(aligned[..., 1, :], aligned[..., 0, :], first_weight[..., None])
    ).detach()
    return (1 - _dot(aligned, target[..., None, :])).sum(-1)


def compute_2d_loss(gazes: Tensor, eyes: Tensor) -> Tensor:
    """Return the cosine distance between projected gaze and 2D eye line. It is depth-invariant."""
    pixels = eyes[..., :2] / eyes[..., 2:]
    rays = gazes[..., :2] - gazes[..., 2:] * pixels
    lines = normalize_vectors(_compute_eye_lines(pixels))
    cosines = _dot(rays, lines) / compute_norm(rays).clamp(min=MIN_PROJECTED_RAY_LENGTH)
    return (compute_norm(lines) - cosines).mean(-1)  # 0 if the eyes share a pixel


def compute_3d_loss(gazes: Tensor, eyes: Tensor, headings: Tensor) -> Tensor:
    """Return the distance from the partner's eyes to the gaze's intersection with their face plane.

    The distance is divided by the length of the eye line.
    """
    lines, normals = normalize_vectors(_compute_eye_lines(eyes)), headings.flip(-2)
    tilt = _dot(lines, normals)[..., None]
    normals = torch.where(tilt.abs() < MIN_FACE_PLANE_COSINE, lines, normals * tilt.sign())
    # A ray that is nearly parallel to the plane, or points away from it, gets a fixed length.
    ray_length = _dot(lines, normals) / _dot(gazes, normals).clamp(min=MIN_INCIDENCE_COSINE)
    return compute_norm(ray_length[..., None] * gazes - lines).mean(-1)


def compute_3d_cosine_loss(gazes: Tensor, eyes: Tensor) -> Tensor:
    """Return the cosine distance between gaze and 3D eye line."""
    return (1 - _dot(gazes, normalize_vectors(_compute_eye_lines(eyes)))).mean(-1)
