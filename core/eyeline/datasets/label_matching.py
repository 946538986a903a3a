"""Matching of labels to their two heads, with the reviewer's corrections applied."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.keyframe_matching import KeyframeMatches, LabeledPair
from eyeline.annotation.timeline import PairKey, PairTimeline
from eyeline.datasets.project_labels import TrainingLabel
from eyeline.geometry.camera import Camera
from eyeline.storage.imported_poses import (
    GROUND_TRUTH_ORIGIN,
    load_imported_poses,
    match_poses_to_tracks,
)
from eyeline.storage.keyframes import get_keyframe
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import PoseState
from eyeline.structures.scene import Head


@dataclass(frozen=True)
class LabelMatch:
    label: TrainingLabel
    frame_index: int | None = None  # None if the frame is not analyzed
    heads: tuple[Head, ...] = ()  # empty if either head is missing, ambiguous or unusable
    track_ids: tuple[int, ...] = ()  # the tracker's ids, before identity assignment
    is_verified: bool = False  # a pose is corrected or accepted, or both are ground truth
    has_known_focal: bool = False
    camera: Camera | None = None


def match_labels(project: Project, labels: Iterable[TrainingLabel]) -> Iterator[LabelMatch]:
    """Yield a match for each label that has a source, ordered by source and time."""
    sorted_labels = sorted(
        (label for label in labels if label.source_id),
        key=lambda label: (label.source_id, label.time_s),
    )
    for source_id, group in groupby(sorted_labels, lambda label: label.source_id):
        assert source_id is not None
        yield from map(_LabelMatcher(SceneCorrections(PredictionStore(project, source_id))), group)


class _LabelMatcher:
    def __init__(self, corrections: SceneCorrections) -> None:
        self._corrections, self._predictions = corrections, corrections.predictions
        self._load_scene = lru_cache(1)(self._predictions.load_scene)
        self._load_cached_pairs: Callable[[int], tuple[int | None, dict[int, LabeledPair]]]
        self._load_cached_pairs = lru_cache(1)(self._load_keyframe_pairs)

    @cached_property
    def _tracks_by_verdict(self) -> dict[object, PairKey]:
        rows = PairTimeline(self._corrections.identities).rows_by_pair
        return {verdict_id: tracks for tracks, row in rows.items() for verdict_id in row.verdicts}

    def _load_keyframe_pairs(self, keyframe_id: int) -> tuple[int | None, dict[int, LabeledPair]]:
        keyframe = get_keyframe(self._predictions.project, keyframe_id)
        raw_scene = None if keyframe.frame_index is None else self._load_scene(keyframe.frame_index)
        if not raw_scene:
            return keyframe.frame_index, {}
        matches = KeyframeMatches(keyframe, self._corrections, raw_scene)
        return keyframe.frame_index, matches.build_pairs()

    def __call__(self, label: TrainingLabel) -> LabelMatch:
        if label.keyframe_id:
            frame_index, pairs = self._load_cached_pairs(label.keyframe_id)
            pair = pairs.get(int(label.id))
            if frame_index is None or not (pair and pair.is_reliable):
                return LabelMatch(label, frame_index)
            return self._build_match(
                label, frame_index, [head.track for head in pair.heads if head]
            )
        if self._load_scene(label.frame) is None:
            return LabelMatch(label)
        return self._build_match(label, label.frame, self._tracks_by_verdict.get(label.id, ()))

    def _build_match(
        self, label: TrainingLabel, frame_index: int, person_ids: Iterable[int]
    ) -> LabelMatch:
        raw_scene = self._load_scene(frame_index)
        assert raw_scene
        raw_heads = self._corrections.get_heads(raw_scene)
        heads = tuple(
            head
            for head in self._corrections.correct_scene(raw_scene).heads
            if head.track in person_ids
        )
        states = [
            correction.state
            for head in heads
            if (correction := self._corrections.find_pose_correction(raw_scene, head.track))
        ]
        if len(heads) < 2 or PoseState.UNUSABLE in states:
            return LabelMatch(label, frame_index)
        track_ids = tuple(raw_heads[head.track].track for head in heads)
        imported_poses = match_poses_to_tracks(
            raw_scene,
            load_imported_poses(
                self._predictions.project, self._predictions.source_id, frame_index, frame_index
            ),
        )
        is_measured = all(
            track_id in imported_poses and imported_poses[track_id].origin == GROUND_TRUTH_ORIGIN
            for track_id in track_ids
        )
        return LabelMatch(
            label,
            frame_index,
            heads,
            track_ids,
            is_verified=bool(states) or is_measured,
            has_known_focal=bool(self._corrections.fov_correction),
            camera=self._corrections.correct_camera(raw_scene.camera),
        )
