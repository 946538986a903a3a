"""Summary statistics of each pair's mutual gaze."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eyeline.annotation.timeline import Interval, PairKey
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals
from eyeline.structures.annotations import Answer

INITIATOR_WINDOW_S, MIN_INITIATOR_LEAD_S = 2.0, 0.1
MIN_COVERAGE_RATIO = 0.1  # the judged fraction of unproposed frames over that of proposed frames


@dataclass(frozen=True)
class PairSummary:
    source: str
    name_a: str
    name_b: str
    basis: str
    covered_s: float  # time with a yes or a no
    unsure_s: float
    laeo_s: float
    laeo_share: float | None
    episodes: int
    mean_s: float | None
    median_s: float | None
    longest_s: float | None
    a_first: int  # episodes, by the model's gazes before each
    b_first: int
    flags: str


def find_episodes(
    source_intervals: SourceIntervals, intervals: list[Interval]
) -> list[tuple[int, int]]:
    """Return each episode's first and last frame, joining LAEO intervals adjacent in time."""
    episodes, times = list[tuple[int, int]](), source_intervals.frame_times
    for interval in (interval for interval in intervals if interval.answer == Answer.YES):
        is_contiguous = (
            bool(episodes) and times.ends[episodes[-1][1]] >= times.starts[interval.first_frame]
        )
        episodes.append(
            (episodes.pop()[0] if is_contiguous else interval.first_frame, interval.last_frame)
        )
    return episodes


def compute_laeo_share(source_intervals: SourceIntervals, pair_key: PairKey) -> float | None:
    """The fraction of covered time in mutual gaze, or None if that time is a biased sample."""
    seconds = source_intervals.sum_durations(source_intervals.intervals[pair_key])
    covered_s = seconds[Answer.YES] + seconds[Answer.NO]
    if not covered_s or (
        source_intervals.basis != IntervalBasis.MODEL
        and _is_biased_sample(source_intervals, pair_key)
    ):
        return None
    return round(seconds[Answer.YES] / covered_s, 4)


def _is_biased_sample(source_intervals: SourceIntervals, pair_key: PairKey) -> bool:
    """Whether the verdicts cover the likely mutual gaze and almost none of the remaining time."""
    visible, proposed, judged, negative = np.zeros(
        (4, len(source_intervals.frame_boundaries) - 1), bool
    )
    row = source_intervals.timeline.rows_by_pair.get(pair_key)
    for interval in row.strip_verdicts().intervals if row else ():
        frames = slice(interval.first_frame, interval.last_frame + 1)
        visible[frames], proposed[frames] = True, interval.is_proposed
    for interval in source_intervals.intervals[pair_key]:
        frames = slice(interval.first_frame, interval.last_frame + 1)
        judged[frames], negative[frames] = True, interval.answer == Answer.NO
    # The pair may be in any frame where the analysis cannot tell.
    visible |= (
        ~source_intervals.predictions.load_analyzed_mask(len(visible)) if visible.any() else True
    )
    if judged[visible].all():
        return False
    if not (negative & ~proposed).any():
        return True
    remaining = (visible | judged) & ~proposed
    return bool(
        proposed.any() and judged[remaining].mean() < MIN_COVERAGE_RATIO * judged[proposed].mean()
    )


def summarize_source(source_intervals: SourceIntervals) -> list[PairSummary]:
    return [
        _summarize_pair(source_intervals, pair_key, intervals)
        for pair_key, intervals in source_intervals.intervals.items()
    ]


def _summarize_pair(
    source_intervals: SourceIntervals, pair_key: PairKey, intervals: list[Interval]
) -> PairSummary:
    seconds_by_answer = source_intervals.sum_durations(intervals)
    episodes = find_episodes(source_intervals, intervals)
    covered_s = seconds_by_answer[Answer.YES] + seconds_by_answer[Answer.NO]
    durations_s = [
        source_intervals.frame_times.get_duration(first_frame, last_frame)
        for first_frame, last_frame in episodes
    ]
    mean_s, median_s, max_s = (
        round(float(statistic(durations_s)), 3) if episodes else None
        for statistic in (np.mean, np.median, np.max)
    )
    a, b = sorted(pair_key, key=abs)
    initiator_counts = Counter(
        _find_initiator(source_intervals, a, b, first_frame) for first_frame, _ in episodes
    )
    return PairSummary(
        source=source_intervals.source_record.name,
        name_a=source_intervals.identities.get_name(a),
        name_b=source_intervals.identities.get_name(b),
        basis=source_intervals.basis.value,
        covered_s=round(covered_s, 3),
        unsure_s=round(seconds_by_answer[Answer.UNSURE], 3),
        laeo_s=round(seconds_by_answer[Answer.YES], 3),
        laeo_share=compute_laeo_share(source_intervals, pair_key),
        episodes=len(episodes),
        mean_s=mean_s,
        median_s=median_s,
        longest_s=max_s,
        a_first=initiator_counts[a],
        b_first=initiator_counts[b],
        flags=source_intervals.flags,
    )


def _find_initiator(
    source_intervals: SourceIntervals, a: int, b: int, onset_frame: int
) -> int | None:
    """Return the id of whoever looked at the other clearly longer before `onset_frame`."""
    if source_intervals.identities.is_split_screen:
        return None
    frame_boundaries = source_intervals.frame_boundaries
    resolve_ids = source_intervals.identities.resolve_ids
    start_frame = int(
        np.searchsorted(frame_boundaries, frame_boundaries[onset_frame] - INITIATOR_WINDOW_S)
    )
    looks = source_intervals.predictions.load_looks(start_frame, onset_frame)
    frames, track_ids, target_ids = looks.T
    gazer_ids, target_ids = resolve_ids(track_ids, frames), resolve_ids(target_ids, frames)
    sign = 1 * ((gazer_ids == a) & (target_ids == b)) - ((gazer_ids == b) & (target_ids == a))
    lead_s = sign @ source_intervals.frame_times.durations[frames]
    return None if abs(lead_s) < MIN_INITIATOR_LEAD_S else a if lead_s > 0 else b
