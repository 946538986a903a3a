"""Stores intervals from other annotation tools as verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.person_resolver import PersonResolver
from eyeline.annotation.timeline import PairTimeline, make_pair_key
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import Answer
from eyeline.structures.identity import normalize_name
from eyeline.structures.imported import ImportedInterval, PersonMetadata

IMPORTED_INTERVAL_ORIGIN = "imported interval"


def add_verdicts(
    predictions: PredictionStore,
    times: np.ndarray,
    intervals: Sequence[ImportedInterval],
    person_metadata: PersonMetadata,
    overwrite: bool,
) -> tuple[int, list[tuple[ImportedInterval, Answer]]]:
    """Store `intervals`, and return the number of those that added a verdict, and the conflicts.

    A stored verdict with another answer is replaced if `overwrite`, and is otherwise kept and
    returned as an (interval, stored answer) conflict.
    """
    history, changed_count, kept_conflicts = EditHistory(predictions.project), 0, []
    with predictions.project.transaction():
        resolver = PersonResolver(IdentityMap(predictions), IMPORTED_INTERVAL_ORIGIN)
        names_by_key = {
            normalize_name(name): name
            for interval in reversed(intervals)
            for name in interval.names
        }
        person_ids = {
            key: resolver.resolve_person(
                name,
                person_metadata.reference_boxes.get(name, []),
                is_literal=name in person_metadata.literal_names,
            )
            for key, name in sorted(names_by_key.items())
        }
        if resolver.edit.annotations:
            history.apply_edit(resolver.edit)
        timeline = PairTimeline(IdentityMap(predictions))
        editor = IntervalEditor(timeline, times)

        def commit_edit(edit: Edit, reviewer: str) -> bool:
            attributed = (replace(v, reviewer=reviewer or v.reviewer) for v in edit.added)
            if (edit := Edit("import intervals", edit.removed, tuple(attributed))).annotations:
                history.apply_edit(edit)
                timeline.apply_edit(edit)
            return bool(edit.annotations)

        for interval in intervals:
            pair_key = make_pair_key(*(person_ids[normalize_name(name)] for name in interval.names))
            span = interval.first_frame, interval.last_frame
            conflicts = [
                v for v in editor.find_overlapping(pair_key, *span) if v.answer != interval.answer
            ]
            for conflict in conflicts if overwrite else ():
                overlap = (
                    max(conflict.first_frame, interval.first_frame),
                    min(conflict.last_frame, interval.last_frame),
                )
                commit_edit(
                    editor.overwrite_range(pair_key, *overlap, None, IMPORTED_INTERVAL_ORIGIN), ""
                )
            if conflicts and not overwrite:
                kept_conflicts.append((interval, conflicts[0].answer))
            changed_count += commit_edit(
                editor.fill_gaps(pair_key, *span, interval.answer, IMPORTED_INTERVAL_ORIGIN),
                interval.reviewer,
            )
    return changed_count, kept_conflicts
