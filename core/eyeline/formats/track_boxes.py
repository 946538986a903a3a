"""Validation and scaling of the boxes in track files."""

import re

import numpy as np

from eyeline.geometry.camera import Camera


def compute_box_scale(camera: Camera, width: str, height: str) -> np.ndarray:
    """Return (4,) factors from `width` x `height` pixels to `camera`'s, or ones if invalid."""
    if not all(re.fullmatch(r"\s*[1-9][0-9]{0,5}\s*", side) for side in (width, height)):
        return np.ones(4)
    return np.tile([camera.width / int(width), camera.height / int(height)], 2)


def check_box(frame_index: int, box: list[float], frame_count: int, first_number: int) -> None:
    """Raise ValueError if the box is invalid. The file numbers frames from `first_number`."""
    if not 0 <= frame_index < frame_count:
        frame_range = f"{first_number} to {first_number + frame_count - 1}"
        raise ValueError(f"the video has frames {frame_range}, not {first_number + frame_index}")
    if box[2] <= box[0] or box[3] <= box[1]:
        raise ValueError("the box is empty")
