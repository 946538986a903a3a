"""VATnet's own losses, and the LAEO losses on its gaze head (supplement A)."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eyeline.evaluation.gaze_target_metrics import HEATMAP_SIGMA, HEATMAP_SIZE
from eyeline.models.vatnet import INPUT_SIZE_PX, VatNet
from eyeline.training import losses
from eyeline.training.config import TrainingConfig
from eyeline.training.criterion import compute_laeo_losses

HEATMAP_WEIGHT = 100  # relative to the in-frame loss, as in VATnet's reference code


def compute_gaze_target_losses(
    network: VatNet, config: TrainingConfig, batch: dict[str, dict[str, Tensor]]
) -> dict[str, Tensor]:
    """Return scalar losses by name. Sub-batch crops are (n, frames, height, 2 * width, 3)."""
    crops, masks, targets = (
        torch.cat([sub_batch[name] for sub_batch in batch.values()])
        for name in ("crops", "masks", "targets")
    )
    scenes, faces = crops.flatten(0, 1).split(INPUT_SIZE_PX, dim=2)
    encoded = network.encode(scenes, masks.flatten(0, 1), faces)
    scene_features = encoded.scene
    if network.convlstm_scene:
        state, outputs = network.create_initial_state(len(crops)), []
        for frame in scene_features.unflatten(0, crops.shape[:2]).unbind(1):
            output, state = network.convlstm_scene(frame, state)
            outputs.append(output)
        scene_features = torch.stack(outputs, dim=1).flatten(0, 1)
    heatmaps, targets = network.decode(scene_features), targets.flatten(0, 1)
    inside = targets.isfinite().all(dim=1).float()
    squared_errors = (
        (heatmaps - _create_gaussian_heatmaps(targets.nan_to_num())).square().mean(dim=(1, 2))
    )
    loss_terms = {
        "heatmap": HEATMAP_WEIGHT * (squared_errors * inside).sum() / inside.sum().clamp(min=1),
        "in frame": binary_cross_entropy_with_logits(encoded.inside, inside),
    }
    if pairs := batch.get("pairs"):
        center_index = (slice(-len(pairs["crops"]), None), crops.shape[1] // 2)
        views = [encoded.face.unflatten(0, crops.shape[:2])[center_index]]
        if config.symmetry:
            views.append(
                network.encode_faces(crops[center_index][:, :, INPUT_SIZE_PX:].flip(2)).mean(
                    dim=(2, 3)
                )
            )
        gazes, scales = (
            tensor.unflatten(0, (len(views), -1))
            for tensor in network.predict_gaze(torch.cat(views))
        )
        with torch.autocast(crops.device.type, enabled=False):
            scales = scales + config.scale_floor
            if config.symmetry:
                loss_terms["symmetry"] = losses.compute_symmetry_loss(
                    gazes, scales, losses.GAZE_LOSSES[config.gaze_loss]
                )
            loss_terms |= compute_laeo_losses(config, pairs, gazes[0], scales[0])
    return {name: values.mean() for name, values in loss_terms.items()}


def _create_gaussian_heatmaps(targets: Tensor) -> Tensor:
    """Return heatmaps (n, HEATMAP_SIZE, HEATMAP_SIZE) for the normalized `targets` (n, 2)."""
    cells = torch.arange(HEATMAP_SIZE, device=targets.device)
    horizontal, vertical = (
        -((cells - HEATMAP_SIZE * targets.T[..., None]) ** 2) / 2 / HEATMAP_SIGMA**2
    ).exp()
    return vertical[:, :, None] * horizontal[:, None]
