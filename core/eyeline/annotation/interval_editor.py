"""Builds edits of the verdicts in a timeline row.

Invariant: a row's verdicts are disjoint and do not cross shot boundaries. Frame ranges are
inclusive.
"""

from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from eyeline.analysis.intervals import find_true_runs
from eyeline.annotation.timeline import UNMATCHED_PAIR, Interval, PairKey, PairTimeline
from eyeline.errors import EyelineError
from eyeline.storage.history import Edit
from eyeline.structures.annotations import MANUAL_ORIGIN, Answer, Verdict, generate_id
from eyeline.structures.identity import is_person_id

TIMELINE_ORIGIN = "timeline"  # a verdict on an interval that the model proposed


class IntervalEditor:
    def __init__(self, timeline: PairTimeline, times: np.ndarray) -> None:
        """`times` holds each frame's timestamp in seconds."""
        self._timeline, self._times = timeline, times

    def set_answer(self, interval: Interval, answer: Answer | None) -> Edit:
        """Set the answer of `interval`. None removes its verdicts."""
        if previous := interval.verdict:
            revisions = (previous.create_revision(answer=answer),) if answer else ()
            return Edit("judge", (previous,), revisions)
        # A proposed interval is identified by reference boxes, and a marked one by person ids.
        origin = MANUAL_ORIGIN if interval.probability is None else TIMELINE_ORIGIN
        first_frame, last_frame = interval.first_frame, interval.last_frame
        edit = self.overwrite_range(interval.pair_key, first_frame, last_frame, answer, origin)
        if answer and not any(first_frame <= added.span[0] <= last_frame for added in edit.added):
            raise EyelineError(
                "Verdict not stored",
                f"the pair is not detected in frames {first_frame} to {last_frame};"
                " name both people first",
            )
        return edit

    def overwrite_range(
        self,
        pair_key: PairKey,
        first_frame: int,
        last_frame: int,
        answer: Answer | None,
        origin: str,
    ) -> Edit:
        """Set the answer of a frame range, and trim the verdicts that overlap it."""
        overlapping = self.find_overlapping(pair_key, first_frame, last_frame)
        remainders = [(verdict, verdict.first_frame, first_frame - 1) for verdict in overlapping]
        remainders += [(verdict, last_frame + 1, verdict.last_frame) for verdict in overlapping]
        trimmed = tuple(
            self._copy_with_range(pair_key, verdict, first, last)
            for verdict, first, last in remainders
            if first <= last
        )
        if answer is None:
            return Edit("clear", tuple(overlapping), trimmed)
        added = self._create_verdicts(pair_key, first_frame, last_frame, answer, origin)
        return Edit("judge", tuple(overlapping), added + trimmed)

    def fill_gaps(
        self, pair_key: PairKey, first_frame: int, last_frame: int, answer: Answer, origin: str
    ) -> Edit:
        """Set the answer of those frames in the range that have no verdict."""
        is_unannotated = np.ones(last_frame - first_frame + 1, bool)
        for verdict in self.find_overlapping(pair_key, first_frame, last_frame):
            start, stop = verdict.first_frame - first_frame, verdict.last_frame - first_frame + 1
            is_unannotated[max(start, 0) : stop] = False
        added = (
            verdict
            for start, stop in (find_true_runs(is_unannotated) + first_frame).tolist()
            for verdict in self._create_verdicts(pair_key, start, stop - 1, answer, origin)
        )
        return Edit("mark as coded", (), tuple(added))

    def merge_with_previous(self, pair_key: PairKey, edit: Edit) -> Edit:
        """Return `edit` with its first verdict merged into the adjacent preceding verdict.

        Verdicts merge only if their answer, origin and reviewer are equal.
        """
        get_attributes = attrgetter("answer", "origin", "reviewer")
        for added in edit.added[:1]:
            assert isinstance(added, Verdict)
            frame_before = added.first_frame - 1
            for previous in self.find_overlapping(pair_key, frame_before, frame_before):
                if (
                    get_attributes(previous) == get_attributes(added)
                    and previous not in edit.removed
                ):
                    merged = self._create_verdicts(
                        pair_key, previous.first_frame, added.last_frame, added.answer, added.origin
                    )
                    return edit + Edit("", (previous, added), merged)
        return edit

    def trim_interval(self, interval: Interval, first_frame: int, last_frame: int) -> Edit:
        """Move a verdict's boundaries within its shot. Adjacent verdicts remain adjacent."""
        previous, pair_key = interval.verdict, interval.pair_key
        if not previous or pair_key == UNMATCHED_PAIR:
            return Edit("trim")
        frame_before, frame_after = previous.first_frame - 1, previous.last_frame + 1
        boundaries = self._timeline.predictions.list_shot_boundaries(
            min(first_frame, frame_before), max(last_frame, frame_after)
        )
        shot_start = max((b for b in boundaries if b <= previous.first_frame), default=0)
        shot_end = min((b for b in boundaries if b >= frame_after), default=len(self._times)) - 1
        first_frame, last_frame = max(first_frame, shot_start), min(last_frame, shot_end)
        if (
            first_frame > min(last_frame, previous.last_frame)
            or last_frame < previous.first_frame
            or (first_frame, last_frame) == previous.span
        ):
            return Edit("trim")
        trimmed = self._copy_with_range(pair_key, previous, first_frame, last_frame)
        edit = Edit("trim", (previous,), (trimmed.create_revision(),))
        for neighbor in self.find_overlapping(
            pair_key,
            max(min(first_frame, frame_before), shot_start),
            min(max(last_frame, frame_after), shot_end),
        ):
            start, end = neighbor.span
            start, end = (start, first_frame - 1) if end <= frame_before else (last_frame + 1, end)
            if neighbor != previous and (start, end) != neighbor.span:
                remainder = (
                    (self._copy_with_range(pair_key, neighbor, start, end),) if start <= end else ()
                )
                edit += Edit("", (neighbor,), remainder)
        return edit

    def split_interval(self, pair_key: PairKey, frame_index: int) -> Edit:
        """Split the verdict that contains `frame_index`, which starts the second part."""
        overlapping = tuple(
            verdict
            for verdict in self.find_overlapping(pair_key, frame_index, frame_index)
            if verdict.first_frame < frame_index
        )
        parts = (
            self._copy_with_range(pair_key, verdict, *span)
            for verdict in overlapping
            for span in ((verdict.first_frame, frame_index - 1), (frame_index, verdict.last_frame))
        )
        return Edit("split interval", overlapping, tuple(parts))

    def find_overlapping(
        self, pair_key: PairKey, first_frame: int, last_frame: int
    ) -> list[Verdict]:
        row = self._timeline.rows_by_pair.get(pair_key) if pair_key != UNMATCHED_PAIR else None
        return row.find_verdicts(first_frame, last_frame) if row else []

    def _build_span_fields(self, first_frame: int, last_frame: int) -> dict[str, Any]:
        return {
            "first_frame": first_frame,
            "last_frame": last_frame,
            "start_s": float(self._times[first_frame]),
            "end_s": float(self._times[last_frame]),
        }

    def _copy_with_range(
        self, pair_key: PairKey, verdict: Verdict, first_frame: int, last_frame: int
    ) -> Verdict:
        """Copy `verdict` to another frame range, keeping its reviewer and timestamp."""
        reference_boxes = self._timeline.sample_reference_boxes(pair_key, first_frame, last_frame)
        return replace(
            verdict,
            id=generate_id(),
            reference_boxes=reference_boxes or verdict.reference_boxes[:1],
            **self._build_span_fields(first_frame, last_frame),
        )

    def _create_verdicts(
        self, pair_key: PairKey, first_frame: int, last_frame: int, answer: Answer, origin: str
    ) -> tuple[Verdict, ...]:
        """Create one verdict per shot in which the pair can be identified."""
        predictions, verdicts = self._timeline.predictions, []
        boundaries = predictions.list_shot_boundaries(first_frame + 1, last_frame)
        is_person_pair = all(map(is_person_id, pair_key))
        for start, stop in pairwise([first_frame, *boundaries, last_frame + 1]):
            reference_boxes = self._timeline.sample_reference_boxes(pair_key, start, stop - 1)
            uses_person_ids = is_person_pair and (origin != TIMELINE_ORIGIN or not reference_boxes)
            if reference_boxes or uses_person_ids:
                verdicts.append(
                    Verdict(
                        source_id=predictions.source_id,
                        origin=origin,
                        answer=answer,
                        reference_boxes=reference_boxes,
                        person_ids=list(pair_key) if uses_person_ids else [],
                        **self._build_span_fields(start, stop - 1),
                    )
                )
        return tuple(verdicts)
