"""Loading of a run's initial network: an Eyeline model, or an ImageNet ResNet-18."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from eyeline.errors import EyelineError
from eyeline.models.downloads import WEIGHTS_FILE, HubModel, download_hub_file
from eyeline.models.head_network import HeadNetwork, load_head_network
from eyeline.models.metadata import ModelMetadata
from eyeline.models.registry import HEAD_NETWORK, RESNET, VATNET, detect_model_spec
from eyeline.models.resnet import convert_resnet_keys
from eyeline.models.safe_pickle import load_matching_weights, read_tensors
from eyeline.training.config import IMAGENET_START, resolve_start_path

RESNET18_REPOSITORY = HubModel(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)


def download_weights(model: HubModel) -> dict[str, Tensor]:
    try:
        return load_file(download_hub_file(model, WEIGHTS_FILE))
    except EyelineError as error:
        raise EyelineError(
            error.subject, f"{error.cause}; pass a local weights file to --start"
        ) from error


def load_initial_network(start: str) -> tuple[HeadNetwork, ModelMetadata]:
    spec = RESNET if start == IMAGENET_START else detect_model_spec(resolve_start_path(start))
    if spec is HEAD_NETWORK:
        return load_head_network(resolve_start_path(start))
    if spec is VATNET:
        raise EyelineError(start, "VATnet requires --videoattentiontarget or --gazefollow")
    if spec is not RESNET:
        actual = spec.title if spec else "an unrecognized file"
        raise EyelineError(start, f"expected an Eyeline head network or a ResNet-18, got {actual}")
    network = HeadNetwork()
    weights = (
        download_weights(RESNET18_REPOSITORY)
        if start == IMAGENET_START
        else read_tensors(Path(start))
    )
    backbone_weights = {
        name: tensor
        for name, tensor in convert_resnet_keys(weights).items()
        if not name.startswith("fc.")
    }
    load_matching_weights(network.trunk, backbone_weights, Path(start), "ResNet-18")
    return network, ModelMetadata(gaze_only=True)
