"""Matches the people of an imported file to a source's `Person` records, or creates them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from eyeline.annotation.identities import IdentityMap
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit
from eyeline.structures.annotations import IdentityAssignment, Person, compute_content_id
from eyeline.structures.identity import is_person_id, is_track_id, normalize_name

# The generated name of a track ("3") or of an unnamed person ("P3"), without leading zeros.
GENERATED_NAME_PATTERN = re.compile(r"(?:P?(0|[1-9][0-9]{0,7}))?")
MAX_NAME_LENGTH = 200


class PersonResolver:
    """Accumulates in `edit` the records that the returned person ids need. The caller stores it."""

    def __init__(self, identities: IdentityMap, origin: str) -> None:
        self._identities, self._origin = identities, origin
        self._source_id, self._people = identities.predictions.source_id, dict(identities.people)
        self._resolved_ids: set[int] = set()
        self.edit = Edit("add people")

    def resolve_person(
        self,
        name: str,
        reference_boxes: Sequence[Any],
        annotation_id: str | None = None,
        is_literal: bool = False,
    ) -> int:
        """Return the id of the person matched by `annotation_id`, else by boxes, else by `name`.

        Call once per person. `reference_boxes` has rows of [frame index, box]. With `is_literal`,
        `name` is kept even if it has the form of a generated name.
        """
        name = " ".join(normalize("NFC", name).split())[:MAX_NAME_LENGTH]
        annotation_id = annotation_id or compute_content_id(
            self._source_id, name, reference_boxes[:1]
        )
        preferred_number = None
        if reference_boxes and not is_literal and (match := GENERATED_NAME_PATTERN.fullmatch(name)):
            name, preferred_number = "", int(match[1]) if match[1] else None
        majority_id = self._find_majority_id(reference_boxes)
        if not preferred_number and majority_id is not None and is_track_id(majority_id):
            preferred_number = majority_id
        candidates = [p for p in self._people.values() if p.person_id not in self._resolved_ids]
        matches = [p for p in candidates if p.id == annotation_id]
        matches += [p for p in candidates if p.person_id == majority_id]
        matches += [p for p in candidates if normalize_name(p.display_name) == normalize_name(name)]
        person = (
            matches[0] if matches else self._create_person(name, annotation_id, preferred_number)
        )
        if name and not person.name and (is_literal or not GENERATED_NAME_PATTERN.fullmatch(name)):
            self.edit += Edit("", (person,), (person.create_revision(name=name),))
        self.assign_heads(person.person_id, reference_boxes)
        self._resolved_ids.add(person.person_id)
        return person.person_id

    def assign_heads(self, person_id: int, reference_boxes: Sequence[Any]) -> None:
        """Assign the heads at `reference_boxes` to `person_id`, unless they belong to a person."""
        if not reference_boxes:
            return
        majority_id = self._find_majority_id(reference_boxes)
        if majority_id is not None and is_person_id(majority_id):
            return
        assignment = IdentityAssignment(
            id=compute_content_id(person_id, self._source_id, reference_boxes),
            source_id=self._source_id,
            origin=self._origin,
            person_id=person_id,
            reference_boxes=[*reference_boxes],
        )
        project = self._identities.predictions.project
        if not load_annotations(project, IdentityAssignment, id=assignment.id):
            self.edit += Edit("", (), (assignment,))

    def _find_majority_id(self, reference_boxes: Sequence[Any]) -> int | None:
        """Return the most frequent identity id among the heads at `reference_boxes`."""
        matches = self._identities.predictions.match_boxes(reference_boxes)
        votes = Counter(self._identities.resolve_matches(matches)[matches.is_matched].tolist())
        return max(votes, key=votes.__getitem__, default=None)

    def _create_person(self, name: str, annotation_id: str, preferred_number: int | None) -> Person:
        person_id = self._identities.allocate_person_id(preferred_number, self._people)
        if any(person.id == annotation_id for person in self._people.values()):
            annotation_id = compute_content_id(annotation_id, person_id)
        person = Person(
            id=annotation_id,
            source_id=self._source_id,
            origin=self._origin,
            person_id=person_id,
            name=name,
        )
        self._people[person_id] = person
        self.edit += Edit("", (), (person,))
        return person
