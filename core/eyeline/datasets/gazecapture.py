"""GazeCapture, with the 3D targets and head poses that FAZE's authors published for it."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from eyeline.datasets.common import HEAD_SIZE_M, open_hdf5
from eyeline.datasets.head_crops import HeadDataset, extract_head_crop
from eyeline.datasets.names import SplitName
from eyeline.formats.csv_reader import read_json
from eyeline.geometry import boxes
from eyeline.geometry.camera import normalize_vectors, to_eye_frame
from eyeline.media.discovery import read_image

SUPPLEMENT_FILE_NAME = "GazeCapture_supplementary.h5"
CROP_SIZE_PX = 224


class GazeCaptureDataset(HeadDataset):
    """Omits subjects without a directory, and frames without both eye detections."""

    def __init__(self, directory: Path, split: SplitName) -> None:
        self._directory, self._file_names, row_blocks = directory, list[str](), [np.zeros((0, 7))]
        with open_hdf5(directory / SUPPLEMENT_FILE_NAME) as file:
            for subject_id, group in file.items():
                info = directory / subject_id / "info.json"
                if info.exists() and split.startswith(read_json(info)["Dataset"].lower()):
                    names = np.char.decode(group["file_name"][:].astype(bytes))
                    rows = _compute_boxes_and_gazes(
                        group, _read_eye_pixels(directory / subject_id, names)
                    )
                    is_valid = np.isfinite(rows).all(axis=1)
                    self._file_names += names[is_valid].tolist()
                    row_blocks.append(rows[is_valid])
        self._boxes, self.gaze = np.hsplit(np.vstack(row_blocks), [4])

    def compute_cluster_ids(self) -> np.ndarray:
        return np.unique([Path(name).parts[0] for name in self._file_names], return_inverse=True)[1]

    def get_crop(self, head_index: int, offset: int) -> np.ndarray:
        return extract_head_crop(
            read_image(self._directory / self._file_names[head_index]),
            self._boxes[head_index],
            CROP_SIZE_PX,
        )


def _read_eye_pixels(directory: Path, names: np.ndarray) -> np.ndarray:
    """Return the eye midpoints (n, 2) in pixels for the frames `names`; NaN if undetected."""
    keys, files = ("X", "Y", "W", "H", "IsValid"), ("Face", "LeftEye", "RightEye")
    tables = (read_json(directory / f"apple{file}.json") for file in files)
    detections = np.array([[table[key] for key in keys] for table in tables], float).swapaxes(1, 2)
    pixels = detections[0, :, :2] + (detections[1:, :, :2] + detections[1:, :, 2:4] / 2).mean(
        axis=0
    )
    pixels[~detections[..., 4].all(axis=0)] = np.nan
    rows = {name: row for row, name in enumerate(read_json(directory / "frames.json"))}
    return np.asarray(pixels[[rows[name.rsplit("/", 1)[-1]] for name in names]])


def _compute_boxes_and_gazes(group: Any, pixels: np.ndarray) -> np.ndarray:
    """Return (n, 7): box in pixels, then eye-frame gaze. The eyes get the head pose's depth."""
    intrinsics = np.c_[group["camera_parameters"], group["distortion_parameters"]]
    rays, depths = np.ones((len(pixels), 3)), group["head_pose"][:, 5:]
    for parameters in np.unique(intrinsics, axis=0):  # varies with the device orientation
        (fx, fy, cx, cy), rows = parameters[:4], (intrinsics == parameters).all(axis=1)
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        rays[rows, :2] = cv2.undistortPoints(pixels[rows, None], matrix, parameters[4:]).reshape(
            -1, 2
        )
    eyes = rays * depths
    gaze = to_eye_frame(normalize_vectors(group["3d_gaze_target"][:].reshape(-1, 3) - eyes), eyes)
    return np.asarray(
        np.c_[boxes.from_center(pixels, 1000 * HEAD_SIZE_M * intrinsics[:, :2] / depths), gaze]
    )
