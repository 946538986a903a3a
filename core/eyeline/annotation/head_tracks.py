"""Converts between a source's heads and box tracks, for import and export."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.person_resolver import PersonResolver
from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera
from eyeline.storage.history import EditHistory
from eyeline.storage.imported_boxes import (
    ImportedBox,
    add_imported_box,
    find_person_record_id,
    load_imported_boxes,
)
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.identity import (
    FALSE_DETECTION_ID,
    get_display_number,
    is_person_id,
    make_person_id,
    normalize_name,
)
from eyeline.structures.imported import HeadTrack

REFERENCE_BOX_STRIDE = 10  # frames
IMPORTED_TRACK_ORIGIN = "imported track"


def add_tracks(predictions: PredictionStore, camera: Camera, tracks: list[HeadTrack]) -> int:
    """Store `tracks` as box prompts and people, and return the number of new boxes."""
    project, source_id = predictions.project, predictions.source_id
    added_frames = list[int]()
    people_by_name: dict[str, tuple[int, set[int]]] = {}  # person id and frame indices
    with project.transaction():
        resolver = PersonResolver(IdentityMap(predictions), IMPORTED_TRACK_ORIGIN)
        for track in tracks:
            frames, track_boxes = track.rows[:, 0].astype(int).tolist(), track.rows[:, 1:].round(2)
            clipped_boxes = boxes.clip_to_image(track_boxes, camera.width, camera.height).tolist()
            indices = sorted({*range(0, len(frames), REFERENCE_BOX_STRIDE), len(frames) - 1})
            reference_boxes, person_id = [[frames[i], clipped_boxes[i]] for i in indices], None
            known_id, used_frames = people_by_name.get(normalize_name(track.name), (None, set()))
            if known_id is not None and used_frames.isdisjoint(frames):
                person_id = known_id
                resolver.assign_heads(person_id, reference_boxes)
                used_frames.update(frames)
            elif track.id is not None:
                name, first_box = track.name or str(track.id), track_boxes[0].tolist()
                record_id = find_person_record_id(project, source_id, frames[0], first_box)
                person_id = resolver.resolve_person(
                    name, reference_boxes, record_id, is_literal=bool(track.name)
                )
                if track.name:
                    people_by_name.setdefault(normalize_name(name), (person_id, set(frames)))
            for frame_index, box in zip(frames, track_boxes.tolist(), strict=True):
                if add_imported_box(project, source_id, ImportedBox(frame_index, box, person_id)):
                    added_frames.append(frame_index)
        if resolver.edit.annotations:
            EditHistory(project).apply_edit(resolver.edit)
        if added_frames:
            predictions.invalidate_frames(min(added_frames), max(added_frames))
    return len(added_frames)


def build_head_tracks(identities: IdentityMap) -> list[HeadTrack]:
    """Return one track per identity. An imported box replaces the predicted box of its head."""
    rows = defaultdict(list)
    for identity_id, frame_index, box in _iter_head_boxes(identities):
        rows[identity_id].append((frame_index, *box))
    anonymous_rows = sorted(rows.pop(None, []))
    # Exported ids are stable across releases: one is skipped if there are anonymous boxes.
    max_number = max(map(get_display_number, rows), default=0)
    unused_ids = count(max_number + (2 if anonymous_rows else 1))
    tracks = [HeadTrack(next(unused_ids), "", np.array([row])) for row in anonymous_rows]
    for identity_id in sorted(rows, key=get_display_number):
        # A person and a track can have the same display number. The person keeps it.
        number = get_display_number(identity_id)
        if not is_person_id(identity_id) and make_person_id(number) in rows:
            number = next(unused_ids)
        person, track_rows = identities.people.get(identity_id), np.array(sorted(rows[identity_id]))
        unique_rows = track_rows[np.unique(track_rows[:, 0], return_index=True)[1]]
        tracks.append(HeadTrack(number, person.name if person else "", unique_rows))
    return tracks


def _iter_head_boxes(identities: IdentityMap) -> Iterator[tuple[Any, int, list[float]]]:
    """Yield identity id, frame index and box. The id is None for a box without an identity."""
    predictions, matched_boxes = identities.predictions, {}
    imported = load_imported_boxes(predictions.project, predictions.source_id)
    matches = predictions.match_boxes([(row.frame_index, row.box) for row in imported])
    for row, track_id, is_matched in zip(
        imported, matches.track_ids.tolist(), matches.is_matched, strict=True
    ):
        if is_matched:
            matched_boxes[row.frame_index, track_id] = row.box
        else:
            yield row.person_id, row.frame_index, row.box
    rows = predictions.load_box_rows()
    frames, track_ids = rows[:, :2].astype(int).T
    identity_ids = identities.resolve_ids(track_ids, frames).tolist()
    for identity_id, (frame_index, track_id, *box) in zip(identity_ids, rows.tolist(), strict=True):
        if identity_id != FALSE_DETECTION_ID:
            yield identity_id, int(frame_index), matched_boxes.get((frame_index, track_id), box)
