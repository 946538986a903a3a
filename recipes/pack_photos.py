"""Pack the training photos and their human labels into shards of WebP images."""

import io
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from recipes import sources

PHOTO_SIZE = 256  # every photo is stored as a square of this side
SHARD_SIZE = 1100  # photos
COCO_PEOPLE, COCO_BACKGROUND, HARD_HAT, RENDERS = range(4)  # the source of a photo
HARD_HAT_COUNT, HARD_HAT_SIZE = 1500, (500, 400)


class Photo(NamedTuple):
    path: Path
    source: int
    image_id: int
    original_size: tuple[int, int]


def list_photos(source_directory: Path, labelled_ids: set[int]) -> list[Photo]:
    """Return the COCO photos in `labelled_ids`, COCO photos without people and Hard Hat photos."""
    sizes = sources.read_photo_sizes(source_directory)
    groups = (
        (COCO_PEOPLE, sorted(labelled_ids)),
        (COCO_BACKGROUND, sources.list_background_ids(source_directory)),
    )
    photos = [
        Photo(
            sources.get_coco_path(source_directory, image_id),
            source,
            image_id,
            sizes.get(image_id, sources.DEFAULT_PHOTO_SIZE),
        )
        for source, image_ids in groups
        for image_id in image_ids
    ]
    paths = [
        path
        for split in ("test", "valid")
        for path in sorted(source_directory.glob(f"hardhat/{split}/images/*"))
    ]
    return photos + [
        Photo(path, HARD_HAT, index, HARD_HAT_SIZE)
        for index, path in enumerate(paths[:HARD_HAT_COUNT])
    ]


def encode_photo(path: Path) -> bytes:
    buffer = io.BytesIO()
    with Image.open(path) as image:
        square = image.convert("RGB").resize((PHOTO_SIZE, PHOTO_SIZE), Image.Resampling.LANCZOS)
    square.save(buffer, "WEBP", quality=62, method=2)
    return buffer.getvalue()


def write_shard(photos: tuple[Photo, ...], source_directory: Path, path: Path) -> None:
    encoded = [encode_photo(photo.path) for photo in photos]
    no_people = np.zeros((0, sources.PERSON_COLUMN_COUNT), np.float32)
    people = [
        sources.read_people(source_directory, photo.image_id)
        if photo.source == COCO_PEOPLE
        else no_people
        for photo in photos
    ]
    boxes = [
        sources.read_yolo_rows(photo.path.parents[1] / f"labels/{photo.path.stem}.txt", 4)
        for photo in photos
    ]
    np.savez(
        path,
        data=np.frombuffer(b"".join(encoded), np.uint8),
        byte_counts=[*map(len, encoded)],
        people=np.concatenate(people),
        people_counts=[*map(len, people)],
        boxes=np.concatenate(boxes),
        boxes_counts=[*map(len, boxes)],
        sources=[photo.source for photo in photos],
        image_ids=[photo.image_id for photo in photos],
        aspect_ratios=[np.divide(*photo.original_size) for photo in photos],
    )


def pack_photos(source_directory: Path, build_directory: Path) -> None:
    (output_directory := build_directory / "photos").mkdir(exist_ok=True)
    labelled_ids = set(np.load(build_directory / "looks.npy")["image_id"].tolist())
    photos = list_photos(source_directory, labelled_ids)
    for index, shard in enumerate(batched(photos, SHARD_SIZE, strict=False)):
        write_shard(shard, source_directory, output_directory / f"{index:03}.npz")
