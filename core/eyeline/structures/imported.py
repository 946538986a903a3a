"""Plain data that format readers return. Boxes are x1, y1, x2, y2 in pixels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eyeline.structures.annotations import Answer

UCO_ORIGIN = "UCO-LAEO"  # stored origin of the labels of that dataset


@dataclass(frozen=True)
class MediaReference:
    """The paths and the fingerprint that an imported file states for one video."""

    paths: tuple[str, ...] = ()  # alternative absolute paths, relative paths or bare names
    fingerprint: str = ""

    @property
    def label(self) -> str:
        """The quoted first path, for error messages."""
        return repr(self.paths[0][-120:]) if self.paths else "(unnamed)"


class LabelRow(NamedTuple):
    """A dataset's LAEO label for one pair of people in one keyframe."""

    row_number: int
    video: str
    second: int
    person_a: int
    person_b: int
    answer: Answer


@dataclass(frozen=True)
class HeadTrack:
    id: int | None  # None for detections without an identity
    name: str
    rows: np.ndarray  # (n, 5) rows of frame index and box, sorted by frame


@dataclass(frozen=True)
class ImportedInterval:
    location: str  # position in the imported file, for error messages
    names: tuple[str, str]
    first_frame: int
    last_frame: int
    answer: Answer
    reviewer: str = ""


@dataclass(frozen=True)
class PersonMetadata:
    """The data that identifies the people of an exported file."""

    reference_boxes: Mapping[str, list[Any]]  # by name: rows of [frame index, box]
    literal_names: Collection[str]  # names to keep even if they have the form of generated ones
