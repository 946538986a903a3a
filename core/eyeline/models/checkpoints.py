"""Eyeline model files: float16 safetensors with a JSON configuration in the header.

A network class that users' files contain declares `STORED_NAME`, the header's `network` value.
Other networks, such as a recipe's intermediate results, are checked by their tensors alone.
"""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import nn

from eyeline.errors import EyelineError
from eyeline.models.metadata import MODEL_FORMAT_VERSION, read_configuration


def _get_stored_name(network: nn.Module) -> str | None:
    return getattr(network, "STORED_NAME", None)


def save_weights(network: nn.Module, path: Path, configuration: dict[str, Any]) -> None:
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    header = configuration | {"format": MODEL_FORMAT_VERSION, "network": _get_stored_name(network)}
    path.write_bytes(save(tensors, {"eyeline": json.dumps(header)}))


def load_weights(network: nn.Module, path: Path) -> dict[str, Any]:
    """Load the tensors at `path` into `network`, and return the file's configuration."""
    configuration = read_configuration(path, _get_stored_name(network))
    try:
        network.load_state_dict(load_file(path))
    except RuntimeError as error:
        raise EyelineError(path, "the weights do not match the network in its header") from error
    return configuration
