"""A queue item together with its current predictions, corrections and verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eyeline.analysis.intervals import LAEO_THRESHOLD
from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.keyframe_matching import KeyframeMatches, LabeledPair
from eyeline.review.consensus import load_label_answers
from eyeline.review.items import ItemSegment, QueueItem, load_item, load_item_verdict
from eyeline.storage.imported_labels import get_label_origin
from eyeline.storage.keyframes import get_label_keyframe
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer, Verdict
from eyeline.structures.imported import UCO_ORIGIN
from eyeline.structures.review_reasons import ReviewReason
from eyeline_app.state.display_frame import DisplayFrame
from eyeline_app.state.preview_clip import PreviewClip
from eyeline_app.widgets.formatting import format_timestamp


@dataclass(frozen=True)
class ReviewItem:
    item: QueueItem
    clip: PreviewClip
    display_frame: DisplayFrame
    corrections: SceneCorrections
    verdict: Verdict | None
    position_text: str
    reasons: ReviewReason
    laeo: float | None
    segment: ItemSegment | None  # None while the item cannot accept a verdict
    boxes: Sequence[Sequence[float] | None]
    identity_ids: tuple[int, ...]
    keyframe_matches: KeyframeMatches | None = None
    pair: LabeledPair | None = None

    @property
    def awaiting_analysis(self) -> bool:
        return not (self.display_frame.scene and self.boxes) and not (
            self.segment and self.reviewer_answers
        )

    @property
    def reviewer_answers(self) -> Mapping[str, str]:
        """The answers by reviewer name. Empty unless the reviewers disagree."""
        if self.item.label_id and ReviewReason.DISPUTED in self.item.reasons:
            return load_label_answers(self.corrections.predictions.project, self.item.label_id)
        return self.item.segment.answers_by_reviewer if self.item.segment else {}

    @property
    def unmatched_boxes(self) -> list[Sequence[float]]:
        """The reference boxes of a verdict or pose correction that matches no detection."""
        if (
            self.verdict
            and self.keyframe_matches
            and ReviewReason.UNMATCHED_VERDICT in self.reasons
        ):
            return list(self.verdict.reference_boxes[0][1:])
        return [
            box
            for box in self.boxes
            if box
            and self.reasons & (ReviewReason.UNMATCHED_VERDICT | ReviewReason.UNMATCHED_CORRECTION)
        ]

    @property
    def default_answer(self) -> Answer:
        """The answer that grid mode stores unless the reviewer changes it."""
        if self.verdict:
            return self.verdict.answer
        if self.pair:
            return self.pair.imported_answer
        return Answer.YES if (self.laeo or 0) >= LAEO_THRESHOLD else Answer.UNSURE


def load_review_item(project: Project, item_id: int, clip: PreviewClip) -> ReviewItem | None:
    item = load_item(project, item_id)
    if not (item and item.source_id):
        return None
    corrections = SceneCorrections(PredictionStore(project, item.source_id))
    frame = clip.display_frame.frame
    display_frame = clip.display_frame.attach_predictions(corrections)
    common_fields = item, clip, display_frame, corrections, load_item_verdict(project, item)
    if segment := item.segment:
        boxes = (
            segment.reference_boxes[len(segment.reference_boxes) // 2][1:]
            if segment.reference_boxes
            else []
        )
        scene = display_frame.scene and corrections.correct_scene(display_frame.scene)
        matched_tracks = (
            head.track for box in boxes if scene and (head := scene.find_head_by_box(box))
        )
        track_ids = tuple(sorted(segment.person_ids or matched_tracks))
        if ReviewReason.UNMATCHED_CORRECTION in item.reasons:
            return ReviewItem(
                *common_fields,
                format_timestamp(frame.time),
                item.reasons,
                None,
                None,
                boxes,
                track_ids,
            )
        position_text = f"{format_timestamp(segment.start_s)} to {format_timestamp(segment.end_s)}"
        return ReviewItem(
            *common_fields, position_text, item.reasons, item.laeo, segment, boxes, track_ids
        )
    keyframe = get_label_keyframe(project, item_id)
    is_frame_indexed = get_label_origin(project, item_id) == UCO_ORIGIN
    position_text = f"{'frame' if is_frame_indexed else 'second'} {keyframe.second}"
    if not display_frame.scene or keyframe.frame_index is None:
        return ReviewItem(*common_fields, position_text, item.reasons, None, None, [], ())
    matches = KeyframeMatches(keyframe, corrections, display_frame.scene)
    pair = matches.build_pairs()[item_id]
    boxes = [list(head.box) if head else None for head in pair.heads]
    reference_boxes = [[frame.index, *boxes]] if all(boxes) else []
    segment = ItemSegment(frame.index, frame.index, frame.time, frame.time, reference_boxes)
    track_ids = tuple(sorted(head.track for head in pair.heads if head))
    reasons = pair.reasons | (item.reasons & ReviewReason.DISPUTED)
    return ReviewItem(
        *common_fields, position_text, reasons, pair.laeo, segment, boxes, track_ids, matches, pair
    )
