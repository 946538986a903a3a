"""Loaders of the intervals, tracks and statistics that export formats write."""

from collections.abc import Iterator

import numpy as np

from eyeline.annotation.head_tracks import build_head_tracks
from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.timeline import UNMATCHED_PAIR, Interval, PairKey
from eyeline.jobs.exporting import ExportContext, summarize_sources
from eyeline.review.agreement import Agreement, compute_agreements
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals
from eyeline.review.summary import PairSummary
from eyeline.structures.exported import (
    ExportedInterval,
    ExportedPerson,
    PairFrame,
    PairSegments,
    RecordTable,
    SourceMetadata,
    SourcePairs,
    SourceTracks,
)
from eyeline.structures.identity import get_display_number, is_person_id, is_track_id

MAX_REFERENCE_BOX_COUNT = 20  # per person


def _load_metadata(source: SourceIntervals) -> SourceMetadata:
    record = source.source_record
    return SourceMetadata(
        name=record.name,
        path=record.path,
        fingerprint=record.fingerprint,
        basis=source.basis,
        covered_s=source.covered_s,
        flags=source.flags,
        caption=source.caption,
    )


def _sort_identities(pair_key: PairKey) -> PairKey:
    first_id, second_id = sorted(pair_key, key=get_display_number)
    return first_id, second_id


def iter_intervals(context: ExportContext) -> Iterator[ExportedInterval]:
    """Yield the verdicts and the predicted LAEO intervals of the basis, by source and time."""
    for source in context.sources:
        if context.includes_proposals:
            intervals = source.timeline.list_reviewable_intervals()
        else:
            intervals = [
                interval
                for pair_intervals in source.intervals.values()
                for interval in pair_intervals
                if interval.verdict or interval.is_proposed
            ]
        metadata = _load_metadata(source)
        for interval in sorted(intervals, key=lambda interval: interval.sort_key):
            yield _convert_interval(source, metadata, interval)


def _convert_interval(
    source: SourceIntervals, metadata: SourceMetadata, interval: Interval
) -> ExportedInterval:
    pair_key, verdict = _sort_identities(interval.pair_key), interval.verdict
    reference_boxes = source.timeline.sample_reference_boxes(
        pair_key, interval.first_frame, interval.last_frame
    )
    if not reference_boxes and verdict and pair_key == UNMATCHED_PAIR:
        reference_boxes = verdict.reference_boxes
    box_frame, *pair_boxes = reference_boxes[0] if reference_boxes else [None] * 3
    return ExportedInterval(
        source=metadata,
        first_frame=interval.first_frame,
        last_frame=interval.last_frame,
        start_s=interval.start_s,
        end_s=interval.end_s,
        duration_s=source.get_duration(interval),
        track_ids=tuple(key if is_track_id(key) else None for key in pair_key),
        names=tuple(source.identities.get_name(k) if is_person_id(k) else "" for k in pair_key),
        probability=interval.probability if source.timeline.has_scores else None,
        verdict=verdict,
        basis=source.basis if verdict else IntervalBasis.MODEL,
        box_frame=box_frame,
        boxes=pair_boxes,
    )


def iter_pair_frames(context: ExportContext) -> Iterator[PairFrame]:
    """Yield each frame of each interval, by source, pair and time."""
    for source in context.sources:
        metadata, times = _load_metadata(source), source.frame_boundaries.tolist()
        timeline, identities = source.timeline, source.identities
        for pair_key, intervals in source.intervals.items():
            row, names = timeline.rows_by_pair.get(pair_key), source.get_names(pair_key)
            scores = dict(row.samples[:, ::2].tolist()) if row and timeline.has_scores else {}
            boxes_a, boxes_b = (
                dict(zip(rows[:, 0].tolist(), identities.get_boxes(rows), strict=True))
                for rows in map(identities.get_observations, _sort_identities(pair_key))
            )
            for interval in intervals:
                answer = interval.answer
                for index in range(interval.first_frame, interval.last_frame + 1):
                    boxes = boxes_a.get(index), boxes_b.get(index)
                    yield PairFrame(
                        metadata, index, times[index], names, scores.get(index), answer, boxes
                    )


def load_source_pairs(context: ExportContext) -> SourcePairs:
    (source,) = context.sources
    pairs = [
        PairSegments(
            _sort_identities(pair_key),
            sorted({interval.verdict.reviewer for interval in intervals if interval.verdict}),
            [
                (start_s, end_s, interval.answer)
                for interval in intervals
                for start_s, end_s in source.frame_times.get_segments(
                    interval.first_frame, interval.last_frame
                )
            ],
        )
        for pair_key, intervals in source.intervals.items()
    ]
    identity_ids = {identity_id for pair_key in source.intervals for identity_id in pair_key}
    people = {key: _load_person(source.identities, key) for key in identity_ids}
    return SourcePairs(_load_metadata(source), people, pairs, source.basis == IntervalBasis.MODEL)


def _load_person(identities: IdentityMap, identity_id: int) -> ExportedPerson:
    observations = identities.get_observations(identity_id)
    observations = observations[:: len(observations) // MAX_REFERENCE_BOX_COUNT + 1]
    return ExportedPerson(
        identities.get_name(identity_id),
        get_display_number(identity_id),
        identity_id in identities.named_ids,
        np.c_[observations[:, 0], np.reshape(identities.get_boxes(observations), (-1, 4))],
    )


def load_source_tracks(context: ExportContext) -> SourceTracks:
    (source,) = context.sources
    durations = source.frame_times.durations
    tracks = build_head_tracks(source.identities)
    return SourceTracks(
        _load_metadata(source), source.camera, len(durations), 1 / durations.mean(), tracks
    )


def load_summary(context: ExportContext) -> RecordTable:
    return RecordTable(PairSummary, summarize_sources(context.sources))


def load_agreement(context: ExportContext) -> RecordTable:
    return RecordTable(Agreement, compute_agreements(context.project))
