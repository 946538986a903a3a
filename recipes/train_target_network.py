"""Train the gaze target network on the labelled looks, over a frozen ImageNet backbone."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from eyeline.models.checkpoints import save_weights
from eyeline.models.gaze_target_network import INSIDE, GazeTargetNetwork, GazeTargetOutput
from eyeline.models.layers import ConvNorm, normalize_images
from recipes.optimization import enable_autocast, optimize_parameters
from recipes.photo_set import DEVICE, load_photo_set
from recipes.target_batches import TargetBatch, TargetSampler
from recipes.target_labels import load_target_labels

BACKBONE_NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
STEP_COUNT, LEARNING_RATE = 3000, 1e-3
GROUP_COUNT, GROUP_SIZE = 3, 6  # a batch is split by head count, so that little of it is padding


def load_backbone(stages: nn.Module) -> None:
    """Fill the convolutions of `stages`, in order, from timm's checkpoint."""
    weights = load_file(hf_hub_download(BACKBONE_NAME, "model.safetensors"))
    parts = "conv", "dw_start.conv", "pw_exp.conv", "dw_mid.conv", "pw_proj.conv"
    names = [
        f"blocks.{stage}.{block}.{part}"
        for stage in range(5)
        for block in range(6)
        for part in parts
    ]
    names = ["conv_stem", *(name for name in names if f"{name}.weight" in weights)]
    layers = [module for module in stages.modules() if isinstance(module, ConvNorm)]
    for layer, name in zip(layers, names, strict=True):
        prefix = name.rpartition("conv")[0]
        norm = f"{prefix}bn1" if f"{prefix}bn1.weight" in weights else f"{prefix}bn"
        layer.conv.load_state_dict({"weight": weights[f"{name}.weight"]})
        layer.norm.load_state_dict(
            {key: weights[f"{norm}.{key}"] for key in layer.norm.state_dict()}
        )


def train_target_network(source_directory: Path, build_directory: Path) -> None:
    photos = load_photo_set(build_directory)
    labels = load_target_labels(photos, build_directory)
    sampler, network = TargetSampler(photos, labels), GazeTargetNetwork()
    stages, projection = network.get_submodule("backbone.stages"), network.head_projection
    load_backbone(stages)
    network.to(DEVICE).train()
    stages.requires_grad_(False).eval()
    for lateral, probability in zip(
        network.get_submodule("backbone.laterals").children(), (0, 0, 0.1), strict=True
    ):
        lateral.register_forward_pre_hook(
            lambda layer, x, p=probability: nn.functional.dropout2d(x[0], p, layer.training)
        )
    head_features = sampler.head_features[0][labels.valid].float()
    mean, deviation = head_features.mean(dim=0), head_features.std(dim=0).mean()

    def predict(batch: TargetBatch) -> GazeTargetOutput:
        features = torch.dropout((batch.head_features - mean) / deviation, 0.3, network.training)
        inputs = batch.extents, batch.boxes, batch.cues, batch.valid
        with enable_autocast():
            scene = network.backbone(normalize_images(batch.images.permute(0, 2, 3, 1)))
            return network.decoder(
                network.decoder.encode_scene(scene), *inputs, projection(features)
            )

    # Photos are drawn by their labelled looks, most of all by those that end inside the photo.
    frequencies = (0.35 * labels.is_labelled + labels.classes[..., INSIDE]).sum(dim=1).sqrt()
    frequencies *= ~photos.is_validation

    def compute_losses() -> dict[str, Tensor]:
        rows = frequencies.multinomial(GROUP_COUNT * GROUP_SIZE, replacement=True)
        groups = rows[labels.valid[rows].sum(dim=1).argsort()].split(GROUP_SIZE)
        losses = [
            sampler.compute_losses(batch, predict(batch))
            for batch in map(sampler.sample_batch, groups)
        ]
        return {name: torch.stack([each[name] for each in losses]).mean() for name in losses[0]}

    optimize_parameters(
        network, compute_losses, STEP_COUNT, LEARNING_RATE, build_directory / "gaze_target.pt"
    )
    network.eval()
    sampler.report_validation(predict)
    projection.weight.data /= deviation  # the shipped layer reads the features unnormalized
    projection.bias.data -= projection.weight.data @ mean
    save_weights(network, build_directory / "gaze_target.safetensors", {"steps": STEP_COUNT})
