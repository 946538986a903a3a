"""Give the COCO photos head boxes, regressed from the keypoints."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d, smooth_l1_loss

import eyeline_resources
from eyeline.models.checkpoints import load_weights
from eyeline.models.detector_network import Detector, predict_dense_boxes
from eyeline.models.head_network import HeadNetwork, HeadOutput, load_head_network
from eyeline.models.head_prediction import CROP_CONTEXT
from recipes.augmentation import warp_images
from recipes.optimization import enable_autocast
from recipes.pack_photos import COCO_PEOPLE
from recipes.photo_set import (
    DEVICE,
    HEAD,
    IGNORED,
    PhotoSet,
    load_photo_set,
)

CROP_SIZE = 224
DETECTION_COUNT = 8  # a photo
SEARCH_SIZE = 352
MIN_DETECTION_SCORE, MIN_HEAD_PROBABILITY = 0.45, 0.9
MATCH_STRIDE = 14  # the initial detector runs on one photo in this many
INITIAL_DETECTOR_NAME = "detector.safetensors"  # in the source directory


def predict_heads(
    network: HeadNetwork, images: Tensor, centers: Tensor, sides: Tensor
) -> HeadOutput:
    """Run `network` on one crop of each of `images`. A negative width in `sides` mirrors it."""
    crops = warp_images(images, centers, sides, CROP_SIZE).permute(0, 2, 3, 1)
    with enable_autocast():
        return HeadOutput(*(field.float() for field in network(crops)))


def detect_heads(photos: PhotoSet, detector_path: Path) -> tuple[Tensor, Tensor]:
    """Return (photo, DETECTION_COUNT) boxes, and whether both networks are confident of each."""
    detector = Detector()
    load_weights(detector, detector_path)
    detector.to(DEVICE).eval()
    network = load_head_network(eyeline_resources.HEAD_NETWORK)[0].to(DEVICE).eval()
    boxes = torch.zeros(len(photos.images), DETECTION_COUNT, 4, device=DEVICE)
    is_confident = torch.zeros(boxes.shape[:2], dtype=torch.bool, device=DEVICE)
    for photo in (photos.sources == COCO_PEOPLE).nonzero()[::MATCH_STRIDE, 0].tolist():
        image, extent = photos.images[photo, None], photos.extents[photo]
        resized = interpolate(image.permute(0, 3, 1, 2).float(), SEARCH_SIZE, mode="bilinear")
        logits, cell_boxes = predict_dense_boxes(detector, resized.permute(0, 2, 3, 1))
        peaks = logits.sigmoid() * (logits == max_pool2d(logits, 3, 1, 1))
        scores, cells = peaks.flatten().topk(DETECTION_COUNT)
        cells = cells[scores > MIN_DETECTION_SCORE]
        if count := len(cells):
            low, high = (cell_boxes.flatten(0, 2)[cells] / SEARCH_SIZE).split(2, dim=1)
            sides = CROP_CONTEXT * ((high - low) * extent).amax(dim=1, keepdim=True) / extent
            centers = (low + high) / 2
            output = predict_heads(network, image.expand(count, -1, -1, -1), centers, sides)
            boxes[photo, :count] = output.box * sides.repeat(1, 2) + centers.repeat(1, 2)
            is_confident[photo, :count] = output.logit.sigmoid() > MIN_HEAD_PROBABILITY
    return boxes, is_confident


def estimate_rough_heads(keypoints: Tensor, person_boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return a center and a size for each person, from keypoints in isotropic units."""
    points, labelled = keypoints[..., :2], keypoints[..., 2:]
    face, shoulders = (
        (points * labelled)[:, part].sum(dim=1) / labelled[:, part].sum(dim=1).clamp(min=1)
        for part in (slice(5), slice(5, 7))
    )
    has_face, has_shoulder = labelled[:, :5].any(dim=1), labelled[:, 5:7].any(dim=1)
    above_shoulders = torch.stack([shoulders[:, 0], (shoulders[:, 1] + person_boxes[:, 1]) / 2], 1)
    centers = torch.where(has_face, face, above_shoulders)
    spread = ((points - centers[:, None]) * labelled)[:, :5].norm(dim=2).amax(dim=1)
    neck = ((shoulders - centers) * has_shoulder).norm(dim=1)
    body = (person_boxes[:, 2:] - person_boxes[:, :2]).amax(dim=1)
    return centers, torch.stack([3 * spread, 1.1 * neck, 0.15 * body]).amax(dim=0).clamp(min=0.005)


def regress_head_boxes(photos: PhotoSet, detections: Tensor, is_confident: Tensor) -> Tensor:
    """Fit a small network from keypoints to the detected boxes, and apply it to all people."""
    photo, slot = photos.keypoints[..., :7, 2].any(dim=-1).nonzero().T
    extents, keypoints = photos.extents[photo].repeat(1, 2), photos.keypoints[photo, slot]
    keypoints[..., :2] *= extents[:, None, :2]
    person_boxes = photos.person_boxes[photo, slot] * extents
    centers, sizes = estimate_rough_heads(keypoints, person_boxes)
    origins, sizes = centers.repeat(1, 2), sizes[:, None]
    points = (keypoints[..., :2] - centers[:, None]) / sizes[..., None] * keypoints[..., 2:]
    parts = 3 * points[:, :5].flatten(1), points[:, 5:7].flatten(1), keypoints[:, :13, 2]
    inputs = torch.cat([*parts, ((person_boxes - origins) / sizes).clamp(-1.5, 1.5)], dim=1)
    candidates = (detections[photo] * extents[:, None] - origins[:, None]) / sizes[..., None]
    low, high = candidates.split(2, dim=-1)
    costs = (low + high).norm(dim=-1) / 2 + (high - low).amax(-1).clamp(min=0.01).log().abs() / 2
    cost, best = costs.where(is_confident[photo], 9).min(dim=1)
    matched = (cost < 0.65).nonzero()[:, 0]
    expected = candidates[torch.arange(len(best), device=DEVICE), best]
    layers = nn.Linear(inputs.shape[1], 128), nn.GELU(), nn.Linear(128, 128), nn.GELU()
    network, step_count = nn.Sequential(*layers, nn.Linear(128, 4)).to(DEVICE), 1500
    optimizer = torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.05)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, step_count)
    with torch.enable_grad():
        for _ in range(step_count):
            rows = matched[torch.randint(len(matched), (512,), device=DEVICE)]
            loss = smooth_l1_loss(network(inputs[rows]), expected[rows], beta=0.02)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
    print(f"{len(matched)} of {len(best)} people matched; box loss {loss:.3f}", flush=True)
    boxes = photos.boxes.clone()
    boxes[photo, slot] = (network(inputs) * sizes + origins) / extents
    return boxes


@torch.no_grad()
def label_heads(source_directory: Path, build_directory: Path) -> None:
    photos = load_photo_set(build_directory)
    detections = detect_heads(photos, source_directory / INITIAL_DETECTOR_NAME)
    photos.boxes = regress_head_boxes(photos, *detections)
    labelled = photos.keypoints[..., 2] > 0
    # Without a face keypoint, a head needs a back view that extends well above the shoulders.
    clearance = photos.keypoints[..., 5:7, 1].mean(dim=-1) - photos.person_boxes[..., 1]
    shoulder_width = (photos.keypoints[..., 5, 0] - photos.keypoints[..., 6, 0]).abs()
    from_behind = labelled[..., 5:7].all(dim=-1) & (photos.person_boxes[..., 1] > 0.01)
    from_behind &= clearance * photos.extents[:, 1:] > 0.55 * shoulder_width * photos.extents[:, :1]
    from_behind &= photos.keypoints[..., 5, 0] < photos.keypoints[..., 6, 0]
    states = photos.states.where(~labelled[..., :7].any(dim=-1), IGNORED)
    states = states.where(~(labelled[..., :5].any(dim=-1) | from_behind), HEAD)
    torch.save({"boxes": photos.boxes, "states": states}, build_directory / "heads.pt")
