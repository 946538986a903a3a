"""Gaze360: head crops in `imgs`, labelled by the publisher's lists or by `metadata.mat`."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from eyeline.datasets.head_crops import HeadDataset
from eyeline.datasets.names import SplitName
from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.formats.csv_reader import parse_entries_strictly, read_lines
from eyeline.geometry.camera import normalize_vectors
from eyeline.media.discovery import read_image
from eyeline.media.transforms import resize_image
from eyeline.models.head_prediction import CROP_CONTEXT

CROP_SIZE_PX = 224
_NUMBER_PATTERN = r"[\s;,]+\"?([-+]?\d+(?:[.,]\d+)??(?:e[-+]?\d+)?)\"?"
_ROW_PATTERN = re.compile(rf"\s*\"?(.+?\d\.jpg)\"?{_NUMBER_PATTERN * 3}[\s;,]*", re.IGNORECASE)


class Gaze360Dataset(HeadDataset):
    context = CROP_CONTEXT  # the published crops are used in full

    def __init__(self, directory: Path, split: SplitName) -> None:
        list_path = directory / f"{split}.txt"
        rows = (
            _read_label_list(list_path)
            if list_path.exists()
            else _read_metadata(directory / "metadata.mat", split)
        )
        self._paths = [directory / "imgs" / name for name, _ in rows]
        self.gaze = normalize_vectors(np.reshape([gaze for _, gaze in rows], (-1, 3)))
        if missing_path := next((path for path in self._paths if not path.is_file()), None):
            raise EyelineError(missing_path, "labelled image does not exist")

    def has_clip(self, head_index: int) -> bool:
        return True

    def compute_cluster_ids(self) -> np.ndarray:
        """Cluster by directory, which holds one person's frames from one recording."""
        return np.unique([str(path.parent) for path in self._paths], return_inverse=True)[1]

    def get_crop(self, head_index: int, offset: int) -> np.ndarray:
        path = self._paths[head_index]
        steps = range(offset, 0, -1 if offset > 0 else 1)
        candidates = (path.with_stem(f"{int(path.stem) + step:06}") for step in steps)
        return resize_image(
            read_image(next((candidate for candidate in candidates if candidate.is_file()), path)),
            CROP_SIZE_PX,
            CROP_SIZE_PX,
        )


def _read_label_list(path: Path) -> list[tuple[str, list[float]]]:
    """Read the (image path relative to `imgs`, unit gaze) rows of a split's list."""

    def parse_line(line: str) -> list[tuple[str, list[float]]]:
        if not (match := _ROW_PATTERN.fullmatch(line)):
            raise ValueError("expected a numbered .jpg path and three gaze components")
        gaze = [float(value.replace(",", ".")) for value in match.groups()[1:]]
        if abs(np.linalg.norm(gaze) - 1) > 0.1:
            raise ValueError("the gaze is not a unit vector")
        return [(match[1].replace("\\", "/"), gaze)]

    lines = (row for row in enumerate(read_lines(path), 1) if row[1].strip(" \t,;"))
    return parse_entries_strictly(
        path, dropwhile(lambda row: ".jpg" not in row[1].lower(), lines), parse_line
    )


def _read_metadata(path: Path, split: SplitName) -> list[tuple[str, list[float]]]:
    """Read the rows of `split` from `metadata.mat`, in the format of `_read_label_list`."""
    if not path.exists():
        raise EyelineError(path.parent, f"contains neither {split}.txt nor {path.name}")
    try:
        with wrap_os_errors(path):
            table = loadmat(path, squeeze_me=True)
    except MatReadError as error:
        raise EyelineError(path, "not a MATLAB file") from error
    names = np.atleast_1d(table["recordings"])
    in_split = table["split"] == ("train", "validation", "test").index(split)
    columns = (
        table[key][in_split] for key in ("recording", "person_identity", "frame", "gaze_dir")
    )
    return [
        (f"{names[int(recording)]}/head/{int(person_id):06}/{int(frame_index):06}.jpg", gaze)
        for recording, person_id, frame_index, gaze in zip(*columns, strict=True)
    ]
