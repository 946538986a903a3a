"""Reader of CMU Panoptic sequences: calibration, skeletons and HD media paths."""

import json
import re
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.formats.csv_reader import MAX_FILE_BYTES, read_json
from eyeline.geometry.camera import Camera
from eyeline.geometry.multiview import CalibratedCamera, Skeleton
from eyeline.media.discovery import check_directory
from eyeline.utils.progress import ProgressReporter

FRAME_RATE = 30000 / 1001
MIN_JOINT_CONFIDENCE = 0.1
SKELETON_DIRECTORY_NAME = "hdPose3d_stage1_coco19"
_FRAME_FILE_PATTERN = re.compile(r"(?:.*/)?body3DScene_(\d{8})\.json")


def find_sequences(directory: Path) -> list[PanopticSequence]:
    """Return the sequence in `directory`, or else those in its subdirectories."""
    check_directory(directory)
    for pattern in ("calibration_*.json", "*/calibration_*.json"):
        if calibration_paths := sorted(directory.glob(pattern)):
            return list(map(PanopticSequence, calibration_paths))
    raise EyelineError(directory, "not a Panoptic sequence: no calibration_*.json")


@contextmanager
def _wrap_parse_errors(path: Path, description: str) -> Iterator[None]:
    try:
        with wrap_os_errors(path):
            yield
    except (
        ArithmeticError,
        LookupError,
        TypeError,
        ValueError,
        RecursionError,
        tarfile.TarError,
    ) as error:
        raise EyelineError(path, f"not Panoptic's {description}") from error


class PanopticSequence:
    def __init__(self, calibration_path: Path) -> None:
        self.directory = calibration_path.parent
        self.name = calibration_path.stem.removeprefix("calibration_")
        with _wrap_parse_errors(calibration_path, "calibration"):
            cameras = read_json(calibration_path)["cameras"]
            self.views = [_parse_camera(c) for c in cameras if str.lower(c["type"]).strip() == "hd"]

    def find_media_path(self, view: CalibratedCamera) -> Path | None:
        relative_paths = f"hdVideos/hd_{view.name}.mp4", f"hdImgs/{view.name}"
        return next(
            filter(
                Path.exists, (self.directory / relative_path for relative_path in relative_paths)
            ),
            None,
        )

    def read_skeletons(self, reporter: ProgressReporter) -> dict[int, list[Skeleton]]:
        """Return the skeletons of one frame per second, from the directory or its .tar file."""
        skeletons_by_frame, directory = {}, self.directory / SKELETON_DIRECTORY_NAME
        with (
            _wrap_parse_errors(directory, "bodies"),
            self._open_skeleton_files() as (names, read_file),
        ):
            names_by_frame = {
                int(m[1]): m[0] for m in map(_FRAME_FILE_PATTERN.fullmatch, names) if m
            }
            sorted_frames = sorted(
                names_by_frame, key=lambda n: -abs(n / FRAME_RATE - round(n / FRAME_RATE))
            )
            for frame_number in sorted({round(n / FRAME_RATE): n for n in sorted_frames}.values()):
                try:
                    with _wrap_parse_errors(directory / names_by_frame[frame_number], "bodies"):
                        skeletons_by_frame[frame_number] = list(
                            map(
                                _parse_skeleton,
                                json.loads(read_file(names_by_frame[frame_number]))["bodies"],
                            )
                        )
                except EyelineError as error:
                    reporter.warn(error)
        if not skeletons_by_frame:
            raise EyelineError(directory, "no readable body3DScene_*.json")
        return skeletons_by_frame

    @contextmanager
    def _open_skeleton_files(self) -> Iterator[tuple[list[str], Callable[[str], Any]]]:
        directory = self.directory / SKELETON_DIRECTORY_NAME
        archive_path = self.directory / f"{SKELETON_DIRECTORY_NAME}.tar"
        if directory.is_dir() or not archive_path.exists():
            names = [path.relative_to(directory).as_posix() for path in directory.rglob("*.json")]
            yield names, lambda name: (directory / name).read_bytes()
            return
        with tarfile.open(archive_path) as tar:
            files = {m.name: m for m in tar if m.isfile() and m.size < MAX_FILE_BYTES}
            yield list(files), lambda name: (file := tar.extractfile(files[name])) and file.read()


def _parse_camera(json_object: dict[str, Any]) -> CalibratedCamera:
    shapes = {"K": (3, 3), "distCoef": (5,), "R": (3, 3), "t": (3,)}
    matrix, distortion, rotation, translation = (
        np.asarray_chkfinite(json_object[key], float).reshape(shape)
        for key, shape in shapes.items()
    )
    width, height = map(int, json_object["resolution"])
    camera = Camera(width, height, float(matrix[0, 0] + matrix[1, 1]) / 2)
    if not (
        re.fullmatch(r"\d\d_\d\d", json_object["name"]) and min(width, height, camera.focal) > 0
    ):
        raise ValueError
    return CalibratedCamera(
        json_object["name"], camera, matrix, distortion, rotation, translation / 100
    )


def _parse_skeleton(json_object: dict[str, Any]) -> Skeleton:
    joints = np.array(json_object["joints19"], float).reshape(19, 4)
    return Skeleton(
        int(json_object["id"]),
        np.where(joints[:, 3:] > MIN_JOINT_CONFIDENCE, joints[:, :3] / 100, np.nan),
    )
