"""Gaze-LLE (Ryan et al., CVPR 2025): a small decoder on a frozen DINOv2."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, scaled_dot_product_attention

from eyeline.errors import EyelineError
from eyeline.geometry import boxes
from eyeline.media.transforms import resize_to_square
from eyeline.models.layers import standardize_images
from eyeline.models.protocols import HeadBoxes
from eyeline.models.registry import (
    GAZELLE_DOWNLOADS,
    get_backbone_directory,
    list_missing_backbone_files,
)
from eyeline.models.runtime.devices import prepare_for_inference
from eyeline.models.safe_pickle import load_matching_weights, read_tensors

INPUT_SIZE_PX, GRID_SIZE, WIDTH, ATTENTION_HEAD_COUNT, LAYER_COUNT = 448, 32, 256, 8, 3
BATCH_SIZE = 8  # heads


class TransformerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        projections = {
            "qkv": nn.Linear(WIDTH, 3 * WIDTH, bias=False),
            "proj": nn.Linear(WIDTH, WIDTH),
        }
        self.attn = nn.ModuleDict(projections)
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)}
        )

    def forward(self, x: Tensor) -> Tensor:
        qkv = (
            self.attn["qkv"](self.norm1(x))
            .unflatten(2, (3, ATTENTION_HEAD_COUNT, -1))
            .permute(2, 0, 3, 1, 4)
        )
        x = x + self.attn["proj"](scaled_dot_product_attention(*qkv).transpose(1, 2).flatten(2))
        return x + self.mlp["fc2"](gelu(self.mlp["fc1"](self.norm2(x))))


class GazeLle(nn.Module):
    def __init__(self, channel_count: int, inout: bool) -> None:
        super().__init__()
        self.linear, self.head_token = nn.Conv2d(channel_count, WIDTH, 1), nn.Embedding(1, WIDTH)
        self.pos_embed = nn.Buffer(torch.zeros(WIDTH, GRID_SIZE, GRID_SIZE))
        self.transformer = nn.Sequential(*(TransformerBlock() for _ in range(LAYER_COUNT)))
        self.heatmap_head = nn.Sequential(
            nn.ConvTranspose2d(WIDTH, WIDTH, 2, 2), nn.Conv2d(WIDTH, 1, 1, bias=False)
        )
        self.inout_token = nn.Embedding(1, WIDTH) if inout else None
        classifier_layers = nn.Linear(WIDTH, 128), nn.ReLU(), nn.Identity(), nn.Linear(128, 1)
        self.inout_head = nn.Sequential(*classifier_layers * inout)

    def forward(self, features: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """Decode one image's (1, channels, 32, 32) `features` for (heads, 32, 32) `prompts`.

        Returns (heads, 64, 64) heatmaps and (heads,) in-frame probabilities, which are NaN for a
        checkpoint without that output.
        """
        x = self.linear(features) + self.pos_embed
        x = (x + prompts[:, None] * self.head_token.weight[..., None, None]).flatten(2).mT
        if self.inout_token:
            x = torch.cat([self.inout_token.weight.expand(len(x), 1, -1), x], dim=1)
        x = self.transformer(x)
        inside = self.inout_head(x[:, 0])[:, 0] if self.inout_token else x[:, 0, 0] * torch.nan
        cells = x[:, -(GRID_SIZE**2) :].mT.unflatten(2, (GRID_SIZE, GRID_SIZE))
        return self.heatmap_head(cells)[:, 0].sigmoid(), inside.sigmoid()


def create_head_prompt(box: np.ndarray) -> np.ndarray:
    """Rasterize the normalized `box` on the feature grid, marking at least its center cell."""
    low, high = np.rint(box.reshape(2, 2) * GRID_SIZE).clip(0, GRID_SIZE).astype(int)
    center = (box.reshape(2, 2).mean(axis=0) * GRID_SIZE).clip(0, GRID_SIZE - 1).astype(int)
    low, high = np.where(high > low, [low, high], [center, center + 1])
    cells = np.zeros((GRID_SIZE, GRID_SIZE), np.float32)
    cells[low[1] : high[1], low[0] : high[0]] = 1
    return cells


def load_gazelle(path: Path) -> GazeLle:
    tensors = {k: v for k, v in read_tensors(path).items() if not k.startswith("backbone.")}
    channel_count = tensors.get("linear.weight", torch.zeros(0)).numel() // WIDTH
    network = GazeLle(
        channel_count if channel_count in GAZELLE_DOWNLOADS else 768,
        "inout_token.weight" in tensors,
    )
    load_matching_weights(network, tensors, path, "Gaze-LLE")
    return network.eval()


class DinoBackbone(nn.Module):
    def __init__(self, channel_count: int) -> None:
        super().__init__()
        download = GAZELLE_DOWNLOADS[channel_count]
        assert download.backbone
        directory = get_backbone_directory(download.backbone)
        if list_missing_backbone_files(download.backbone):
            command = f"eyeline models --download {download.name}"
            raise EyelineError(directory, f"Gaze-LLE's backbone is missing; run `{command}`")
        try:
            from transformers import Dinov2Model, logging
        except ImportError as error:
            raise EyelineError("Gaze-LLE", "needs transformers, the `gazelle` extra") from error
        logging.disable_progress_bar()
        try:
            self.dino = Dinov2Model.from_pretrained(directory, use_safetensors=True).eval()
        except Exception as error:  # transformers propagates its dependencies' exception types
            raise EyelineError(directory, "damaged; delete it and download it again") from error
        # Gaze-LLE was trained with DINOv2's own code, which interpolates these differently.
        stored = self.dino.embeddings.position_embeddings.detach()
        side = round((stored.shape[1] - 1) ** 0.5)
        grid = stored[:, 1:].mT.unflatten(2, (side, side))
        grid = interpolate(grid, scale_factor=(GRID_SIZE + 0.1) / side, mode="bicubic")
        resized = torch.cat([stored[:, :1], grid.flatten(2).mT], dim=1)
        self.dino.embeddings.position_embeddings = nn.Parameter(resized)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.dino(standardize_images(images, self.dino.dtype)).last_hidden_state
        return tokens[:, 1:].mT.unflatten(2, (GRID_SIZE, GRID_SIZE)).float()


class GazellePredictor:
    """Implements GazeTargetPredictor. Heads are prompts, not crops, so `crop_boxes` is unused."""

    def __init__(self, path: Path, device: str) -> None:
        self._device = torch.device(device)
        self._network = load_gazelle(path).to(self._device)
        backbone = DinoBackbone(self._network.linear.in_channels)
        self._backbone = prepare_for_inference(backbone, self._device)

    @torch.inference_mode()
    def predict(
        self, image: np.ndarray, head_boxes: HeadBoxes, crop_boxes: HeadBoxes | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        pixels = torch.from_numpy(resize_to_square(image, INPUT_SIZE_PX))[None]
        features, size = self._backbone(pixels.to(self._device)), np.array(image.shape[1::-1])
        normalized = boxes.clip_to_image(np.array([*head_boxes.values()]), *size) / np.tile(size, 2)
        prompts = torch.from_numpy(np.stack([*map(create_head_prompt, normalized)]))
        batches = prompts.to(self._device).split(BATCH_SIZE)
        outputs = zip(*(self._network(features, batch) for batch in batches), strict=True)
        heatmaps, inside_probabilities = (torch.cat(values).cpu().numpy() for values in outputs)
        return heatmaps, inside_probabilities
