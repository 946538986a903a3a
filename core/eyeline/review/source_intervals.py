"""A source's intervals on one basis, with the coverage and flags that exports report."""

from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from functools import cached_property

import numpy as np

from eyeline.analysis.analyzer import get_analysis_method
from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.timeline import UNMATCHED_PAIR, Interval, PairKey, PairTimeline
from eyeline.errors import EyelineError
from eyeline.geometry.camera import Camera
from eyeline.media.timing import FrameTimes
from eyeline.review.consensus import (
    ANSWERS_BY_CODE,
    SourceConsensus,
    has_merged_verdicts,
    iter_constant_runs,
)
from eyeline.storage.frame_numbering import load_frame_count, load_stored_times
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.project_models import get_adopted_paths
from eyeline.storage.verdict_queries import has_verdicts
from eyeline.structures.annotations import Answer, Verdict


class IntervalBasis(StrEnum):
    MODEL = "model"
    REVIEWER = "reviewer"
    CONSENSUS = "consensus"

    @classmethod
    def select_default(cls, project: Project) -> IntervalBasis:
        if has_merged_verdicts(project):
            return cls.CONSENSUS
        return cls.REVIEWER if has_verdicts(project) else cls.MODEL


def load_frame_boundaries(project: Project, source_id: int) -> np.ndarray:
    """Return (frame count + 1,) seconds: each frame's start, and the last frame's end."""
    with suppress(EyelineError):
        media_source = project.sources.open_media(source_id)
        return np.r_[media_source.times, media_source.times[-1] + media_source.frame_duration_s]
    # Without the media file, interpolate between the stored frame times.
    frames, times = np.vstack([(0, 0.0), load_stored_times(project, source_id)]).T
    frame_count = load_frame_count(project, source_id)
    frame_indices = np.arange(max(frame_count, frames[-1] + 1) + 1)
    frame_duration_s = times[-1] / frames[-1] if frames[-1] else 1.0
    return np.where(
        frame_indices > frames[-1],
        frame_indices * frame_duration_s,
        np.interp(frame_indices, frames, times),
    )


def load_frame_times(project: Project, source_id: int) -> FrameTimes:
    return FrameTimes.from_boundaries(load_frame_boundaries(project, source_id))


class SourceIntervals:
    def __init__(self, project: Project, source_id: int, basis: IntervalBasis) -> None:
        self.project, self.source_record, self.basis = project, project.sources[source_id], basis
        self.predictions = PredictionStore(project, source_id)
        self.corrections = SceneCorrections(self.predictions)
        self.identities = self.corrections.identities

    @cached_property
    def timeline(self) -> PairTimeline:
        return PairTimeline(self.identities)

    @cached_property
    def frame_boundaries(self) -> np.ndarray:
        return load_frame_boundaries(self.project, self.source_record.id)

    @cached_property
    def frame_times(self) -> FrameTimes:
        return FrameTimes.from_boundaries(self.frame_boundaries)

    @property
    def camera(self) -> Camera:
        camera = self.predictions.load_camera()
        return camera or self.project.sources.open_media(self.source_record.id).camera

    def get_names(self, pair_key: PairKey) -> tuple[str, ...]:
        return tuple(map(self.identities.get_name, sorted(pair_key, key=abs)))

    def get_time_range(self, interval: Interval) -> tuple[float, float]:
        """Return the seconds from the start of the first frame to the end of the last."""
        times = self.frame_times
        return float(times.starts[interval.first_frame]), float(times.ends[interval.last_frame])

    def get_duration(self, interval: Interval) -> float:
        """Return the seconds that the frames of `interval` cover."""
        return self.frame_times.get_duration(interval.first_frame, interval.last_frame)

    def sum_durations(self, intervals: list[Interval]) -> dict[Answer, float]:
        """Return the total duration of each answer, in seconds."""
        durations_s = dict.fromkeys(Answer, 0.0)
        for interval in intervals:
            durations_s[interval.answer] += self.get_duration(interval)
        return durations_s

    @cached_property
    def intervals(self) -> dict[PairKey, list[Interval]]:
        """Each pair's intervals in time order. Time outside them is unknown."""
        if self.basis == IntervalBasis.CONSENSUS:
            intervals_by_pair = {
                pair_key: [*self._iter_consensus_intervals(pair_key)]
                for pair_key in self._source_consensus.rows
            }
        elif self.basis == IntervalBasis.REVIEWER:
            timeline_rows = self.timeline.rows_by_pair.items()
            intervals_by_pair = {
                pair_key: [i for i in row.intervals if i.verdict] for pair_key, row in timeline_rows
            }
        else:
            timeline_rows = (
                self.timeline.rows_by_pair.items() if self.timeline.has_scores else {}.items()
            )
            intervals_by_pair = {
                pair_key: row.strip_verdicts().intervals for pair_key, row in timeline_rows
            }
        return {
            pair_key: pair_intervals
            for pair_key, pair_intervals in intervals_by_pair.items()
            if pair_intervals and pair_key != UNMATCHED_PAIR
        }

    @cached_property
    def _source_consensus(self) -> SourceConsensus:
        return SourceConsensus(self.timeline)

    def _iter_consensus_intervals(self, pair_key: PairKey) -> Iterator[Interval]:
        row = self._source_consensus.rows[pair_key]
        for start, stop in iter_constant_runs(codes := row.compute_consensus()):
            if answer := ANSWERS_BY_CODE[codes[start]]:
                first_frame, last_frame = row.first_frame + start, row.first_frame + stop - 1
                start_s, end_s = self.frame_boundaries[[first_frame, last_frame]].tolist()
                verdict = Verdict(
                    source_id=self.source_record.id,
                    reviewer=IntervalBasis.CONSENSUS.value,
                    created_at="",
                    first_frame=first_frame,
                    last_frame=last_frame,
                    start_s=start_s,
                    end_s=end_s,
                    answer=answer,
                    reference_boxes=[],
                )
                yield Interval(pair_key, first_frame, last_frame, start_s, end_s, verdict=verdict)

    @cached_property
    def coverage_mask(self) -> np.ndarray:
        """A mask of the frames that are analyzed (model basis), or annotated for any pair."""
        frame_count = len(self.frame_boundaries) - 1
        if self.basis == IntervalBasis.MODEL:
            return self.predictions.load_analyzed_mask(frame_count)
        mask = np.zeros(frame_count, bool)
        for interval in (
            item for pair_intervals in self.intervals.values() for item in pair_intervals
        ):
            mask[interval.first_frame : interval.last_frame + 1] = True
        return mask

    @cached_property
    def covered_s(self) -> float:
        # `coverage_mask` includes undecodable frames, which have no results.
        is_model = self.basis == IntervalBasis.MODEL
        frames = self.predictions.list_frames() if is_model else self.coverage_mask
        return round(float(self.frame_times.durations[frames].sum()), 3)

    @cached_property
    def flags(self) -> str:
        """The conditions under which the source's statistics may mislead, as one line."""
        method, coverage = self.predictions.get_method(), self.coverage_mask.mean()
        current_models = get_analysis_method(
            get_adopted_paths(self.project, lambda _: None)
        ).model.split("+")[:2]
        coverage_label = "analysed" if self.basis == IntervalBasis.MODEL else "coded"
        flags = {
            f"incomplete: {int(100 * coverage)}% {coverage_label}": coverage < 1,
            "analysed by an older model": method and method.model.split("+")[:2] != current_models,
            "split screen": self.identities.is_split_screen,
        }
        if self.basis != IntervalBasis.MODEL:
            rows = self._source_consensus.rows.values()
            unmatched_count = self._source_consensus.unmatched_count
            flags[f"{unmatched_count} verdict(s) match no heads"] = unmatched_count
            has_open_disputes = any(
                ((row.compute_agreed_codes() < 0) & (row.adjudicated_codes == 0)).any()
                for row in rows
            )
            flags["disagreements are not settled"] = (
                self.basis == IntervalBasis.CONSENSUS and has_open_disputes
            )
        return "; ".join(flag for flag, is_set in flags.items() if is_set)

    @property
    def caption(self) -> str:
        return format_caption([self])


def load_source_intervals(
    project: Project, basis: IntervalBasis | None, source_id: int | None = None
) -> list[SourceIntervals]:
    """Load `source_id`, or all sources, on `basis` or else the project's default basis."""
    source_ids = (
        [source_id] if source_id else [record.id for record in project.sources.list_records()]
    )
    resolved_basis = basis or IntervalBasis.select_default(project)
    return [SourceIntervals(project, selected_id, resolved_basis) for selected_id in source_ids]


def format_caption(all_intervals: list[SourceIntervals]) -> str:
    """Return one line with the basis, the covered time and the flags."""
    covered_s = sum(c.covered_s for c in all_intervals)
    total_s = sum(c.frame_times.durations.sum() for c in all_intervals)
    flagged = [source_intervals for source_intervals in all_intervals if source_intervals.flags]
    flags = [
        f"{source_intervals.source_record.name}: " * (len(all_intervals) > 1)
        + source_intervals.flags
        for source_intervals in flagged[:3]
    ]
    flags += [f"{len(flagged) - 3:,} more sources are flagged"] * (len(flagged) > 3)
    basis = all_intervals[0].basis if all_intervals else "none"
    return "; ".join([f"basis: {basis}", f"{covered_s:,.1f} of {total_s:,.1f} s", *flags])
