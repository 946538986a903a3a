"""Matches an imported keyframe's people to detected heads, and evaluates its labelled pairs."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.pair_checks import compute_pair_reasons
from eyeline.geometry import boxes
from eyeline.geometry.head_body_matching import assign_heads
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit
from eyeline.storage.keyframes import Keyframe, PairLabel, load_body_boxes, load_pair_labels
from eyeline.structures.annotations import Answer, HeadAssignment, PoseState, Verdict
from eyeline.structures.review_reasons import ReviewReason
from eyeline.structures.scene import Head, Scene


@dataclass(frozen=True)
class HeadMatch:
    body_box: list[float]
    head: Head | None
    is_ambiguous: bool = False
    assignment: HeadAssignment | None = None


@dataclass(frozen=True)
class LabeledPair:
    id: int
    person_ids: tuple[int, int]
    imported_answer: Answer
    heads: tuple[Head | None, Head | None]
    laeo: float | None
    reasons: ReviewReason
    is_mutual: bool  # LAEO according to the verdict, or else to the imported label
    is_reliable: bool  # both heads are unambiguous or verified, and their poses are usable

    @property
    def is_trainable(self) -> bool:
        return self.is_mutual and self.is_reliable


class KeyframeMatches:
    """The head of each person in an analyzed keyframe, by the dataset's person id.

    A stored `HeadAssignment` takes precedence over the match by body box.
    """

    def __init__(self, keyframe: Keyframe, corrections: SceneCorrections, raw_scene: Scene) -> None:
        self.keyframe, self._corrections, self._raw_scene = keyframe, corrections, raw_scene
        self._project = corrections.predictions.project
        self.scene, camera = corrections.correct_scene(raw_scene), raw_scene.camera
        body_boxes = load_body_boxes(self._project, keyframe, camera.width, camera.height)
        unassigned_heads, self.matches = list(self.scene.heads), dict[int, HeadMatch]()
        for assignment in load_annotations(self._project, HeadAssignment, keyframe_id=keyframe.id):
            index = None
            if (
                assignment.box
                and assignment.source_id == keyframe.source_id
                and assignment.frame == raw_scene.frame
            ):
                index = boxes.find_match(assignment.box, [head.box for head in unassigned_heads])
            head = None if index is None else unassigned_heads.pop(index)
            is_unmatched = bool(assignment.box) and head is None
            self.matches[assignment.person_id] = HeadMatch(
                body_boxes.pop(assignment.person_id), head, is_unmatched, assignment
            )
        head_boxes = np.reshape([head.box for head in unassigned_heads], (-1, 4))
        head_matches = assign_heads(np.reshape(list(body_boxes.values()), (-1, 4)), head_boxes)
        for (person_id, body_box), (index, is_ambiguous) in zip(
            body_boxes.items(), head_matches, strict=True
        ):
            self.matches[person_id] = HeadMatch(
                body_box, None if index is None else unassigned_heads[index], is_ambiguous
            )

    def assign_head(self, person_id: int, head: Head | None) -> Edit:
        """Assign `head` to `person_id`, and remove any other person's assignment to it."""
        removed = (
            match.assignment
            for other_id, match in self.matches.items()
            if match.assignment and (other_id == person_id or (head and match.head == head))
        )
        assignment = HeadAssignment(
            source_id=self.keyframe.source_id,
            frame=self._raw_scene.frame,
            box=list(head.box) if head else [],
            keyframe_id=self.keyframe.id,
            person_id=person_id,
        )
        return Edit("choose head", tuple(removed), (assignment,))

    def build_pairs(self) -> dict[int, LabeledPair]:
        """Return the pairs in which both people have a body box, by label id."""
        verdicts = {
            label: next(iter(load_annotations(self._project, Verdict, label_id=label.id)), None)
            for label in load_pair_labels(self._project, self.keyframe)
        }
        laeo_counts = Counter(
            person_id
            for label, verdict in verdicts.items()
            if (verdict or label).answer == Answer.YES
            for person_id in label.person_ids
        )
        return {
            label.id: self._build_pair(label, verdict, laeo_counts)
            for label, verdict in verdicts.items()
            if all(person_id in self.matches for person_id in label.person_ids)
        }

    def _build_pair(
        self, label: PairLabel, verdict: Verdict | None, laeo_counts: Counter[int]
    ) -> LabeledPair:
        """`laeo_counts` holds the number of LAEO pairs of each person in the keyframe."""
        match_a, match_b = (self.matches[person_id] for person_id in label.person_ids)
        a, b, laeo, reasons = match_a.head, match_b.head, None, ReviewReason.NO_HEAD
        is_mutual, is_usable = (verdict or label).answer == Answer.YES, False
        if a and b:
            reasons = ReviewReason(0)
            if not self._corrections.identities.is_split_screen:
                poses = {
                    head: self._corrections.find_pose_correction(self._raw_scene, head.track)
                    for head in (a, b)
                }
                laeo = self.scene.get_laeo_probability(a.track, b.track) or 0.0
                is_verified = {head: pose is not None for head, pose in poses.items()}
                reasons = compute_pair_reasons(label.answer, laeo, is_verified)
                is_usable = all(pose.state != PoseState.UNUSABLE for pose in poses.values() if pose)
        if is_mutual and any(laeo_counts[person_id] > 1 for person_id in label.person_ids):
            reasons |= ReviewReason.TWO_PAIRS
        # A verdict with reference boxes verifies the matches that the reviewer saw.
        if verdict and verdict.reference_boxes:
            annotated_boxes = zip((match_a, match_b), verdict.reference_boxes[0][1:], strict=True)
            if not all(_matches_box(match, box) for match, box in annotated_boxes):
                reasons |= ReviewReason.UNMATCHED_VERDICT
        elif match_a.is_ambiguous or match_b.is_ambiguous:
            reasons |= ReviewReason.AMBIGUOUS_HEAD
        is_reliable = is_usable and not reasons & (
            ReviewReason.UNMATCHED_VERDICT | ReviewReason.AMBIGUOUS_HEAD
        )
        return LabeledPair(
            label.id, label.person_ids, label.answer, (a, b), laeo, reasons, is_mutual, is_reliable
        )


def _matches_box(match: HeadMatch, annotated_box: list[float]) -> bool:
    return match.head is not None and boxes.find_match(annotated_box, match.head.box) is not None
