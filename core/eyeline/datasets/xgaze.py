"""ETH-XGaze: normalized face patches, in one HDF5 file per subject."""

from pathlib import Path

import numpy as np

from eyeline.datasets.common import HEAD_SIZE_M, open_hdf5
from eyeline.datasets.head_crops import HeadDataset
from eyeline.datasets.names import SplitName
from eyeline.formats.csv_reader import read_json
from eyeline.geometry.camera import from_yaw_pitch

PATCH_SIZE_M = 448 * 0.3 / 960  # side of a patch, at either published resolution


class XGazeDataset(HeadDataset):
    """The test labels are not public, so the last 10% of the training subjects replace them."""

    context = PATCH_SIZE_M / HEAD_SIZE_M

    def __init__(self, directory: Path, split: SplitName) -> None:
        names = sorted(read_json(directory / "train_test_split.json")["train"])
        train_count = max(len(names) * 9 // 10, 1)
        self._paths = [
            directory / "train" / name
            for name in (names[:train_count] if split == "train" else names[train_count:])
        ]
        angles = [np.zeros((0, 2))]
        for path in self._paths:
            with open_hdf5(path) as file:
                angles.append(file["face_gaze"][: len(file["face_patch"])])
        self._start_indices = np.cumsum([len(subject_angles) for subject_angles in angles])
        self.gaze = from_yaw_pitch(np.vstack(angles)[:, ::-1])  # stored as pitch, yaw

    def compute_cluster_ids(self) -> np.ndarray:
        return np.searchsorted(self._start_indices, np.arange(len(self)), side="right")

    def get_crop(self, head_index: int, offset: int) -> np.ndarray:
        subject_index = np.searchsorted(self._start_indices, head_index, side="right") - 1
        with open_hdf5(self._paths[subject_index]) as file:
            return np.ascontiguousarray(
                file["face_patch"][head_index - self._start_indices[subject_index]][..., ::-1]
            )
