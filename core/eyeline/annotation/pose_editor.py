"""Builds edits of head poses and of a source's camera settings."""

from collections.abc import Iterable

from eyeline.annotation.corrections import SceneCorrections
from eyeline.geometry.head_pose import HeadPose
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit
from eyeline.storage.project import Project
from eyeline.structures.annotations import (
    MANUAL_ORIGIN,
    FieldOfViewCorrection,
    PoseCorrection,
    PoseState,
    SplitScreenFlag,
)
from eyeline.structures.head_poses import get_head_pose
from eyeline.structures.scene import Scene


def set_pose_keyframe(
    corrections: SceneCorrections,
    raw_scene: Scene,
    identity_id: int,
    pose: HeadPose,
    state: PoseState = PoseState.FIXED,
    origin: str = MANUAL_ORIGIN,
) -> Edit:
    """Store `pose`, given for the corrected camera, as a keyframe at `raw_scene.frame`."""
    uncorrected_pose = pose.convert_camera(
        corrections.correct_camera(raw_scene.camera), raw_scene.camera, 1.0
    )
    correction = PoseCorrection(
        source_id=corrections.predictions.source_id,
        origin=origin,
        frame=raw_scene.frame,
        box=list(corrections.get_heads(raw_scene)[identity_id].box),
        state=state,
        eye=uncorrected_pose.eye.tolist(),
        rotation=uncorrected_pose.rotation.tolist(),
    )
    previous = corrections.find_pose_correction(raw_scene, identity_id)
    return Edit(
        f"mark fit {state}",
        (previous,) if previous and previous.frame == raw_scene.frame else (),
        (correction,),
    )


def reset_pose(corrections: SceneCorrections, raw_scene: Scene, identity_id: int) -> Edit:
    """Remove the keyframe at `raw_scene.frame`.

    If the pose is interpolated there, add a keyframe with the predicted pose instead.
    """
    previous = corrections.find_pose_correction(raw_scene, identity_id)
    if previous is None or previous.frame == raw_scene.frame:
        return Edit("reset fit", (previous,) if previous else ())
    predicted_pose = get_head_pose(corrections.get_heads(raw_scene)[identity_id]).convert_camera(
        raw_scene.camera, corrections.correct_camera(raw_scene.camera), 1
    )
    return Edit("reset fit") + set_pose_keyframe(
        corrections, raw_scene, identity_id, predicted_pose, PoseState.ACCEPTED
    )


def set_field_of_view(
    project: Project, source_ids: Iterable[int], field_of_view_deg: float | None
) -> Edit:
    """Set the sources' horizontal field of view. None restores the default."""
    selected_ids = set(source_ids)
    removed = tuple(
        correction
        for correction in load_annotations(project, FieldOfViewCorrection)
        if correction.source_id in selected_ids
    )
    added = tuple(
        FieldOfViewCorrection(source_id=source_id, field_of_view=field_of_view_deg)
        for source_id in selected_ids
        if field_of_view_deg
    )
    return Edit("set field of view", removed, added)


def set_split_screen(project: Project, source_ids: Iterable[int], enabled: bool) -> Edit:
    flags_by_source = {flag.source_id: flag for flag in load_annotations(project, SplitScreenFlag)}
    removed = tuple(
        flags_by_source[source_id]
        for source_id in set(source_ids)
        if source_id in flags_by_source and not enabled
    )
    added = tuple(
        SplitScreenFlag(source_id=source_id)
        for source_id in set(source_ids) - flags_by_source.keys()
        if enabled
    )
    return Edit("mark split screen", removed, added)
