"""Files laid out as other people's models are, with random weights."""

import json
import os
import pickle
import re
import sys
import types
from contextlib import contextmanager

import numpy as np
import torch
from scipy.sparse import csc_matrix

from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.models.gaze360 import Gaze360
from eyeline.models.gazelle import GazeLle
from eyeline.models.vatnet import VatNet

GAZE360_LAYER_NAMES = {
    "first.conv": "conv1",
    "first.norm": "bn1",
    "second.conv": "conv2",
    "second.norm": "bn2",
}
GAZE360_LAYER_NAMES |= {"shortcut.conv": "downsample.0", "shortcut.norm": "downsample.1"}
HEAD_SCALE = 1.1


def write_gaze360_checkpoint(path, yaw=0.5, pitch=-0.25):
    """In Python 2's layout. Its last layer ignores the picture."""

    def to_published_key(name):
        name = name.replace("model.0.conv", "model.conv1").replace("model.0.norm", "model.bn1")
        if block := re.match(r"base_model\.(\d+)\.(\w+\.\w+)(.*)", name):
            stage, index = divmod(int(block[1]) - 1, 2)
            name = f"base_model.layer{stage}.{index}.{GAZE360_LAYER_NAMES[block[2]]}{block[3]}"
        return "module." + re.sub("^fc", "base_model.fc", name)

    weights = Gaze360().state_dict()
    weights["last_layer.weight"].zero_()
    weights["last_layer.bias"][:] = torch.tensor([yaw / np.pi, 2 * pitch / np.pi, 0]).atanh()
    weights["last_layer.bias"][2] = -2
    weights = {to_published_key(k): v for k, v in weights.items() if "num_batches" not in k}
    checkpoint = {"epoch": 9, "best_prec1": np.float64(13), "state_dict": weights}
    torch.save(checkpoint, path, _use_new_zipfile_serialization=False)
    return path


def write_vatnet_checkpoint(path, video=False):
    torch.manual_seed(0)
    network = VatNet(video, False, 4, [1] * 5)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_var.fill_(0.2)  # or the signal would fade to nothing
            layer.bias.data.fill_(0.1)
    torch.save({"model": network.state_dict()}, path)
    return path


def write_gazelle_checkpoint(path, inout=True):
    torch.save(GazeLle(768, inout).state_dict(), path)
    return path


def write_dinov2_backbone(directory):
    """As wide as the real one, without its layers."""
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(num_hidden_layers=1, image_size=518)).save_pretrained(directory)
    assert json.loads((directory / "config.json").read_text())["hidden_size"] == 768
    return directory


class CodeExecutionPayload:
    def __init__(self, marker_path):
        self.marker_path = marker_path

    def __reduce__(self):
        return os.mkdir, (str(self.marker_path),)


@contextmanager
def stub_external_class(module, name):
    """A class of a package that is not installed."""
    stub_class, parts = type(name, (), {"__module__": module}), module.split(".")
    modules = {".".join(parts[:n]): types.ModuleType(module) for n in range(1, len(parts) + 1)}
    setattr(modules[module], name, stub_class)

    def create_instance(**state):
        instance = stub_class()
        vars(instance).update(state)
        return instance

    sys.modules.update(modules)
    try:
        yield create_instance
    finally:
        for key in modules:
            sys.modules.pop(key, None)


def write_body_model(path, count=6890, joints=24, head_joint=15, eyes=(2800, 6260)):
    """The embedded head, larger, at the top of a body. Without `eyes`, they are FLAME's joints."""
    mesh, rng = get_embedded_mesh(), np.random.default_rng(0)
    vertices, weights = rng.normal((0, 1, 0), 0.1, (count, 3)), np.zeros((count, joints))
    head_indices = np.arange(1000, 1000 + len(mesh.vertices))
    vertices[head_indices], weights[:, 0] = mesh.vertices, 1
    weights[head_indices] = np.eye(joints)[head_joint]
    vertices[list(eyes or (0, 1))] = mesh.get_points("left_eye", "right_eye") + (
        0,
        0,
        0.011 * (not eyes),
    )
    regressor = np.eye(joints, count, -3)
    arrays = {
        "v_template": vertices * (1, -1, -1) * HEAD_SCALE + (0, 0.4, 0.1),
        "f": np.vstack([mesh.triangles + 1000, (2, 3, 4)]).astype(np.uint32),
        "shapedirs": np.zeros((count, 3, 10)),
        "posedirs": np.zeros((count, 3, 9), np.float32),
        "J_regressor": regressor,
        "kintree_table": np.array([np.arange(-1, joints - 1), np.arange(joints)]).astype(np.uint32),
        "weights": weights,
    }
    if path.suffix == ".npz":
        np.savez(path, **arrays, part2num=np.array({"Head": 15}))
        return path
    with (
        stub_external_class("chumpy.ch", "Ch") as chumpy,
        stub_external_class("chumpy.reordering", "Select") as select,
    ):
        shapes = arrays["shapedirs"]
        arrays["shapedirs"] = select(
            a=chumpy(x=shapes), idxs=np.arange(shapes.size), preferred_shape=shapes.shape
        )
        arrays["v_template"] = chumpy(x=arrays["v_template"], _dirty_vars={"x"})
        path.write_bytes(pickle.dumps(arrays | {"J_regressor": csc_matrix(regressor)}, 2))
    return path
