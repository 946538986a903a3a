import dataclasses
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eyeline_resources
from eyeline.analysis.analyzer import Analyzer
from eyeline.analysis.attention import heatmaps
from eyeline.analysis.gaze_targets import align_gazes, compute_geometric_medians
from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera, normalize_vectors
from eyeline.media.discovery import open_source
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.specs import ModelPaths
from support.synthetic_video import write_video


def compute_ray_error_deg(eye, gaze, target, camera):
    """Return the angle in the image between the gaze ray and the line to `target`."""
    origin, ahead = camera.project(np.array([eye, np.add(eye, np.multiply(gaze, 1e-3))]))
    return abs(np.angle(complex(*ahead - origin) / complex(*target - origin), deg=True))


def analyze_image(analyzer, image, directory):
    cv2.imwrite(path := directory / "image.png", image[..., ::-1])
    ((_, scene),) = analyzer.analyze(open_source(path), "image")
    return scene


@given(st.integers(0, 2**32 - 1))
def test_aligned_gaze_points_at_target_and_keeps_depth_direction(seed):
    rng, camera = np.random.default_rng(seed), Camera.from_image_size(1280, 720)
    pixels, targets = rng.uniform(0, (1280, 720), (2, 1, 2))
    eyes, gazes = camera.unproject(pixels, 2.0), normalize_vectors(rng.normal(size=(1, 3)))
    aligned = align_gazes(eyes, gazes, targets, np.ones(1), camera)
    assert compute_ray_error_deg(eyes[0], aligned[0], targets[0], camera) < 0.01
    assert aligned @ eyes.T == pytest.approx(gazes @ eyes.T)
    assert align_gazes(eyes, gazes, targets, np.zeros(1), camera) == pytest.approx(gazes)


def test_geometric_median_stays_near_the_larger_mode():
    heatmap = np.zeros((1, 20, 40))
    heatmap[0, 4, 30], heatmap[0, 15, 2] = 0.8, 0.2
    assert compute_geometric_medians(heatmap)[0] == pytest.approx((30.5 / 40, 4.5 / 20), abs=0.015)


def test_ray_target_looks_at_and_laeo_agree(demo_scenes):
    aligned_count = 0
    for scene in demo_scenes:
        for head in (head for head in scene.heads if head.target_inside >= 0.5):
            aligned_count += 1
            assert compute_ray_error_deg(head.eye, head.gaze, head.target, scene.camera) < 1
            if other := scene.get_head(head.looks_at):
                assert (np.diff([other.box[:2], head.target, other.box[2:]], axis=0) >= 0).all()
        for pair in (pair for pair in scene.pairs if pair.laeo >= 0.5):
            assert scene.get_head(pair.track_a).looks_at == pair.track_b
            assert scene.get_head(pair.track_b).looks_at == pair.track_a
    assert aligned_count > len(demo_scenes)


def test_stored_scene_has_heatmap_at_its_target(demo_scenes, demo_images):
    scene = dataclasses.replace(demo_scenes[5], heatmaps=None)
    for head, heatmap in zip(scene.heads, heatmaps(scene, demo_images[5]), strict=True):
        row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
        assert (column * 20 + 10, row * 20 + 10) == pytest.approx(head.target, abs=20)
        assert heatmap.sum() == pytest.approx(head.target_inside, abs=0.01)


def test_laeo_probability_is_the_same_in_photo_and_video(analyzer, demo_images, tmp_path):
    photo = analyze_image(analyzer, demo_images[62], tmp_path)
    video = open_source(write_video(tmp_path / "still.mp4", [demo_images[62]] * 10))
    *_, (_, scene) = analyzer.analyze(video, "video")
    expected = [pair.laeo for pair in photo.pairs]
    assert max(expected) > 0.5
    assert [pair.laeo for pair in scene.pairs] == pytest.approx(expected, abs=0.1)


def test_replaced_gaze_model_keeps_the_embedded_targets(analyzer, demo_images, tmp_path):
    path = shutil.copyfile(eyeline_resources.HEAD_NETWORK, tmp_path / "copy.safetensors")
    replaced, embedded = (
        analyze_image(each, demo_images[62], tmp_path)
        for each in (Analyzer(ModelBundle(ModelPaths(path))), analyzer)
    )
    assert [h.looks_at for h in replaced.heads] == [h.looks_at for h in embedded.heads]


@pytest.mark.parametrize("head_size", [20, 80])
def test_heads_are_found_in_4k_video(analyzer, demo_source, demo_scenes, tmp_path, head_size):
    expected = np.array([head.box for head in demo_scenes[62].heads])
    scale = head_size / boxes.get_sizes(expected).min()
    small = cv2.resize(
        next(demo_source.read_frames(62)).image, None, None, scale, scale, cv2.INTER_AREA
    )
    image = np.full((2160, 3840, 3), 110, np.uint8)
    image[1200 : 1200 + small.shape[0], 2500 : 2500 + small.shape[1]] = small
    (_, scene), _ = analyzer.analyze(open_source(write_video(tmp_path / "4k.mp4", [image] * 2)), "")
    assert len(scene.heads) == 3
    assert all(scene.find_head_by_box(box) for box in expected * scale + np.tile((2500, 1200), 2))
