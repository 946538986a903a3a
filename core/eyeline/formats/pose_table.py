"""CSV writer of head poses and the gaze labels that LAEO pairs imply."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from eyeline.formats.csv_writer import escape_path_cell, escape_text_cell, write_csv
from eyeline.geometry.camera import to_eye_frame, to_yaw_pitch
from eyeline.structures.exported import ExportedPose

COLUMNS = (
    *("source", "frame", "time_s", "video", "second", "person", "x1", "y1", "x2", "y2"),
    *("width", "height", "focal", "template", "head_size", "fit"),
    *(f"r{row}{column}" for row in "123" for column in "123"),
    *(f"{name}_{axis}" for name in ("t", "left_eye", "right_eye") for axis in "xyz"),
    *("partner", "basis", "label_x", "label_y", "label_z", "label_yaw", "label_pitch"),
)


def write_poses(poses: Iterable[ExportedPose], path: Path) -> int:
    return write_csv(path, COLUMNS, map(_format_pose, poses))


def _format_pose(exported: ExportedPose) -> tuple[Any, ...]:
    scene, camera, pose = exported.scene, exported.scene.camera, exported.pose
    video, second = exported.keyframe or ("", None)
    label_cells: list[Any] = [None] * 7
    if label := exported.label:
        angles = to_yaw_pitch(to_eye_frame(label.direction, np.array(exported.head.eye)))
        values = np.r_[label.direction, angles].round(5).tolist()
        label_cells = [escape_text_cell(label.partner_name), label.basis, *values]
    return (
        *(escape_path_cell(exported.source_name), scene.frame, scene.time_s),
        *(escape_text_cell(video), second, escape_text_cell(exported.name), *exported.head.box),
        *(camera.width, camera.height, round(camera.focal, 2)),
        *(exported.mesh_name, exported.head_scale, exported.origin),
        *np.r_[pose.rotation.ravel(), pose.eye, exported.eyes.ravel()].round(5).tolist(),
        *label_cells,
    )
