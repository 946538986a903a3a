"""The short clip that previews a review item."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyeline.errors import EyelineError
from eyeline.media.shot_detection import detect_shots
from eyeline.media.source import MediaSource
from eyeline.media.transforms import resize_image
from eyeline_app.state.display_frame import DisplayFrame

CLIP_MARGIN_S = 0.6
CLIP_STEP_S = 0.075
CLIP_WIDTH_PX = 800


@dataclass(frozen=True)
class PreviewClip:
    display_frame: DisplayFrame
    encoded_frames: list[tuple[float, np.ndarray]]  # (time in seconds, JPEG data)


def read_preview_clip(
    source: MediaSource, frame_index: int, first_frame: int, last_frame: int
) -> PreviewClip:
    """Decode `first_frame` to `last_frame` plus a margin, within the shot of `frame_index`."""
    start = source.find_frame_at(source.times[first_frame] - CLIP_MARGIN_S)
    stop = source.find_frame_at(source.times[last_frame] + CLIP_MARGIN_S)
    scale = min(CLIP_WIDTH_PX / source.width, 1)
    size = max(round(source.width * scale), 1), max(round(source.height * scale), 1)
    display_frame = None
    encoded_frames: list[tuple[float, np.ndarray]] = []
    for decoded in detect_shots(source.read_frames(start)):
        frame = decoded.frame
        if frame.index > stop or (decoded.is_shot_boundary and display_frame):
            break
        if decoded.is_shot_boundary:
            encoded_frames.clear()
        if frame.index == frame_index:
            display_frame = DisplayFrame.from_frame(frame)
        if (
            frame.index == frame_index
            or not encoded_frames
            or frame.time - encoded_frames[-1][0] >= CLIP_STEP_S
        ):
            _, jpeg_data = cv2.imencode(".jpg", resize_image(frame.image, *size))
            encoded_frames.append((frame.time, jpeg_data))
    if display_frame is None:
        raise EyelineError(source.path, f"frame {frame_index} cannot be decoded")
    return PreviewClip(display_frame, encoded_frames)
