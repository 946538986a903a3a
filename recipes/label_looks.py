"""Merge V-COCO's human labels and the model-labelled `gaze_targets.csv` into one table."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eyeline.geometry import boxes
from eyeline.models.gaze_target_network import CAMERA, INSIDE, OUTSIDE
from recipes.sources import read_people, read_photo_sizes, read_recipe_table

# `person` and `other` are lines of the photo's keypoint file; `other` is -1 for no person.
LOOK_DTYPE = np.dtype(
    [(name, int) for name in ("image_id", "person", "kind", "other")]
    + [(name, np.float32) for name in ("x", "y", "spread")]
)
# The V-COCO actions whose object is looked at, most reliable first.
ACTIONS = (
    "look obj",
    "read obj",
    "work_on_computer instr",
    "cut obj",
    "hit obj",
    "catch obj",
    "kick obj",
)
MAX_OBJECT_SIZE = 0.6  # of the photo; the center of a larger box says little
PERSON_CLASS = 1


def read_model_labelled_looks() -> Iterator[tuple[float, ...]]:
    kinds = {"camera": CAMERA, "outside": OUTSIDE, "point": INSIDE, "person": INSIDE}
    for row in read_recipe_table("gaze_targets.csv"):
        key = int(row["image_id"]), int(row["person"]), kinds[row["target"]]
        yield *key, int(row["other"] or -1), float(row["x"] or 0), float(row["y"] or 0), 0


def read_vcoco_looks(source_directory: Path) -> Iterator[tuple[float, ...]]:
    sizes = read_photo_sizes(source_directory)
    for split in ("trainval", "test"):
        dataset = json.loads((source_directory / f"vcoco/instances_vcoco_{split}.json").read_text())
        for photo in dataset["annotations"]:
            if (image_id := int(photo["file_name"][-16:-4])) not in sizes:
                continue
            rows, scale = read_people(source_directory, image_id), np.tile(sizes[image_id], 2)
            people = boxes.from_center(rows[:, :2], rows[:, 2:4]) * scale
            actions = [dataset["classes"][action] for action in photo["actions"]]
            for index in (i for name in ACTIONS for i, each in enumerate(actions) if each == name):
                pair = np.array([photo["boxes_h"][index], photo["boxes_o"][index]])
                person, other = (
                    int(o.argmax()) if o.max() > 0.8 else -1
                    for o in boxes.compute_iou(pair, people)
                )
                is_person, target = photo["objects"][index] == PERSON_CLASS, pair[1] / scale
                is_usable = (
                    other not in (-1, person)
                    if is_person
                    else boxes.get_sizes(target) < MAX_OBJECT_SIZE
                )
                if person >= 0 and is_usable:
                    spread = 0 if is_person else boxes.get_extents(target).mean() / 6
                    yield (
                        image_id,
                        person,
                        INSIDE,
                        other if is_person else -1,
                        *boxes.get_centers(target),
                        spread,
                    )


def label_looks(source_directory: Path, build_directory: Path) -> None:
    """Write one look for each person. A human label takes precedence."""
    looks: dict[tuple[float, ...], tuple[float, ...]] = {}
    for look in (*read_vcoco_looks(source_directory), *read_model_labelled_looks()):
        looks.setdefault(look[:2], look)
    np.save(build_directory / "looks.npy", np.array([*looks.values()], LOOK_DTYPE))
