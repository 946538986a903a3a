"""Fine-tune the initial head detector on patches of the photos, over a wide range of scales."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eyeline.models.checkpoints import load_weights, save_weights
from eyeline.models.detector_network import STRIDE, Detector, predict_dense_boxes
from recipes.augmentation import (
    degrade_images,
    sample_flags,
    sample_log_uniform,
    sample_normal,
    sample_uniform,
    warp_images,
)
from recipes.label_heads import INITIAL_DETECTOR_NAME
from recipes.optimization import compute_weighted_mean, enable_autocast, optimize_parameters
from recipes.pack_photos import RENDERS
from recipes.photo_set import DEVICE, HEAD, IGNORED, PhotoSet, load_photo_set
from recipes.sources import MIN_LABELLED_SIZE

PATCH_SIZE, BATCH_SIZE = 160, 16
STEP_COUNT, LEARNING_RATE = 1850, 6e-4
MIN_HEAD_SIZE, MAX_HEAD_SIZE = 9, 150  # pixels of a patch
SOURCE_WEIGHTS = (1, 2.5, 1.5, 1.5)  # sampling weights by PhotoSet.sources


def create_pixel_grid(stride: int) -> Tensor:
    steps = torch.arange(stride / 2, PATCH_SIZE, stride, device=DEVICE)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)


def print_faces_on_shirts(patches: Tensor, centers: Tensor, sizes: Tensor) -> Tensor:
    """Copy the head of `sizes` at `centers` in one ink below itself, as a hard negative."""
    count = len(patches)
    shifts = sizes * sample_uniform(1.3, 2, count, 1) * sizes.new_tensor([0, 1])
    gray = warp_images(
        patches.mean(dim=1)[..., None],
        0.5 - shifts / PATCH_SIZE,
        torch.ones_like(shifts),
        PATCH_SIZE,
    )
    offsets = create_pixel_grid(1) - (centers + shifts)[:, None, None]
    mask = (8 * (0.55 - offsets.norm(dim=3) / sizes[..., None])).clamp(0, 1)[:, None]
    mean = (gray * mask).sum(dim=(2, 3), keepdim=True) / mask.sum(dim=(2, 3), keepdim=True).clamp(
        min=1
    )
    ink = (0.5 + (mean - gray) / sample_uniform(15, 120, count, 1, 1, 1)).clamp(0, 1) * mask
    ink = ink * sample_uniform(0.6, 0.95, count, 1, 1, 1) * (sizes > 22)[..., None, None]
    return patches.lerp(
        sample_uniform(0, 90, count, 3, 1, 1), ink * sample_flags(0.12, count, 1, 1, 1)
    )


def sample_patches(photos: PhotoSet, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return patches, their head boxes in pixels, and the photos' longer sides in pixels."""
    count, boxes, is_head = (
        len(rows),
        photos.boxes[rows].unflatten(2, (2, 2)),
        photos.states[rows] == HEAD,
    )
    index = torch.arange(count, device=DEVICE)
    anchor = (is_head * sample_uniform(0.1, 1, *is_head.shape)).argmax(dim=1)
    has_head, extents = is_head.any(dim=1, keepdim=True), photos.extents[rows]
    size = ((boxes[index, anchor, 1] - boxes[index, anchor, 0]) * extents).amax(dim=1, keepdim=True)
    lengths = sample_log_uniform(200, 900, count, 1)
    lengths = lengths.minimum(
        sample_log_uniform(50, 150, count, 1) / (size * has_head + 1e-3)
    ).clamp(min=120)
    scales = PATCH_SIZE / (lengths * extents) * sample_normal(0.06, count, 2).exp()
    centers = boxes[index, anchor].mean(dim=1) + scales * sample_uniform(-0.5, 0.5, count, 2)
    centers = centers.where(has_head & sample_flags(0.8, count, 1), sample_uniform(0, 1, count, 2))
    margin = (1 - scales).abs() / 2 + 0.03
    centers = centers.clamp(0.5 - margin, 0.5 + margin)
    scales[:, 0] *= 1 - 2 * sample_flags(0.5, count)
    patches = warp_images(photos.images[rows], centers, scales, PATCH_SIZE)
    corners = ((boxes - centers[:, None, None]) / scales[:, None, None] + 0.5) * PATCH_SIZE
    is_alone = is_head.sum(dim=1, keepdim=True) == 1
    patches = print_faces_on_shirts(
        patches, corners[index, anchor].mean(1), size * lengths * is_alone + 1e-3
    )
    return (
        degrade_images(patches, 2.5),
        torch.cat([corners.amin(dim=2), corners.amax(dim=2)], 2),
        lengths,
    )


def create_cell_targets(boxes: Tensor, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the expected heat and box of each cell, and whether the cell is ignored."""
    visible = boxes.clamp(0, PATCH_SIZE)
    extents, visible_extents = boxes[..., 2:] - boxes[..., :2], visible[..., 2:] - visible[..., :2]
    fractions, sizes = (
        visible_extents.prod(dim=2) / extents.prod(dim=2).clamp(min=1),
        extents.amax(dim=2),
    )
    is_positive = (
        (states == HEAD) & (fractions > 0.45) & (sizes > MIN_HEAD_SIZE) & (sizes < MAX_HEAD_SIZE)
    )
    is_ignored = ((states == HEAD) | (states == IGNORED)) & (fractions > 0.1) & ~is_positive
    cells = create_pixel_grid(STRIDE).flatten(0, 1)
    offsets = (cells - (visible[..., None, :2] + visible[..., None, 2:]) / 2).abs()
    is_inside = (offsets < 0.4 * visible_extents[:, :, None] + STRIDE / 2).all(dim=3)
    blobs = (-(offsets / (extents / 7).clamp(min=3)[:, :, None]).square().sum(dim=3) / 2).exp()
    heat, owner = (
        blobs / blobs.amax(dim=2, keepdim=True).clamp(min=1e-6) * is_positive[..., None]
    ).max(1)
    return (
        heat,
        boxes.take_along_dim(owner[..., None], dim=1),
        (is_inside & is_ignored[..., None]).any(dim=1),
    )


def freeze_costly_layers(network: Detector) -> None:
    """Freeze the earliest blocks and the 5x5 filters, which take two thirds of a CPU's time."""
    for block in (network.stem, *list(network.stages[0].children())[:3]):
        block.requires_grad_(False)
    for parameter in network.parameters():
        if parameter.shape[2:] == (5, 5):
            parameter.requires_grad_(False)


def train_detector(source_directory: Path, build_directory: Path) -> None:
    photos, network = load_photo_set(build_directory), Detector()
    load_weights(network, source_directory / INITIAL_DETECTOR_NAME)
    freeze_costly_layers(network)
    network.to(DEVICE, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    head_counts = (photos.states == HEAD).sum(dim=1).clamp(1, 6)
    frequencies = torch.tensor(SOURCE_WEIGHTS, device=DEVICE)[photos.sources] * head_counts.sqrt()
    frequencies *= ~photos.is_validation

    def compute_losses() -> dict[str, Tensor]:
        rows = frequencies.multinomial(BATCH_SIZE, True)
        patches, boxes, lengths = sample_patches(photos, rows)
        heat, expected, is_ignored = create_cell_targets(boxes, photos.states[rows])
        with enable_autocast():
            logits, predicted = predict_dense_boxes(
                network, patches.permute(0, 2, 3, 1).contiguous()
            )
        logits, predicted = logits.flatten(1), predicted.flatten(1, 2)
        # A likely head is not taken for background where the photo's labels are incomplete.
        is_small = (predicted[..., 2:] - predicted[..., :2]).amax(
            dim=2
        ) < MIN_LABELLED_SIZE * lengths
        is_incomplete = is_small | (photos.sources[rows, None] == RENDERS)
        is_ignored |= (
            is_incomplete & (logits.sigmoid() > 0.2) & (logits.sigmoid() < 0.55) & (heat < 0.01)
        )
        entropy = binary_cross_entropy_with_logits(logits, heat, reduction="none")
        focal = entropy * (logits.sigmoid() - heat) ** 2 * (~is_ignored | (heat > 0.3))
        sizes = (expected[..., 2:] - expected[..., :2]).amax(dim=2).clamp(min=1)
        errors = (predicted - expected).abs().mean(dim=2) / sizes
        return {
            "heat": focal.sum() / BATCH_SIZE,
            "box": 5 * compute_weighted_mean(errors, heat * (heat > 0.25) / sizes),
        }

    optimize_parameters(
        network, compute_losses, STEP_COUNT, LEARNING_RATE, build_directory / "detector.pt"
    )
    save_weights(network, build_directory / "detector.safetensors", {"steps": STEP_COUNT})
