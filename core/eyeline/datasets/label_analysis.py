"""Analysis of only those frames that a set of labels requires."""

from collections.abc import Iterator
from functools import cache, partial

from eyeline.analysis.analyzer import get_analysis_method
from eyeline.annotation.corrections import SceneCorrections
from eyeline.datasets.project_labels import TrainingLabel
from eyeline.jobs.analysis_driver import AnalysisDriver
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.jobs.project_analysis import AnalysisUpdate
from eyeline.models.specs import ModelPaths
from eyeline.storage.annotations import load_annotations
from eyeline.storage.keyframes import get_keyframe, list_pending_keyframes
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.training_labels import is_frame_analyzed
from eyeline.structures.annotations import Verdict
from eyeline.utils.progress import ProgressReporter


def analyze_missing_frames(
    project: Project,
    labels: list[TrainingLabel],
    model_paths: ModelPaths,
    device: str,
    reporter: ProgressReporter,
    keep_analyses: bool = False,
) -> None:
    """Analyze the frames of `labels` that have no stored predictions.

    With `keep_analyses`, skip sources whose analysis by another model would be replaced.
    """
    if keep_analyses:
        get_method = cache(lambda source_id: PredictionStore(project, source_id).get_method())
        method = get_analysis_method(model_paths._replace(attention=None))
        labels = [
            label for label in labels if method.can_extend(get_method(label.source_id) or method)
        ]
    if not has_missing_analysis(project, labels):
        return
    analyzer = AnalysisDriver.load(model_paths._replace(attention=None), device)
    pending_analysis = PendingAnalysis(project, analyzer, lambda _, error: reporter.warn(error))
    # Extending another model's analysis discards it, which can require a second pass.
    for _ in range(2):
        pending_labels = _find_unanalyzed_labels(project, labels)
        for completed, label in enumerate(pending_labels):
            assert label.source_id is not None
            reporter.update("Analysing", completed, len(pending_labels))
            updates = _analyze_label(project, pending_analysis, label)
            list(pending_analysis.catch_source_errors(label.source_id, updates))


def has_missing_analysis(project: Project, labels: list[TrainingLabel]) -> bool:
    return bool(_find_unanalyzed_labels(project, labels))


def _find_unanalyzed_labels(project: Project, labels: list[TrainingLabel]) -> list[TrainingLabel]:
    """Return one label per (source, time) that needs analysis, sorted by source and time."""
    pending_keyframe_ids = {keyframe.id for keyframe in list_pending_keyframes(project)}
    has_pending_edits = cache(partial(_has_pending_edits, project))

    def needs_analysis(label: TrainingLabel) -> bool:
        if label.keyframe_id:
            return label.keyframe_id in pending_keyframe_ids
        assert label.source_id is not None
        return has_pending_edits(label.source_id) or not is_frame_analyzed(
            project, label.source_id, label.frame
        )

    labels_by_time = {
        (label.source_id, label.time_s): label for label in labels if needs_analysis(label)
    }
    return [labels_by_time[key] for key in sorted(labels_by_time)]


def _analyze_label(
    project: Project, pending_analysis: PendingAnalysis, label: TrainingLabel
) -> Iterator[AnalysisUpdate]:
    if label.keyframe_id:
        yield from pending_analysis.analyze_keyframe(get_keyframe(project, label.keyframe_id))
    else:
        (verdict,) = load_annotations(project, Verdict, id=label.id)
        analysis = pending_analysis.get_source_analysis(verdict.source_id)
        yield from analysis.analyze_range(verdict.first_frame, verdict.last_frame + 1)
        # Corrections and identities propagate along tracks, so any frame can affect the interval.
        if not analysis.analyzed_mask.all() and _has_pending_edits(project, verdict.source_id):
            yield from analysis.analyze_range(0, len(analysis.source))


def _has_pending_edits(project: Project, source_id: int) -> bool:
    return len(SceneCorrections(PredictionStore(project, source_id)).pending_frames) > 0
