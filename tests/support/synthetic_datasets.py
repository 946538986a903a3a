"""Writers of small datasets in the published directory layouts."""

import json

import numpy as np
import pytest
from PIL import Image

import eyeline_resources
from eyeline.datasets.head_crops import JpegHeadDataset
from eyeline.geometry import boxes
from eyeline.geometry.camera import from_yaw_pitch, to_yaw_pitch
from eyeline.media.transforms import crop_square


def import_h5py():
    return pytest.importorskip("h5py", reason="h5py has no build for Python 3.15")


def save_image(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=95)


def write_gaze360_dataset(directory, count=12, pitch_offset_deg=0):
    """Write `count` different heads to each split, and return their gaze labels by split.

    Each labelled frame is followed by two darker ones. `pitch_offset_deg` biases every label.
    """
    dataset, gazes_by_split = JpegHeadDataset.load(eyeline_resources.GENERAL), {}
    gazes = from_yaw_pitch(to_yaw_pitch(dataset.gaze) + np.radians([0, pitch_offset_deg]))
    for split_index, split in enumerate(("test", "validation", "train")):
        head_indices, lines = range(split_index * count, (split_index + 1) * count), []
        for head_index in head_indices:
            size_px = 90 + head_index % count
            image = crop_square(dataset.get_crop(head_index, 0), np.array([16, 16, 112]), size_px)
            person = f"rec_000/head/{head_index:06}"
            for step in range(3):
                save_image(image // (1 + step), directory / f"imgs/{person}/{40 + step:06}.jpg")
            lines.append(f"{person}/000040.jpg {' '.join(map(str, gazes[head_index]))} \n")
        (directory / f"{split}.txt").write_text("".join(lines))
        gazes_by_split[split] = gazes[head_indices]
    return gazes_by_split


def write_xgaze_dataset(directory):
    """Write red patches of two subjects, with a pitch of 0.2 rad and a yaw of 0.5 rad."""
    names = ["subject0000.h5", "subject0003.h5"]
    (directory / "train").mkdir(parents=True)
    (directory / "train_test_split.json").write_text(json.dumps({"train": names, "test": ["x.h5"]}))
    for count, name in enumerate(names, 3):
        with import_h5py().File(directory / "train" / name, "w") as file:
            patches = np.full((count, 224, 224, 3), (0, 0, 250), np.uint8)
            file.create_dataset("face_patch", data=patches, compression="lzf")
            file["face_gaze"] = [(0.2, 0.5)] * count


def write_gazecapture_dataset(directory):
    """Write three subjects whose eyes (a white square) are at x = 100 mm, z = 400 mm.

    The target is the camera in frame 0 and 100 mm below it in frame 1. Frame 2 has no valid eye
    detections.
    """
    names = [f"{frame:05}.jpg" for frame in range(3)]
    image = np.zeros((640, 480, 3), np.uint8)
    image[310:330, 355:375] = 255
    detections = {"Face": (265, 250, 200), "LeftEye": (120, 50, 40), "RightEye": (40, 50, 40)}
    directory.mkdir(parents=True)
    with import_h5py().File(directory / "GazeCapture_supplementary.h5", "w") as file:
        file.create_group("00009")  # a subject without a directory
        for subject_id, split in (("00002", "train"), ("00003", "val"), ("00004", "test")):
            for name in names:
                save_image(image, directory / subject_id / "frames" / name)
            tables = {"info": {"Dataset": split}, "frames": names} | {
                f"apple{name}": {"X": [x] * 3, "Y": [y] * 3, "W": [side] * 3, "H": [side] * 3}
                | {"IsValid": [1, 1, name == "Face"]}
                for name, (x, y, side) in detections.items()
            }
            for name, table in tables.items():
                (directory / subject_id / f"{name}.json").write_text(json.dumps(table))
            group = file.create_group(subject_id)
            group["file_name"] = [f"{subject_id}/frames/{name}".encode() for name in names]
            group["camera_parameters"] = [(500.0, 500, 240, 320)] * 3
            group["distortion_parameters"] = np.zeros((3, 4))
            group["head_pose"] = [(0, 0, 0, 100.0, 30, 400)] * 3
            group["3d_gaze_target"] = [(0, 0, 0), (0, 100.0, 0), (0, 0, 0)]


def write_gaze_target_dataset(directory, demo_images, demo_scenes):
    """Write VideoAttentionTarget clips: left looks at right, and middle looks out of frame."""
    left, middle, right = (
        np.array(h.box) / 2 for h in sorted(demo_scenes[60].heads, key=lambda h: h.box)
    )
    for split, clip in (("train", "a"), ("train", "b"), ("test", "c")):
        images, labels = (directory / k / "show" / clip for k in ("images", f"annotations/{split}"))
        images.mkdir(parents=True), labels.mkdir(parents=True)
        for frame in (60, 61):
            Image.fromarray(demo_images[frame]).save(images / f"{frame:08}.jpg")
        for name, row in (("s00", [*left, *boxes.get_centers(right)]), ("s01", [*middle, -1, -1])):
            cells = ",".join(str(round(value)) for value in row)
            (labels / f"{name}.txt").write_text(f"00000060.jpg,{cells}\n00000061.jpg,{cells}\n")
    return directory
