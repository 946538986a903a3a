"""Sharing a project with another reviewer, and merging their verdicts back."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.person_resolver import PersonResolver
from eyeline.errors import EyelineError
from eyeline.media.video_reader import VideoSource
from eyeline.review.merged_copies import register_copy
from eyeline.storage.annotations import load_annotations
from eyeline.storage.frame_numbering import TIME_TOLERANCE_S, match_stored_numbering
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore, mark_stale
from eyeline.storage.project import Project, ensure_project_suffix
from eyeline.storage.reviewer_copies import (
    find_matching_source,
    load_label_keys,
    load_pose_correction_ids,
    load_removed_verdict_keys,
    load_verdict_keys,
    write_reviewer_copy,
)
from eyeline.storage.sources import SourceRecord
from eyeline.structures.annotations import (
    ALL_FRAMES,
    IdentityAssignment,
    MergedVerdict,
    Person,
    Verdict,
    compute_content_id,
)
from eyeline.utils.progress import ProgressReporter

ALWAYS_BLIND = 2  # the `blind` state value of a copy whose blind mode cannot be turned off


def create_reviewer_copy(
    project: Project, output_path: Path, reviewer: str, source_ids: Sequence[int], blind: bool
) -> str:
    """Write a copy with the predictions, people and poses of `source_ids`, but no verdicts."""
    reviewer, output_path = " ".join(reviewer.split()), ensure_project_suffix(output_path)
    if reviewer.casefold() in ("", project.reviewer.casefold()):
        raise EyelineError(output_path, f"needs a reviewer's name other than {project.reviewer}")
    if os.path.lexists(output_path):
        raise EyelineError(output_path, "exists already, and may contain a reviewer's work")
    if not source_ids:
        raise EyelineError(project.path, "has no sources to share")
    write_reviewer_copy(
        project, output_path, source_ids, reviewer=reviewer, blind=ALWAYS_BLIND * blind
    )
    description = f"a {'blind ' * blind}copy with {len(source_ids):,} video(s)"
    return f"Wrote {description} for {reviewer} to {output_path}"


def merge_verdicts(project: Project, other_project: Project, reporter: ProgressReporter) -> str:
    """Add the verdicts of `other_project`, replacing those from an earlier state of that file."""
    if other_project.path.samefile(project.path):
        raise EyelineError(other_project.path, "is the project itself")
    label_ids_by_key = {key: label_id for label_id, key in load_label_keys(project).items()}
    label_id_map: dict[int | None, int | None] = {
        label_id: label_ids_by_key.get(key)
        for label_id, key in load_label_keys(other_project).items()
    }
    # A file copy starts with this project's own verdicts, which are not another reviewer's.
    local_verdict_keys = {*load_verdict_keys(project), *load_removed_verdict_keys(project)}
    merged_count = 0
    matches = []
    for record in other_project.sources.list_records():
        verdicts = load_annotations(other_project, Verdict, source_id=record.id)
        verdicts = [
            v
            for v in verdicts
            if (v.id, v.created_at, v.reviewer, v.answer) not in local_verdict_keys
        ]
        source_id = find_matching_source(project, record.fingerprint, record.id)
        matched_verdicts = [
            v for v in verdicts if source_id and (not v.label_id or label_id_map[v.label_id])
        ]
        if unmatched_count := len(verdicts) - len(matched_verdicts):
            cause = (
                f"{unmatched_count:,} verdict(s) are on videos or labels that this project lacks"
            )
            reporter.warn(EyelineError(other_project.path, f"{record.name}: {cause}"))
        if source_id is None:
            continue
        has_intervals = any(not verdict.label_id for verdict in matched_verdicts)
        if has_intervals and not has_same_numbering(project, source_id, other_project, record.id):
            cause = f"numbers the frames of {record.name} differently; make the copy with `share`"
            raise EyelineError(other_project.path, cause)
        matches.append((record, source_id, matched_verdicts))
    merged = register_copy(
        project,
        other_project,
        {source_id for _, source_id, matched_verdicts in matches if matched_verdicts},
    )
    reviewer, source_ids = merged.reviewer, set(merged.source_ids)
    for record, source_id, matched_verdicts in matches:
        if source_id in source_ids:
            resolver = PersonResolver(IdentityMap(PredictionStore(project, source_id)), "merged")
            person_id_map = _map_person_ids(resolver, other_project, record, matched_verdicts)
            added = [
                replace(
                    MergedVerdict(**vars(verdict)),
                    id=compute_content_id(reviewer, source_id, verdict.id),
                    source_id=source_id,
                    reviewer=reviewer,
                    person_ids=[person_id_map[person_id] for person_id in verdict.person_ids],
                    label_id=label_id_map.get(verdict.label_id),
                )
                for verdict in matched_verdicts
            ]
            previously_merged = load_annotations(
                project, MergedVerdict, source_id=source_id, reviewer=reviewer
            )
            if resolver.edit.annotations or added != previously_merged:
                edit = Edit(f"merge {reviewer}", tuple(previously_merged), tuple(added))
                EditHistory(project).apply_edit(edit + resolver.edit)
            merged_count += len(added)
    summary = f"{project.path.name} holds {merged_count:,} verdict(s) by {reviewer}, beside its own"
    if unmerged_ids := load_pose_correction_ids(other_project) - load_pose_correction_ids(project):
        summary += f"; {len(unmerged_ids):,} fix(es) of head fits stay in their copy"
    return summary


def has_same_numbering(project: Project, source_id: int, other: Project, other_id: int) -> bool:
    """Whether two projects number the frames of one video alike. True if it cannot be opened."""
    try:
        source = project.sources.open_media(source_id)
        if not isinstance(source, VideoSource):
            return True
        other_source = match_stored_numbering(other, other_id, VideoSource(source.path))
    except EyelineError:
        return True
    return len(source) == len(other_source) and bool(
        np.abs(source.times - other_source.times).max() < TIME_TOLERANCE_S
    )


def _map_person_ids(
    resolver: PersonResolver, other_project: Project, record: SourceRecord, verdicts: list[Verdict]
) -> dict[int, int]:
    """Map the other project's person ids in `verdicts` to this project's."""
    referenced_ids = {person_id for verdict in verdicts for person_id in verdict.person_ids}
    person_id_map = {}
    for person in load_annotations(other_project, Person, source_id=record.id):
        if person.person_id in referenced_ids:
            assignments = load_annotations(
                other_project, IdentityAssignment, source_id=record.id, person_id=person.person_id
            )
            anchors = sorted(
                anchor for assignment in assignments for anchor in assignment.reference_boxes
            )
            person_id_map[person.person_id] = resolver.resolve_person(
                person.name, anchors, person.id, is_literal=bool(person.name)
            )
    return person_id_map


def set_blind(project: Project, blind: bool) -> None:
    if project.get_state("blind") == ALWAYS_BLIND:
        raise EyelineError(project.path, "was made for blind coding, and stays so")
    with project.transaction():
        project.set_state(blind=blind, queue=None)
        for record in project.sources.list_records():
            mark_stale(project, record.id, *ALL_FRAMES)
