import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from eyeline.analysis.temporal_context import get_clip_at
from eyeline.errors import EyelineError
from eyeline.models.layers import pool_to_grid
from eyeline.models.metadata import ModelMetadata
from eyeline.models.registry import GAZE360, load_gaze_target_predictor
from eyeline.models.runtime.openvino import OpenVinoModule
from eyeline.models.safe_pickle import read_pickle
from support import checkpoints


@pytest.mark.parametrize("protocol", [2, 4])
def test_legacy_checkpoint_round_trips(protocol, tmp_path):
    matrix, path = torch.arange(12.0).view(3, 4), tmp_path / "model.pt"
    expected = {"matrix": matrix, "view": matrix.T[1:], "empty": torch.zeros(0)}
    expected |= {"count": torch.tensor(7), "parameter": torch.nn.Parameter(matrix.half())}
    torch.save(expected, path, pickle_protocol=protocol, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_pickle(path), expected, rtol=0, atol=0)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(EyelineError, match="damaged"):
        read_pickle(path)


def test_two_threads_load_models_in_a_new_process():
    script = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from eyeline.models.model_bundle import ModelBundle\n"
        "list(ThreadPoolExecutor(2).map(ModelBundle, [None, None]))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_tracing_leaves_inference_on_another_thread_unchanged():
    layer, outputs = torch.nn.Linear(2, 2), []

    class ProbeModule(torch.nn.Module):
        def forward(self, images):
            with ThreadPoolExecutor(1) as executor:
                outputs.append(executor.submit(layer, torch.ones(2)).result())
            return torch.nn.functional.relu(images)

    OpenVinoModule(ProbeModule())
    assert torch.equal(outputs[0], layer(torch.ones(2)))


@pytest.mark.parametrize("size", range(2, 15))
def test_pool_to_grid_equals_adaptive_pooling(size):
    features = torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(size))
    expected = torch.nn.functional.adaptive_avg_pool2d(features, 4)
    torch.testing.assert_close(pool_to_grid(features, 4), expected)


def test_vatnet_expands_boxes_as_its_demo_does(tmp_path):
    predictor = load_gaze_target_predictor(
        checkpoints.write_vatnet_checkpoint(tmp_path / "model.pt"), "cpu"
    )
    image = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    box = np.array([100.0, 50, 200, 250])
    expected = predictor.predict(image, {1: box}, {1: np.array([90.0, 30, 211, 272])})[0]
    assert (predictor.predict(image, {1: box})[0] == expected).all()
    assert (predictor.predict(image, {1: box}, {1: box})[0] != expected).any()


def test_gaze360_clips_are_sampled_at_about_8_fps(tmp_path):
    metadata = GAZE360.read_metadata(tmp_path)
    strides = [metadata.get_clip_stride(1 / fps) for fps in (1, 8, 24, 29.97, 60)]
    assert strides == [1, 1, 3, 3, 7] and ModelMetadata().get_clip_stride(1 / 60) == 1
    assert get_clip_at(6, {index: index for index in range(30)}, 3) == [0, 0, 3, 6, 9, 12, 15]
