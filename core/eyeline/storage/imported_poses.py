"""Imported head poses. Each overrides the predicted pose of one head in one frame."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from eyeline.geometry import boxes
from eyeline.geometry.head_pose import HeadPose
from eyeline.storage.project import Project
from eyeline.structures.head_poses import apply_head_pose
from eyeline.structures.scene import Head, Scene

GROUND_TRUTH_ORIGIN = "panoptic"  # the origin of measured, not estimated, poses


@dataclass(frozen=True)
class ImportedPose:
    frame_index: int
    box: list[float]
    pose: HeadPose  # for the assumed focal length
    error: float  # in head sizes
    origin: str


def add_imported_poses(
    project: Project, source_id: int, imported_poses: Iterable[ImportedPose]
) -> list[int]:
    """Store the poses, replacing those of the same heads, and return the changed frames."""
    changed_frames = []
    with project.transaction() as connection:
        for imported_pose in imported_poses:
            box = json.dumps(np.round(imported_pose.box, 1).tolist())
            pose = (
                json.dumps(a.round(6).tolist())
                for a in (imported_pose.pose.eye, imported_pose.pose.rotation)
            )
            row = (
                source_id,
                imported_pose.frame_index,
                box,
                *pose,
                round(imported_pose.error, 4),
                imported_pose.origin,
            )
            clause = "FROM given_fits WHERE source = ? AND frame = ?"
            existing_rows = project.query(f"SELECT * {clause}", *row[:2])
            if row not in existing_rows:
                match_index = boxes.find_match(
                    imported_pose.box,
                    [json.loads(existing_row[2]) for existing_row in existing_rows],
                )
                if match_index is not None:
                    connection.execute(
                        f"DELETE {clause} AND box = ?", existing_rows[match_index][:3]
                    )
                connection.execute("REPLACE INTO given_fits VALUES (?,?,?,?,?,?,?)", row)
                changed_frames.append(imported_pose.frame_index)
    return sorted(set(changed_frames))


def load_imported_poses(
    project: Project, source_id: int, first_frame: int, last_frame: int
) -> list[ImportedPose]:
    statement = "SELECT * FROM given_fits WHERE source = ? AND frame BETWEEN ? AND ?"
    return [
        ImportedPose(
            frame_index,
            json.loads(box),
            HeadPose(np.array(json.loads(rotation_json)), np.array(json.loads(eye_json))),
            *other_fields,
        )
        for _, frame_index, box, eye_json, rotation_json, *other_fields in project.query(
            statement, source_id, first_frame, last_frame
        )
    ]


def match_poses_to_tracks(
    scene: Scene, imported_poses: list[ImportedPose]
) -> dict[int, ImportedPose]:
    return {
        head.track: imported_pose
        for imported_pose in imported_poses
        if (head := scene.find_head_by_box(imported_pose.box))
    }


def apply_imported_poses(scene: Scene, imported_poses: list[ImportedPose]) -> Scene:
    def update_head(head: Head) -> Head:
        imported_pose = poses_by_track.get(head.track)
        return (
            replace(apply_head_pose(head, imported_pose.pose), fit_error=imported_pose.error)
            if imported_pose
            else head
        )

    poses_by_track = match_poses_to_tracks(scene, imported_poses)
    return replace(scene, heads=tuple(map(update_head, scene.heads))) if poses_by_track else scene
