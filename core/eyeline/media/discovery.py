"""Expansion of input paths, and opening, validation and fingerprinting of media files."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from eyeline.errors import EyelineError, Notice, wrap_os_errors
from eyeline.media.decoding import open_video_stream
from eyeline.media.frame_sequence import FrameDirectorySource, list_frame_files
from eyeline.media.image_reader import ImageSource
from eyeline.media.source import MediaSource
from eyeline.media.video_index import DEFAULT_RATE, VideoIndex, read_declared_end_time
from eyeline.media.video_reader import VideoSource
from eyeline.utils.file_names import OVERLAY_SUFFIX
from eyeline.utils.open_projects import check_not_open_project
from eyeline.utils.progress import ProgressReporter

IMAGE_SUFFIXES = (
    *(".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
VIDEO_SUFFIXES = (
    *(".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif"),
    *(".h264", ".h265", ".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg"),
    *(".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".ts"),
    *(".vob", ".webm", ".wmv", ".y4m"),
)
SAMPLE_BYTES = 1 << 18


def expand_input(input_path: str, reporter: ProgressReporter) -> list[str]:
    """Return `input_path`, or the videos and images under it except hidden files and overlays.

    `reporter` gets a Notice for each unreadable subdirectory, and one that counts skipped files.
    """
    if not os.path.isdir(input_path):
        return [input_path]
    check_directory(Path(input_path))
    files, skipped_counts = list[str](), Counter[str]()
    for path in sorted(_walk_files(Path(input_path), reporter)):
        if (suffix := path.suffix.lower()) in IMAGE_SUFFIXES + VIDEO_SUFFIXES:
            if not path.stem.endswith(OVERLAY_SUFFIX):
                # os.path.join keeps the directory as it was spelt.
                files.append(os.path.join(input_path, path.relative_to(input_path)))  # noqa: PTH118
        elif ".eyeline" not in path.name:
            skipped_counts[suffix or "no suffix"] += 1
    if not files:
        raise EyelineError(input_path, "no videos or images in this directory")
    if skipped_counts:
        counts = ", ".join(f"{count} {suffix}" for suffix, count in skipped_counts.most_common(8))
        total = skipped_counts.total()
        cause = f"skipped {total} file(s) without a video or image suffix ({counts})"
        reporter.warn(Notice(input_path, cause))
    return files


def _walk_files(root: Path, reporter: ProgressReporter) -> Iterator[Path]:
    """Yield the files under `root` that are not hidden. Each linked directory is entered once."""

    def report_error(error: OSError) -> None:
        reporter.warn(Notice(error.filename, f"skipped; {error.strerror}"))

    resolved_root, visited = root.resolve(), set[Path]()
    for directory, subdirectories, names in root.walk(on_error=report_error, follow_symlinks=True):
        resolved = directory.resolve()
        # A link into the root, or to one of its parents, would repeat files under other names.
        overlaps_root = resolved.is_relative_to(resolved_root) or resolved in resolved_root.parents
        is_linked = resolved != resolved_root / directory.relative_to(root)
        if resolved in visited or (is_linked and overlaps_root):
            subdirectories.clear()
            continue
        visited.add(resolved)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        yield from (directory / name for name in names if not name.startswith("."))


def check_readable(path: Path) -> None:
    check_not_open_project(path)
    with wrap_os_errors(path):
        if path.exists() and not path.is_file():
            raise EyelineError(path, "not a regular file")
        with path.open("rb") as file:
            if not file.read(1):
                raise EyelineError(path, "the file is empty")


def check_directory(directory: Path) -> None:
    """Raise if `directory` is missing or unreadable, which a glob would silently ignore."""
    with wrap_os_errors(directory):
        next(directory.iterdir(), None)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def open_source(path: Path, index: VideoIndex | None = None) -> MediaSource:
    if os.path.isdir(path):
        return FrameDirectorySource(path)
    check_readable(path)
    return ImageSource(path) if is_image(path) else VideoSource(path, index)


def read_declared_length(video: Path) -> tuple[float, int]:
    """Return the duration in seconds and the frame count that the header of `video` implies."""
    with open_video_stream(video) as stream:
        seconds = (
            read_declared_end_time(stream) or (getattr(stream.container, "duration", 0) or 0) / 1e6
        )
        return seconds, round(seconds * float(stream.guessed_rate or DEFAULT_RATE))


def check_media_file(path: Path) -> None:
    """Raise if `path` cannot be opened as a video or image. Does not build an index."""
    check_readable(path)
    if is_image(path):
        ImageSource(path)
    else:
        with open_video_stream(path):
            pass


def compute_fingerprint(path: Path) -> str:
    """Return a SHA-256 of the file's size and of samples from its start, middle and end."""
    if os.path.isdir(path):
        files = list_frame_files(path)
        return f"{compute_fingerprint(path / files[len(files) // 2][1])}-{len(files)}"
    check_readable(path)
    with wrap_os_errors(path), path.open("rb") as file:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        for offset in (0, size // 2, max(size - SAMPLE_BYTES, 0)):
            file.seek(offset)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()


def expand_inputs(inputs: Iterable[str], reporter: ProgressReporter) -> list[str]:
    """Return the files of all `inputs` without duplicates, reporting inputs that fail."""
    names: list[str] = []
    for input_path in inputs:
        try:
            names += expand_input(input_path, reporter)
        except EyelineError as error:
            reporter.warn(error)
    return list(dict.fromkeys(names))


def read_image(path: Path) -> np.ndarray:
    return next(open_source(path).read_frames()).image
