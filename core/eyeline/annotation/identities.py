"""Resolves track ids to identity ids (see `structures.identity`) by the stored assignments."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from eyeline.errors import EyelineError
from eyeline.storage.annotations import load_annotations
from eyeline.storage.predictions import BoxMatches, PredictionStore
from eyeline.structures.annotations import ALL_FRAMES, IdentityAssignment, Person, SplitScreenFlag
from eyeline.structures.identity import (
    FALSE_DETECTION_ID,
    get_display_number,
    is_track_id,
    make_person_id,
)


class TrackSegment(NamedTuple):
    """An inclusive frame range of one track, in which its identity is constant."""

    first_frame: int
    last_frame: int
    track_id: int
    identity_id: int


class IdentityMap:
    """A snapshot of one source's people and identity assignments. Rebuild it after an edit."""

    def __init__(self, predictions: PredictionStore) -> None:
        self.predictions = predictions
        project, source_id = predictions.project, predictions.source_id
        people = load_annotations(project, Person, source_id=source_id)
        self.people = {person.person_id: person for person in people}
        self.is_split_screen = bool(load_annotations(project, SplitScreenFlag, source_id=source_id))
        assignments = load_annotations(project, IdentityAssignment, source_id=source_id)
        matches = predictions.match_boxes(
            [row for assignment in assignments for row in assignment.reference_boxes]
        )
        # Frames that must be analyzed before all assignments can be resolved.
        self.pending_frames = matches.frames[~matches.is_analyzed]
        # By track id, (n, 2) rows of frame index and person id, sorted by frame.
        self._assignments_by_track: dict[int, np.ndarray] = {}
        stop = 0
        for assignment in assignments:
            start, stop = stop, stop + len(assignment.reference_boxes)
            indices = start + np.flatnonzero(matches.is_matched[start:stop])
            track_ids, frames = matches.track_ids[indices], matches.frames[indices]
            for track_id in np.unique(track_ids).tolist():
                self._add_assignment(track_id, frames[track_ids == track_id], assignment.person_id)

    def _add_assignment(self, track_id: int, frames: np.ndarray, person_id: int) -> None:
        rows = self._assignments_by_track.get(track_id, np.zeros((0, 2), int))
        before, after = rows[rows[:, 0] < frames.min()], rows[rows[:, 0] > frames.max()]
        self._assignments_by_track[track_id] = np.vstack(
            [before, np.c_[frames, np.full(len(frames), person_id)], after]
        )

    def resolve_ids(self, track_ids: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Return the identity id of each (track id, frame index).

        An assignment applies until the next one on its track. A track's first assignment also
        applies to the frames before it.
        """
        identity_ids = np.array(track_ids, int)
        indices = np.flatnonzero(np.isin(identity_ids, list(self._assignments_by_track)))
        indices = indices[np.argsort(identity_ids[indices], kind="stable")]
        for group in np.split(indices, np.flatnonzero(np.diff(identity_ids[indices])) + 1):
            if len(group):
                assignments = self._assignments_by_track[int(identity_ids[group[0]])]
                latest_indices = np.searchsorted(assignments[:, 0], frames[group], side="right") - 1
                identity_ids[group] = assignments[latest_indices.clip(0), 1]
        return identity_ids

    def resolve_matches(self, matches: BoxMatches) -> np.ndarray:
        """Return each box's identity id. A box without a head counts as a false detection."""
        identity_ids = self.resolve_ids(matches.track_ids, matches.frames)
        return np.where(matches.is_matched, identity_ids, FALSE_DETECTION_ID)

    def get_name(self, identity_id: int) -> str:
        person = self.people.get(identity_id)
        return person.display_name if person else str(get_display_number(identity_id))

    def allocate_person_id(self, preferred_number: int | None, used_ids: Collection[int]) -> int:
        """Return an id for a new person, with the display number `preferred_number` if it is free.

        A person that is created from a track thereby keeps the track's number and color.
        """
        if preferred_number and make_person_id(preferred_number) not in used_ids:
            return make_person_id(preferred_number)
        used_numbers = [*map(get_display_number, used_ids), self.predictions.get_max_track_id()]
        return make_person_id(max(used_numbers) + 1)

    def get_head_scale(self, identity_id: int) -> float:
        return self.people[identity_id].head_scale if identity_id in self.people else 1.0

    @property
    def named_ids(self) -> list[int]:
        person_ids = (person_id for person_id, person in self.people.items() if person.name)
        return sorted(person_ids, key=get_display_number)

    def get_observations(
        self, identity_id: int, first_frame: int = 0, last_frame: int = ALL_FRAMES[1]
    ) -> np.ndarray:
        """Return (n, 2) rows of frame index and track id, sorted, with one row per frame."""
        if is_track_id(identity_id):
            track_ids = [identity_id]
        else:
            track_ids = [
                track_id
                for track_id, assignments in self._assignments_by_track.items()
                if identity_id in assignments[:, 1]
            ]
        rows = np.zeros((0, 2), int)
        for track_id in track_ids:
            frames = self.predictions.load_track_frames(track_id, first_frame, last_frame)
            rows = np.vstack([rows, np.c_[frames, np.full(len(frames), track_id)]])
        rows = rows[self.resolve_ids(rows[:, 1], rows[:, 0]) == identity_id]
        return rows[np.unique(rows[:, 0], return_index=True)[1]]

    def get_boxes(self, observations: np.ndarray) -> list[list[float]]:
        """Return the stored box of each (frame index, track id) row of `observations`."""
        rows = self.predictions.load_heads_at(observations[:, 0]).tolist()
        boxes_by_key = {(frame_index, track_id): box for frame_index, track_id, *box in rows}
        try:
            return [boxes_by_key[*observation] for observation in observations.tolist()]
        except KeyError as error:
            raise EyelineError(
                "Edit not stored", "the analysis changed during the edit; try again"
            ) from error

    def list_segments(self) -> list[TrackSegment]:
        """Return all tracks, split where their identity changes, sorted by first frame."""
        segments = []
        for track_id, first_frame, last_frame in self.predictions.list_track_ranges():
            rows = self._assignments_by_track.get(track_id, np.array([[first_frame, track_id]]))
            changes = rows[1:][np.diff(rows[:, 1]) != 0]
            starts = [(first_frame, int(rows[0, 1])), *changes.tolist()]
            stops = [*changes[:, 0].tolist(), last_frame + 1]
            segments += [
                TrackSegment(start, stop - 1, track_id, identity_id)
                for (start, identity_id), stop in zip(starts, stops, strict=True)
            ]
        return sorted(segments)

    def list_unassigned_tracks(self) -> list[tuple[int, int, int]]:
        """Return (track id, first frame, last frame) of each unassigned track, by first frame."""
        track_ranges = self.predictions.list_track_ranges()
        unassigned = (row for row in track_ranges if row[0] not in self._assignments_by_track)
        return sorted(unassigned, key=lambda row: row[1])
