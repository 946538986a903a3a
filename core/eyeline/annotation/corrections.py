"""Applies a reviewer's corrections to predicted scenes. Stored predictions are never modified."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from eyeline.annotation.identities import IdentityMap
from eyeline.geometry import boxes, laeo
from eyeline.geometry.camera import Camera
from eyeline.geometry.head_pose import HeadPose
from eyeline.storage.annotations import load_annotations
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import FieldOfViewCorrection, PoseCorrection
from eyeline.structures.head_poses import apply_head_pose, get_head_pose
from eyeline.structures.identity import FALSE_DETECTION_ID
from eyeline.structures.scene import Head, Pair, Scene, get_gaze_rays


@dataclass(frozen=True)
class PoseOffset:
    """The difference between a pose correction and the predicted pose in the same frame."""

    frame_index: int
    rotation: Rotation
    translation: np.ndarray  # (3,): image x and y in head sizes, and the log depth ratio


def _correct_pairs(
    raw_scene: Scene, heads: dict[int, Head], moved_heads: dict[int, Head]
) -> tuple[Pair, ...]:
    """Return the pairs among `heads`, with the probabilities updated for `moved_heads`."""
    ids, indices = list(heads), {head.track: i for i, head in enumerate(heads.values())}
    changes = np.zeros((len(ids), len(ids)))
    if moved_heads != heads:
        scenes = (replace(raw_scene, heads=tuple(each.values())) for each in (heads, moved_heads))
        before, after = (laeo.compute_likelihood_ratios(*get_gaze_rays(each)) for each in scenes)
        changes = laeo.compute_log_odds_change(before, after)
    pairs = []
    for pair in raw_scene.pairs:
        if pair.track_a in indices and pair.track_b in indices:
            a, b = indices[pair.track_a], indices[pair.track_b]
            probability = (
                float(expit(logit(pair.laeo) + changes[a, b])) if changes[a, b] else pair.laeo
            )
            pairs.append(Pair(min(ids[a], ids[b]), max(ids[a], ids[b]), probability))
    return tuple(pairs)


class SceneCorrections:
    """A snapshot of one source's corrections. Rebuild it after an edit.

    A raw scene is the model's prediction. In a corrected scene, `Head.track` is an identity id.
    """

    def __init__(self, predictions: PredictionStore) -> None:
        self.predictions, self.identities = predictions, IdentityMap(predictions)
        project, source_id = predictions.project, predictions.source_id
        fov_corrections = load_annotations(project, FieldOfViewCorrection, source_id=source_id)
        self.fov_correction = next(iter(fov_corrections), None)
        corrections = load_annotations(project, PoseCorrection, source_id=source_id)
        corrections.sort(key=lambda correction: correction.frame)
        matches = predictions.match_boxes([(c.frame, c.box) for c in corrections])
        identity_ids = self.identities.resolve_matches(matches)
        self.pending_frames = np.r_[
            self.identities.pending_frames, matches.frames[~matches.is_analyzed]
        ]
        self.unmatched_corrections = [
            corrections[index]
            for index in np.flatnonzero(matches.is_analyzed & ~matches.is_matched)
        ]
        # By (track id, identity id). Tracks end at shot boundaries, so interpolation does too.
        self._pose_corrections: dict[tuple[int, int], list[PoseCorrection]] = defaultdict(list)
        for index in np.flatnonzero(matches.is_matched):
            key = int(matches.track_ids[index]), int(identity_ids[index])
            self._pose_corrections[key].append(corrections[index])
        self._offsets: dict[str, PoseOffset] = {}

    def correct_camera(self, default_camera: Camera) -> Camera:
        if self.fov_correction is None:
            return default_camera
        return default_camera.with_field_of_view(self.fov_correction.field_of_view)

    def get_heads(self, raw_scene: Scene) -> dict[int, Head]:
        """Return the predicted heads by identity id, without false detections."""
        track_ids = np.array([head.track for head in raw_scene.heads], int)
        frames = np.full(len(track_ids), raw_scene.frame)
        identity_ids = self.identities.resolve_ids(track_ids, frames).tolist()
        heads: dict[int, Head] = {}
        for head, identity_id in zip(raw_scene.heads, identity_ids, strict=True):
            if identity_id != FALSE_DETECTION_ID:
                heads[head.track if identity_id in heads else identity_id] = head
        return heads

    def correct_scene(self, raw_scene: Scene) -> Scene:
        heads, camera = self.get_heads(raw_scene), self.correct_camera(raw_scene.camera)
        targets: dict[object, Any] = {"camera": "camera"}
        targets |= {head.track: identity_id for identity_id, head in heads.items()}
        moved_heads = self._move_heads(heads, raw_scene)
        corrected_heads = tuple(
            replace(head, track=identity_id, looks_at=targets.get(head.looks_at))
            for identity_id, head in moved_heads.items()
        )
        pairs = _correct_pairs(raw_scene, heads, moved_heads)
        scene = replace(raw_scene, camera=camera, heads=corrected_heads, pairs=pairs)
        return scene.strip_relations() if self.identities.is_split_screen else scene

    def get_pairs(self, raw_scene: Scene) -> tuple[Pair, ...]:
        """Return the corrected pairs with identity ids, without those of false detections."""
        heads = self.get_heads(raw_scene)
        return _correct_pairs(raw_scene, heads, self._move_heads(heads, raw_scene))

    def _move_heads(self, heads: dict[int, Head], raw_scene: Scene) -> dict[int, Head]:
        """Apply the field of view, head size and pose corrections to the result of `get_heads`."""
        moved_heads, camera = dict(heads), self.correct_camera(raw_scene.camera)
        for identity_id, head in heads.items():
            head_scale = self.identities.get_head_scale(identity_id)
            is_corrected = (head.track, identity_id) in self._pose_corrections
            if is_corrected or self.fov_correction or head_scale != 1:
                pose = (
                    self._interpolate_pose(head, identity_id, raw_scene)
                    if is_corrected
                    else get_head_pose(head)
                )
                moved_heads[identity_id] = apply_head_pose(
                    head, pose.convert_camera(raw_scene.camera, camera, head_scale)
                )
        return moved_heads

    def find_pose_correction(self, raw_scene: Scene, identity_id: int) -> PoseCorrection | None:
        """Return the track's last pose keyframe up to `raw_scene.frame`, or else its first."""
        head = self.get_heads(raw_scene).get(identity_id)
        if head is None or (head.track, identity_id) not in self._pose_corrections:
            return None
        return self._find_adjacent_corrections(head, identity_id, raw_scene.frame)[0]

    def list_keyframes(self) -> list[tuple[int, int]]:
        """Return (frame index, identity id) of each pose correction that matches a head."""
        return [
            (correction.frame, identity_id)
            for (_, identity_id), corrections in self._pose_corrections.items()
            for correction in corrections
        ]

    def _find_adjacent_corrections(
        self, head: Head, identity_id: int, frame_index: int
    ) -> tuple[PoseCorrection, PoseCorrection]:
        corrections = self._pose_corrections[head.track, identity_id]
        earlier = (c for c in reversed(corrections) if c.frame <= frame_index)
        later = (c for c in corrections if c.frame >= frame_index)
        return next(earlier, corrections[0]), next(later, corrections[-1])

    def _interpolate_pose(self, head: Head, identity_id: int, raw_scene: Scene) -> HeadPose:
        """Interpolate the adjacent keyframes' offsets, and apply them to the predicted pose."""
        start, end = (
            self._get_offset(correction, head, raw_scene)
            for correction in self._find_adjacent_corrections(head, identity_id, raw_scene.frame)
        )
        frame_count = max(end.frame_index - start.frame_index, 1)
        fraction = 0 if start is end else (raw_scene.frame - start.frame_index) / frame_count
        rotation_vector = fraction * (end.rotation * start.rotation.inv()).as_rotvec()
        rotation = Rotation.from_rotvec(rotation_vector) * start.rotation
        translation = start.translation + fraction * (end.translation - start.translation)
        pose, head_size = get_head_pose(head), boxes.get_sizes(np.array(head.box))
        pixel = raw_scene.camera.project(pose.eye) + translation[:2] * head_size
        eye = raw_scene.camera.unproject(pixel, pose.eye[2] * np.exp(translation[2]))
        return HeadPose(rotation.as_matrix() @ pose.rotation, eye)

    def _get_offset(
        self, correction: PoseCorrection, fallback_head: Head, raw_scene: Scene
    ) -> PoseOffset:
        """`fallback_head` is used if the keyframe's predictions were invalidated meanwhile."""
        if correction.id not in self._offsets:
            scene = self.predictions.load_scene(correction.frame)
            head = (scene and scene.get_head(fallback_head.track)) or fallback_head
            pose, eye, camera = get_head_pose(head), np.array(correction.eye), raw_scene.camera
            pixel_offset = camera.project(eye) - camera.project(pose.eye)
            translation = np.r_[
                pixel_offset / boxes.get_sizes(np.array(head.box)), np.log(eye[2] / pose.eye[2])
            ]
            rotation = Rotation.from_matrix(correction.rotation @ pose.rotation.T)
            self._offsets[correction.id] = PoseOffset(correction.frame, rotation, translation)
        return self._offsets[correction.id]
