"""Image sequences, such as the numbered frames that AVA's tools extract, read as videos."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.media.image_reader import ImageSource
from eyeline.media.source import Frame, MediaSource
from eyeline.media.transforms import letterbox_image

DEFAULT_FRAME_RATE = 30
PREFIXED_FRAME_PATTERN = re.compile(r"[^.].*_(\d+)\.(?:jpe?g|png)", re.IGNORECASE)
# A fallback only: in AVA's dumps, files with bare numbers are keyframes.
BARE_FRAME_PATTERN = re.compile(r"(\d+)\.(?:jpe?g|png)", re.IGNORECASE)


def list_frame_files(directory: Path) -> list[tuple[int, str]]:
    """Return the sorted (frame number, file name) pairs in `directory`."""
    with wrap_os_errors(directory):
        names = os.listdir(directory)  # noqa: PTH208 (faster for tens of thousands of files)
    for pattern in (PREFIXED_FRAME_PATTERN, BARE_FRAME_PATTERN):
        if files := sorted((int(m[1]), m[0]) for m in map(pattern.fullmatch, names) if m):
            return files
    raise EyelineError(directory, "no numbered frame files")


def read_sequence_info(directory: Path, key: str) -> str:
    """Return the value of `key` in the MOT `seqinfo.ini` in `directory`, or ""."""
    with suppress(OSError):
        text = (directory / "seqinfo.ini").read_text("utf-8-sig", "replace")
        if match := re.search(rf"^{key} *= *(.*\S)", text, re.IGNORECASE | re.MULTILINE):
            return match[1]
    return ""


class ImageSequenceSource(MediaSource):
    def __init__(self, files: Sequence[Path]) -> None:
        first_image = ImageSource(files[0])
        self.path, self.width, self.height = files[0].parent, first_image.width, first_image.height
        self._names = [file.name for file in files]
        self.times = np.arange(len(files)) / DEFAULT_FRAME_RATE

    def read_frames(self, start: int = 0) -> Iterator[Frame]:
        for index in range(start, len(self)):
            try:
                (frame,) = ImageSource(self.path / self._names[index]).read_frames()
            except EyelineError:
                self.decode_warning = self.decode_warning or f"{self._names[index]} cannot be read"
            else:
                image = letterbox_image(frame.image, self.width, self.height)
                yield Frame(index, float(self.times[index]), image)


class FrameDirectorySource(ImageSequenceSource):
    def __init__(self, path: Path) -> None:
        frame_numbers, names = zip(*list_frame_files(path), strict=True)
        super().__init__([path / names[0]])
        rate_match = re.match(r"[1-9]\d*(\.\d+)?", read_sequence_info(path.parent, "frameRate"))
        rate = float(rate_match[0]) if rate_match else DEFAULT_FRAME_RATE
        self._names, self.times = list(names), (np.array(frame_numbers) - frame_numbers[0]) / rate
