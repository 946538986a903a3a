"""Plain data that format writers receive. Boxes are x1, y1, x2, y2 in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eyeline.geometry.camera import Camera
from eyeline.geometry.head_pose import HeadPose
from eyeline.structures.annotations import Answer, Verdict
from eyeline.structures.imported import HeadTrack
from eyeline.structures.scene import Head, Scene

type Box = Sequence[float]


@dataclass(frozen=True)
class SourceMetadata:
    name: str  # path relative to the project
    path: Path
    fingerprint: str
    basis: str  # "model", "reviewer" or "consensus"
    covered_s: float  # duration that is analyzed or annotated
    flags: str  # reasons why the results may mislead
    caption: str  # basis, coverage and flags in one line


@dataclass(frozen=True)
class ExportedInterval:
    source: SourceMetadata
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float  # timestamp of `last_frame`
    duration_s: float
    track_ids: tuple[int | None, ...]  # for each of the two heads; None for a person
    names: tuple[str, ...]  # for each of the two heads; empty for a track
    probability: float | None  # mean predicted LAEO probability
    verdict: Verdict | None  # None for a model proposal
    basis: str
    box_frame: int | None  # frame index of `boxes`
    boxes: Sequence[Box | None]


class PairFrame(NamedTuple):
    """One pair in one frame."""

    source: SourceMetadata
    frame_index: int
    time_s: float
    names: tuple[str, ...]
    probability: float | None
    answer: Answer
    boxes: tuple[Box | None, Box | None]


@dataclass(frozen=True)
class ExportedPerson:
    name: str
    number: int
    is_named: bool  # False if `name` is generated from `number`
    reference_boxes: np.ndarray  # (n, 5) rows of frame index and box


@dataclass(frozen=True)
class PairSegments:
    identity_ids: tuple[int, ...]
    reviewers: list[str]
    segments: list[tuple[float, float, Answer]]  # start_s, exclusive end_s and answer


@dataclass(frozen=True)
class SourcePairs:
    source: SourceMetadata
    people: dict[int, ExportedPerson]  # by identity id
    pairs: list[PairSegments]
    is_predicted: bool  # the answers are model predictions, not verdicts


@dataclass(frozen=True)
class SourceTracks:
    source: SourceMetadata
    camera: Camera
    frame_count: int
    frame_rate: float
    tracks: list[HeadTrack]


@dataclass(frozen=True)
class GazeLabel:
    partner_name: str
    basis: str  # "verdict" or "imported"
    direction: np.ndarray  # (3,) unit vector in the camera frame


@dataclass(frozen=True)
class ExportedPose:
    source_name: str
    scene: Scene
    keyframe: tuple[str, int] | None  # dataset video id and second
    name: str
    head: Head
    mesh_name: str
    head_scale: float
    origin: str  # a pose state, an import's name, or "model"
    pose: HeadPose
    eyes: np.ndarray  # (2, 3) left and right eye, meters in the camera frame
    label: GazeLabel | None


@dataclass(frozen=True)
class LabelReview:
    """An imported label with its verdict and the model's analysis of the pair."""

    video: str
    second: int
    person_ids: tuple[int, int]
    imported_answer: str
    verdict: Verdict | None
    probability: float | None = None
    reasons: str = ""
    is_trainable: bool = False
    heads: Sequence[Head | None] = (None, None)


@dataclass(frozen=True)
class RecordTable:
    record_type: Any  # a dataclass whose fields are the columns
    records: Sequence[Any]
