from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import eyeline_resources
from eyeline.geometry.camera import compute_angle
from eyeline.media.transforms import compute_crop_window, crop_square
from eyeline.models.head_network import load_head_network
from eyeline.models.head_prediction import CROP_CONTEXT
from eyeline.models.head_predictor import HeadPredictor
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.runtime.cuda_graphs import GRAPH_CACHE_SIZE

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
HEAD_BOXES = [114.0, 61, 202, 157] + np.random.default_rng(0).uniform(-6, 6, (45, 4))


def predict_gazes(models, image, count):
    return models.predict_heads([image] * count, HEAD_BOXES[:count])["gaze"]


def test_cuda_matches_cpu_float32_for_any_batch_size(demo_images):
    predictor = HeadPredictor(eyeline_resources.HEAD_NETWORK, torch.device("cuda"))
    network, metadata = load_head_network(eyeline_resources.HEAD_NETWORK)
    for frame, count in enumerate((3, 1, 45, 4, 17, 3)):
        image = demo_images[20 * frame]
        crops = [
            crop_square(image, compute_crop_window(box, CROP_CONTEXT), metadata.crop_size)
            for box in HEAD_BOXES[:count]
        ]
        with torch.no_grad():
            expected = network.eval()(torch.from_numpy(np.stack(crops))).gaze.numpy()
        actual = predictor.predict([image] * count, HEAD_BOXES[:count])["gaze"]
        assert np.degrees(compute_angle(actual, expected)).max() < 0.5


def test_cuda_results_are_stable_under_threads_and_cache_eviction(demo_images):
    models, image = ModelBundle(device="cuda"), demo_images[62]

    def run_inference(size_index):
        detected_boxes, _ = models.detect_heads(
            np.pad(image, ((0, 32 * size_index), (0, 0), (0, 0))), 10**6, 0.5
        )
        assert len(detected_boxes) == 3
        return np.r_[detected_boxes.ravel(), predict_gazes(models, image, size_index + 1).ravel()]

    size_indices = range(GRAPH_CACHE_SIZE + 3)
    with ThreadPoolExecutor(3) as executor:
        threaded_results = np.concatenate(list(executor.map(run_inference, size_indices)))
    assert (
        threaded_results
        == np.concatenate([run_inference(size_index) for size_index in size_indices])
    ).all()


def test_releasing_models_does_not_corrupt_active_model(analyzer, demo_images):
    before = predict_gazes(analyzer.models, demo_images[0], 4)
    for _ in range(12):  # enough for torch to reuse every stream in its pool
        predict_gazes(ModelBundle(device="cuda"), demo_images[100], 4)
    assert (predict_gazes(analyzer.models, demo_images[0], 4) == before).all()
