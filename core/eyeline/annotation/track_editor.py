"""Builds identity edits: naming, merging, splitting, swapping and deleting tracks."""

from dataclasses import replace
from typing import Any

import numpy as np

from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.timeline import PairTimeline
from eyeline.errors import EyelineError
from eyeline.geometry import boxes
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit
from eyeline.structures.annotations import (
    ASSISTED_ORIGIN,
    MANUAL_ORIGIN,
    Adjudication,
    IdentityAssignment,
    MergedVerdict,
    Person,
    Verdict,
)
from eyeline.structures.identity import FALSE_DETECTION_ID, get_display_number

REFERENCE_BOX_STRIDE = 25  # frames
MAX_ATTACH_DISTANCE = 1.5  # from a person's last observation, in head sizes


class TrackEditor:
    """Builds one edit from a timeline snapshot. Create a new editor after storing the edit.

    Observations are (n, 2) rows of frame index and track id.
    """

    def __init__(self, timeline: PairTimeline, times: np.ndarray) -> None:
        self._timeline, self._times, self._identities = timeline, times, timeline.identities
        self._source_id = timeline.predictions.source_id
        self._used_ids = set(self._identities.people)

    def create_person(
        self, preferred_number: int | None = None, **field_values: Any
    ) -> tuple[Edit, int]:
        """Return an edit that adds a person without heads, and the person's id."""
        person_id = self._identities.allocate_person_id(preferred_number, self._used_ids)
        self._used_ids.add(person_id)
        person = Person(source_id=self._source_id, person_id=person_id, **field_values)
        return Edit("add person", (), (person,)), person_id

    def upsert_person(self, identity_id: int, **changes: Any) -> tuple[Edit, int]:
        """Return an edit that applies `changes` to a person, and the person's id.

        If `identity_id` is a track, the edit creates a person from it.
        """
        if person := self._identities.people.get(identity_id):
            if not changes:
                return Edit(""), identity_id
            return Edit("edit person", (person,), (person.create_revision(**changes),)), identity_id
        edit, person_id = self.create_person(get_display_number(identity_id), **changes)
        observations = self._identities.get_observations(identity_id)
        return edit + self._assign_identity(observations, person_id), person_id

    def add_person(self, name: str) -> Edit:
        """Add a person without heads. The edit is empty if `name` is blank or in use."""
        name = " ".join(name.split())
        if not name or self._find_person_id(name) is not None:
            return Edit("")
        return self.create_person(name=name)[0]

    def set_name(self, identity_id: int, name: str) -> Edit:
        """Name a track or person. If another person has `name`, merge the two."""
        name = " ".join(name.split())
        person_id = self._find_person_id(name)
        if person_id is not None and person_id != identity_id:
            return self.merge_tracks(person_id, identity_id)
        return self.upsert_person(identity_id, name=name)[0]

    def merge_tracks(self, target_id: int, merged_id: int) -> Edit:
        """Merge two identities. A person takes precedence over a track, and a name over none."""
        identities, people = self._identities, self._identities.people
        if merged_id in people and (
            target_id not in people or (people[merged_id].name and not people[target_id].name)
        ):
            target_id, merged_id = merged_id, target_id
        observations = identities.get_observations(merged_id)
        target_frames = identities.get_observations(target_id)[:, 0]
        if len(common_frames := np.intersect1d(observations[:, 0], target_frames)):
            raise EyelineError(
                " and ".join(map(identities.get_name, (target_id, merged_id))),
                f"cannot be merged, because both are in frame {common_frames[0]}",
            )
        edit, person_id = self.upsert_person(target_id)
        edit = Edit("merge tracks") + edit + self._assign_identity(observations, person_id)
        if merged_id in people:
            edit += self._replace_person(people[merged_id], person_id)
        return edit

    def split_track(self, identity_id: int, frame_index: int) -> Edit:
        """Assign the current track to a new person, from `frame_index` to its end."""
        tail = self._get_track_tail(identity_id, frame_index)
        if len(tail) in (0, len(self._identities.get_observations(identity_id))):
            raise EyelineError(
                self._identities.get_name(identity_id),
                f"cannot be split at frame {frame_index}, because one part would be empty",
            )
        edit = Edit("split track") + self.upsert_person(identity_id)[0]
        person_edit, person_id = self.create_person()
        edit += person_edit + self._assign_identity(tail, person_id)
        return edit + self._split_verdicts({identity_id}, frame_index)

    def swap_tracks(self, id_a: int, id_b: int, frame_index: int) -> Edit:
        """Exchange two identities, from `frame_index` to the ends of their current tracks."""
        tail_a, tail_b = (self._get_track_tail(id_, frame_index) for id_ in (id_a, id_b))
        if not all(len(tail) and tail[0, 0] == frame_index for tail in (tail_a, tail_b)):
            raise EyelineError("Tracks not swapped", f"both heads must be in frame {frame_index}")
        (edit_a, person_a), (edit_b, person_b) = self.upsert_person(id_a), self.upsert_person(id_b)
        edit = Edit("swap tracks") + edit_a + edit_b
        edit += self._assign_identity(tail_a, person_b) + self._assign_identity(tail_b, person_a)
        return edit + self._split_verdicts({id_a, id_b}, frame_index)

    def delete_track(self, identity_id: int, frame_index: int) -> Edit:
        """Mark the track at `frame_index` as a false detection. A person's other tracks remain."""
        observations = self._identities.get_observations(identity_id)
        track_id = observations[observations[:, 0] == frame_index, 1]
        return Edit("delete head") + self._assign_identity(
            observations[np.isin(observations[:, 1], track_id)], FALSE_DETECTION_ID
        )

    def restore_track(self, track_id: int) -> Edit:
        """Assign a deleted track to a new person."""
        observations = self._identities.get_observations(FALSE_DETECTION_ID)
        edit, person_id = self.create_person(track_id)
        edit += self._assign_identity(observations[observations[:, 1] == track_id], person_id)
        return Edit("restore head") + edit

    def attach_fragments(self) -> Edit:
        """Assign each unassigned track that continues exactly one named person, by position."""
        identities, edit = self._identities, Edit("attach tracks")
        observations_by_person = {
            person_id: identities.get_observations(person_id) for person_id in identities.named_ids
        }
        for track_id, _, _ in identities.list_unassigned_tracks():
            observations = identities.get_observations(track_id)
            candidate_ids = [
                person_id
                for person_id, person_observations in observations_by_person.items()
                if self._is_continuation(person_observations, observations)
            ]
            if len(candidate_ids) == 1:
                (person_id,) = candidate_ids
                edit += self._assign_identity(observations, person_id, ASSISTED_ORIGIN)
                merged = np.vstack([observations_by_person[person_id], observations])
                observations_by_person[person_id] = merged[np.argsort(merged[:, 0])]
        return edit

    def _find_person_id(self, name: str) -> int | None:
        people = self._identities.people.values()
        return next(
            (p.person_id for p in people if name and p.name.casefold() == name.casefold()), None
        )

    def _assign_identity(
        self, observations: np.ndarray, person_id: int, origin: str = MANUAL_ORIGIN
    ) -> Edit:
        """Create one assignment per contiguous track segment, so that gaps are not reassigned."""
        is_discontinuous = (np.diff(observations, axis=0) != (1, 0)).any(axis=1)
        samples = [
            segment[np.union1d(np.arange(0, len(segment), REFERENCE_BOX_STRIDE), len(segment) - 1)]
            for segment in np.split(observations, np.flatnonzero(is_discontinuous) + 1)
            if len(segment)
        ]
        head_boxes = iter(self._identities.get_boxes(np.vstack([observations[:0], *samples])))
        assignments = (
            IdentityAssignment(
                source_id=self._source_id,
                origin=origin,
                person_id=person_id,
                reference_boxes=[[frame, next(head_boxes)] for frame in sample[:, 0].tolist()],
            )
            for sample in samples
        )
        return Edit("", (), tuple(assignments))

    def _replace_person(self, removed: Person, person_id: int) -> Edit:
        """Remove a person, and update the verdicts that refer to them to `person_id`."""
        project = self._timeline.predictions.project
        verdicts = [
            verdict
            for verdict_type in (Verdict, MergedVerdict, Adjudication)
            for verdict in load_annotations(project, verdict_type, source_id=self._source_id)
            if removed.person_id in verdict.person_ids
        ]
        if any(person_id in verdict.person_ids for verdict in verdicts):
            raise EyelineError(
                " and ".join(map(self._identities.get_name, (person_id, removed.person_id))),
                "cannot be merged, because a verdict refers to them as a pair",
            )
        updated = (
            replace(
                v, person_ids=[person_id if i == removed.person_id else i for i in v.person_ids]
            )
            for v in verdicts
        )
        return Edit("", (removed, *verdicts), tuple(updated))

    def _is_continuation(self, person_observations: np.ndarray, observations: np.ndarray) -> bool:
        preceding = person_observations[person_observations[:, 0] < observations[0, 0]]
        if not len(preceding) or np.isin(observations[:, 0], person_observations[:, 0]).any():
            return False
        endpoints = np.array([preceding[-1], observations[0]])
        last_frame, next_frame = endpoints[:, 0].tolist()
        if self._timeline.predictions.list_shot_boundaries(last_frame + 1, next_frame):
            return False
        endpoint_boxes = np.array(self._identities.get_boxes(endpoints))
        distance = np.linalg.norm(np.subtract(*boxes.get_centers(endpoint_boxes)))
        return bool(distance < MAX_ATTACH_DISTANCE * boxes.get_sizes(endpoint_boxes).min())

    def _get_track_tail(self, identity_id: int, frame_index: int) -> np.ndarray:
        """Return the observations of the identity's current track from `frame_index` on."""
        observations = self._identities.get_observations(identity_id, frame_index)
        if not len(observations):
            return observations
        return observations[observations[:, 1] == observations[0, 1]]

    def _split_verdicts(self, identity_ids: set[int], frame_index: int) -> Edit:
        """Split verdicts at an identity change, so each part stays with the annotated heads."""
        editor, edit = IntervalEditor(self._timeline, self._times), Edit("")
        for pair_key in self._timeline.rows_by_pair:
            if identity_ids & set(pair_key):
                edit += editor.split_interval(pair_key, frame_index)
        return edit
