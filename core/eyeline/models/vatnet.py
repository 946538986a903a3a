"""VATnet (Chong et al., CVPR 2020), with the gaze head of Kothari et al.

The `state_dict` keys match the published checkpoints, so weights are interchangeable.
"""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, relu, softplus

from eyeline.errors import EyelineError
from eyeline.geometry import boxes
from eyeline.media.transforms import create_head_mask, resize_to_square
from eyeline.models.layers import standardize_images
from eyeline.models.protocols import HeadBoxes
from eyeline.models.runtime.devices import prepare_for_inference
from eyeline.models.safe_pickle import load_matching_weights, read_tensors

INPUT_SIZE_PX, GRID_SIZE = 224, 7
BLOCKS, WIDTH = (3, 4, 6, 3, 2), 64
STAGES = ((1, 1), (2, 2), (4, 2), (8, 2), (4, 1))  # channel multiplier and stride
LSTM_LAYERS = 2
BATCH_SIZE = 8  # heads


class VatnetEncoding(NamedTuple):
    scene: Tensor  # (batch, 8 * width, GRID_SIZE, GRID_SIZE)
    inside: Tensor  # (batch,) in-frame logit
    face: Tensor  # (batch, 16 * width)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, first: bool, video: bool) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, width, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3, self.bn3 = nn.Conv2d(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width)
        shortcut = nn.Conv2d(inputs, 4 * width, 1, stride, bias=False), nn.BatchNorm2d(4 * width)
        self.downsample = nn.Sequential(*shortcut * first)
        self.bn_ds = nn.BatchNorm2d(4 * width) if first and video else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        inner = relu(self.bn2(self.conv2(relu(self.bn1(self.conv1(x))))))
        return relu(self.bn3(self.conv3(inner)) + self.bn_ds(self.downsample(x)))


class ConvLstm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        for name in (f"{side}_l{layer}" for layer in range(LSTM_LAYERS) for side in ("ih", "hh")):
            reference = nn.Conv2d(channels, 4 * channels, 3)
            self.register_parameter(f"weight_{name}", nn.Parameter(reference.weight))
            self.register_parameter(f"bias_{name}", nn.Parameter(torch.zeros(4 * channels)))

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Advance one frame. `state` is (batch, layer, 2, channels, 7, 7): hidden and cell."""
        next_states = []
        for layer, (output, cell) in enumerate(state.movedim(0, 2)):
            gates = self._apply_convolution(x, f"ih_l{layer}") + self._apply_convolution(
                output, f"hh_l{layer}"
            )
            input_gate, forget_gate, cell_input, output_gate = gates.chunk(4, dim=1)
            cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * cell_input.tanh()
            x = output_gate.sigmoid() * cell.tanh()
            next_states.append(torch.stack([x, cell], dim=1))
        return x, torch.stack(next_states, dim=1)

    def _apply_convolution(self, x: Tensor, name: str) -> Tensor:
        weight, bias = (self.get_parameter(f"{kind}_{name}") for kind in ("weight", "bias"))
        return conv2d(x, weight, bias, padding=1)


class VatNet(nn.Module):
    STORED_NAME = "VatNet"

    def __init__(
        self, video: bool, gaze: bool = False, width: int = WIDTH, blocks: Sequence[int] = BLOCKS
    ) -> None:
        super().__init__()
        self.width, self.blocks = width, blocks
        for tower, inputs in (("scene", 4), ("face", 3)):
            self._add_conv_norm(
                f"conv1_{tower}", f"bn1_{tower}", nn.Conv2d(inputs, width, 7, 2, 3, bias=False)
            )
            channels = width
            for stage, (count, (widths, stride)) in enumerate(zip(blocks, STAGES, strict=True), 1):
                inner = widths * width
                other_blocks = (
                    Bottleneck(4 * inner, inner, 1, False, video) for _ in range(count - 1)
                )
                layer = nn.Sequential(
                    Bottleneck(channels, inner, stride, True, video), *other_blocks
                )
                self.add_module(f"layer{stage}_{tower}", layer)
                channels = 4 * inner
        self.attn = nn.Linear((INPUT_SIZE_PX // 8) ** 2 + 16 * width, GRID_SIZE**2)
        bottlenecks = {"1": (32, 16), "2": (16, 8), "1_inout": (32, 8), "2_inout": (8, 0)}
        for name, (inputs, outputs) in bottlenecks.items():
            conv = nn.Conv2d(inputs * width, outputs * width or 1, 1, bias=False)
            self._add_conv_norm(f"compress_conv{name}", f"compress_bn{name}", conv)
        self.fc_inout = nn.Linear(GRID_SIZE**2, 1)
        self.convlstm_scene = ConvLstm(8 * width) if video else None
        for index, (inputs, outputs, kernel) in enumerate(((8, 4, 3), (4, 2, 3), (2, 0, 4)), 1):
            deconvolution = nn.ConvTranspose2d(inputs * width, outputs * width or 1, kernel, 2)
            self._add_conv_norm(f"deconv{index}", f"deconv_bn{index}", deconvolution)
        self.conv4 = nn.Conv2d(1, 1, 1)
        head = nn.Linear(16 * width, 256), nn.ReLU(), nn.Linear(256, 4)
        self.gaze_head = nn.Sequential(*head * gaze)

    def _add_conv_norm(self, conv: str, norm: str, layer: nn.Conv2d | nn.ConvTranspose2d) -> None:
        self.add_module(conv, layer)
        self.add_module(norm, nn.BatchNorm2d(layer.out_channels))

    def _apply_conv_norms(self, x: Tensor, pattern: str, *names: object) -> Tensor:
        """Apply, for each of `names`, the submodules named by `pattern` ("conv norm")."""
        for conv, norm in (pattern.format(name).split() for name in names):
            x = relu(self.get_submodule(norm)(self.get_submodule(conv)(x)))
        return x

    def _run_tower(self, x: Tensor, tower: str) -> Tensor:
        x = max_pool2d(self._apply_conv_norms(x, "conv1_{0} bn1_{0}", tower), 3, 2, 1)
        for stage in range(1, 6):
            x = self.get_submodule(f"layer{stage}_{tower}")(x)
        return x

    def encode_faces(self, faces: Tensor) -> Tensor:
        return self._run_tower(standardize_images(faces, self.attn.weight.dtype), "face")

    def encode(self, scenes: Tensor, masks: Tensor, faces: Tensor) -> VatnetEncoding:
        """Encode (batch, 224, 224, 3) uint8 RGB images and (batch, 224, 224) head `masks`."""
        face = self.encode_faces(faces)
        pooled, mask = face.mean(dim=(2, 3)), masks[:, None].to(face)
        scene = self._run_tower(
            torch.cat([standardize_images(scenes, mask.dtype), mask], dim=1), "scene"
        )
        for _ in range(3):
            mask = max_pool2d(mask, 3, 2, 1)
        weights = self.attn(torch.cat([mask.flatten(1), pooled], dim=1)).softmax(dim=1)
        concatenated = torch.cat(
            [scene * weights.view(-1, 1, GRID_SIZE, GRID_SIZE).to(scene), face], dim=1
        )
        compress = "compress_conv{0} compress_bn{0}"
        inside = self.fc_inout(
            self._apply_conv_norms(concatenated, compress, "1_inout", "2_inout").flatten(1)
        )
        return VatnetEncoding(
            self._apply_conv_norms(concatenated, compress, 1, 2), inside[:, 0].float(), pooled
        )

    def create_initial_state(self, count: int) -> Tensor:
        return self.attn.weight.new_zeros(
            count, LSTM_LAYERS, 2, 8 * self.width, GRID_SIZE, GRID_SIZE
        )

    def decode(self, scene: Tensor) -> Tensor:
        """Return (batch, 64, 64) heatmaps."""
        return self.conv4(self._apply_conv_norms(scene, "deconv{0} deconv_bn{0}", 1, 2, 3))[
            :, 0
        ].float()

    def predict_gaze(self, face: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, 3) unit gazes in the eye frame and (batch,) uncertainty scales."""
        values = self.gaze_head(face).float()
        return nn.functional.normalize(values[:, :3]), softplus(values[:, 3])


def load_vatnet(path: Path) -> VatNet:
    """Load a checkpoint, inferring the variant, width and depth from its tensors."""
    # The video variant's checkpoint contains unused batch norms.
    tensors = {k: v for k, v in read_tensors(path).items() if not re.search(r"\.[1-9]\.bn_ds", k)}
    width = tensors["bn1_face.bias"].numel() if "bn1_face.bias" in tensors else WIDTH
    if not 0 < width <= WIDTH:
        raise EyelineError(path, f"does not fit VATnet: width {width} is not in 1 to {WIDTH}")
    blocks = [
        1
        + sum(f"layer{stage}_face.{index}.conv1.weight" in tensors for index in range(1, max_count))
        for stage, max_count in enumerate(BLOCKS, 1)
    ]
    video, gaze = (any(k.startswith(part) for k in tensors) for part in ("convlstm", "gaze_head"))
    network = VatNet(video, gaze, width, blocks)
    load_matching_weights(network, tensors, path, "VATnet")
    return network.eval()


class VatnetPredictor:
    """Implements GazeTargetPredictor. The video variant keeps the previous frame's LSTM states."""

    def __init__(self, path: Path, device: str) -> None:
        self._device = torch.device(device)
        self._network = prepare_for_inference(load_vatnet(path), self._device)
        self._states: dict[Hashable, Tensor] = {}

    @torch.inference_mode()
    def predict(
        self, image: np.ndarray, head_boxes: HeadBoxes, crop_boxes: HeadBoxes | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        network, side, size = self._network, INPUT_SIZE_PX, np.tile(image.shape[1::-1], 2)
        crop_boxes = crop_boxes or {k: boxes.expand_for_vatnet(b) for k, b in head_boxes.items()}
        regions = np.array([crop_boxes[key] for key in head_boxes])
        scene, encodings = resize_to_square(image, side), []
        for batch in np.array_split(regions, -(-len(regions) // BATCH_SIZE)):
            samples = [
                (scene, create_head_mask(box / size, side), resize_to_square(image, side, box))
                for box in batch
            ]
            inputs = (torch.from_numpy(np.stack(values)) for values in zip(*samples, strict=True))
            encodings.append(network.encode(*(values.to(self._device) for values in inputs)))
        scenes, inside_logits, _ = map(torch.cat, zip(*encodings, strict=True))
        if network.convlstm_scene:
            initial_state = network.create_initial_state(1)[0]
            states = torch.stack([self._states.get(key, initial_state) for key in head_boxes])
            scenes, states = network.convlstm_scene(scenes, states)
            self._states = dict(zip(head_boxes, states, strict=True))
        return network.decode(scenes).cpu().numpy(), inside_logits.sigmoid().cpu().numpy()
