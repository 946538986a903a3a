"""Live frame streams from a camera, or from a file replayed in real time."""

import os
import sys
import time
from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from eyeline.errors import EyelineError
from eyeline.media.discovery import open_source
from eyeline.media.macos_camera import request_camera_access

FrameStream = Generator[np.ndarray]
CAPTURE_PROPERTIES = {
    cv2.CAP_PROP_FRAME_WIDTH: 1280,
    cv2.CAP_PROP_FRAME_HEIGHT: 720,
    cv2.CAP_PROP_FPS: 30,
}
FRAME_TIMEOUT_S = 2.0  # some cameras begin with empty frames
MAX_REPLAY_LAG_S = 0.5


def list_cameras() -> dict[str, str]:
    """Return camera names by index. Only Linux can enumerate cameras without opening them."""
    if sys.platform != "linux":
        return {str(camera_index): f"Camera {camera_index}" for camera_index in range(4)}
    return {
        device.name.removeprefix("video"): (device / "name").read_text(errors="replace").strip()
        for device in sorted(Path("/sys/class/video4linux").glob("video*"))
        if (device / "index").read_text().strip() == "0"  # other nodes carry metadata
    }


def open_frame_stream(name: str) -> FrameStream:
    """Yield RGB frames in real time. `name` is a camera index or a file path."""
    return _capture_camera(int(name)) if name.isdecimal() else _replay_file(Path(name))


def _capture_camera(camera_index: int) -> FrameStream:
    subject, device_path = f"Camera {camera_index}", Path(f"/dev/video{camera_index}")
    if sys.platform == "linux" and not device_path.exists():
        raise EyelineError(subject, "not found; connect it or select another camera")
    if sys.platform == "linux" and not os.access(device_path, os.R_OK | os.W_OK):
        raise EyelineError(subject, "permission denied; the user must be in the group 'video'")
    if sys.platform == "darwin":
        request_camera_access(camera_index)
    capture = cv2.VideoCapture(camera_index)
    try:
        # Uncompressed 720p at 30 frames/s exceeds USB 2 bandwidth.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        for setting, value in CAPTURE_PROPERTIES.items():
            capture.set(setting, value)
        error_cause = "no frames received; it is absent, in use, or access is denied"
        last_frame_time = time.monotonic()
        while capture.isOpened() and time.monotonic() - last_frame_time < FRAME_TIMEOUT_S:
            succeeded, image = capture.read()
            if succeeded and image.size:
                yield cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
                error_cause = "stopped sending frames; it may be disconnected"
                last_frame_time = time.monotonic()
            else:
                time.sleep(0.02)
        raise EyelineError(subject, error_cause)
    finally:
        capture.release()


def _replay_file(path: Path) -> FrameStream:
    source, start_time = open_source(path), time.monotonic()
    while True:
        for frame in source.read_frames():
            now = time.monotonic()
            start_time = max(start_time, now - frame.time - MAX_REPLAY_LAG_S)
            time.sleep(max(start_time + frame.time - now, 0))
            yield frame.image
        start_time += source.times[-1] + source.frame_duration_s
