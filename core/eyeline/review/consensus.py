"""Per-frame answers of several reviewers for one source, and their consensus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eyeline.analysis.intervals import MAX_GAP_S
from eyeline.annotation.timeline import UNMATCHED_PAIR, PairKey, PairTimeline
from eyeline.storage.annotations import load_annotations
from eyeline.storage.project import Project
from eyeline.storage.verdict_queries import has_verdicts
from eyeline.structures.annotations import Adjudication, Answer, MergedVerdict, Verdict

ANSWERS_BY_CODE = (None, Answer.YES, Answer.NO, Answer.UNSURE)  # code 0 is unannotated
YES_CODE, DISPUTED_CODE = 1, -1


def has_merged_verdicts(project: Project) -> bool:
    return has_verdicts(project, MergedVerdict)


def load_label_answers(project: Project, label_id: int) -> dict[str, Answer]:
    """Return each reviewer's answer to the imported label."""
    verdicts = (
        verdict
        for verdict_type in (Verdict, MergedVerdict)
        for verdict in load_annotations(project, verdict_type, label_id=label_id)
    )
    return {verdict.reviewer: verdict.answer for verdict in verdicts}


def iter_constant_runs(codes: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each run along the last axis in which `codes` is constant."""
    changes = np.atleast_2d(np.diff(codes)).any(axis=0)
    return pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), codes.shape[-1]])


@dataclass(frozen=True)
class ConsensusRow:
    """One pair's per-frame indices into ANSWERS_BY_CODE, starting at `first_frame`."""

    first_frame: int
    codes_by_reviewer: dict[str, np.ndarray]
    adjudicated_codes: np.ndarray
    frame_duration_s: float

    def compute_agreed_codes(self) -> np.ndarray:
        """Return each frame's unanimous code or DISPUTED_CODE, splitting short offsets evenly."""
        all_codes = np.array([*self.codes_by_reviewer.values()])
        max_codes = all_codes.max(axis=0)
        codes = np.where(
            ((all_codes == max_codes) | (all_codes == 0)).all(axis=0), max_codes, DISPUTED_CODE
        )
        for start, stop in list(iter_constant_runs(codes))[1:-1]:
            previous_code, next_code = codes[start - 1], codes[stop]
            is_short = (stop - start) * self.frame_duration_s < MAX_GAP_S
            if (
                codes[start] == DISPUTED_CODE
                and is_short
                and previous_code
                and next_code
                and previous_code != next_code
            ):
                codes[start:stop] = next_code
                codes[start : (start + stop) // 2] = previous_code
        return codes

    def compute_consensus(self) -> np.ndarray:
        """Return the agreed codes, with adjudications applied only to disputed frames."""
        codes = self.compute_agreed_codes()
        return np.where(codes == DISPUTED_CODE, self.adjudicated_codes, codes)

    def iter_disputes(self) -> Iterator[tuple[int, int, dict[str, Answer]]]:
        """Yield each disagreement's first and last frame and the answers by reviewer."""
        codes = np.array([*self.codes_by_reviewer.values()]) * (
            self.compute_agreed_codes() == DISPUTED_CODE
        )
        for start, stop in iter_constant_runs(codes):
            reviewer_codes = zip(self.codes_by_reviewer, codes[:, start].tolist(), strict=True)
            if answers := {
                name: answer for name, code in reviewer_codes if (answer := ANSWERS_BY_CODE[code])
            }:
                yield self.first_frame + start, self.first_frame + stop - 1, answers


class SourceConsensus:
    """A ConsensusRow for each pair. All local verdicts count as the project reviewer's."""

    def __init__(self, timeline: PairTimeline) -> None:
        project, source_id = timeline.predictions.project, timeline.predictions.source_id
        local_verdicts = {
            pair_key: [*row.verdicts.values()] for pair_key, row in timeline.rows_by_pair.items()
        }
        merged_verdicts, adjudications = (
            timeline.group_by_pair(
                [*load_annotations(project, verdict_type, source_id=source_id, label_id=None)]
            )
            for verdict_type in (MergedVerdict, Adjudication)
        )
        self.unmatched_count = len(local_verdicts.get(UNMATCHED_PAIR, ())) + len(
            merged_verdicts.get(UNMATCHED_PAIR, ())
        )
        self.rows: dict[PairKey, ConsensusRow] = {}
        for pair_key in sorted((local_verdicts.keys() | merged_verdicts.keys()) - {UNMATCHED_PAIR}):
            verdicts_by_reviewer = defaultdict(
                list, {project.reviewer: local_verdicts.get(pair_key, [])}
            )
            for verdict in merged_verdicts.get(pair_key, ()):
                verdicts_by_reviewer[verdict.reviewer].append(verdict)
            if any(verdicts_by_reviewer.values()):
                self.rows[pair_key] = _build_consensus_row(
                    verdicts_by_reviewer, adjudications.get(pair_key, [])
                )


def _build_consensus_row(
    verdicts_by_reviewer: dict[str, list[Verdict]], adjudications: list[Verdict]
) -> ConsensusRow:
    all_verdicts = [verdict for verdicts in verdicts_by_reviewer.values() for verdict in verdicts]
    first_frame = min(v.first_frame for v in all_verdicts)
    last_frame = max(v.last_frame for v in all_verdicts)

    def encode_verdicts(verdicts: Iterable[Verdict]) -> np.ndarray:
        codes = np.zeros(last_frame + 1 - first_frame, np.int8)
        for item in verdicts:
            start, stop = (max(n - first_frame, 0) for n in (item.first_frame, item.last_frame + 1))
            codes[start:stop] = ANSWERS_BY_CODE.index(item.answer)
        return codes

    duration_s = max(v.end_s for v in all_verdicts) - min(v.start_s for v in all_verdicts)
    codes_by_reviewer = {
        name: encode_verdicts(verdicts) for name, verdicts in verdicts_by_reviewer.items()
    }
    return ConsensusRow(
        first_frame,
        codes_by_reviewer,
        encode_verdicts(adjudications),
        duration_s / max(last_frame - first_frame, 1),
    )
