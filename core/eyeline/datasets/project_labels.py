"""A project's LAEO labels, from imports and verdicts. Loading them requires no analysis."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.timeline import PairTimeline
from eyeline.review.consensus import (
    ANSWERS_BY_CODE,
    SourceConsensus,
    has_merged_verdicts,
)
from eyeline.storage.annotations import load_annotations
from eyeline.storage.keyframes import VIEW_SEPARATOR
from eyeline.storage.label_consensus import load_label_consensus
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.training_labels import (
    iter_imported_label_rows,
    list_sources_with_merged_intervals,
    load_keyframe_video_offsets,
)
from eyeline.structures.annotations import AUDIT_ORIGIN, Answer, SplitScreenFlag, Verdict
from eyeline.utils.json_records import map_stored_keys

IMPORTED_ORIGIN = "imported"
SAMPLE_INTERVAL_S, MAX_SAMPLE_COUNT = 0.5, 20  # sampling of one interval verdict


@dataclass(frozen=True, slots=True)
class TrainingLabel:
    """An imported label with its verdict applied, or one sampled frame of an interval verdict."""

    STORED_KEYS = map_stored_keys("video", "answer", "id", "frame") | {
        "time_s": "time",
        "source_id": "source",
        "origin": "how",
        "file_name": "origin",
        "keyframe_id": "keyframe",
    }

    video: str  # the AVA video id, or else a prefix of the source's fingerprint
    time_s: float  # relative to the start of `video`
    source_id: int | None  # None if the video is not in the project
    answer: Answer
    origin: str  # the verdict's origin, or IMPORTED_ORIGIN if there is no verdict
    file_name: str = ""  # of the imported label file
    keyframe_id: int | None = None
    id: int | str = 0  # the imported label's id, or the verdict's id
    frame: int = 0  # frame index; used only if `keyframe_id` is None

    @property
    def is_audited(self) -> bool:
        return self.origin == AUDIT_ORIGIN


def load_video_offsets(project: Project) -> dict[int, tuple[str, float]]:
    """Map each source id to its video id and its start time in that video, in seconds."""
    names = {record.id: (record.fingerprint[:16], 0.0) for record in project.sources.list_records()}

    return names | {
        source_id: (video.partition(VIEW_SEPARATOR)[0], start_s)
        for source_id, (video, start_s) in load_keyframe_video_offsets(project).items()
    }


def load_training_labels(project: Project) -> list[TrainingLabel]:
    """Load the labels of all sources that are not flagged as split screens."""
    labels = [
        TrainingLabel(
            video=row.video.partition(VIEW_SEPARATOR)[0],  # all camera views share one split
            time_s=row.time_s,
            source_id=row.source_id,
            answer=Answer(row.answer),
            origin=row.verdict_origin or IMPORTED_ORIGIN,
            file_name=row.file_name,
            keyframe_id=row.keyframe_id,
            id=row.label_id,
        )
        for row in iter_imported_label_rows(project)
    ]
    video_offsets = load_video_offsets(project)
    for verdict in load_annotations(project, Verdict, label_id=None):
        labels += _sample_interval_labels(verdict, *video_offsets[verdict.source_id])
    split_screen_ids = {
        annotation.source_id for annotation in load_annotations(project, SplitScreenFlag)
    }
    labels = [label for label in labels if label.source_id not in split_screen_ids]
    return _apply_consensus(project, labels) if has_merged_verdicts(project) else labels


def _apply_consensus(project: Project, labels: list[TrainingLabel]) -> list[TrainingLabel]:
    """Replace each answer by the reviewers' consensus, or by UNSURE where they disagree."""
    consensus_answers = load_label_consensus(project)
    codes_by_verdict: dict[object, tuple[int, np.ndarray]] = {}
    for source_id in list_sources_with_merged_intervals(project):
        timeline = PairTimeline(IdentityMap(PredictionStore(project, source_id)))
        for tracks, row in SourceConsensus(timeline).rows.items():
            row_verdicts = (
                timeline.rows_by_pair[tracks].verdicts if tracks in timeline.rows_by_pair else {}
            )
            codes_by_verdict |= dict.fromkeys(
                row_verdicts, (row.first_frame, row.compute_consensus())
            )

    def get_answer(label: TrainingLabel) -> str | None:
        if label.id not in codes_by_verdict:
            return str(consensus_answers.get(label.id, label.answer) or "")
        first_frame, codes = codes_by_verdict[label.id]
        return ANSWERS_BY_CODE[codes[label.frame - first_frame]]

    return [replace(label, answer=Answer(get_answer(label) or Answer.UNSURE)) for label in labels]


def _sample_interval_labels(
    verdict: Verdict, video: str, start_s: float
) -> Iterator[TrainingLabel]:
    """Sample evenly spaced frames, avoiding the ends, where annotated timing is least accurate."""
    duration_s = verdict.end_s - verdict.start_s
    frame_count = verdict.last_frame - verdict.first_frame + 1
    sample_count = int(
        np.clip(round(duration_s / SAMPLE_INTERVAL_S), 1, min(MAX_SAMPLE_COUNT, frame_count))
    )
    for index in range(sample_count):
        fraction = (index + 0.5) / sample_count
        # An audit samples intervals, not frames, so only the middle frame counts as audited.
        origin = (
            "queue"
            if verdict.origin == AUDIT_ORIGIN and index != sample_count // 2
            else verdict.origin
        )
        time_s = start_s + verdict.start_s + fraction * duration_s
        frame_offset = int(fraction * frame_count)
        shared_fields = verdict.source_id, verdict.answer, origin
        yield TrainingLabel(
            video,
            round(time_s, 3),
            *shared_fields,
            "",
            None,
            verdict.id,
            verdict.first_frame + frame_offset,
        )
