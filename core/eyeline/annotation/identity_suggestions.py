"""Suggests which identities of one source are the same person, from their appearance."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched, combinations

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from eyeline.analysis import reidentification as reid
from eyeline.annotation.identities import IdentityMap, TrackSegment
from eyeline.geometry import boxes
from eyeline.media.source import MediaSource
from eyeline.media.transforms import compute_crop_window, crop_square
from eyeline.storage.dismissed_matches import add_dismissed_match, load_dismissed_matches
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.identity import FALSE_DETECTION_ID

MIN_SEGMENT_FRAMES = 4
MAX_SAMPLE_COUNT = 5  # frames per segment
# Each segment is compared with this many that precede it. Appearance only holds within a scene,
# and the limit keeps both the run time and the false matches linear in the video's length.
MAX_CANDIDATE_COUNT = 30
BATCH_SIZE = 16  # segments that are sampled in one decoding pass
THUMBNAIL_SIZE_PX, THUMBNAIL_CONTEXT = 96, 1.4

type ReferenceBox = tuple[int, tuple[float, ...]]  # frame index and head box


@dataclass(frozen=True)
class HeadSample:
    frame_index: int
    box: tuple[float, ...]
    descriptor: np.ndarray = field(compare=False, repr=False)
    thumbnail: bytes = field(compare=False, repr=False)  # JPEG

    @property
    def reference_box(self) -> ReferenceBox:
        return self.frame_index, self.box


type SegmentSamples = dict[TrackSegment, list[HeadSample]]


@dataclass(frozen=True)
class IdentitySuggestion:
    """Identifies two tracks by heads, not by ids, so it stays valid when other tracks merge."""

    heads: tuple[HeadSample, HeadSample]  # in time order
    score: float = field(compare=False)  # see `reidentification.compute_match_scores`

    @property
    def is_likely(self) -> bool:
        return self.score >= reid.MATCH_THRESHOLD


class AppearanceSampler:
    """Caches samples by frame and box, so edits and further analysis decode only new frames.

    Use it from one thread. Any thread may set `cancel_event`, which ends all sampling.
    """

    def __init__(self, source: MediaSource) -> None:
        self.cancel_event, self._source = threading.Event(), source
        self._samples: dict[ReferenceBox, HeadSample | None] = {}  # None: frame not decodable

    def sample_segments(self, identities: IdentityMap) -> Iterator[SegmentSamples]:
        """Yield the samples of all segments in batches, in time order. Each step may decode."""
        segments = [s for s in identities.list_segments() if s.identity_id != FALSE_DETECTION_ID]
        for batch in batched(segments, BATCH_SIZE, strict=False):
            reference_boxes = {s: _select_reference_boxes(identities, s) for s in batch}
            self._decode_samples(box for rows in reference_boxes.values() for box in rows)
            if self.cancel_event.is_set():
                return
            samples = {
                segment: [sample for box in rows if (sample := self._samples[box])]
                for segment, rows in reference_boxes.items()
            }
            yield {segment: rows for segment, rows in samples.items() if rows}

    def _decode_samples(self, reference_boxes: Iterable[ReferenceBox]) -> None:
        boxes_by_frame = defaultdict(list)
        for frame_index, box in reference_boxes:
            if (frame_index, box) not in self._samples:
                boxes_by_frame[frame_index].append(box)
        for frame in self._source.read_selected_frames(boxes_by_frame):
            if self.cancel_event.is_set():
                return
            for box in boxes_by_frame.pop(frame.index):
                self._samples[frame.index, box] = _create_sample(frame.image, (frame.index, box))
        self._samples |= {(i, box): None for i, rows in boxes_by_frame.items() for box in rows}


def _select_reference_boxes(identities: IdentityMap, segment: TrackSegment) -> list[ReferenceBox]:
    """Select evenly spaced frames. The stride is a power of two, so a growing track reuses them."""
    predictions = identities.predictions
    with predictions.project.transaction():
        frames = predictions.load_track_frames(
            segment.track_id, segment.first_frame, segment.last_frame
        )
        if len(frames) < MIN_SEGMENT_FRAMES:
            return []
        stride = 2 ** ((len(frames) - 1) // (MAX_SAMPLE_COUNT + 1)).bit_length()
        frames = frames[stride::stride]
        head_boxes = identities.get_boxes(np.c_[frames, np.full(len(frames), segment.track_id)])
    return list(zip(frames.tolist(), map(tuple, head_boxes), strict=True))


def _create_sample(image: np.ndarray, reference_box: ReferenceBox) -> HeadSample:
    box = np.array(reference_box[1])
    crop = crop_square(image, compute_crop_window(box, THUMBNAIL_CONTEXT), THUMBNAIL_SIZE_PX)
    thumbnail = cv2.imencode(".jpg", crop[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()
    return HeadSample(*reference_box, reid.compute_person_descriptor(image, box), thumbnail)


def suggest_identities(
    identities: IdentityMap, samples: SegmentSamples
) -> list[IdentitySuggestion]:
    """Return suggestions, best first, that are consistent if all of them are confirmed.

    Matches are accepted greedily into a spanning forest. A match is skipped if it would join two
    identities that are known to differ, directly or through better matches. The result includes
    matches below the threshold, which do not affect those with `is_likely`.
    """
    exclusions: defaultdict[int, set[int]] = defaultdict(set)  # between the clusters' roots
    for id_a, id_b in _iter_distinct_pairs(identities):
        exclusions[id_a].add(id_b)
        exclusions[id_b].add(id_a)
    clusters, suggestions = DisjointSet(segment.identity_id for segment in samples), []
    for score, earlier, later in sorted(_iter_matches(samples), key=lambda match: -match[0]):
        root_a, root_b = clusters[earlier.identity_id], clusters[later.identity_id]
        if root_a != root_b and root_b not in exclusions[root_a]:
            clusters.merge(root_a, root_b)
            root = clusters[root_a]
            for excluded_id in exclusions.pop(root_b if root == root_a else root_a, ()):
                exclusions[root].add(excluded_id)
                exclusions[excluded_id].add(root)
            heads = _select_largest(samples[earlier]), _select_largest(samples[later])
            suggestions.append(IdentitySuggestion(heads, score))
    return suggestions


def resolve_suggestion(
    identities: IdentityMap, suggestion: IdentitySuggestion
) -> tuple[int, int] | None:
    """Return the two current identity ids, or None if edits have made `suggestion` obsolete."""
    reference_boxes = [head.reference_box for head in suggestion.heads]
    matches = identities.predictions.match_boxes(reference_boxes)
    id_a, id_b = identities.resolve_matches(matches).tolist()
    if (
        id_a == id_b
        or FALSE_DETECTION_ID in (id_a, id_b)
        or {id_a, id_b} <= {*identities.named_ids}
    ):
        return None
    return id_a, id_b


def dismiss_suggestion(predictions: PredictionStore, suggestion: IdentitySuggestion) -> None:
    """Store that the two heads are different people, so that they are not suggested again."""
    heads = [head.reference_box for head in suggestion.heads]
    add_dismissed_match(predictions.project, predictions.source_id, heads)


def _iter_matches(
    samples: SegmentSamples,
) -> Iterator[tuple[float, TrackSegment, TrackSegment]]:
    segments = sorted(samples, key=lambda segment: segment.first_frame)
    descriptors = np.array(
        [
            reid.average_descriptors(np.array([s.descriptor for s in samples[key]]))
            for key in segments
        ]
    )
    last_frames = np.array([segment.last_frame for segment in segments])
    end_order = np.argsort(last_frames, kind="stable")
    ended_counts = np.searchsorted(last_frames[end_order], [s.first_frame for s in segments])
    for segment, descriptor, ended_count in zip(segments, descriptors, ended_counts, strict=True):
        candidates = end_order[:ended_count][-MAX_CANDIDATE_COUNT:]
        scores = reid.compute_match_scores(descriptors[candidates], descriptor)
        for index, score in zip(candidates, scores.tolist(), strict=True):
            yield score, segments[index], segment


def _iter_distinct_pairs(identities: IdentityMap) -> Iterator[Sequence[int]]:
    """Yield pairs of identities that are concurrent, split, both named or dismissed as a match."""
    active_segments, ids_by_track = list[TrackSegment](), defaultdict(set)
    for segment in identities.list_segments():
        active_segments = [s for s in active_segments if s.last_frame >= segment.first_frame]
        yield from ((other.identity_id, segment.identity_id) for other in active_segments)
        active_segments.append(segment)
        ids_by_track[segment.track_id].add(segment.identity_id)
    for identity_ids in (*ids_by_track.values(), identities.named_ids):
        yield from combinations(identity_ids, 2)
    predictions = identities.predictions
    dismissed = load_dismissed_matches(predictions.project, predictions.source_id)
    matches = predictions.match_boxes([head for pair in dismissed for head in pair])
    yield from identities.resolve_matches(matches).reshape(-1, 2).tolist()


def _select_largest(samples: list[HeadSample]) -> HeadSample:
    return max(samples, key=lambda sample: float(boxes.get_areas(np.array(sample.box))))
