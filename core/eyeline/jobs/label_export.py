"""Loaders of a project's imported labels for export."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.keyframe_matching import KeyframeMatches
from eyeline.errors import EyelineError
from eyeline.jobs.exporting import ExportContext
from eyeline.review.reason_labels import format_reasons
from eyeline.review.source_intervals import IntervalBasis
from eyeline.storage.annotations import load_annotations
from eyeline.storage.imported_labels import load_corrected_labels
from eyeline.storage.keyframes import find_keyframes, load_pair_labels
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import Verdict
from eyeline.structures.exported import LabelReview
from eyeline.structures.imported import LabelRow


def load_labels(context: ExportContext) -> list[LabelRow]:
    """Return the labels whose origin contains `job.split`, with verdicts replacing answers."""
    project, split = context.project, context.job.split
    if rows := load_corrected_labels(project, split, context.basis == IntervalBasis.CONSENSUS):
        return rows
    raise EyelineError(project.path, f"has no imported labels{split and f' from {split!r}'}")


def iter_label_reviews(context: ExportContext) -> Iterator[LabelReview]:
    """Yield every imported label, by video, second and import order."""
    project = context.project
    verdicts = {verdict.label_id: verdict for verdict in load_annotations(project, Verdict)}

    @lru_cache(1)
    def get_corrections(source_id: int) -> SceneCorrections:
        return SceneCorrections(PredictionStore(project, source_id))

    for keyframe in find_keyframes(project):
        pairs = {}
        if keyframe.frame_index is not None and (
            scene := PredictionStore(project, keyframe.source_id).load_scene(keyframe.frame_index)
        ):
            corrections = get_corrections(keyframe.source_id)
            pairs = KeyframeMatches(keyframe, corrections, scene).build_pairs()
        for label_id, person_ids, answer in sorted(load_pair_labels(project, keyframe)):
            verdict = verdicts.get(label_id)
            review = LabelReview(keyframe.video, keyframe.second, person_ids, answer, verdict)
            if pair := pairs.get(label_id):
                review = replace(
                    review,
                    probability=pair.laeo,
                    reasons=format_reasons(pair.reasons),
                    is_trainable=pair.is_trainable,
                    heads=pair.heads,
                )
            yield review
