"""Readers for the photos and labels in the source directory, and for the recipes' own tables."""

import csv
from pathlib import Path

import cv2
import numpy as np

VALIDATION_MODULUS = 8  # photos whose id is a multiple of this are never trained on
MIN_LABELLED_SIZE = (
    0.06  # of the photo's longer side; COCO often has no keypoints for smaller heads
)
PERSON_COLUMN_COUNT = 55  # box center and extent, then x, y and visibility of 17 keypoints
DEFAULT_PHOTO_SIZE = 640, 480  # assumed where the original size is unknown
BACKGROUND_COUNT = 3000


def _read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_recipe_table(name: str) -> list[dict[str, str]]:
    return _read_table(Path(__file__).with_name(name))


def read_photo_sizes(source_directory: Path) -> dict[int, tuple[int, int]]:
    """Return the original size of each COCO photo of people that may be trained on, by id."""
    rows = _read_table(source_directory / "training_photos.csv")
    return {int(row["image_id"]): (int(row["width"]), int(row["height"])) for row in rows}


def get_coco_path(source_directory: Path, image_id: int) -> Path:
    return source_directory / f"coco/train2017/{image_id:012}.jpg"


def list_background_ids(source_directory: Path) -> list[int]:
    """Return the ids of the first COCO photos that have no keypoint file."""
    photos, people = (
        {int(path.stem) for path in source_directory.glob(pattern)}
        for pattern in ("coco/train2017/*.jpg", "keypoints/labels/train2017/*.txt")
    )
    return sorted(photos - people)[:BACKGROUND_COUNT]


def read_yolo_rows(path: Path, column_count: int) -> np.ndarray:
    """Return the rows of a YOLO label file without the class column; none if it does not exist."""
    values = np.array(path.read_text().split() if path.exists() else [], np.float32)
    return values.reshape(-1, column_count + 1)[:, 1:]


def read_people(source_directory: Path, image_id: int) -> np.ndarray:
    """Return (people, PERSON_COLUMN_COUNT) values, in fractions of the photo."""
    path = source_directory / f"keypoints/labels/train2017/{image_id:012}.txt"
    return read_yolo_rows(path, PERSON_COLUMN_COUNT)


def read_image(path: Path) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB))


def read_coco_image(
    source_directory: Path, image_id: int, original_size: tuple[int, int] | None, longer_side: int
) -> np.ndarray:
    """Return a COCO photo, restored from its square copy to its original aspect ratio."""
    size = np.array(original_size or DEFAULT_PHOTO_SIZE)
    width, height = np.rint(size * longer_side / size.max()).astype(int).tolist()
    image = read_image(get_coco_path(source_directory, image_id))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
