"""The head network's loss terms: those of the paper, and distillation against forgetting."""

from copy import deepcopy

import torch
from torch import Tensor

from eyeline.geometry.camera import compute_norm, from_eye_frame
from eyeline.models.head_network import HeadNetwork, HeadOutput
from eyeline.models.head_prediction import TEMPORAL_RADIUS
from eyeline.models.runtime.devices import prepare_for_inference
from eyeline.training import losses
from eyeline.training.config import TrainingConfig

# Mean angular error when the yaw and pitch errors are Laplace-distributed with scale 1.
MEAN_ERROR_PER_SCALE = 1.62
# Much larger weights prevent adaptation; zero weights degrade accuracy in other domains.
DISTILLATION_WEIGHTS = {"head fit": 0.2, "uncertainty": 0.5}


def compute_loss_weights(config: TrainingConfig, progress: float) -> dict[str, float]:
    """Return the weights by loss name at `progress` (0 to 1). Unlisted losses have weight 1."""
    symmetry_ramp, laeo_ramp = (
        min(progress / ramp_fraction, 1) if ramp_fraction else 1
        for ramp_fraction in (config.symmetry_ramp, config.laeo_ramp)
    )
    configured_weights = {
        "symmetry": config.symmetry_weight * symmetry_ramp,
        "replay": config.replay_weight or 0,
    }
    return (
        dict.fromkeys(("pseudo", "2D", "3D"), laeo_ramp) | DISTILLATION_WEIGHTS | configured_weights
    )


def compute_laeo_losses(
    config: TrainingConfig, pairs: dict[str, Tensor], gazes: Tensor, scales: Tensor
) -> dict[str, Tensor]:
    """Return the enabled LAEO losses for eye-frame `gazes` (..., 2n, 3) and `scales` (..., 2n)."""
    eyes, loss_terms = pairs["eyes"], {}
    gazes = from_eye_frame(gazes.unflatten(-2, (-1, 2)), eyes)
    if config.pseudo != "none":
        loss_terms["pseudo"] = losses.compute_pseudo_label_loss(
            gazes, scales.unflatten(-1, (-1, 2)), config.pseudo
        )
    if config.loss_2d:
        loss_terms["2D"] = losses.compute_2d_loss(gazes, eyes)
    if config.loss_3d == "plane":
        loss_terms["3D"] = losses.compute_3d_loss(gazes, eyes, pairs["headings"])
    if config.loss_3d == "cosine":
        loss_terms["3D"] = losses.compute_3d_cosine_loss(gazes, eyes)
    return loss_terms


class GazeCriterion:
    """Maps a batch to scalar losses by name. Sub-batch crops are (views, n, frames, h, w, 3)."""

    def __init__(self, network: HeadNetwork, config: TrainingConfig, device: torch.device) -> None:
        self._network, self._config = network, config
        self._teacher = prepare_for_inference(deepcopy(network), device) if config.replay else None
        self._gaze_loss = losses.GAZE_LOSSES[config.gaze_loss]

    def __call__(self, batch: dict[str, dict[str, Tensor]]) -> dict[str, Tensor]:
        crops = [sub_batch["crops"].flatten(0, 2) for sub_batch in batch.values()]
        # One forward pass, so that batch norm statistics cover all sub-batches.
        outputs = (
            field.split([len(tensor) for tensor in crops])
            for field in self._network(torch.cat(crops))
        )
        loss_terms: dict[str, list[Tensor]] = {}
        for (name, sub_batch), *fields in zip(batch.items(), *outputs, strict=True):
            output = HeadOutput(
                *(field.unflatten(0, sub_batch["crops"].shape[:3]) for field in fields)
            )
            with torch.autocast(output.gaze.device.type, enabled=False):
                for loss_name, values in self._compute_losses(name, sub_batch, output).items():
                    loss_terms.setdefault(loss_name, []).append(values.mean())
        return {name: torch.stack(values).mean() for name, values in loss_terms.items()}

    def _compute_losses(
        self, name: str, sub_batch: dict[str, Tensor], output: HeadOutput
    ) -> dict[str, Tensor]:
        config, loss_terms = self._config, {}
        gazes, errors = self._get_gaze_estimates(output)
        scales = (errors / MEAN_ERROR_PER_SCALE).clamp(min=config.scale_floor)
        if len(gazes) == 2:
            # In fine-tuning, agreement between mirrored views must not lower the uncertainty.
            symmetry_scales = scales.detach() if self._teacher else scales
            loss_terms["symmetry"] = losses.compute_symmetry_loss(
                gazes, symmetry_scales, self._gaze_loss
            )
            gazes = gazes * gazes.new_tensor([[1, 1, 1], [-1, 1, 1]])[:, None, None]
        if name == "pairs":
            unrotated_gazes = (gazes[..., None, :] @ sub_batch["rotation"])[..., 0, :]
            loss_terms |= compute_laeo_losses(config, sub_batch, unrotated_gazes, scales)
        if name == "supervised":
            loss_terms["gaze"] = self._gaze_loss(gazes, scales, sub_batch["gaze"])
        if self._teacher:
            loss_terms |= self._compute_distillation_losses(name, sub_batch["crops"], output)
        return loss_terms

    def _get_gaze_estimates(self, output: HeadOutput) -> tuple[Tensor, Tensor]:
        """Return gazes (views, variants, n, 3) and predicted errors (views, variants, n).

        The variants are temporal and static. The static one is always trained, because live
        analysis uses it.
        """
        if not (self._config.temporal and self._network.temporal):
            return output.gaze[:, None, :, 0], output.gaze_error[:, None, :, 0]
        clips = (
            tensor.flatten(0, 1) for tensor in (output.features, output.gaze, output.gaze_error)
        )
        gaze, error = (
            tensor.unflatten(0, output.gaze.shape[:2]) for tensor in self._network.temporal(*clips)
        )
        return (
            torch.stack([gaze, output.gaze[:, :, TEMPORAL_RADIUS]], 1),
            torch.stack([error, output.gaze_error[:, :, TEMPORAL_RADIUS]], 1),
        )

    def _compute_distillation_losses(
        self, name: str, crops: Tensor, output: HeadOutput
    ) -> dict[str, Tensor]:
        """Return the distances (n,) from the teacher's outputs, for those without a label."""
        assert self._teacher
        center_index = crops.shape[2] // 2
        student = HeadOutput(*(field[0, :, center_index] for field in output))
        teacher = self._teacher(crops[0, :, center_index])
        probability = teacher.logit.sigmoid()
        loss_terms = {
            "head fit": 0.5
            * (student.logit - teacher.logit).abs()
            * (0.1 + probability * (1 - probability))
            + 4 * (student.box - teacher.box).abs().mean(1)
            + 6 * compute_norm(student.points - teacher.points).mean(1)
            + 0.3 * (student.point_errors / teacher.point_errors).log().abs().mean(1)
        }
        if name != "supervised":
            loss_terms["uncertainty"] = (student.gaze_error / teacher.gaze_error).log().abs()
        if name == "replay":
            rotation_distance = compute_norm((student.rotation - teacher.rotation).flatten(1))
            loss_terms["replay"] = compute_norm(student.gaze - teacher.gaze) + rotation_distance / 2
        return loss_terms
