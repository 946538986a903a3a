"""The analyzed and annotated fraction of each source."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from eyeline.models.head_prediction import CLIP_LENGTH
from eyeline.storage.analysis_status import iter_source_counts
from eyeline.storage.project import Project
from eyeline.storage.verdict_queries import list_verdict_ranges

SEEK_COST_FRAMES = 12  # the cost of a seek or of opening a file, in analyzed frames
KEYFRAME_COST_FRAMES = SEEK_COST_FRAMES + CLIP_LENGTH


@dataclass(frozen=True, slots=True)
class SourceProgress:
    """The fractions are of the imported labels if the source has any, and else of its frames."""

    id: int
    name: str
    analyzed_fraction: float
    annotated_fraction: float
    remaining_frames: int  # the estimated remaining cost, in analyzed frames


def compute_source_progress(project: Project) -> list[SourceProgress]:
    results, annotated_counts = list[SourceProgress](), _count_annotated_frames(project)
    for counts in iter_source_counts(project):
        if counts.keyframe_count:
            analyzed_fraction = 1 - counts.pending_keyframe_count / counts.keyframe_count
            annotated_fraction = counts.reviewed_label_count / max(counts.label_count, 1)
            remaining_frames = counts.pending_keyframe_count * KEYFRAME_COST_FRAMES
        else:
            missing_count = max(counts.frame_count - counts.analyzed_frame_count, 0)
            analyzed_fraction = 1 - missing_count / counts.frame_count
            annotated_fraction = annotated_counts[counts.source_id] / counts.frame_count
            remaining_frames = missing_count and missing_count + SEEK_COST_FRAMES
        name = PurePosixPath(counts.path).name
        results.append(
            SourceProgress(
                counts.source_id, name, analyzed_fraction, annotated_fraction, remaining_frames
            )
        )
    return results


def _count_annotated_frames(project: Project) -> Counter[int]:
    """Count, by source id, the frames that have a verdict on any pair."""
    counts, covered_until = Counter[int](), Counter[int]()
    for source_id, first_frame, last_frame in list_verdict_ranges(project):
        counts[source_id] += max(last_frame + 1 - max(first_frame, covered_until[source_id]), 0)
        covered_until[source_id] = max(covered_until[source_id], last_frame + 1)
    return counts
