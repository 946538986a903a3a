from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.pose_editor import set_pose_keyframe
from eyeline.datasets.crop_extraction import extract_pair_dataset
from eyeline.datasets.depth_refinement import refine_depths
from eyeline.datasets.head_crops import JpegHeadDataset, encode_jpeg, extract_head_crop
from eyeline.datasets.label_analysis import analyze_missing_frames
from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.label_selection import LabelSelection
from eyeline.datasets.project_labels import TrainingLabel
from eyeline.datasets.project_pairs import PAIR_DTYPE, PairDataset, compute_implied_gazes
from eyeline.datasets.splits import (
    FULL_VIDEO_SPAN,
    MARGIN_S,
    MIN_VALIDATION_PAIRS,
    select_validation_split,
)
from eyeline.evaluation.gaze_estimates import GAZE_ESTIMATE_DTYPE
from eyeline.geometry.camera import compute_angle, normalize_vectors
from eyeline.models.metadata import ModelMetadata
from eyeline.models.specs import ModelPaths
from eyeline.review.items import ItemSegment, build_verdict_edit, load_item
from eyeline.storage.history import EditHistory
from eyeline.storage.project import Project
from eyeline.structures.annotations import ALL_FRAMES, Answer, PoseState
from eyeline.structures.head_poses import get_head_pose
from eyeline.structures.review_queue import QueueFilter, QueueOrder
from eyeline.training.batches import sample_augmented_views
from eyeline.training.config import TrainingConfig
from eyeline.utils.progress import WarningCollector
from support.exchange import import_ava
from support.verdicts import add_verdict


class FailingReporter(WarningCollector):
    def warn(self, error):
        pytest.fail(str(error))


def build_pair_dataset(project, temporal=False):
    labels = LabelSelection.from_project(project).get_training_labels()
    analyze_missing_frames(project, labels, ModelPaths(), "auto", FailingReporter())
    matches = list(match_labels(project, labels))
    return extract_pair_dataset(
        project,
        matches,
        lambda _: False,
        temporal,
        partial(extract_head_crop, crop_size=112),
        FailingReporter(),
    )


def correct_depth(predictions, frame_index, track_id, depth, state=PoseState.FIXED):
    raw_scene = predictions.load_scene(frame_index)
    pose = get_head_pose(raw_scene.get_head(track_id)).move_to_depth(depth)
    EditHistory(predictions.project).apply_edit(
        set_pose_keyframe(SceneCorrections(predictions), raw_scene, track_id, pose, state)
    )


def test_verdicts_override_imported_labels(ava_directory):
    (ava_directory / "labels.csv").rename(ava_directory / "ava_laeo_val.csv")
    import_ava(
        ava_directory / "p.eyeline",
        [ava_directory / "ava_laeo_val.csv"],
        [ava_directory / "boxes.csv"],
        ava_directory / "videos",
        reporter=WarningCollector(),
    )
    with Project.open(ava_directory / "p.eyeline", "write", lock=False) as project:
        assert [match.label.id for match in build_pair_dataset(project)[1]] == [1, 2, 9]
        for label, answer in ((1, Answer.NO), (4, Answer.YES), (9, Answer.UNSURE)):
            segment = ItemSegment(0, 0, 0, 0, [])
            EditHistory(project).apply_edit(
                build_verdict_edit(project, load_item(project, label), segment, answer, "queue")
            )
        count, lines = LabelSelection.from_project(project).describe_selection(project)
        assert [match.label.id for match in build_pair_dataset(project)[1]] == [2, 4]
    text = " ".join(lines)
    assert count == 2
    assert "1 by verdict, 1 by imported label, 1 still to be analysed" in text
    assert "Left out: 2 unsure, 1 without their video" in text
    assert "includes 2 pair(s) of AVA's validation split" in text
    assert "unvalidated" in text


def test_pose_corrections_apply_after_reanalysis(predictions):
    add_verdict(predictions, (1, 3), 50, 75)
    add_verdict(predictions, (1, 2), 140, 160)
    add_verdict(predictions, (2, 3), 210, 230, Answer.UNSURE)
    baseline, matches = build_pair_dataset(predictions.project)
    assert [match.frame_index for match in matches] == [56, 69, 145, 155]
    correct_depth(predictions, 100, 3, 2 * predictions.load_scene(100).get_head(3).eye[2])
    correct_depth(predictions, 150, 2, 2, PoseState.UNUSABLE)
    predictions.invalidate_frames(*ALL_FRAMES)
    pairs, matches = build_pair_dataset(predictions.project)
    assert [(match.frame_index, match.is_verified) for match in matches] == [(56, True), (69, True)]
    ratios = np.sort(pairs.rows["eyes"][..., 2] / baseline.rows["eyes"][:2, :, 2])
    assert ratios == pytest.approx(np.array([[1, 2]] * 2), rel=0.08)


def test_clips_are_centered_on_labeled_frame(predictions):
    add_verdict(predictions, (1, 3), 1, 1)
    (static, _), (temporal, _) = (
        build_pair_dataset(predictions.project, temporal=t) for t in (False, True)
    )
    clip = temporal.heads.get_clip(1, temporal=True)
    assert np.array_equal(clip[3], static.heads.get_crop(1, 0))
    assert [np.array_equal(clip[0], image) for image in clip] == [True] * 3 + [False] * 4


@given(st.integers(0, 10**6))
def test_augmentation_transforms_gaze_label_with_crop(seed):
    """The crop shows a two-color line through its center, along the gaze direction."""
    rng = np.random.default_rng(seed)
    gaze, image = normalize_vectors(np.r_[rng.normal(size=2), 0]), np.zeros((145, 145, 3), np.uint8)
    for x, y in (72 - np.arange(-25, 25)[:, None] * gaze[:2]).round().astype(int):
        image[y - 2 : y + 3, x - 2 : x + 3] = (
            (0, 255, 0) if (72 - np.array([x, y])) @ gaze[:2] > 0 else (255, 0, 0)
        )
    crops, rotation = sample_augmented_views(
        JpegHeadDataset.from_clips([[encode_jpeg(image)]]), 0, 2, TrainingConfig(), rng, 0
    )
    for crop, mirror in zip(crops[:, 0], (1, -1), strict=True):
        tail, tip = (np.argwhere(crop[..., channel] > 128).mean(axis=0)[::-1] for channel in (0, 1))
        assert (
            compute_angle(normalize_vectors(tail - tip), (rotation @ gaze)[:2] * (mirror, 1)) < 0.1
        )


def test_depth_refinement_corrects_only_unverified_pairs():
    true_eyes = np.array([[(-0.5, 0, 3), (0.5, 0.1, 3)]] * 2)
    rows, estimates = np.zeros(2, PAIR_DTYPE), np.zeros(4, GAZE_ESTIMATE_DTYPE)
    rows["eyes"] = true_eyes * [[1], [1.12]]
    rows["is_verified"] = [False, True]
    rows["has_known_focal"] = True
    estimates["gaze"] = compute_implied_gazes(true_eyes).reshape(4, 3)
    estimates["gaze_error"] = 0.25
    eyes = refine_depths(rows, estimates)["eyes"]
    before, after = (
        np.degrees(compute_angle(compute_implied_gazes(e), compute_implied_gazes(true_eyes)))
        for e in (rows["eyes"], eyes)
    )
    assert before[0].min() > 17 and after[0].max() < 7
    assert eyes[1] == pytest.approx(rows["eyes"][1])
    assert normalize_vectors(eyes) == pytest.approx(normalize_vectors(true_eyes))


def create_labels(counts, origin=""):
    return [
        TrainingLabel(f"{origin}video{video}", second, 1, Answer.YES, "imported", origin)
        for video, count in enumerate(counts)
        for second in range(count)
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(1, 90), min_size=1, max_size=12), st.lists(st.integers(1, 20), max_size=3)
)
def test_validation_split_is_disjoint_and_stable(project, counts, added_counts):
    project.set_state(held_out=None)
    labels = create_labels(counts)
    split = select_validation_split(project, labels, ())
    validation, training = (
        [label for label in labels if predicate(label)]
        for predicate in (split.is_validation, split.is_training)
    )
    assert (
        len(validation) >= MIN_VALIDATION_PAIRS
        if len(labels) >= 4 * MIN_VALIDATION_PAIRS
        else not validation
    )
    assert len(training) >= len(labels) / 2 - MARGIN_S
    assert all(
        abs(a.time_s - b.time_s) > MARGIN_S
        for a in validation
        for b in training
        if a.video == b.video
    )
    split.save(project)
    assert (
        not validation
        or select_validation_split(project, create_labels(counts + added_counts), ()) == split
    )


def test_validation_split_uses_full_videos_and_prefers_ava_split(project):
    labels = create_labels([20] * 5, "ava_laeo_train.csv")
    (first_span,) = select_validation_split(project, labels, ()).spans.items()
    assert first_span[1] == FULL_VIDEO_SPAN
    assert first_span[0] not in select_validation_split(project, labels, {first_span[0]}).spans
    combined_split = select_validation_split(
        project, labels + create_labels([15, 15], "AVA_LAEO_VAL.csv"), ()
    )
    assert list(combined_split.spans) == ["AVA_LAEO_VAL.csvvideo0", "AVA_LAEO_VAL.csvvideo1"]


def test_model_metadata_records_trained_spans():
    rows = np.zeros(5, PAIR_DTYPE)
    rows["video"] = list("aaaab")
    rows["time"] = [9, 1, 5, 2, 1]
    rows["is_validation"] = [0, 0, 1, 0, 1]
    pairs = PairDataset(rows, None)
    metadata = ModelMetadata(trained_on=pairs.merge_trained_spans({"c": [[0, 1]]}))
    assert metadata.trained_on == {"a": [[1, 2], [9, 9]], "c": [[0, 1]]}
    assert (pairs.get_trained_mask(metadata) == ~rows["is_validation"]).all()


def test_random_order_is_audit_only_without_reason_filter():
    filters = (
        QueueFilter(order=QueueOrder.RANDOM),
        QueueFilter(order=QueueOrder.RANDOM, reason=1),
        QueueFilter(),
    )
    assert [queue_filter.is_audit for queue_filter in filters] == [True, False, False]
