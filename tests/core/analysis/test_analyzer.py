import dataclasses
import json
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import eyeline
import eyeline_resources
from eyeline.analysis.analyzer import AnalysisRequest, Analyzer, find_resume_scene
from eyeline.analysis.attention import heatmaps
from eyeline.analysis.config import TrackerConfig
from eyeline.analysis.intervals import find_segments
from eyeline.analysis.temporal_context import get_clip_at
from eyeline.geometry.camera import compute_angle, normalize_vectors
from eyeline.geometry.laeo import LaeoConfig
from eyeline.media.discovery import open_source
from eyeline.media.transforms import compute_crop_window, crop_square
from eyeline.models.head_network import load_head_network
from eyeline.models.head_prediction import CROP_CONTEXT
from eyeline.models.model_bundle import ModelBundle
from support.synthetic_video import generate_indexed_frames, write_video


def sort_heads_by_x(scene):
    return sorted(scene.heads, key=lambda head: head.box)


def list_laeo_pairs(scene):
    names = dict(zip((head.track for head in sort_heads_by_x(scene)), "LMR", strict=True))
    return [{names[p.track_a], names[p.track_b]} for p in scene.pairs if p.laeo >= 0.5]


def test_tracker_keeps_three_ids_on_demo(demo_scenes):
    assert [scene.frame for scene in demo_scenes] == list(range(300))
    assert len({tuple(head.track for head in sort_heads_by_x(s)) for s in demo_scenes}) == 1
    assert len(demo_scenes[0].heads) == len(demo_scenes[0].pairs) == 3


@pytest.mark.parametrize(
    ("time", "pairs"),
    [(0.2, []), (2.5, [{"L", "R"}]), (6, [{"L", "M"}]), (8.8, [{"M", "R"}]), (11.9, [])],
)
def test_laeo_pairs_match_demo_ground_truth(demo_scenes, time, pairs):
    assert list_laeo_pairs(demo_scenes[int(time * 25)]) == pairs


def test_eye_positions_and_gazes_match_ground_truth(demo_scenes):
    left, middle, right = sort_heads_by_x(demo_scenes[62])
    true_eyes = np.array([(-0.36, -0.18, 1.78), (0.01, -0.12, 2.09), (0.4, -0.14, 1.76)])
    for head, eye, target in zip(
        (left, middle, right), true_eyes, (true_eyes[2], 0, true_eyes[0]), strict=True
    ):
        assert np.linalg.norm(head.eye - eye) < 0.22 * eye[2]  # heads differ in size
        assert np.degrees(compute_angle(np.array(head.gaze), normalize_vectors(target - eye))) < 20
    assert (left.looks_at, middle.looks_at, right.looks_at) == (right.track, "camera", left.track)


def test_depth_has_bounded_frame_to_frame_change(demo_scenes):
    depths = np.array([[head.eye[2] for head in sort_heads_by_x(s)] for s in demo_scenes[10:]])
    assert np.abs(np.diff(np.log(depths), axis=0)).max() < 0.015


def test_gaze_target_lies_in_target_head_box(demo_source, demo_scenes):
    scene = demo_scenes[62]
    left, middle, right = sort_heads_by_x(scene)
    x1, y1, x2, y2 = right.box
    heatmap = heatmaps(scene, next(demo_source.read_frames(62)).image)[scene.heads.index(left)]
    row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
    for x, y in (left.target, (column * 20 + 10, row * 20 + 10)):
        assert x1 - 20 < x < x2 and y1 < y < y2
    assert heatmap.sum() == pytest.approx(left.target_inside, abs=0.01)
    assert middle.target_inside < 0.5 < left.target_inside


def test_shot_boundary_terminates_all_tracks(analyzer, demo_images, tmp_path):
    shots = demo_images[:9] + [image[:, ::-1] for image in demo_images[9:18]]
    source = open_source(write_video(tmp_path / "cut.mp4", shots))
    scenes = [scene for _, scene in analyzer.analyze(source, "cut")]
    assert [scene.frame for scene in scenes if scene.cut] == [9]
    tracks = [{head.track for head in scene.heads} for scene in scenes]
    assert tracks == [{1, 2, 3}] * 9 + [{4, 5, 6}] * 9


def test_tracker_keeps_id_through_occlusion(analyzer, demo_images, tmp_path):
    single_person_image = np.pad(demo_images[62][:, :250], ((0, 0), (0, 150), (0, 0)), "edge")
    images = [np.roll(single_person_image, 3 * step, axis=1) for step in range(36)]
    for image in images[14:22]:
        image[55:170, 155:275] = image[55:170, 155:275].mean(axis=(0, 1))
    source = open_source(write_video(tmp_path / "walk.mp4", images))
    heads_by_frame = [scene.heads for _, scene in analyzer.analyze(source, "walk")]
    assert heads_by_frame[18] == ()
    assert heads_by_frame[0][0].track == heads_by_frame[-1][0].track
    assert heads_by_frame[-1][0].box[0] - heads_by_frame[0][0].box[0] == pytest.approx(105, abs=6)


@pytest.mark.parametrize("width", [150, 1400])
def test_detector_finds_small_and_large_heads(demo_source, tmp_path, width):
    region = (0, 0, 1280, 720) if width < 1000 else (540, 180, 740, 400)
    image = Image.fromarray(next(demo_source.read_frames(62)).image).crop(region)
    image.resize((width * 3 // 2, width * 3 * image.height // image.width // 2)).save(
        tmp_path / "a.png"
    )
    (scene,) = eyeline.analyze(tmp_path / "a.png")
    assert len(scene.heads) == (3 if width < 1000 else 1)


def test_analyze_yields_immutable_empty_scenes_without_heads(tmp_path):
    scenes = list(eyeline.analyze(write_video(tmp_path / "bars.mp4", generate_indexed_frames(12))))
    assert [(scene.heads, scene.pairs) for scene in scenes] == [((), ())] * 12
    with pytest.raises(dataclasses.FrozenInstanceError):
        scenes[0].frame = 3


def test_analyze_directory_raises_after_valid_files(tmp_path):
    (tmp_path / "a.mp4").touch()
    Image.new("RGB", (1, 1)).save(tmp_path / "b.png")
    scenes = eyeline.analyze(tmp_path)
    assert next(scenes).source == str(tmp_path / "b.png")
    with pytest.raises(eyeline.EyelineError, match=r"a\.mp4: the file is empty"):
        next(scenes)


def test_segments_fill_short_gaps_and_drop_short_runs():
    laeo = np.zeros(100)
    laeo[10:50], laeo[30:33], laeo[70:72] = 0.9, 0.2, 0.9
    frames = np.arange(100)
    assert find_segments(frames, frames / 25, laeo) == [
        (0, 10, False),
        (10, 50, True),
        (50, 100, False),
    ]
    assert find_segments(frames[:1], frames[:1], np.array([0.9])) == [(0, 1, True)]


@given(st.dictionaries(st.integers(0, 200), st.floats(0, 1), min_size=1))
def test_segments_partition_frames_and_exclude_long_gaps(values):
    frames, laeo = np.array(sorted(values.items())).T
    segments = find_segments(frames, frames / 25, laeo)
    assert [row for start, stop, _ in segments for row in range(start, stop)] == list(
        range(len(laeo))
    )
    assert all(np.diff(frames[start:stop]).max(initial=0) < 8 for start, stop, _ in segments)


def test_temporal_model_reduces_gaze_variance(analyzer, demo_images):
    rng, box = np.random.default_rng(0), np.array([[95.0, 62, 165, 150]])
    noisy = [
        (demo_images[62] / 3 + rng.normal(20, 6, (360, 640, 3))).clip(0).astype(np.uint8)
        for _ in range(42)
    ]
    frame_predictions = analyzer.models.predict_heads(noisy, box.repeat(42, axis=0))
    clip_predictions = analyzer.models.gaze_predictor.predict_clips(frame_predictions.reshape(6, 7))
    assert (
        clip_predictions["gaze"].std(axis=0).sum()
        < 0.7 * frame_predictions["gaze"].std(axis=0).sum()
    )


def test_clip_repeats_frames_for_missing_observations():
    assert "".join(get_clip_at(5, {2: "a", 4: "b", 5: "c", 6: "d", 9: "e"})) == "abbcddd"


@pytest.mark.parametrize("reverses_direction", [False, True])
def test_tracker_keeps_ids_when_paths_cross(reverses_direction, analyzer, demo_images, tmp_path):
    """Two heads converge until one occludes the other, then continue or reverse."""
    person_images = demo_images[62][40:280, 100:215], demo_images[62][65:305, 440:555]
    approach_x = [*range(0, 200, 10), *[200] * 6]
    images = []
    for x in approach_x + [
        position if reverses_direction else 400 - position for position in approach_x[::-1]
    ]:
        images.append(np.full((240, 516, 3), 130, np.uint8))
        for person_image, left in zip(person_images, (x, 400 - x), strict=True):
            images[-1][:, left : left + 115] = person_image
    source = open_source(write_video(tmp_path / "meeting.mp4", images))
    track_ids = [
        [head.track for head in sort_heads_by_x(s)] for _, s in analyzer.analyze(source, "")
    ]
    assert len(track_ids[25]) == 1 and track_ids[0] == [1, 2]
    assert track_ids[-1] == ([1, 2] if reverses_direction else [2, 1])


def test_int8_network_matches_float_and_loads_no_telemetry(demo_images):
    box = np.array([114.0, 61, 202, 157])
    (quantized,) = ModelBundle(device="cpu").predict_heads([demo_images[62]], box[None])
    network, metadata = load_head_network(eyeline_resources.HEAD_NETWORK)
    input_crop = crop_square(
        demo_images[62], compute_crop_window(box, CROP_CONTEXT), metadata.crop_size
    )
    with torch.no_grad():
        reference = network.eval()(torch.from_numpy(input_crop)[None])
    assert np.degrees(compute_angle(quantized["gaze"], reference.gaze[0].numpy())) < 3
    assert "openvino" in sys.modules and "openvino_telemetry" not in sys.modules


@pytest.mark.parametrize("start", [5, 6, 7, 8])
def test_tracks_continue_when_analysis_resumes_at_a_flash(start, analyzer, demo_images, tmp_path):
    images = demo_images[:5] + [np.full_like(demo_images[0], 255)] * 3 + demo_images[8:11]
    source = open_source(write_video(tmp_path / "flash.mp4", images))
    stored = {s.frame: s for _, s in analyzer.analyze(source, "", AnalysisRequest(0, start))}
    request = AnalysisRequest(start, len(source), 4, find_resume_scene(stored.get, start))
    scenes = [*stored.values(), *(scene for _, scene in analyzer.analyze(source, "", request))]
    assert not any(scene.cut for scene in scenes)
    expected = [[1, 2, 3]] * 5 + [[]] * 3 + [[1, 2, 3]] * 3
    assert [[head.track for head in scene.heads] for scene in scenes] == expected


def test_configs_affect_results_and_are_stored(analyzer, demo_source):
    def analyze_frame(custom_analyzer):
        ((_, scene),) = custom_analyzer.analyze(demo_source, "", AnalysisRequest(62, 63))
        return scene

    large_heads_only = Analyzer(
        analyzer.models, TrackerConfig(min_head_size_px=500, min_head_size_fraction=1)
    )
    no_camera_prior = Analyzer(analyzer.models, laeo_config=LaeoConfig(camera_weights=(0, 0, -1)))
    assert "camera" in [head.looks_at for head in analyze_frame(analyzer).heads]
    assert "camera" not in [head.looks_at for head in analyze_frame(no_camera_prior).heads]
    assert analyze_frame(large_heads_only).heads == ()
    assert json.loads(large_heads_only.method.settings)["tracker"]["min_head_size_px"] == 500
    assert not analyzer.method.can_extend(large_heads_only.method)
    assert not analyzer.method.can_extend(no_camera_prior.method)


def test_method_extends_an_analysis_with_only_the_released_settings_keys(analyzer):
    method, settings = analyzer.method, json.loads(analyzer.method.settings)
    keys = "version", "detect_every_s", "video_pixels", "image_pixels"
    stored = method._replace(settings=json.dumps({key: settings[key] for key in keys}))
    assert method.can_extend(stored) and method.can_extend(method)
    assert not method.can_extend(stored._replace(model="other")) and not method.can_extend(None)
