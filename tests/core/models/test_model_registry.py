import json
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import eyeline
import eyeline_resources
from eyeline.errors import EyelineError
from eyeline.geometry.camera import to_eye_frame
from eyeline.geometry.head_mesh import get_embedded_mesh, read_head_mesh
from eyeline.models import registry
from eyeline.models.checkpoints import load_weights, save_weights
from eyeline.models.detector_network import Detector
from eyeline.models.metadata import ModelMetadata, read_configuration
from eyeline.models.specs import ModelSpec, ModelTask

CONSTANT_GAZE_MODULE = """
import json

import numpy as np

from eyeline.models.head_prediction import HEAD_PREDICTION_DTYPE, TEMPORAL_RADIUS
from eyeline.models.registry import read_model_metadata


class ConstantGazePredictor:
    def __init__(self, path, device):
        self.metadata = read_model_metadata(path)
        self._gaze = json.loads(path.read_text())["constant_gaze"]

    def predict(self, images, boxes):
        predictions = np.zeros(len(boxes), HEAD_PREDICTION_DTYPE)
        predictions["gaze"], predictions["gaze_error"] = self._gaze, np.radians(5)
        return predictions

    def predict_clips(self, clips):
        return clips[:, TEMPORAL_RADIUS]
"""


def test_new_gaze_model_takes_one_module_and_one_entry(tmp_path, monkeypatch, demo_images):
    (tmp_path / "constant_gaze.py").write_text(CONSTANT_GAZE_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "MODEL_SPECS", [*registry.MODEL_SPECS])
    image_path, model_path = tmp_path / "a.png", registry.get_models_directory() / "constant"
    Image.fromarray(demo_images[60]).save(image_path)
    model_path.parent.mkdir()
    # The file also contains a ResNet's marker, as a model with that backbone would.
    model_path.write_text(json.dumps({"layer4.1.conv1": 0, "constant_gaze": [0.6, 0, -0.8]}))
    with pytest.raises(EyelineError, match="is a plain ResNet, not"):
        eyeline.analyze(image_path, model=model_path)

    loader = "constant_gaze:ConstantGazePredictor"
    registry.register_model(
        ModelSpec("constant", "a constant gaze", ModelTask.GAZE, b"constant_gaze", loader, "CC0")
    )

    assert registry.list_models()[-1].to_row()[:4] == ["constant", "gaze", "present", "CC0"]
    assert "constant_gaze" not in sys.modules
    (scene,) = eyeline.analyze(image_path, model="constant")
    assert [head.gaze_sigma_deg for head in scene.heads] == [5, 5, 5]
    for head in scene.heads:
        gaze = to_eye_frame(np.array(head.gaze), np.array(head.eye))
        assert gaze == pytest.approx((0.6, 0, -0.8), abs=0.001)


def test_every_loader_name_resolves():
    assert all(callable(pkgutil.resolve_name(s.loader)) for s in registry.MODEL_SPECS if s.task)


def test_registry_and_data_packages_work_without_torch():
    script = """
import importlib, pkgutil, sys
import eyeline_resources
from eyeline.models import registry

for package in ("analysis", "formats", "storage", "annotation", "review"):
    paths = importlib.import_module(f"eyeline.{package}").__path__
    for module in pkgutil.walk_packages(paths, f"eyeline.{package}."):
        importlib.import_module(module.name)
assert registry.list_models() and registry.read_model_metadata(eyeline_resources.HEAD_NETWORK).steps
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_stored_network_name_is_independent_of_class_name(tmp_path):
    class RenamedDetector(Detector):
        pass

    network = RenamedDetector()
    load_weights(network, eyeline_resources.DETECTOR)
    save_weights(network, tmp_path / "detector", {})
    assert read_configuration(tmp_path / "detector", None)["network"] == "Detector"
    with pytest.raises(EyelineError, match="not an Eyeline Detector file"):
        load_weights(network, eyeline_resources.HEAD_NETWORK)


def test_stored_names_are_those_of_released_files(tmp_path):
    assert set(ModelMetadata().to_stored_dict()) >= {
        *("steps", "gaze_error_scale", "temporal", "eyes", "crop_size"),
        *("gaze_only", "calibration", "trained_on", "settings"),
    }
    assert [task.stored_name for task in ModelTask] == ["model", "attention", "template"]
    (tmp_path / "mesh.json").write_text(text := get_embedded_mesh().to_json())
    assert [*json.loads(text)] == ["face_size", "name", "points", "vertices", "triangles", "smpl"]
    assert read_head_mesh(tmp_path / "mesh.json").to_json() == text
