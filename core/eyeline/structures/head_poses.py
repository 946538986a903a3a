"""Conversion between a scene's Head and a HeadPose."""

from dataclasses import replace

import numpy as np

from eyeline.geometry.camera import from_eye_frame, to_eye_frame
from eyeline.geometry.head_pose import HeadPose
from eyeline.structures.scene import Head


def get_head_pose(head: Head, size: float = 1.0) -> HeadPose:
    axes = np.cross(head.up, head.head), np.negative(head.up), np.negative(head.head)
    return HeadPose(np.transpose(axes), np.array(head.eye), size)


def apply_head_pose(head: Head, pose: HeadPose) -> Head:
    """Return `head` with `pose`, keeping its gaze unchanged in the eye frame."""
    gaze = from_eye_frame(to_eye_frame(np.array(head.gaze), np.array(head.eye)), pose.eye)
    vectors = np.array([pose.eye, -pose.rotation[:, 2], -pose.rotation[:, 1], gaze]).tolist()
    eye, facing, up, gaze_direction = map(tuple, vectors)
    return replace(head, eye=eye, head=facing, up=up, gaze=gaze_direction)
