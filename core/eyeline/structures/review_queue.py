"""The items of the review queue, and the filter that selects and orders them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from eyeline.structures.annotations import Adjudication, Verdict
from eyeline.structures.review_reasons import ReviewReason
from eyeline.utils.json_records import map_stored_keys


def is_label_item(item_id: Any) -> Any:
    """Whether `item_id` (or each id of an array) is an imported label's, not an interval's."""
    return item_id > 0


def create_interval_item_id(digest: str) -> int:
    """Return the id for a hexadecimal content `digest`, outside the range of label ids."""
    return -int(digest[:15], 16)


@dataclass(frozen=True)
class ItemSegment:
    """The frames and heads to which a verdict on an item applies."""

    STORED_KEYS = map_stored_keys(
        "first_frame",
        "last_frame",
        "start_s",
        "end_s",
        reference_boxes="anchors",
        person_ids="people",
        answers_by_reviewer="said",
    )

    first_frame: int
    last_frame: int  # inclusive
    start_s: float
    end_s: float
    reference_boxes: list[Any]  # [frame index, box, box]
    person_ids: list[int] = field(default_factory=list)
    answers_by_reviewer: dict[str, str] = field(default_factory=dict)  # empty unless disputed


@dataclass(frozen=True)
class QueueItem:
    id: int
    video: str
    verdict_id: str  # the id that the item's verdict has, or will have
    source_id: int | None  # None while the video or the boxes are missing
    reasons: ReviewReason
    priority: float
    laeo: float | None
    frame_index: int | None  # None until it is analyzed
    segment: ItemSegment | None  # None for an imported label

    @property
    def label_id(self) -> int | None:
        return self.id if is_label_item(self.id) else None

    @property
    def verdict_type(self) -> type[Verdict]:
        """An answer to a disagreement is an adjudication, which preserves the verdicts."""
        return Adjudication if ReviewReason.DISPUTED in self.reasons else Verdict


class ItemState(StrEnum):
    OPEN = "to review"
    ANNOTATED = "judged"
    CHANGED = "label changed"
    DISPUTED = "reviewers disagree"
    MISSING = "video or boxes missing"
    ALL = "all"


class QueueOrder(StrEnum):
    PRIORITY = "most suspect first"
    RANDOM = "random, for an audit"
    TIME = "by video and time"


@dataclass(frozen=True)
class QueueFilter:
    STORED_KEYS = map_stored_keys("video", "state", "reason", "order")

    video: str = ""  # empty for all videos
    state: str = ItemState.OPEN
    reason: int = 0  # the ReviewReason bits that an item must have
    order: str = QueueOrder.PRIORITY

    @property
    def is_audit(self) -> bool:
        """Whether the items are a random sample, independent of predictions and verdicts."""
        is_unbiased = self.state in (ItemState.OPEN, ItemState.ALL) and not self.reason
        return is_unbiased and self.order == QueueOrder.RANDOM
