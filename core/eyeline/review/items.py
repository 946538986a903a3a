"""Derives the queue's items: imported labels, and the intervals of sources without labels."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import starmap

import numpy as np

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.keyframe_matching import KeyframeMatches
from eyeline.annotation.pair_checks import compute_pair_reasons
from eyeline.annotation.timeline import Interval, PairTimeline
from eyeline.review.consensus import SourceConsensus, load_label_answers
from eyeline.review.source_intervals import load_frame_boundaries
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit
from eyeline.storage.keyframes import has_keyframes, list_stale_keyframes
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.review_items import (
    LabelItemUpdate,
    list_stale_sources,
    load_stored_item,
    replace_source_items,
)
from eyeline.storage.sources import SourceRecord
from eyeline.storage.verdict_queries import has_interval_verdicts
from eyeline.structures.annotations import (
    AUDIT_ORIGIN,
    Answer,
    MergedVerdict,
    Verdict,
    compute_content_id,
)
from eyeline.structures.identity import is_person_id
from eyeline.structures.review_priority import compute_review_priority
from eyeline.structures.review_queue import ItemSegment, QueueItem, create_interval_item_id
from eyeline.structures.review_reasons import ReviewReason

MAX_ITEM_FRAMES = 100  # a longer proposal is split, so that each item's clip shows all its frames
REVIEW_ORIGINS = ("timeline", "queue", AUDIT_ORIGIN, "grid")  # of verdicts on proposals
_REFRESH_LOCK = threading.Lock()  # prevents an older refresh from overwriting a newer one


def load_item(project: Project, item_id: int) -> QueueItem | None:
    """Return the item, flagged as disputed if it is a label with differing answers."""
    item = load_stored_item(project, item_id)
    if item and item.label_id and len({*load_label_answers(project, item_id).values()}) > 1:
        return replace(item, reasons=item.reasons | ReviewReason.DISPUTED)
    return item


def load_item_verdict(project: Project, item: QueueItem) -> Verdict | None:
    return next(iter(load_annotations(project, item.verdict_type, id=item.verdict_id)), None)


def build_verdict_edit(
    project: Project, item: QueueItem, segment: ItemSegment, answer: Answer | None, origin: str
) -> Edit:
    previous = load_item_verdict(project, item)
    assert item.source_id
    if answer is None:
        return Edit("judge", (previous,) if previous else ())
    verdict = item.verdict_type(
        id=item.verdict_id,
        source_id=item.source_id,
        origin=origin,
        first_frame=segment.first_frame,
        last_frame=segment.last_frame,
        start_s=segment.start_s,
        end_s=segment.end_s,
        answer=answer,
        reference_boxes=segment.reference_boxes,
        person_ids=previous.person_ids if previous else segment.person_ids,
        label_id=item.label_id,
    )
    return Edit("judge", (previous,) if previous else (), (verdict,))


def refresh_items(project: Project, source_id: int | None = None) -> None:
    """Recompute the stale items of `source_id`, or of all sources if it is None."""
    with _REFRESH_LOCK:
        for stale_source_id, last_stale_id in list_stale_sources(project, source_id):
            _refresh_source_items(
                SceneCorrections(PredictionStore(project, stale_source_id)), last_stale_id
            )


def _refresh_source_items(corrections: SceneCorrections, last_stale_id: int) -> None:
    project, source_id = corrections.predictions.project, corrections.predictions.source_id
    has_labels = has_keyframes(project, source_id)
    create_item = partial(_create_interval_item, project.sources[source_id])
    items = list[QueueItem]()
    if not has_labels or any(
        has_interval_verdicts(project, source_id, verdict_type)
        for verdict_type in (Verdict, MergedVerdict)
    ):
        timeline = PairTimeline(corrections.identities, project.blind)
        items += (
            create_item(segment, None, None, ReviewReason.DISPUTED)
            for segment in _iter_disputed_segments(timeline)
        )
        for interval in timeline.list_reviewable_intervals():
            if interval.verdict or not has_labels:
                items += starmap(create_item, _iter_item_fields(corrections, timeline, interval))
    for correction in corrections.unmatched_corrections:
        segment = ItemSegment(
            correction.frame, correction.frame, 0, 0, [[correction.frame, correction.box]]
        )
        items.append(create_item(segment, correction.id, None, ReviewReason.UNMATCHED_CORRECTION))
    replace_source_items(project, source_id, _iter_label_updates(corrections), items, last_stale_id)


def _iter_disputed_segments(timeline: PairTimeline) -> Iterator[ItemSegment]:
    project, source_id = timeline.predictions.project, timeline.predictions.source_id
    if not has_interval_verdicts(project, source_id, MergedVerdict):
        return
    frame_boundaries = load_frame_boundaries(project, source_id).tolist()
    for pair_key, row in SourceConsensus(timeline).rows.items():
        for first_frame, last_frame, answers_by_reviewer in row.iter_disputes():
            reference_boxes = timeline.sample_reference_boxes(pair_key, first_frame, last_frame)
            person_ids = list(pair_key) if all(map(is_person_id, pair_key)) else []
            if reference_boxes or person_ids:
                span = (
                    first_frame,
                    last_frame,
                    frame_boundaries[first_frame],
                    frame_boundaries[last_frame],
                )
                yield ItemSegment(*span, reference_boxes, person_ids, {**answers_by_reviewer})


def _iter_label_updates(corrections: SceneCorrections) -> Iterator[LabelItemUpdate]:
    predictions = corrections.predictions
    for keyframe in list_stale_keyframes(predictions.project, predictions.source_id):
        raw_scene = predictions.load_scene(keyframe.frame_index or 0)
        for pair in (
            KeyframeMatches(keyframe, corrections, raw_scene).build_pairs().values()
            if raw_scene
            else ()
        ):
            priority = compute_review_priority(pair.imported_answer, pair.laeo, pair.reasons)
            yield LabelItemUpdate(pair.reasons, priority, pair.laeo, keyframe.frame_index, pair.id)


def _iter_item_fields(
    corrections: SceneCorrections, timeline: PairTimeline, interval: Interval
) -> Iterator[tuple[ItemSegment, str | None, float | None, ReviewReason]]:
    """Yield the segment, verdict id, LAEO probability and reasons of each item in `interval`."""
    if verdict := interval.verdict:
        # Manually created intervals and those in unanalyzed frames get no item.
        is_unmatched = verdict.id in timeline.unmatched_verdict_ids
        if is_unmatched or (verdict.origin in REVIEW_ORIGINS and interval.probability is not None):
            segment = ItemSegment(
                *verdict.span, verdict.start_s, verdict.end_s, verdict.reference_boxes
            )
            reasons = ReviewReason.UNMATCHED_VERDICT if is_unmatched else ReviewReason(0)
            laeo = interval.probability if timeline.has_scores else None
            yield segment, verdict.id, laeo, reasons
        return
    samples = timeline.rows_by_pair[interval.pair_key].get_samples(
        interval.first_frame, interval.last_frame
    )
    for chunk in np.split(
        samples, range(MAX_ITEM_FRAMES, len(samples) - MAX_ITEM_FRAMES // 4, MAX_ITEM_FRAMES)
    ):
        (first_frame, start_s, _), (last_frame, end_s, _) = chunk[[0, -1]].tolist()
        reference_boxes = timeline.sample_reference_boxes(
            interval.pair_key, int(first_frame), int(last_frame)
        )
        raw_scene = reference_boxes and timeline.predictions.load_scene(
            reference_boxes[len(reference_boxes) // 2][0]
        )
        if raw_scene:  # None if it was invalidated meanwhile
            laeo, heads = float(chunk[:, 2].mean()), corrections.correct_scene(raw_scene).heads
            is_corrected_by_head = {
                h: bool(corrections.find_pose_correction(raw_scene, h.track))
                for h in heads
                if h.track in interval.pair_key
            }
            segment = ItemSegment(
                int(first_frame), int(last_frame), start_s, end_s, reference_boxes
            )
            reasons = (
                compute_pair_reasons(None, laeo, is_corrected_by_head)
                if len(is_corrected_by_head) == 2
                else ReviewReason(0)
            )
            yield segment, None, laeo, reasons


def _create_interval_item(
    source: SourceRecord,
    segment: ItemSegment,
    verdict_id: str | None,
    laeo: float | None,
    reasons: ReviewReason,
) -> QueueItem:
    """The id is a hash of the frames and heads, so the item keeps its position after a refresh."""
    span = (segment.first_frame, segment.last_frame)
    subject_key = segment.person_ids or segment.reference_boxes[0]
    digest = compute_content_id(
        source.id, *span, subject_key, *["disputed"] * bool(segment.answers_by_reviewer)
    )
    frame_index = (
        segment.reference_boxes[len(segment.reference_boxes) // 2][0]
        if segment.reference_boxes
        else sum(span) // 2
    )
    return QueueItem(
        id=create_interval_item_id(digest),
        video=source.name,
        verdict_id=verdict_id or digest,
        source_id=source.id,
        reasons=reasons,
        priority=compute_review_priority(None, laeo, reasons),
        laeo=laeo,
        frame_index=frame_index,
        segment=segment,
    )
