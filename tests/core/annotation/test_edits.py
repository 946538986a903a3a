import json
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.pose_editor import reset_pose, set_field_of_view, set_pose_keyframe
from eyeline.annotation.timeline import UNMATCHED_PAIR, Interval, PairTimeline
from eyeline.annotation.track_editor import TrackEditor
from eyeline.errors import EyelineError
from eyeline.geometry.camera import compute_angle
from eyeline.review.items import load_item
from eyeline.review.queue import ReviewQueue
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import EditHistory
from eyeline.structures.annotations import (
    Answer,
    FieldOfViewCorrection,
    IdentityAssignment,
    Person,
    PoseCorrection,
    PoseState,
    Verdict,
)
from eyeline.structures.head_poses import get_head_pose
from eyeline.structures.review_queue import QueueFilter
from eyeline.structures.review_reasons import ReviewReason
from support.tracks import remap_track_ids

FRAME_TIMES_S = np.arange(300) / 25


class EditHarness:
    """Stores edits, and rebuilds the snapshots and editors after each one."""

    def __init__(self, predictions):
        self.predictions, self.history = predictions, EditHistory(predictions.project)
        self.reload_state()

    def reload_state(self):
        self.corrections = SceneCorrections(self.predictions)
        self.timeline = PairTimeline(self.corrections.identities)
        self.interval_editor = IntervalEditor(self.timeline, FRAME_TIMES_S)
        self.track_editor = TrackEditor(self.timeline, FRAME_TIMES_S)

    def apply_edit(self, edit):
        self.history.apply_edit(edit)
        self.reload_state()

    def get_scene(self, frame_index):
        return self.corrections.correct_scene(self.predictions.load_scene(frame_index))

    def list_person_ids(self, frame_index):
        return [
            head.track
            for head in sorted(self.get_scene(frame_index).heads, key=lambda head: head.box)
        ]

    def correct_pose(self, frame_index, person_id, transform, state=PoseState.FIXED):
        pose = get_head_pose(
            self.get_scene(frame_index).get_head(person_id),
            self.corrections.identities.get_head_scale(person_id),
        )
        self.apply_edit(
            set_pose_keyframe(
                self.corrections,
                self.predictions.load_scene(frame_index),
                person_id,
                transform(pose),
                state,
            )
        )

    def compute_depth_ratio(self, frame_index, head_index):
        raw_head = sorted(
            self.predictions.load_scene(frame_index).heads, key=lambda head: head.box
        )[head_index]
        return self.get_scene(frame_index).find_head_by_box(raw_head.box).eye[2] / raw_head.eye[2]

    def list_verdicts(self, pair_key):
        verdicts = (i.verdict for i in self.timeline.rows_by_pair[pair_key].intervals if i.verdict)
        return [(*verdict.span, verdict.answer) for verdict in verdicts]

    def capture_state(self):
        annotation_types = (
            Verdict,
            Person,
            IdentityAssignment,
            PoseCorrection,
            FieldOfViewCorrection,
        )
        annotations = [
            sorted(
                load_annotations(self.predictions.project, annotation_type),
                key=lambda record: record.id,
            )
            for annotation_type in annotation_types
        ]
        return (
            annotations,
            self.timeline.list_reviewable_intervals(),
            [self.get_scene(frame_index) for frame_index in range(0, 300, 43)],
        )


@pytest.fixture
def harness(predictions):
    return EditHarness(predictions)


@pytest.fixture
def reanalyze(harness, analyzer, demo_source, demo_scenes):
    def store_analysis(map_track_id, shot_boundary=None):
        harness.predictions.reset_analysis(analyzer.method, demo_source)
        scenes = remap_track_ids(demo_scenes, map_track_id)
        harness.predictions.add_scenes(
            [replace(scene, cut=scene.frame == shot_boundary) for scene in scenes]
        )
        harness.reload_state()

    return store_analysis


def create_random_edit(harness, edit_type, a, b, selector):
    first_frame, last_frame = sorted((a, b))
    person_ids, raw_scene = harness.list_person_ids(a), harness.predictions.load_scene(a)
    pair_keys = [key for key in harness.timeline.rows_by_pair if key != UNMATCHED_PAIR]
    if not (person_ids and pair_keys):
        return set_field_of_view(harness.predictions.project, [1], 20 + selector)
    person_id = person_ids[selector % len(person_ids)]
    other_ids = harness.list_person_ids(b)[-1:] or person_ids
    pair_key = pair_keys[selector % len(pair_keys)]
    intervals = harness.timeline.rows_by_pair[pair_key].intervals
    answer = [*Answer, None][selector % 4]
    interval = intervals[b % len(intervals)] if intervals else None
    pose = get_head_pose(harness.get_scene(a).get_head(person_id))
    return {
        "set_answer": lambda: interval and harness.interval_editor.set_answer(interval, answer),
        "overwrite": lambda: harness.interval_editor.overwrite_range(
            pair_key, first_frame, last_frame, answer, "manual"
        ),
        "fill": lambda: harness.interval_editor.fill_gaps(
            pair_key, first_frame, last_frame, Answer.NO, "manual"
        ),
        "trim": lambda: (
            interval and harness.interval_editor.trim_interval(interval, first_frame, last_frame)
        ),
        "split_interval": lambda: harness.interval_editor.split_interval(pair_key, a),
        "name": lambda: harness.track_editor.set_name(person_id, "ABC"[b % 3]),
        "head_scale": lambda: harness.track_editor.upsert_person(person_id, head_scale=0.8)[0],
        "merge": lambda: harness.track_editor.merge_tracks(person_id, other_ids[0]),
        "split_track": lambda: harness.track_editor.split_track(person_id, a),
        "swap": lambda: harness.track_editor.swap_tracks(person_id, person_ids[0], a),
        "delete": lambda: harness.track_editor.delete_track(person_id, a),
        "attach": harness.track_editor.attach_fragments,
        "set_pose": lambda: set_pose_keyframe(
            harness.corrections, raw_scene, person_id, pose.flip_depth().move_to_depth(1 + selector)
        ),
        "reset_pose": lambda: reset_pose(harness.corrections, raw_scene, person_id),
        "field_of_view": lambda: set_field_of_view(harness.predictions.project, [1], selector * 9),
    }[edit_type]()


EDIT_TYPES = (
    "set_answer overwrite fill trim split_interval name head_scale merge split_track swap delete"
    " attach set_pose reset_pose field_of_view"
)
FRAME_INDICES = st.integers(0, 299)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(EDIT_TYPES.split()), FRAME_INDICES, FRAME_INDICES, st.integers(0, 11)
        ),
        min_size=4,
        max_size=14,
    )
)
def test_undo_and_redo_restore_state_for_any_edit_sequence(harness, reanalyze, steps):
    if harness.predictions.get_max_track_id() == 3:
        reanalyze(
            lambda track_id, frame_index: (
                track_id + 3 * (frame_index >= 150) + 6 * (track_id == 2 and frame_index % 150 > 70)
            ),
            150,
        )
    harness.history, states = EditHistory(harness.predictions.project), [harness.capture_state()]
    for step in steps:
        with suppress(EyelineError):  # a rejected edit, such as a merge of concurrent tracks
            if (edit := create_random_edit(harness, *step)) and edit.annotations:
                harness.apply_edit(edit)
                states.append(harness.capture_state())
        for verdict in load_annotations(harness.predictions.project, Verdict):
            assert not verdict.first_frame < 150 <= verdict.last_frame
    for history_operation, expected in (
        (harness.history.undo, states[-2::-1]),
        (harness.history.redo, states[1:]),
    ):
        for state in expected:
            history_operation()
            harness.reload_state()
            assert harness.capture_state() == state
    while harness.history.undo_stack:
        harness.history.undo()
    harness.reload_state()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(EDIT_TYPES.split()[:5]),
            FRAME_INDICES,
            FRAME_INDICES,
            st.integers(0, 11),
        ),
        max_size=10,
    )
)
def test_verdicts_stay_disjoint_and_timeline_updates_incrementally(harness, steps):
    for step in steps:
        edit, previous_timeline = create_random_edit(harness, *step), harness.timeline
        harness.apply_edit(edit)
        previous_timeline.apply_edit(edit)
        assert (
            previous_timeline.list_reviewable_intervals()
            == harness.timeline.list_reviewable_intervals()
        )
        for pair_key in harness.timeline.rows_by_pair:
            assert all(a[1] < b[0] for a, b in pairwise(harness.list_verdicts(pair_key)))


def test_trim_moves_boundary_between_adjacent_verdicts(harness):
    harness.apply_edit(
        harness.interval_editor.overwrite_range((1, 2), 50, 99, Answer.YES, "manual")
    )
    harness.apply_edit(harness.interval_editor.fill_gaps((1, 2), 0, 120, Answer.NO, "manual"))
    harness.apply_edit(
        harness.interval_editor.trim_interval(
            harness.timeline.rows_by_pair[1, 2].find_interval_at(60), 60, 140
        )
    )
    assert harness.list_verdicts((1, 2)) == [(0, 59, "no"), (60, 140, "yes")]


def test_attach_fragments_merges_tracks_into_one_row(harness, reanalyze):
    reanalyze(
        lambda track_id, frame_index: (
            track_id < 3 and frame_index % 10 < 8 and track_id + frame_index // 10 * 2
        )
    )
    assert len(harness.timeline.rows_by_pair) == 30
    for track_id, name in ((1, "Parent"), (2, "Child")):
        harness.apply_edit(harness.track_editor.set_name(track_id, name))
    harness.apply_edit(harness.track_editor.attach_fragments())
    assert {key: len(row.samples) for key, row in harness.timeline.rows_by_pair.items()} == {
        (-2, -1): 240
    }

    reanalyze(lambda track_id, frame_index: 4 - track_id)
    assert [
        harness.corrections.identities.get_name(person_id)
        for person_id in harness.list_person_ids(299)
    ] == [
        "Parent",
        "Child",
        "1",
    ]


def test_verdict_on_range_without_tracks_is_rejected(harness, reanalyze):
    reanalyze(lambda track_id, frame_index: not 60 <= frame_index < 70 and track_id)
    harness.apply_edit(
        harness.interval_editor.overwrite_range((1, 2), 50, 99, Answer.YES, "manual")
    )
    with pytest.raises(EyelineError, match="not detected in frames 62 to 66"):
        harness.interval_editor.set_answer(Interval((1, 2), 62, 66, 0, 0), Answer.NO)


def test_merge_rejects_concurrent_tracks(harness):
    with pytest.raises(EyelineError, match="both are in frame 0"):
        harness.track_editor.merge_tracks(1, 2)


def test_swap_corrects_id_switch_and_splits_verdicts(harness, reanalyze):
    reanalyze(
        lambda track_id, frame_index: (
            3 - track_id if frame_index >= 100 and track_id < 3 else track_id
        )
    )
    harness.apply_edit(
        harness.interval_editor.overwrite_range((1, 3), 50, 149, Answer.YES, "timeline")
    )
    harness.apply_edit(harness.track_editor.swap_tracks(1, 2, 100))
    assert harness.list_person_ids(0) == harness.list_person_ids(299) == [-1, -2, 3]
    assert (harness.list_verdicts((-1, 3)), harness.list_verdicts((-2, 3))) == (
        [(50, 99, "yes")],
        [(100, 149, "yes")],
    )


def test_pose_correction_interpolates_within_shot_only(harness, reanalyze):
    reanalyze(lambda track_id, frame_index: track_id + 3 * (frame_index >= 200), shot_boundary=200)
    harness.correct_pose(20, 1, lambda pose: pose.move_to_depth(pose.eye[2] * 2))
    harness.apply_edit(reset_pose(harness.corrections, harness.predictions.load_scene(120), 1))
    harness.correct_pose(180, 1, lambda pose: pose.move_to_depth(pose.eye[2] * 1.5))
    ratios = [
        harness.compute_depth_ratio(frame_index, 0) for frame_index in (0, 20, 70, 120, 199, 200)
    ]
    assert ratios == pytest.approx([2, 2, 2**0.5, 1, 1.5, 1], abs=1e-3)
    assert harness.compute_depth_ratio(20, 1) == 1


def test_pose_correction_survives_reanalysis_or_is_queued(
    harness, analyzer, demo_source, demo_scenes, reanalyze
):
    harness.correct_pose(60, 1, lambda pose: pose.flip_depth().move_to_depth(3))
    harness.apply_edit(
        harness.interval_editor.overwrite_range((1, 3), 40, 80, Answer.YES, "timeline")
    )
    corrected_head = harness.get_scene(60).get_head(1)
    harness.predictions.reset_analysis(analyzer.method, demo_source)
    new_scenes = (
        replace(
            s,
            heads=tuple(
                replace(h, eye=tuple(np.multiply(h.eye, 0.7)), head=(0, 0, -1), up=(0, -1, 0))
                for h in s.heads
            ),
        )
        for s in remap_track_ids(demo_scenes, lambda track_id, _: 4 - track_id)
    )
    harness.predictions.add_scenes(list(new_scenes))
    harness.reload_state()
    reanalyzed_head = harness.get_scene(60).get_head(3)
    assert reanalyzed_head.eye == pytest.approx(corrected_head.eye)
    assert compute_angle(np.array(reanalyzed_head.head), np.array(corrected_head.head)) < 1e-3

    reanalyze(lambda track_id, _: track_id > 1 and track_id)
    project = harness.predictions.project
    reasons = [
        load_item(project, int(item_id)).reasons
        for item_id in ReviewQueue.from_filter(project, QueueFilter()).item_ids[:2]
    ]
    assert set(reasons) == {ReviewReason.UNMATCHED_VERDICT, ReviewReason.UNMATCHED_CORRECTION}
    assert harness.compute_depth_ratio(60, 0) == harness.compute_depth_ratio(60, 1) == 1


def test_field_of_view_and_head_size_preserve_projection(harness):
    before = harness.get_scene(60)
    harness.apply_edit(set_field_of_view(harness.predictions.project, [1], 30))
    harness.apply_edit(harness.track_editor.upsert_person(1, head_scale=0.8)[0])
    after = harness.get_scene(60)
    focal_ratio = after.camera.focal / before.camera.focal
    assert after.camera.field_of_view == pytest.approx(30)
    assert [harness.compute_depth_ratio(60, index) for index in (0, 1)] == pytest.approx(
        [0.8 * focal_ratio, focal_ratio]
    )
    for old, new in zip(before.heads, after.heads, strict=True):
        pixels = (s.camera.project(np.array(h.eye)) for s, h in ((before, old), (after, new)))
        assert np.allclose(*pixels)


def test_head_size_correction_updates_laeo_probability(harness):
    pair = max(harness.get_scene(62).pairs, key=lambda pair: pair.laeo)
    # Twice the head size puts one person far behind the other, where neither gaze points.
    edit, person_id = harness.track_editor.upsert_person(pair.track_a, head_scale=2)
    harness.apply_edit(edit)
    assert harness.get_scene(62).get_laeo_probability(person_id, pair.track_b) < 0.5 < pair.laeo


def test_journal_records_reviewer_and_removed_annotations(harness):
    harness.apply_edit(
        harness.interval_editor.overwrite_range((1, 2), 5, 9, Answer.UNSURE, "manual")
    )
    harness.apply_edit(harness.interval_editor.overwrite_range((1, 2), 0, 20, None, "manual"))
    _, (timestamp, reviewer, action, _, removed) = harness.predictions.project.query(
        "SELECT * FROM journal"
    )
    assert (timestamp[:2], bool(reviewer), action) == ("20", True, "clear")
    assert '"answer": "unsure"' in removed


def test_journal_uses_stored_names_for_removed_annotations(harness):
    harness.apply_edit(harness.track_editor.add_person("Ann"))
    harness.history.undo()
    (record,) = json.loads(harness.predictions.project.query("SELECT removed FROM journal")[-1][0])
    assert list(record) == [
        "table",
        "id",
        "source",
        "reviewer",
        "made_at",
        "how",
        "number",
        "name",
        "size",
    ]
    assert (record["table"], record["number"], record["name"]) == ("people", -4, "Ann")


def test_add_person_ignores_blank_and_duplicate_names(harness):
    for name in ("Ann", " ", "ann ", "Bo"):
        harness.apply_edit(harness.track_editor.add_person(name))
    people = harness.corrections.identities.people.values()
    assert [person.name for person in people] == ["Ann", "Bo"]
