"""Locates AVA keyframes in full videos, 15-minute excerpts, clips or extracted frames."""

import os
import re
from enum import StrEnum
from itertools import filterfalse
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.media.discovery import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    check_directory,
    compute_fingerprint,
    read_declared_length,
)
from eyeline.media.frame_sequence import (
    DEFAULT_FRAME_RATE,
    PREFIXED_FRAME_PATTERN,
    list_frame_files,
)

EXCERPT_START_S = 900
MAX_EXCERPT_DURATION_S = 930  # an excerpt lasts 901 s; a full video is much longer
_CLIP_NAME_PATTERN = re.compile(r"(.+)_(\d{4,5})")


class AvaVideoType(StrEnum):
    """Whether a file named after an AVA video id is the full video or its excerpt."""

    AUTO = "auto"
    FULL = "full"
    CUT = "cut"


class AvaMediaIndex:
    """The media under a directory, keyed by case-folded video id."""

    def __init__(self, directory: Path) -> None:
        self.video_paths: dict[str, Path] = {}  # full videos, excerpts and frame directories
        self.keyframe_paths: dict[tuple[str, int], Path] = {}  # clips and single keyframes
        self._videos_by_stem: dict[str, list[Path]] = {}
        check_directory(directory)
        for parent, _, names in sorted(os.walk(directory, followlinks=True)):
            video = Path(parent).name.casefold()
            if any(map(PREFIXED_FRAME_PATTERN.fullmatch, names)):
                self.video_paths.setdefault(video, Path(parent))
            for path in (
                Path(parent, name)
                for name in sorted(filterfalse(PREFIXED_FRAME_PATTERN.fullmatch, names))
                if name[0] != "."
            ):
                stem, suffix = path.stem.casefold(), path.suffix.lower()
                if suffix in VIDEO_SUFFIXES:
                    self._videos_by_stem.setdefault(stem, []).append(path)
                    if stem not in self.video_paths or self.video_paths[stem].is_dir():
                        self.video_paths[stem] = path
                    if clip_match := _CLIP_NAME_PATTERN.fullmatch(stem):
                        self.keyframe_paths[clip_match[1], int(clip_match[2])] = path
                elif suffix in IMAGE_SUFFIXES and stem.isdecimal():
                    self.keyframe_paths.setdefault((video, int(stem)), path)

    def check_unambiguous(self, path: Path) -> None:
        """Raise if another directory has a different video with the stem of `path`.

        A full video and its excerpt may share a name, because both contain the keyframes.
        """
        for other_path in self._videos_by_stem.get(path.stem.casefold(), []) * path.is_file():
            if other_path.parent != path.parent and compute_fingerprint(
                other_path
            ) != compute_fingerprint(path):
                shorter_s, longer_s = sorted(
                    read_declared_length(video_path)[0] for video_path in (path, other_path)
                )
                if not shorter_s < MAX_EXCERPT_DURATION_S < longer_s:
                    cause = f"is ambiguous: {other_path} has the same name and other content"
                    raise EyelineError(path, f"{cause}; give one of their directories as --videos")


def locate_keyframes(
    path: Path, seconds: list[int], video_type: AvaVideoType
) -> tuple[dict[int, float], int]:
    """Return the time in `path` of each of `seconds` that it covers, and its frame count."""
    if path.is_dir():
        files = list_frame_files(path)
        skipped_s, frame_count = max(files[0][0] - 1, 0) / DEFAULT_FRAME_RATE, len(files)
        duration_s = (files[-1][0] - files[0][0]) / DEFAULT_FRAME_RATE
    else:
        skipped_s, (duration_s, frame_count) = 0, read_declared_length(path)
    is_short = 0 < skipped_s + duration_s < MAX_EXCERPT_DURATION_S
    is_excerpt = video_type == AvaVideoType.CUT or (
        video_type == AvaVideoType.AUTO and is_short and max(seconds) >= EXCERPT_START_S
    )
    start_s, max_time_s = EXCERPT_START_S * is_excerpt + skipped_s, duration_s or float("inf")
    return {s: s - start_s for s in seconds if 0 <= s - start_s <= max_time_s}, frame_count
