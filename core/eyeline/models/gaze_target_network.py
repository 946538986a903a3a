"""The gaze target network: a scene encoder, and a decoder that runs once for each head.

Positions are fractions of the image. Directions have x right, y down and z away from the camera.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, grid_sample, interpolate, normalize, relu

from eyeline.models.head_prediction import FEATURE_COUNT
from eyeline.models.layers import ConvNorm
from eyeline.models.mobilenet import STAGE_WIDTHS, build_mobilenet_v4_stages

SCENE_SIZE = 256  # the image is resized to a square of this side
GRID_SIZE = 32  # cells a side of a heatmap
CUE_COUNT = 7  # gaze direction, head direction and predicted gaze error in radians
GEOMETRY_COUNT = 11
ATTENTION_HEADS = 4
INSIDE, OUTSIDE, CAMERA = range(3)
MASKED_LOGIT = -1e4
# Where the decoder samples the scene features, in head sizes from the center of the head.
BODY_OFFSETS = ((0, 0), (-0.4, 0), (0.4, 0), (0, 1), (-1, 1.5), (1, 1.5), (0, 2.5))


class GazeTargetOutput(NamedTuple):
    """Every field begins with the axes (image, head)."""

    heatmap_logits: Tensor  # (..., GRID_SIZE ** 2), given that the target is in the image
    class_logits: Tensor  # (..., 3): INSIDE, OUTSIDE, CAMERA
    person_logits: Tensor  # (..., heads + 1): the head that is looked at, or none
    direction: Tensor  # (..., 2): unit direction of the gaze in the image


def create_cell_centers(device: torch.device | None = None) -> Tensor:
    """Return (GRID_SIZE ** 2, 2) positions, row by row."""
    steps = (torch.arange(GRID_SIZE, device=device) + 0.5) / GRID_SIZE
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).flatten(0, 1)


def _create_mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _pool_cells(cells: Tensor) -> Tensor:
    """Average (..., GRID_SIZE ** 2, channels) over blocks of 2x2 cells."""
    rows = cells.unflatten(-2, (GRID_SIZE // 2, 2, GRID_SIZE // 2, 2))
    rows = rows[..., 0, :, :, :] + rows[..., 1, :, :, :]
    return (rows[..., 0, :] + rows[..., 1, :]).flatten(-3, -2) / 4


def _describe_offsets(offsets: Tensor, sizes: Tensor, cues: Tensor) -> Tensor:
    """Return GEOMETRY_COUNT - 1 features of (image, head, point, 2) offsets from each head."""
    distance = (offsets.square().sum(-1, keepdim=True) + 1e-6).sqrt()
    directions, relative = offsets / distance, distance / sizes[..., None, None]
    gaze, facing = cues[..., :2], cues[..., 3:5]
    cosines = directions @ torch.stack([normalize(gaze, dim=-1, eps=0.05), gaze, facing], dim=-1)
    cone = (6 * cosines[..., :1] - 6).exp()
    radial = [3 * distance, (relative + 0.5).log(), (-2 * relative.square()).exp()]
    return torch.cat([directions, cosines, cone, *radial, cone * distance * 3], dim=-1)


class SceneBackbone(nn.Module):
    """MobileNetV4-small, and a feature pyramid down to stride 8."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stages = build_mobilenet_v4_stages()
        self.laterals = nn.ModuleList(ConvNorm(channels, width, 1) for channels in STAGE_WIDTHS)
        self.mixer = ConvNorm(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        levels = []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            x = stage(x)
            levels.append(lateral(x))
        x = self.mixer(relu(levels[1] + interpolate(levels[2], scale_factor=2)))
        return levels[0] + interpolate(x, scale_factor=2)


class DecoderLayer(nn.Module):
    """Each head's query attends to the scene tokens, then to the other heads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widths = [width, GEOMETRY_COUNT]
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.scene_query = nn.Linear(width, ATTENTION_HEADS * sum(self.widths))
        self.scene_output = nn.Linear(ATTENTION_HEADS * sum(self.widths), width)
        self.head_projection = nn.Linear(width, 3 * width)
        self.feed_forward = _create_mlp(width, 3 * width, width)

    def forward(self, x: Tensor, tokens: Tensor, geometry: Tensor, mask: Tensor) -> Tensor:
        # The tokens are their own keys and values, so no projection is computed for each token.
        queries = self.scene_query(self.norms[0](x)).unflatten(-1, (ATTENTION_HEADS, -1))
        content, position = queries.split(self.widths, dim=-1)
        scale = self.widths[0] ** -0.5
        logits = (content.flatten(1, 2) @ tokens.mT * scale).unflatten(1, content.shape[1:3])
        weights = (logits + position @ geometry.mT).softmax(dim=-1)
        attended = (weights.flatten(1, 2) @ tokens).view_as(content)
        x = x + self.scene_output(torch.cat([attended, weights @ geometry], dim=-1).flatten(2))
        query, key, value = self.head_projection(self.norms[1](x)).chunk(3, dim=-1)
        x = x + (query @ key.mT * scale + mask[:, None]).softmax(dim=-1) @ value
        return x + self.feed_forward(self.norms[2](x))


class GazeTargetDecoder(nn.Module):
    body_offsets: Tensor

    def __init__(self, width: int, cell_width: int) -> None:
        super().__init__()
        self.widths = [width, cell_width]
        self.positions = nn.Parameter(0.1 * torch.randn(GRID_SIZE**2 // 4, width))
        self.context = nn.TransformerEncoderLayer(
            width, ATTENTION_HEADS, 2 * width, 0, "gelu", batch_first=True, norm_first=True
        )
        self.scene_norm, self.query_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.cell_projection = nn.Linear(width, cell_width)
        self.body_embedding = nn.Linear(len(BODY_OFFSETS) * width, width)
        self.cue_embedding = _create_mlp(CUE_COUNT + 6, 2 * width, width)
        self.layers = nn.ModuleList(DecoderLayer(width) for _ in range(3))
        self.output = nn.Linear(width, 6 + 3 * cell_width)
        self.cell_geometry = nn.Linear(GEOMETRY_COUNT + 2, cell_width)
        self.cell_output = _create_mlp(cell_width, cell_width, 1)
        self.pair_projection = nn.Linear(width, 2 * width)
        self.pair_geometry = nn.Linear(2 * (GEOMETRY_COUNT + 3), width)
        self.pair_output = _create_mlp(width, width // 2, 1)
        self.register_buffer("body_offsets", torch.tensor(BODY_OFFSETS), persistent=False)

    def encode_scene(self, features: Tensor) -> Tensor:
        """Add global context to a (image, width, GRID_SIZE, GRID_SIZE) feature map.

        Returns (image, GRID_SIZE ** 2, width + cell_width), which does not depend on the heads.
        """
        cells = features.flatten(2).mT
        context = self.context(_pool_cells(cells) + self.positions)
        context = context.mT.unflatten(2, (GRID_SIZE // 2, -1))
        context = interpolate(context, scale_factor=2, mode="bilinear").flatten(2).mT
        cells = self.scene_norm(cells + context)
        return torch.cat([cells, self.cell_projection(cells)], dim=-1)

    def forward(
        self,
        scene: Tensor,
        extents: Tensor,
        boxes: Tensor,
        cues: Tensor,
        valid: Tensor,
        head_embeddings: Tensor,
    ) -> GazeTargetOutput:
        """Decode (image, head, ...) `boxes`, `cues` and `valid` flags against `scene`.

        `scene` may hold one image for the whole batch. `extents` is (image, 2): width and height
        over the longer side. `head_embeddings` are the head network's features, projected.
        """
        features, cells = scene.split(self.widths, dim=-1)
        extents, batch_size = extents[:, None], len(boxes)
        centers = (boxes[..., :2] + boxes[..., 2:]) / 2
        sizes = ((boxes[..., 2:] - boxes[..., :2]) * extents).amax(dim=-1).clamp(min=0.005)
        offsets = (create_cell_centers(boxes.device) - centers[:, :, None]) * extents[:, None]
        geometry = _describe_offsets(offsets, sizes, cues)
        radii = (0.4 * sizes + 0.015)[..., None]
        blobs = (-offsets.square().sum(-1) / (2 * radii**2)).exp() * valid[..., None]
        others = (blobs.sum(dim=1, keepdim=True) - blobs).clamp(max=1)
        geometry = torch.cat([geometry, 2 * others[..., None]], dim=-1)

        body = centers[:, :, None] + self.body_offsets * (sizes[..., None] / extents)[:, :, None]
        feature_map = features.mT.unflatten(2, (GRID_SIZE, -1)).expand(batch_size, -1, -1, -1)
        sampled = grid_sample(feature_map, 2 * body - 1, align_corners=False)
        layout = [4 * centers - 2, extents.expand_as(centers), 4 * sizes[..., None]]
        x = self.cue_embedding(torch.cat([3 * cues, *layout, sizes.log()[..., None] + 2], dim=-1))
        x = x + head_embeddings + self.body_embedding(sampled.permute(0, 2, 3, 1).flatten(2))
        mask, tokens = ~valid * MASKED_LOGIT, _pool_cells(features)
        token_geometry = _pool_cells(geometry)
        for layer in self.layers:
            x = layer(x, tokens, token_geometry, mask)
        x = self.query_norm(x)

        class_logits, no_person_logit, turn, *modulation = self.output(x).split(
            [3, 1, 2, *[self.widths[1]] * 3], dim=-1
        )
        gain, bias, selector = modulation
        direction = normalize(cues[..., :2] + turn.float() / 2, dim=-1, eps=0.01)

        def add_cone(described: Tensor) -> Tensor:
            cosine = (described[..., :2] * direction[:, :, None]).sum(dim=-1, keepdim=True)
            return torch.cat([described, 2 * cosine, 2 * (10 * cosine - 10).exp()], dim=-1)

        geometry = add_cone(geometry)
        hidden = cells[:, None] * (1 + gain[:, :, None]) + bias[:, :, None]
        logits = self.cell_output(gelu(hidden + self.cell_geometry(geometry)))[..., 0].float()
        logits = 3 * logits + selector @ cells.mT * self.widths[1] ** -0.5 + geometry[..., -2]

        between = (centers[:, None] - centers[:, :, None]) * extents[:, None]
        on_head = logits.softmax(dim=-1) @ blobs.mT
        scalars = [
            (on_head.float() + 1e-3).log() / 2,
            2 * (sizes[:, None] / sizes[..., None]).log(),
        ]
        pairs = torch.cat([_describe_offsets(between, sizes, cues), torch.stack(scalars, -1)], -1)
        pairs = add_cone(pairs)
        source, target = self.pair_projection(x).chunk(2, dim=-1)
        hidden = self.pair_geometry(torch.cat([pairs, pairs.transpose(1, 2)], dim=-1))
        hidden = gelu(hidden + (source[:, :, None] + target[:, None]) / 2)
        identity = torch.eye(boxes.shape[1], device=boxes.device)
        person_logits = 2 * self.pair_output(hidden)[..., 0].float() + scalars[0]
        person_logits = person_logits + mask[:, None] + identity * MASKED_LOGIT
        return GazeTargetOutput(
            logits,
            class_logits.float(),
            torch.cat([person_logits, no_person_logit.float()], -1),
            direction,
        )


class GazeTargetNetwork(nn.Module):
    STORED_NAME = "GazeTargetNetwork"
    WIDTH, CELL_WIDTH = 96, 32

    def __init__(self) -> None:
        super().__init__()
        self.backbone: nn.Module = SceneBackbone(self.WIDTH)
        self.decoder = GazeTargetDecoder(self.WIDTH, self.CELL_WIDTH)
        self.head_projection = nn.Linear(FEATURE_COUNT, self.WIDTH)
