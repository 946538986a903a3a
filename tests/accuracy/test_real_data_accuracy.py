"""Accuracy on third-party labelled data, which is not in the repository.

Each limit is close to the value in docs/model-card.md, with a margin for differences between CPUs.
"""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from eyeline.analysis.analyzer import AnalysisRequest
from eyeline.media.discovery import open_source
from eyeline.media.shot_detection import ShotBoundaryDetector, create_thumbnail
from support.paths import SHARED_DIRECTORY

pytestmark = pytest.mark.skipif(
    not SHARED_DIRECTORY.is_dir(), reason="needs the labelled data in ../shared"
)


@cache
def run_scoring_script(directory_name):
    executable = Path(sys.executable).with_name("eyeline")
    command = [
        sys.executable,
        SHARED_DIRECTORY / "tools/score.py",
        SHARED_DIRECTORY / "data" / directory_name,
    ]
    return json.loads(subprocess.check_output([*command, "--command", executable]))


def test_video_head_and_laeo_metrics_meet_thresholds():
    metrics = run_scoring_script("scenes")
    assert metrics["head_recall"] >= 0.985, metrics
    assert metrics["head_precision"] >= 0.96, metrics
    assert metrics["facing_right"] >= 0.95, metrics
    assert metrics["laeo_ap"] >= 0.97, metrics
    assert metrics["laeo_f1"] >= 0.87, metrics
    assert metrics["eye_swing_deg"] >= 64, metrics


def test_photo_gaze_target_metrics_meet_thresholds():
    metrics = run_scoring_script("gazefollow")
    assert metrics["target_recall"] >= 0.885, metrics
    assert metrics["target_l2"] <= 0.171, metrics
    assert metrics["ray_error_deg"] <= 20.5, metrics
    assert metrics["looks_at_f1"] >= 0.48, metrics
    assert metrics["mutual_ap"] >= 0.54, metrics
    assert metrics["mutual_f1"] >= 0.5, metrics


def test_kitchen_target_is_on_the_food(analyzer):
    source = open_source(SHARED_DIRECTORY / "data/scenes/kitchen.mp4")
    *_, (_, scene) = analyzer.analyze(source, "kitchen", AnalysisRequest(80, 91))
    cook = max(scene.heads, key=lambda head: head.box[0])
    assert cook.target == pytest.approx((705, 330), abs=50)  # the food in his hands
    assert cook.target_inside > 0.5


def test_ava_pair_is_proposed(analyzer):
    source = open_source(SHARED_DIRECTORY / "data/scenes/9Y_l9NsnYE0_01323.mp4")
    *_, (_, scene) = analyzer.analyze(source, "ava", AnalysisRequest(25, 38))
    left, middle, _ = sorted(scene.heads, key=lambda head: head.box)
    assert [{p.track_a, p.track_b} for p in scene.pairs if p.laeo >= 0.5] == [
        {left.track, middle.track}
    ]


def test_photo_head_pose_metrics_meet_thresholds():
    metrics = run_scoring_script("pointing04")
    assert metrics["pose_found"] >= 0.99, metrics
    assert metrics["pose_error_deg"] <= 12.1, metrics
    assert metrics["yaw_gain"] >= 0.76, metrics
    assert metrics["pitch_gain"] >= 0.44, metrics


@pytest.mark.parametrize(
    ("name", "times"),
    [("bridge_with_cut.mp4", [1.996]), ("classroom.mp4", []), ("kitchen.mp4", [])],
)
def test_shot_boundaries_match_ground_truth(name, times):
    detector = ShotBoundaryDetector()
    frames = open_source(SHARED_DIRECTORY / "data/scenes" / name).read_frames()
    boundary_times = [
        frame.time for frame in frames if detector.is_shot_boundary(create_thumbnail(frame.image))
    ]
    assert boundary_times == pytest.approx(times, abs=0.001)
