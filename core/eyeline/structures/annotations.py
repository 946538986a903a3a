"""Immutable annotation records. An edit removes some records and adds others.

Records identify heads by reference boxes (x1, y1, x2, y2 in pixels, at a frame index), never by
track id, so they remain valid after a new analysis.
"""

import getpass
import hashlib
import json
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

from eyeline.structures.identity import get_display_number

ALL_FRAMES = (0, 2**31)
# Stored values of `Annotation.origin`.
MANUAL_ORIGIN, ASSISTED_ORIGIN, AUDIT_ORIGIN = "manual", "model-assisted", "audit"


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNSURE = "unsure"


class PoseState(StrEnum):
    FIXED = "fixed"
    ACCEPTED = "accepted"
    UNUSABLE = "unusable"


def generate_id() -> str:
    return uuid.uuid4().hex


def compute_content_id(*content: Any) -> str:
    """Return a record id derived from `content`, which makes repeated imports idempotent."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True, kw_only=True)
class Annotation:
    id: str = field(default_factory=generate_id)
    source_id: int
    reviewer: str = field(default_factory=getpass.getuser)
    created_at: str = field(default_factory=get_timestamp)  # ISO 8601, UTC
    origin: str = MANUAL_ORIGIN  # the tool or import that created the record

    @property
    def span(self) -> tuple[int, int]:
        """The first and last frame index that the record affects, inclusive."""
        return ALL_FRAMES

    def create_revision(self, **changes: Any) -> Self:
        """Return a copy with `changes`, a new id, the current user and the current time."""
        return replace(
            self,
            id=generate_id(),
            reviewer=getpass.getuser(),
            created_at=get_timestamp(),
            **changes,
        )


@dataclass(frozen=True, kw_only=True)
class Verdict(Annotation):
    """A reviewer's answer to whether a pair looks at each other during an interval."""

    first_frame: int
    last_frame: int
    start_s: float
    end_s: float  # timestamp of `last_frame`
    answer: Answer
    reference_boxes: list[Any]  # rows of [frame index, first head's box, second head's box]
    # If set, these two people identify the pair, and `reference_boxes` may be empty.
    person_ids: list[int] = field(default_factory=list)
    label_id: int | None = None  # the imported label under review, if any

    @property
    def span(self) -> tuple[int, int]:
        return self.first_frame, self.last_frame


@dataclass(frozen=True, kw_only=True)
class MergedVerdict(Verdict):
    """Another reviewer's verdict, merged from their copy of the project."""


@dataclass(frozen=True, kw_only=True)
class Adjudication(Verdict):
    """The resolution of a disagreement. The reviewers' own verdicts are unchanged."""


@dataclass(frozen=True, kw_only=True)
class Person(Annotation):
    """An identity within one source, which can span several tracks."""

    person_id: int  # see `structures.identity`
    name: str = ""
    head_scale: float = 1.0  # head size relative to an adult's

    @property
    def display_name(self) -> str:
        return self.name or f"P{get_display_number(self.person_id)}"


@dataclass(frozen=True, kw_only=True)
class IdentityAssignment(Annotation):
    """Assigns heads to a person. It overrides earlier assignments and extends along the track."""

    person_id: int  # or FALSE_DETECTION_ID
    reference_boxes: list[Any]  # rows of [frame index, box]

    @property
    def span(self) -> tuple[int, int]:
        return self.reference_boxes[0][0], self.reference_boxes[-1][0]


@dataclass(frozen=True, kw_only=True)
class HeadAnnotation(Annotation):
    """Base class of the records that refer to one head in one frame."""

    frame: int
    box: list[float]

    @property
    def span(self) -> tuple[int, int]:
        return self.frame, self.frame


@dataclass(frozen=True, kw_only=True)
class AddedHead(HeadAnnotation):
    """A box prompt for a head that the detector missed."""

    last_frame: int  # end of the range that is analyzed again

    @property
    def span(self) -> tuple[int, int]:
        return self.frame, self.last_frame


@dataclass(frozen=True, kw_only=True)
class HeadAssignment(HeadAnnotation):
    """Selects the head of a person in an imported keyframe. An empty `box` means no head."""

    keyframe_id: int
    person_id: int  # the dataset's own id, unrelated to `Person.person_id`


@dataclass(frozen=True, kw_only=True)
class PoseCorrection(HeadAnnotation):
    """A head pose keyframe, expressed for the default focal length and head size."""

    state: PoseState
    eye: list[float]  # (3,), meters in the camera frame
    rotation: list[list[float]]  # (3, 3)


@dataclass(frozen=True, kw_only=True)
class FieldOfViewCorrection(Annotation):
    field_of_view: float  # horizontal, in degrees


@dataclass(frozen=True, kw_only=True)
class SplitScreenFlag(Annotation):
    """Marks a source that tiles several cameras, where geometry between heads is meaningless."""
