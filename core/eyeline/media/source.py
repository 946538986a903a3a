"""The interface common to videos, images and image sequences."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from eyeline.errors import EyelineError
from eyeline.geometry.camera import Camera

MAX_PIXEL_COUNT = 80_000_000


@dataclass(frozen=True)
class Frame:
    index: int
    time: float  # seconds since the first frame
    image: np.ndarray  # (height, width, 3) RGB, with orientation and pixel aspect ratio applied
    # `image` at a larger scale, where letterboxing has shrunk its content.
    full_resolution: np.ndarray | None = None

    @property
    def analysis_image(self) -> np.ndarray:
        return self.image if self.full_resolution is None else self.full_resolution

    @property
    def analysis_scale(self) -> float:
        """Pixels of `analysis_image` per pixel of `image`."""
        return float(self.analysis_image.shape[1] / self.image.shape[1])


class MediaSource(ABC):
    path: Path
    width: int
    height: int
    times: np.ndarray  # (frames,) seconds since the first frame
    decode_warning: str = ""  # describes the first data loss found so far
    notice: str = ""  # an assumption or a limit that affects the results
    audio_offset_s: float | None = None  # file start to first frame; None without audio
    seek_threshold = 0  # frame distance up to which decoding is faster than seeking

    def __len__(self) -> int:
        return len(self.times)

    @property
    def camera(self) -> Camera:
        return Camera.from_image_size(self.width, self.height)

    @property
    def warning(self) -> str:
        """One line for the user, or an empty string."""
        return "; ".join(filter(None, (self.decode_warning, self.notice)))

    @cached_property
    def frame_duration_s(self) -> float:
        """The median interval between frames, in seconds."""
        return float(np.median(np.diff(self.times))) if len(self) > 1 else 1.0

    @abstractmethod
    def read_frames(self, start: int = 0) -> Iterator[Frame]:
        """Yield the decodable frames from index `start` on.

        Each call creates its own decoder, so threads can share a source.
        """

    def read_selected_frames(self, frame_indices: Iterable[int]) -> Iterator[Frame]:
        """Yield the decodable frames of `frame_indices` in order, seeking only over long gaps."""
        frames, last_frame = iter(list[Frame]()), None
        for frame_index in sorted(frame_indices):
            if last_frame is None or frame_index > last_frame.index + self.seek_threshold:
                frames, last_frame = self.read_frames(frame_index), None
            if last_frame is None or last_frame.index < frame_index:
                last_frame = next((frame for frame in frames if frame.index >= frame_index), None)
            if last_frame and last_frame.index == frame_index:
                yield last_frame

    def find_frame_at(self, time: float) -> int:
        """Return the index of the frame displayed at `time` in seconds."""
        return max(int(np.searchsorted(self.times, time + 1e-9, side="right")) - 1, 0)

    def find_nearest_frame(self, time: float) -> int:
        return self.find_frame_at(time + self.frame_duration_s / 2)


def check_frame_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXEL_COUNT:
        limit = MAX_PIXEL_COUNT // 1_000_000
        raise EyelineError(path, f"{width}x{height} is over the limit of {limit} megapixels")
