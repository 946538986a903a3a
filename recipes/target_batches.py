"""Augmented batches, losses and validation metrics for the gaze target network."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

import eyeline_resources
from eyeline.analysis.gaze_targets import compute_geometric_medians
from eyeline.models.gaze_target_network import (
    CAMERA,
    CUE_COUNT,
    GRID_SIZE,
    INSIDE,
    SCENE_SIZE,
    GazeTargetOutput,
    create_cell_centers,
)
from eyeline.models.head_network import load_head_network
from eyeline.models.head_prediction import BATCH_SIZE, CROP_CONTEXT, FEATURE_COUNT
from recipes.augmentation import (
    sample_flags,
    sample_log_uniform,
    sample_normal,
    sample_uniform,
    warp_images,
    warp_maps,
)
from recipes.label_heads import predict_heads
from recipes.optimization import compute_weighted_mean
from recipes.photo_set import DEVICE, PhotoSet
from recipes.target_labels import HEAD_COUNT, TargetLabels, select_slots


@dataclass
class TargetBatch:
    """Windows of photos. Positions are fractions of the window."""

    rows: Tensor  # of the PhotoSet
    centers: Tensor  # of the windows, in fractions of the photo
    scales: Tensor  # (window, 2): their width, negative if mirrored, and height
    images: Tensor  # channels first, from 0 to 255
    extents: Tensor
    boxes: Tensor
    cues: Tensor
    head_features: Tensor
    valid: Tensor


CLOSE_UP_PROBABILITY = 0.1


@torch.no_grad()
def compute_head_inputs(photos: PhotoSet, labels: TargetLabels) -> list[Tensor]:
    """Return the embedded head network's cues and features, as (2, photo, head, ...).

    The first axis is the photo and its mirror image.
    """
    network = load_head_network(eyeline_resources.HEAD_NETWORK)[0].to(DEVICE).eval()
    widths = [CUE_COUNT, FEATURE_COUNT]
    values = torch.zeros(2, *labels.slots.shape, sum(widths), dtype=torch.half, device=DEVICE)
    centers, sizes, to_image_axes = (
        photos.centers,
        photos.sizes,
        torch.tensor([-1, -1, 1], device=DEVICE),
    )
    heads = (labels.valid & labels.is_labelled.any(dim=1, keepdim=True)).nonzero()
    for photo, head in (rows.T for rows in heads.split(BATCH_SIZE)):
        slot = labels.slots[photo, head]
        sides = CROP_CONTEXT * sizes[photo, slot, None] / photos.extents[photo]
        for variant in values:
            output = predict_heads(network, photos.images[photo], centers[photo, slot], sides)
            vectors = output.gaze * to_image_axes, -output.rotation[:, :, 2] * to_image_axes
            variant[photo, head] = torch.cat(
                [*vectors, output.gaze_error[:, None], output.features], dim=1
            ).half()
            sides[:, 0] *= -1
    return list(values.split(widths, dim=3))


class TargetSampler:
    def __init__(self, photos: PhotoSet, labels: TargetLabels) -> None:
        self.photos, self.labels = photos, labels
        self.cues, self.head_features = compute_head_inputs(photos, labels)
        self.boxes = select_slots(photos.boxes, labels.slots)
        self.sizes = select_slots(photos.sizes, labels.slots)
        self.directions = labels.compute_directions(photos)

    def create_full_batch(self, rows: Tensor) -> TargetBatch:
        scales = torch.ones(len(rows), 2, device=DEVICE)
        return self._create_batch(rows, torch.full_like(scales, 0.5), scales, False)

    def sample_batch(self, rows: Tensor) -> TargetBatch:
        """Take most of each photo, or a window of any aspect ratio around one of its heads."""
        count, extents = len(rows), self.photos.extents[rows]
        scales = sample_uniform(0.75, 1.08, count, 2)
        centers = 0.5 + (1 - scales) * sample_uniform(-0.5, 0.5, count, 2)
        head = (
            self.labels.is_labelled[rows] * sample_uniform(0.1, 1, count, self.boxes.shape[1])
        ).argmax(1)
        box, size = self.boxes[rows, head], self.sizes[rows, head, None]
        height = (size * sample_log_uniform(1.6, 7, count, 1)).clamp(min=0.25)
        ratio = sample_log_uniform(0.9, 2.4, count, 1)
        close_scales = (torch.cat([height * ratio, height], dim=1) / extents).clamp(max=1.05)
        offsets = sample_uniform(-1, 1, count, 2) * box.new_tensor([0.35, 0.2]) + box.new_tensor(
            [0, 0.15]
        )
        close_centers = (box[:, :2] + box[:, 2:]) / 2 + offsets * close_scales
        margin = (1 - close_scales).abs() / 2
        close_centers = close_centers.clamp(0.5 - margin, 0.5 + margin)
        is_close = sample_flags(CLOSE_UP_PROBABILITY, count, 1)
        scales, centers = (
            close_scales.where(is_close, scales),
            close_centers.where(is_close, centers),
        )
        scales[:, 0] *= 1 - 2 * sample_flags(0.5, count)
        return self._create_batch(rows, centers, scales, True)

    def _create_batch(
        self, rows: Tensor, centers: Tensor, scales: Tensor, augment: bool
    ) -> TargetBatch:
        count = int(self.labels.valid[rows].sum(dim=1).max()) if augment else HEAD_COUNT
        images = warp_images(self.photos.images[rows], centers, scales, SCENE_SIZE)
        corners = self.boxes[rows, :count].unflatten(2, (2, 2))
        corners = (corners - centers[:, None, None]) / scales[:, None, None] + 0.5
        index = (scales[:, 0] < 0).long(), rows, slice(count)
        cues, features = self.cues[index].float(), self.head_features[index].float()
        valid = self.labels.valid[rows, :count] & ((corners.mean(dim=2) - 0.5).abs() < 0.5).all(
            dim=2
        )
        if augment:
            images = images * sample_uniform(0.7, 1.15, len(rows), 1, 1, 1)
            box_sizes = (corners[:, :, 1:] - corners[:, :, :1]).abs()
            corners = corners + box_sizes * sample_normal(0.05, *corners.shape)
            cues[..., :6] += sample_normal(0.08, *cues.shape[:2], 6)
            valid &= sample_flags(0.97, *valid.shape)
        boxes = torch.cat([corners.amin(dim=2), corners.amax(dim=2)], dim=2).clamp(0, 1)
        extents = scales.abs() * self.photos.extents[rows]
        extents = extents / extents.amax(dim=1, keepdim=True)
        return TargetBatch(rows, centers, scales, images, extents, boxes, cues, features, valid)

    def compute_losses(self, batch: TargetBatch, output: GazeTargetOutput) -> dict[str, Tensor]:
        """A target that the window cuts off counts as outside the image."""
        labels, count = self.labels, batch.valid.shape[1]
        index = batch.rows, slice(count)
        weights, classes = labels.is_labelled[index] & batch.valid, labels.classes[index]
        maps = labels.heatmaps[index].unflatten(2, (GRID_SIZE, -1))
        maps = warp_maps(maps, batch.centers, batch.scales, GRID_SIZE).flatten(2)
        visible = (maps.sum(dim=2) * batch.scales.prod(dim=1, keepdim=True).abs() * 1.1).clamp(
            max=1
        )
        inside, camera = classes[..., INSIDE] * visible, classes[..., CAMERA]
        cropped_classes = torch.stack([inside, 1 - inside - camera, camera], dim=2)
        people = labels.people[index][..., :count] * batch.valid[:, None]
        people = torch.cat([people, 1 - people.sum(dim=2, keepdim=True)], dim=2)
        directions = self.directions[index] * batch.scales.sign()[:, None]
        maps = normalize(maps, p=1, dim=2)
        cells = create_cell_centers(DEVICE)
        distance = ((output.heatmap_logits.softmax(dim=2) - maps) @ cells).norm(dim=2)

        def compute_cross_entropy(logits: Tensor, expected: Tensor, weights: Tensor) -> Tensor:
            return compute_weighted_mean(
                -(logits.log_softmax(dim=2) * expected).sum(dim=2), weights
            )

        direction_errors = directions.norm(dim=2) - (output.direction * directions).sum(dim=2)
        return {
            "heatmap": compute_cross_entropy(output.heatmap_logits, maps, weights * inside),
            "distance": 3 * compute_weighted_mean(distance, weights * inside),
            "class": 0.7 * compute_cross_entropy(output.class_logits, cropped_classes, weights),
            "person": compute_cross_entropy(output.person_logits, people, weights),
            "direction": 2
            * compute_weighted_mean(direction_errors, weights * classes[..., INSIDE]),
        }

    @torch.no_grad()
    def report_validation(self, predict: Callable[[TargetBatch], GazeTargetOutput]) -> None:
        """Print the errors against the true labels of the validation photos."""
        truth = self.labels
        rows = (self.photos.is_validation & truth.is_labelled.any(dim=1)).nonzero()[:, 0]
        outputs = [predict(self.create_full_batch(part)) for part in rows.split(64)]
        heatmaps, classes, people, _ = (
            torch.cat(parts).float() for parts in zip(*outputs, strict=True)
        )
        inside, known = truth.classes[rows][..., INSIDE], truth.is_labelled[rows]
        maps = heatmaps.softmax(dim=2).view(-1, GRID_SIZE, GRID_SIZE).cpu().numpy()
        points = heatmaps.new_tensor(compute_geometric_medians(maps)).view(*known.shape, 2)
        expected = truth.heatmaps[rows].float() @ create_cell_centers(DEVICE)
        origins = self.boxes[rows].unflatten(2, (2, 2)).mean(dim=2)
        rays = [
            normalize((p - origins) * self.photos.extents[rows, None], dim=2)
            for p in (points, expected)
        ]
        is_predicted = (people.softmax(dim=2)[..., :-1] > 0.4) & known[..., None]
        is_true = truth.people[rows] > 0
        metrics = {
            "l2": compute_weighted_mean((points - expected).norm(dim=2), inside),
            "ray_deg": compute_weighted_mean(
                (rays[0] * rays[1]).sum(2).clamp(-1, 1).acos().rad2deg(), inside
            ),
            "class_accuracy": compute_weighted_mean(
                classes.argmax(2) == truth.classes[rows].argmax(2), known
            ),
            "looks_at_f1": 2
            * (is_predicted & is_true).sum()
            / (is_predicted.sum() + is_true.sum()),
        }
        print("validation", *(f"{key} {value:.3f}" for key, value in metrics.items()), flush=True)
