"""Readers of the gaze target datasets VideoAttentionTarget and GazeFollow."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from eyeline.datasets.names import SplitName
from eyeline.errors import EyelineError
from eyeline.formats.csv_reader import parse_entries_strictly, parse_float, read_table_rows
from eyeline.geometry.boxes import expand_for_vatnet
from eyeline.media.discovery import check_directory

BOX_SMOOTHING_FRAMES = 11  # moving-average window, as in the published benchmark
VALIDATION_STRIDE = 10  # every 10th training scene forms the validation split


@dataclass(frozen=True)
class GazeTargetTrack:
    """One person's annotations in a clip or a single image."""

    image_paths: list[Path]
    boxes: np.ndarray  # (frames, 4) pixels
    targets: np.ndarray  # (frames, annotators, 2); NaN if out of frame
    is_single_image: bool = False  # GazeFollow; its targets are normalized, not in pixels

    def get_normalized_targets(self, frame_index: int, image: np.ndarray) -> np.ndarray:
        """Return the targets (annotators, 2) as fractions of the size of `image`."""
        return np.asarray(
            self.targets[frame_index] / (1 if self.is_single_image else image.shape[1::-1])
        )

    def get_padded_box(self, frame_index: int) -> np.ndarray:
        """Return the crop box (4,) in pixels, with the margin of VATnet's reference code."""
        return (
            expand_for_vatnet(self.boxes[frame_index])
            if self.is_single_image
            else self.boxes[frame_index]
        )


def _parse_box(fields: list[str]) -> list[float]:
    corners = np.reshape([parse_float(text, "corner") for text in fields], (2, 2))
    return list(np.sort(corners, axis=0).ravel().clip(-1e4, 2e4))


def read_gaze_target_track(path: Path, image_directory: Path) -> GazeTargetTrack:
    """Read one person's VideoAttentionTarget annotation file."""

    def parse_row(fields: list[str]) -> list[Any]:
        if len(fields) != 7:
            raise ValueError(f"expected 7 fields (image, box, target x and y), got {len(fields)}")
        gaze = np.array([parse_float(text, "gaze") for text in fields[5:]])
        target = gaze * np.nan if (gaze == -1).all() else gaze.clip(0)
        return [(image_directory / fields[0], _parse_box(fields[1:5]), [target])]

    image_paths, boxes, targets = zip(
        *parse_entries_strictly(path, read_table_rows(path), parse_row), strict=True
    )
    smoothed_boxes = uniform_filter1d(np.array(boxes), BOX_SMOOTHING_FRAMES, axis=0, mode="nearest")
    return GazeTargetTrack(list(image_paths), smoothed_boxes, np.array(targets))


def read_gazefollow(path: Path) -> list[GazeTargetTrack]:
    """Read one track per person. Test files have a row per annotator.

    Training files have an in-frame flag: 0 marks an out-of-frame target, and -1 an invalid row.
    """

    def parse_row(fields: list[str]) -> list[Any]:
        if len(fields) < 14:
            raise ValueError(f"expected 16 or 17 GazeFollow fields, got {len(fields)}")
        in_frame_flag = [*fields, ""][14]
        gaze = [parse_float(text, "gaze") for text in fields[8:10]]
        person_key = fields[0].replace("\\", "/"), parse_float(fields[6], "eye")
        return [
            (person_key, _parse_box(fields[10:14]), [np.nan] * 2 if in_frame_flag == "0" else gaze)
        ] * (in_frame_flag != "-1")

    sorted_rows = sorted(parse_entries_strictly(path, read_table_rows(path), parse_row))
    row_groups = (list(group) for _, group in groupby(sorted_rows, lambda row: row[0]))
    return [
        GazeTargetTrack(
            [path.parent / person_key[0]],
            np.array([box]),
            np.array([[row[2] for row in rows]]),
            True,
        )
        for rows in row_groups
        for person_key, box, _ in rows[-1:]
    ]


def load_gaze_target_tracks(
    dataset_name: str, directory: Path, split: SplitName
) -> list[GazeTargetTrack]:
    check_directory(directory)
    file_split = "test" if split == "test" else "train"
    if dataset_name == "gazefollow":
        tracks = read_gazefollow(directory / f"{file_split}_annotations_release.txt")
    else:
        files = sorted(directory.glob(f"annotations/{file_split}/*/*/[!.]*.txt"))
        tracks = [
            read_gaze_target_track(file, directory.joinpath("images", *file.parts[-3:-1]))
            for file in files
        ]
    if split != "test":
        scenes = [
            track.image_paths[0] if track.is_single_image else track.image_paths[0].parent
            for track in tracks
        ]
        validation_scenes = set(list(dict.fromkeys(scenes))[1::VALIDATION_STRIDE])
        tracks_with_scenes = zip(tracks, scenes, strict=True)
        tracks = [
            track
            for track, scene in tracks_with_scenes
            if (scene in validation_scenes) == (split == "validation")
        ]
    if not tracks and split != "validation":
        raise EyelineError(directory, f"no labelled heads in the {split} split of {dataset_name}")
    if missing_path := next(
        (p for track in tracks for p in track.image_paths if not p.is_file()), None
    ):
        raise EyelineError(missing_path, "labelled image does not exist")
    return tracks
