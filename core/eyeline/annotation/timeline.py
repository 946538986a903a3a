"""A source's pairs over time: predicted LAEO intervals, overlaid with verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, islice, pairwise
from typing import Any

import numpy as np

from eyeline.analysis.intervals import find_segments, find_true_runs
from eyeline.annotation.identities import IdentityMap
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit
from eyeline.structures.annotations import Answer, Verdict
from eyeline.structures.identity import FALSE_DETECTION_ID
from eyeline.structures.scene import Scene

PairKey = tuple[int, int]  # two identity ids, in ascending order
# The key of the row for verdicts whose heads are not in the analysis.
UNMATCHED_PAIR: PairKey = (FALSE_DETECTION_ID, FALSE_DETECTION_ID)
MIN_REFERENCE_BOX_STRIDE = 10  # frames
MAX_REFERENCE_FRAMES = 200  # stored per verdict; approximate, as it sets the stride
MAX_MATCHED_FRAMES = 7  # reference frames that vote on a verdict's row


def make_pair_key(id_a: int, id_b: int) -> PairKey:
    return min(id_a, id_b), max(id_a, id_b)


@dataclass(frozen=True)
class Interval:
    pair_key: PairKey
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float  # timestamp of `last_frame`
    is_proposed: bool = False  # the model predicts LAEO
    probability: float | None = None  # mean predicted LAEO probability
    verdict: Verdict | None = None

    @property
    def answer(self) -> Answer:
        """The verdict's answer if there is one, otherwise the model's."""
        if self.verdict:
            return self.verdict.answer
        return Answer.YES if self.is_proposed else Answer.NO

    @property
    def sort_key(self) -> tuple[int, PairKey]:
        return self.first_frame, self.pair_key


@dataclass
class TimelineRow:
    pair_key: PairKey
    # (n, 3) rows of frame index, time in seconds and LAEO probability, sorted by frame.
    samples: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    @cached_property
    def intervals(self) -> list[Interval]:
        """Intervals in time order, which cover each frame where both heads are detected."""
        return sorted(self._build_intervals(), key=lambda interval: interval.first_frame)

    @cached_property
    def reviewable_intervals(self) -> list[Interval]:
        """The intervals that are proposed by the model or have a verdict."""
        return [interval for interval in self.intervals if interval.is_proposed or interval.verdict]

    def find_interval_at(self, frame_index: int) -> Interval | None:
        return next(
            (i for i in self.intervals if i.first_frame <= frame_index <= i.last_frame), None
        )

    def find_verdicts(self, first_frame: int, last_frame: int) -> list[Verdict]:
        """Return the verdicts that overlap an inclusive frame range."""
        verdicts = self.verdicts.values()
        return [v for v in verdicts if v.first_frame <= last_frame and first_frame <= v.last_frame]

    def strip_verdicts(self) -> TimelineRow:
        return TimelineRow(self.pair_key, self.samples)

    def get_samples(self, first_frame: int, last_frame: int) -> np.ndarray:
        return self.samples[
            slice(*np.searchsorted(self.samples[:, 0], [first_frame, last_frame + 1]))
        ]

    def _build_intervals(self) -> list[Interval]:
        frames, times, laeo = np.ascontiguousarray(self.samples.T)
        segments = find_segments(frames, times, laeo) if len(frames) else []
        proposed_mask, annotated_mask = np.zeros((2, len(frames)), bool)
        for start, stop, is_proposed in segments:
            proposed_mask[start:stop] = is_proposed
        cumulative_laeo = np.r_[0, laeo.cumsum()]
        cumulative_proposed = np.r_[0, proposed_mask.cumsum()]

        def compute_mean(start: int, stop: int) -> float | None:
            total = float(cumulative_laeo[stop] - cumulative_laeo[start])
            return round(total / (stop - start), 6) if stop > start else None

        intervals, verdicts = [], list(self.verdicts.values())
        bounds = np.searchsorted(frames, [(v.first_frame, v.last_frame + 1) for v in verdicts])
        for verdict, (start, stop) in zip(verdicts, bounds.tolist(), strict=True):
            annotated_mask[start:stop] = True
            is_proposed = bool(
                2 * (cumulative_proposed[stop] - cumulative_proposed[start]) > stop - start
            )
            span = *verdict.span, verdict.start_s, verdict.end_s
            intervals.append(
                Interval(self.pair_key, *span, is_proposed, compute_mean(start, stop), verdict)
            )
        boundary_mask = np.zeros(len(frames) + 1, bool)
        boundary_mask[[start for start, _, _ in segments]] = boundary_mask[-1] = True
        boundary_mask[find_true_runs(annotated_mask)] = True
        for start, stop in pairwise(np.flatnonzero(boundary_mask).tolist()):
            if not annotated_mask[start]:
                span = int(frames[start]), int(frames[stop - 1]), times[start], times[stop - 1]
                intervals.append(
                    Interval(
                        self.pair_key, *span, bool(proposed_mask[start]), compute_mean(start, stop)
                    )
                )
        return intervals


class PairTimeline:
    """One row per pair. New scenes and verdict edits update it; other edits need a rebuild."""

    def __init__(self, identities: IdentityMap, blind: bool = False) -> None:
        self.identities, self.predictions = identities, identities.predictions
        self.has_scores = not (blind or identities.is_split_screen)  # else probabilities are zero
        named_pairs = (
            make_pair_key(*person_ids) for person_ids in combinations(identities.named_ids, 2)
        )
        self.rows_by_pair = {pair_key: TimelineRow(pair_key) for pair_key in named_pairs}
        self._named_pairs = set(self.rows_by_pair)
        # Verdicts whose reference frames are analyzed but have no matching heads.
        self.unmatched_verdict_ids: set[str] = set()
        self._add_samples(self.predictions.load_pair_rows())
        project, source_id = self.predictions.project, self.predictions.source_id
        self._insert_verdicts(
            load_annotations(project, Verdict, source_id=source_id, label_id=None)
        )

    def _copy_row(self, pair_key: PairKey) -> TimelineRow:
        """Replace a row by a copy without cached intervals, and return the copy."""
        self.rows_by_pair[pair_key] = replace(
            self.rows_by_pair.get(pair_key) or TimelineRow(pair_key)
        )
        return self.rows_by_pair[pair_key]

    def list_reviewable_intervals(self) -> list[Interval]:
        intervals = (
            interval for row in self.rows_by_pair.values() for interval in row.reviewable_intervals
        )
        return sorted(intervals, key=lambda interval: interval.sort_key)

    def find_verdict_interval(self, verdict: Verdict) -> Interval | None:
        rows = (row for row in self.rows_by_pair.values() if verdict.id in row.verdicts)
        return next((i for row in rows for i in row.intervals if i.verdict == verdict), None)

    def locate_verdict(self, verdict: Verdict) -> Interval | None:
        """Return the interval at `verdict`, which may have been removed already."""
        ((pair_key, _),) = self._match_verdicts([verdict])
        row = self.rows_by_pair.get(pair_key)
        return self.find_verdict_interval(verdict) or (
            row.find_interval_at(verdict.first_frame) if row else None
        )

    def add_scenes(self, scenes: Sequence[Scene]) -> None:
        samples = [
            (p.track_a, p.track_b, s.frame, s.time_s, p.laeo) for s in scenes for p in s.pairs
        ]
        self._add_samples(np.reshape(samples, (-1, 5)))
        if scenes and UNMATCHED_PAIR in self.rows_by_pair:
            row = self.rows_by_pair[UNMATCHED_PAIR]
            overlapping = tuple(row.find_verdicts(scenes[0].frame, scenes[-1].frame))
            self.apply_edit(Edit("", overlapping, overlapping))

    def _add_samples(self, samples: np.ndarray) -> None:
        """Add (n, 5) rows of two track ids, frame index, time and LAEO probability."""
        identity_ids = np.sort(
            [self.identities.resolve_ids(samples[:, side], samples[:, 2]) for side in (0, 1)],
            axis=0,
        )
        samples = np.c_[identity_ids.T, samples[:, 2:]][
            (identity_ids != FALSE_DETECTION_ID).all(axis=0) & (identity_ids[0] != identity_ids[1])
        ]
        samples[:, 4] *= self.has_scores
        samples = samples[np.lexsort((samples[:, 1], samples[:, 0]))]
        group_starts = np.flatnonzero(np.diff(samples[:, :2], axis=0).any(axis=1)) + 1
        for group in np.split(samples, group_starts) if len(samples) else []:
            row = self._copy_row((int(group[0, 0]), int(group[0, 1])))
            merged_samples = np.vstack([row.samples, group[:, 2:]])
            row.samples = merged_samples[np.unique(merged_samples[:, 0], return_index=True)[1]]

    def apply_edit(self, edit: Edit) -> None:
        """Update the rows for a stored edit. Idempotent."""
        for verdict in self._filter_interval_verdicts(edit.annotations):
            self.unmatched_verdict_ids.discard(verdict.id)
            for pair_key in [
                key for key, row in self.rows_by_pair.items() if verdict.id in row.verdicts
            ]:
                row = self._copy_row(pair_key)
                del row.verdicts[verdict.id]
                if not (row.verdicts or len(row.samples) or pair_key in self._named_pairs):
                    del self.rows_by_pair[pair_key]
        self._insert_verdicts(self._filter_interval_verdicts(edit.added))

    def _filter_interval_verdicts(self, annotations: Iterable[Any]) -> list[Verdict]:
        verdicts = (annotation for annotation in annotations if type(annotation) is Verdict)
        return [
            v for v in verdicts if v.source_id == self.predictions.source_id and v.label_id is None
        ]

    def group_by_pair(self, verdicts: list[Verdict]) -> dict[PairKey, list[Verdict]]:
        """Group interval verdicts of any type by the key of their row."""
        verdicts_by_pair = defaultdict(list)
        for verdict, (pair_key, _) in zip(verdicts, self._match_verdicts(verdicts), strict=True):
            verdicts_by_pair[pair_key].append(verdict)
        return verdicts_by_pair

    def _insert_verdicts(self, verdicts: list[Verdict]) -> None:
        for verdict, (pair_key, is_unmatched) in zip(
            verdicts, self._match_verdicts(verdicts), strict=True
        ):
            self._copy_row(pair_key).verdicts[verdict.id] = verdict
            if is_unmatched:
                self.unmatched_verdict_ids.add(verdict.id)

    def _match_verdicts(self, verdicts: list[Verdict]) -> Iterator[tuple[PairKey, bool]]:
        """Yield each verdict's row key, and whether its heads are missing from the analysis.

        The key is `person_ids` if set, otherwise the majority pair at the reference boxes.
        """
        samples = [
            []
            if v.person_ids
            else v.reference_boxes[:: len(v.reference_boxes) // MAX_MATCHED_FRAMES + 1]
            for v in verdicts
        ]
        matches = self.predictions.match_boxes(
            [(frame, box) for sample in samples for frame, *pair in sample for box in pair],
        )
        id_pairs = self.identities.resolve_matches(matches).reshape(-1, 2).tolist()
        frame_matches = zip(id_pairs, matches.is_analyzed[::2], strict=True)
        for verdict, sample in zip(verdicts, samples, strict=True):
            verdict_matches = list(islice(frame_matches, len(sample)))
            votes = Counter(
                make_pair_key(id_a, id_b)
                for (id_a, id_b), _ in verdict_matches
                if id_a != id_b and FALSE_DETECTION_ID not in (id_a, id_b)
            )
            if verdict.person_ids:
                yield make_pair_key(*verdict.person_ids), False
            elif votes:
                yield votes.most_common(1)[0][0], False
            else:
                is_analyzed = all(is_analyzed for _, is_analyzed in verdict_matches)
                yield UNMATCHED_PAIR, bool(verdict_matches) and is_analyzed

    def sample_reference_boxes(
        self, pair_key: PairKey, first_frame: int, last_frame: int
    ) -> list[Any]:
        """Return rows of [frame index, box, box] for a sample of the frames with both heads."""
        with self.predictions.project.transaction():  # a consistent view of the tracks
            rows_a, rows_b = (
                self.identities.get_observations(identity_id, first_frame, last_frame)
                for identity_id in pair_key
            )
            common_frames = np.intersect1d(rows_a[:, 0], rows_b[:, 0])
            stride = max(MIN_REFERENCE_BOX_STRIDE, len(common_frames) // MAX_REFERENCE_FRAMES)
            frames = np.union1d(common_frames[::stride], common_frames[-1:])
            pair_boxes = (
                self.identities.get_boxes(rows[np.isin(rows[:, 0], frames)])
                for rows in (rows_a, rows_b)
            )
            return [list(row) for row in zip(frames.tolist(), *pair_boxes, strict=True)]
