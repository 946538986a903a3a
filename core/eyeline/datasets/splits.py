"""The validation split of a project's videos. It is selected once and stored in the project."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise

from eyeline.datasets.project_labels import TrainingLabel
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer

MIN_VALIDATION_PAIRS = 8  # minimum number of LAEO pairs for a model comparison
VALIDATION_FRACTION = 0.15
MARGIN_S = 2  # labels this close to a validation span are excluded from training
FULL_VIDEO_SPAN = [0, 1e9]


def is_ava_validation_file(file_name: str) -> bool:
    """Return whether `file_name` identifies AVA's validation split."""
    return bool(re.search("(?<![a-z])val", file_name.lower()))


@dataclass(frozen=True)
class ValidationSplit:
    spans: dict[str, list[float]]  # [start, end] in seconds, by video id

    def is_validation(self, label: TrainingLabel, margin_s: float = 0) -> bool:
        span = self.spans.get(label.video)
        return span is not None and span[0] - margin_s <= label.time_s <= span[1] + margin_s

    def is_training(self, label: TrainingLabel) -> bool:
        return not self.is_validation(label, MARGIN_S)

    def save(self, project: Project) -> None:
        project.set_state(held_out=json.dumps(self.spans))


def select_validation_split(
    project: Project, labels: list[TrainingLabel], trained_videos: Container[str]
) -> ValidationSplit:
    """Return the stored split, extended only if it is far below its target size.

    `trained_videos` are the baseline model's training videos. They are selected last, because they
    would bias the comparison in its favor.
    """
    split = ValidationSplit(json.loads(project.get_state("held_out") or "{}"))
    laeo_labels = [label for label in labels if label.answer == Answer.YES and label.source_id]
    validation_count = sum(map(split.is_validation, laeo_labels))
    target_count = max(VALIDATION_FRACTION * len(laeo_labels), MIN_VALIDATION_PAIRS + 2)
    if len(laeo_labels) < 4 * MIN_VALIDATION_PAIRS or validation_count >= max(
        MIN_VALIDATION_PAIRS, target_count / 4
    ):
        return split
    counts = Counter(label.video for label in laeo_labels if label.video not in split.spans)
    ava_validation_videos = {
        label.video for label in laeo_labels if is_ava_validation_file(label.file_name)
    } & counts.keys()
    if (
        MIN_VALIDATION_PAIRS
        <= sum(counts[video] for video in ava_validation_videos)
        <= len(laeo_labels) / 2
    ):
        return ValidationSplit(
            split.spans | dict.fromkeys(sorted(ava_validation_videos), FULL_VIDEO_SPAN)
        )
    spans = dict(split.spans)
    for video in sorted(
        counts, key=lambda name: (name in trained_videos, hashlib.sha256(name.encode()).digest())
    ):
        if (
            validation_count < target_count
            and validation_count + counts[video] <= len(laeo_labels) / 2
        ):
            spans[video], validation_count = FULL_VIDEO_SPAN, validation_count + counts[video]
    if validation_count < MIN_VALIDATION_PAIRS and (
        largest_video := max(counts, key=counts.__getitem__, default=None)
    ):
        spans[largest_video] = _select_validation_span(
            project, [label for label in laeo_labels if label.video == largest_video], target_count
        )
    return ValidationSplit(spans)


def _select_validation_span(
    project: Project, labels: list[TrainingLabel], target_count: float
) -> list[float]:
    """Return the final span of `labels`, starting at a shot boundary or else at the longest gap."""

    def compute_separation(
        adjacent_labels: tuple[TrainingLabel, TrainingLabel],
    ) -> tuple[bool, float]:
        a, b = adjacent_labels
        assert a.source_id is not None
        shot_boundaries = PredictionStore(project, a.source_id).list_shot_boundaries(
            a.frame + 1, b.frame
        )
        return bool(shot_boundaries), round(b.time_s - a.time_s, 1)

    labels, count = sorted(labels, key=lambda label: label.time_s), round(target_count)
    candidates = list(pairwise(labels[-3 * count // 2 - 1 : -count + 1] or labels[:1] * 2))
    return [max(reversed(candidates), key=compute_separation)[1].time_s, labels[-1].time_s]
