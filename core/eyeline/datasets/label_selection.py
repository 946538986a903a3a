"""Selection of a project's labels for training and validation."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.project_labels import IMPORTED_ORIGIN, TrainingLabel, load_training_labels
from eyeline.datasets.splits import (
    MIN_VALIDATION_PAIRS,
    ValidationSplit,
    is_ava_validation_file,
    select_validation_split,
)
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer

MAX_VALIDATION_PAIRS = 400  # per stratum: LAEO, not LAEO, and audited


@dataclass(frozen=True)
class LabelSelection:
    labels: list[TrainingLabel]
    split: ValidationSplit

    @classmethod
    def from_project(cls, project: Project, trained_videos: Container[str] = ()) -> LabelSelection:
        labels = load_training_labels(project)
        return cls(labels, select_validation_split(project, labels, trained_videos))

    def _filter_by_answer(self, *answers: Answer) -> list[TrainingLabel]:
        return [label for label in self.labels if label.answer in answers and label.source_id]

    def get_training_labels(self) -> list[TrainingLabel]:
        return [
            label for label in self._filter_by_answer(Answer.YES) if self.split.is_training(label)
        ]

    def get_validation_labels(self, is_training: bool = True) -> list[TrainingLabel]:
        """Sample the validation labels. Unless `is_training`, every audited label is eligible."""
        strata: dict[object, list[TrainingLabel]] = {}
        for label in self._filter_by_answer(Answer.YES, Answer.NO):
            if self.split.is_validation(label) or (label.is_audited and not is_training):
                strata.setdefault(label.is_audited or label.answer, []).append(label)
        rng = np.random.default_rng(0)
        return [
            stratum[i]
            for stratum in strata.values()
            for i in rng.permutation(len(stratum))[:MAX_VALIDATION_PAIRS]
        ]

    def describe_selection(self, project: Project) -> tuple[int, list[str]]:
        """Return the number of usable training pairs, and summary sentences for the user."""
        matches = list(match_labels(project, self.get_training_labels()))
        usable_matches = [match for match in matches if match.heads or match.frame_index is None]
        imported_count = sum(match.label.origin == IMPORTED_ORIGIN for match in usable_matches)
        counts = {
            "by verdict": len(usable_matches) - imported_count,
            "by imported label": imported_count,
            "with a checked fit": sum(match.is_verified for match in usable_matches),
            "still to be analysed": sum(match.frame_index is None for match in usable_matches),
        }
        answer_counts = Counter((label.answer, bool(label.source_id)) for label in self.labels)
        excluded_counts = {
            "unsure": answer_counts[Answer.UNSURE, True] + answer_counts[Answer.UNSURE, False],
            "with a missing, doubtful or unusable head": len(matches) - len(usable_matches),
            "without their video": answer_counts[Answer.YES, False],
        }
        video_count = len({match.label.video for match in usable_matches})
        lines = [
            f"{len(usable_matches):,} LAEO pair(s) in {video_count:,} video(s) to train on:"
            f" {_format_counts(counts)}."
            if usable_matches
            else "No LAEO pair to train on. Confirm some with key 1, or import labels.",
            self._describe_validation() if usable_matches else "",
            f"Left out: {_format_counts(excluded_counts)}."
            if any(excluded_counts.values())
            else "",
        ]
        if ava_validation_count := sum(
            is_ava_validation_file(match.label.file_name) for match in usable_matches
        ):
            lines.append(
                f"This includes {ava_validation_count:,} pair(s) of AVA's validation split,"
                " so the model's results on that split will be no fair test."
            )
        elif any(label.file_name for label in self.labels):
            lines.append("AVA's validation split is not trained on.")
        return len(usable_matches), [line for line in lines if line]

    def _describe_validation(self) -> str:
        validation_labels = [
            label for label in self._filter_by_answer(Answer.YES) if self.split.is_validation(label)
        ]
        if len(validation_labels) < MIN_VALIDATION_PAIRS:
            return "They are too few to hold any out, so the result will be unvalidated."
        video_count = len({label.video for label in validation_labels})
        return (
            f"{len(validation_labels):,} more in {video_count:,} video(s)"
            " are held out to judge the result."
        )


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {category}" for category, count in counts.items() if count)
