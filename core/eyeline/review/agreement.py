"""Pairwise agreement between reviewers, over the frames and labels that both annotated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eyeline.analysis.intervals import find_true_runs
from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.timeline import PairTimeline
from eyeline.review.consensus import ANSWERS_BY_CODE, YES_CODE, SourceConsensus, iter_constant_runs
from eyeline.review.source_intervals import load_frame_times
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.verdict_queries import (
    count_label_answer_pairs,
    list_sources_with_merged_intervals,
)
from eyeline.structures.annotations import Answer

ALL_SOURCES = "all"


@dataclass(frozen=True)
class Agreement:
    source: str  # or ALL_SOURCES
    reviewer_a: str
    reviewer_b: str
    unit: str  # frames, events or labels
    count: int
    covered_s: float  # time that both annotated, summed over the pairs; 0 for labels
    agreement: float
    kappa: float | None  # None if only one answer occurs
    note: str


def compute_kappa(counts: np.ndarray) -> float | None:
    """Return Cohen's kappa of a square confusion matrix, or None if it is undefined."""
    proportions = counts / counts.sum()
    expected_agreement = proportions.sum(axis=0) @ proportions.sum(axis=1)
    return (
        None
        if expected_agreement > 1 - 1e-12
        else float((proportions.trace() - expected_agreement) / (1 - expected_agreement))
    )


def count_frame_agreement(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.bincount(4 * a + b, minlength=16).reshape(4, 4)[1:, 1:]


def count_event_agreement(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the (3, 3) confusion matrix of events: either reviewer's LAEO intervals, and gaps."""
    counts = np.zeros((3, 3), int)
    for run_start, run_stop in find_true_runs((a > 0) & (b > 0)):
        is_yes = np.array([a[run_start:run_stop], b[run_start:run_stop]]) == YES_CODE
        for start, stop in iter_constant_runs(is_yes.any(axis=0)):
            event = is_yes[:, start:stop]
            if event.all(axis=0).any() or not event.any():
                counts[(0, 0) if event.any() else (1, 1)] += 1
            else:
                counts[[0, 1], [1, 0]] += event.any(axis=1)
    return counts


def compute_agreements(project: Project) -> list[Agreement]:
    """Return the rows for the whole project, followed by each source's if there are several."""
    confusion_matrices: dict[tuple[str, ...], np.ndarray] = defaultdict(
        lambda: np.zeros((3, 3), int)
    )
    durations_s = defaultdict[tuple[str, ...], float](float)
    unmatched_counts = defaultdict[str, int](int)
    for source_name, *comparison_key, counts, covered_s in _iter_confusion_matrices(
        project, unmatched_counts
    ):
        for name in (ALL_SOURCES, source_name):
            confusion_matrices[name, *comparison_key] += counts
            durations_s[name, *comparison_key] += covered_s
    has_multiple_sources = len({source_name for source_name, *_ in confusion_matrices}) > 2
    results = []
    for key in sorted(confusion_matrices, key=lambda key: key[0] != ALL_SOURCES):
        (source_name, a, b, unit), counts = key, confusion_matrices[key]
        if counts.any() and (has_multiple_sources or source_name == ALL_SOURCES):
            unmatched_count = unmatched_counts[source_name] * (unit != "labels")
            kappa = compute_kappa(counts)
            notes = ["only one answer occurs"] * (kappa is None)
            notes += [f"{unmatched_count:,} verdict(s) match no analysed heads"] * bool(
                unmatched_count
            )
            total_count, covered_s = int(counts.sum()), round(float(durations_s[key]), 3)
            observed_agreement = round(float(counts.trace() / total_count), 4)
            metrics = total_count, covered_s, observed_agreement, kappa and round(kappa, 4)
            results.append(Agreement(source_name, a, b, unit, *metrics, "; ".join(notes)))
    return results


def _iter_confusion_matrices(project: Project, unmatched_counts: dict[str, int]) -> Iterator[tuple]:
    """Yield source name, both reviewers, unit, (3, 3) counts and covered seconds.

    Verdicts that match no heads are added to `unmatched_counts`, by source name.
    """
    local_reviewer = project.reviewer
    for source_id, a, b, *answers, count in count_label_answer_pairs(project):
        counts = np.zeros((3, 3), int)
        counts[*(ANSWERS_BY_CODE.index(Answer(answer)) - 1 for answer in answers)] = count
        yield project.sources[source_id].name, a, b, "labels", counts, 0
    for source_id in list_sources_with_merged_intervals(project):
        consensus = SourceConsensus(PairTimeline(IdentityMap(PredictionStore(project, source_id))))
        source_name = project.sources[source_id].name
        durations_s = load_frame_times(project, source_id).durations
        for group_name in (ALL_SOURCES, source_name):
            unmatched_counts[group_name] += consensus.unmatched_count
        for row in consensus.rows.values():
            for a, b in combinations(
                sorted(
                    row.codes_by_reviewer,
                    key=lambda reviewer: (reviewer != local_reviewer, reviewer),
                ),
                2,
            ):
                pair_codes = row.codes_by_reviewer[a], row.codes_by_reviewer[b]
                covered_s = durations_s[
                    row.first_frame + np.flatnonzero(pair_codes[0] * pair_codes[1])
                ].sum()
                yield source_name, a, b, "frames", count_frame_agreement(*pair_codes), covered_s
                yield source_name, a, b, "events", count_event_agreement(*pair_codes), covered_s
