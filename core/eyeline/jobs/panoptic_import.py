"""Import of CMU Panoptic: find LAEO pairs by a vote across views and queue them for review."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from eyeline.annotation.pose_editor import set_field_of_view
from eyeline.errors import EyelineError
from eyeline.formats.panoptic import FRAME_RATE, PanopticSequence, find_sequences
from eyeline.geometry import boxes
from eyeline.geometry.camera import from_eye_frame
from eyeline.geometry.head_pose import HeadPose
from eyeline.geometry.multiview import (
    CalibratedCamera,
    Skeleton,
    find_mutual_pair,
    find_unoccluded_heads,
    is_facing_camera,
)
from eyeline.jobs.densepose_import import store_poses
from eyeline.jobs.import_results import PanopticImportResult
from eyeline.jobs.importing import ImportJob
from eyeline.media.discovery import open_source
from eyeline.media.frame_sequence import list_frame_files
from eyeline.media.source import MediaSource
from eyeline.models.model_bundle import ModelBundle
from eyeline.storage import imported_labels
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.imported_poses import GROUND_TRUTH_ORIGIN, ImportedPose
from eyeline.storage.keyframes import VIEW_SEPARATOR, find_keyframes
from eyeline.storage.project import Project
from eyeline.storage.project_models import get_adopted_paths
from eyeline.structures.annotations import Answer, FieldOfViewCorrection, HeadAssignment
from eyeline.structures.imported import LabelRow
from eyeline.utils.progress import ProgressReporter


@dataclass(frozen=True)
class BodyObservation:
    """One person in one view."""

    body: Skeleton
    pose: HeadPose  # ground truth, in the view's camera frame
    box: np.ndarray
    prediction: np.ndarray


@dataclass(frozen=True)
class PairProposal:
    """A LAEO pair in a view in which neither head is occluded."""

    view: CalibratedCamera
    source: MediaSource
    frame: int  # frame number in the sequence
    index: int  # frame index in `source`
    observations: tuple[BodyObservation, ...]


def propose_pairs(
    sequence: PanopticSequence,
    models: ModelBundle,
    reporter: ProgressReporter,
) -> list[PairProposal]:
    bodies_by_frame = sequence.read_skeletons(reporter)
    media_paths = {
        view: path for view in sequence.views if (path := sequence.find_media_path(view))
    }
    if not media_paths:
        contents = (
            f"{len(sequence.views)} HD cameras and {len(bodies_by_frame)} second(s) of bodies"
        )
        raise EyelineError(sequence.directory, f"has {contents}, but neither hdVideos nor hdImgs")
    gazes: dict[int, dict[int, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    view_observations = []
    for view_index, (view, path) in enumerate(media_paths.items()):
        reporter.update(sequence.name, view_index, len(media_paths))
        try:
            source = open_source(path)
            for frame, index, observations in _observe_view(view, source, bodies_by_frame, models):
                view_observations.append((view, source, frame, index, observations))
                for person_id, observation in observations.items():
                    if (head := observation.body.estimate_head_pose()) and is_facing_camera(
                        view, head
                    ):
                        gaze = from_eye_frame(observation.prediction["gaze"], observation.pose.eye)
                        gazes[frame][person_id].append(gaze @ view.rotation)
        except EyelineError as error:
            reporter.warn(error)
    pairs = {
        frame: find_mutual_pair(
            {
                body.id: head.eye
                for body in bodies_by_frame[frame]
                if (head := body.estimate_head_pose())
            },
            {person_id: np.array(observation) for person_id, observation in gazes[frame].items()},
        )
        for frame in bodies_by_frame
    }
    return [
        PairProposal(
            view, source, frame, index, tuple(observations[person_id] for person_id in pairs[frame])
        )
        for view, source, frame, index, observations in view_observations
        if pairs[frame] and observations.keys() >= set(pairs[frame])
    ]


def _observe_view(
    view: CalibratedCamera,
    source: MediaSource,
    bodies_by_frame: dict[int, list[Skeleton]],
    models: ModelBundle,
) -> Iterator[tuple[int, int, dict[int, BodyObservation]]]:
    size = view.camera.width, view.camera.height
    if (source.width, source.height) != size:
        raise EyelineError(
            source.path, "frame size differs from the calibration's {}x{}".format(*size)
        )
    numbers = [n for n, _ in list_frame_files(source.path)] if source.path.is_dir() else None
    frame_numbers = {
        i: n for i, n in enumerate(numbers or range(len(source))) if bodies_by_frame.get(n)
    }
    for decoded_frame in source.read_selected_frames(frame_numbers):
        bodies = {body.id: body for body in bodies_by_frame[frame_numbers[decoded_frame.index]]}
        visible_boxes = find_unoccluded_heads(view, list(bodies.values()))
        input_boxes = np.reshape([*visible_boxes.values()], (-1, 4))
        predictions = models.predict_heads([decoded_frame.image] * len(input_boxes), input_boxes)
        observations = {
            person_id: BodyObservation(
                bodies[person_id], view.transform_pose(head), box, prediction
            )
            for (person_id, box), prediction in zip(visible_boxes.items(), predictions, strict=True)
            if (head := bodies[person_id].estimate_head_pose())
        }
        yield frame_numbers[decoded_frame.index], decoded_frame.index, observations


def import_panoptic(job: ImportJob, reporter: ProgressReporter) -> list[PanopticImportResult]:
    with job.open_project() as project:
        sequences = [sequence for directory in job.files for sequence in find_sequences(directory)]
        model_paths = get_adopted_paths(project, reporter.warn)._replace(attention=None)
        models = ModelBundle(model_paths, job.options.device)
        return [_import_sequences(project, sequences, models, reporter)]


def _import_sequences(
    project: Project,
    sequences: list[PanopticSequence],
    models: ModelBundle,
    reporter: ProgressReporter,
) -> PanopticImportResult:
    keyframe_count = view_count = 0
    for sequence in sequences:
        try:
            proposals = propose_pairs(sequence, models, reporter)
        except EyelineError as error:
            reporter.warn(error)
            continue
        with project.transaction():
            media_sources = dict.fromkeys(proposal.source for proposal in proposals)
            sources = {
                item: project.sources.add_source(item.path, len(item)).id for item in media_sources
            }
            rows = [
                _create_label_row(number, sequence.name, item)
                for number, item in enumerate(proposals)
            ]
            imported_labels.add_labels(project, rows, f"panoptic {sequence.name}")
            for row, proposal in zip(rows, proposals, strict=True):
                _store_proposal(project, sources[proposal.source], row, proposal)
            imported_labels.enqueue_labels(project)
        keyframe_count += len({proposal.frame for proposal in proposals})
        view_count += len(proposals)
    return PanopticImportResult(keyframe_count, view_count)


def _create_label_row(number: int, sequence: str, proposal: PairProposal) -> LabelRow:
    a, b = (observation.body.id for observation in proposal.observations)
    video = f"{sequence}{VIEW_SEPARATOR}{proposal.view.name}"
    return LabelRow(number, video, round(proposal.frame / FRAME_RATE), a, b, Answer.YES)


def _store_proposal(
    project: Project, source_id: int, row: LabelRow, proposal: PairProposal
) -> None:
    view, default_camera, index = proposal.view, proposal.source.camera, proposal.index
    (keyframe,) = find_keyframes(project, video=row.video, second=row.second)
    imported_labels.link_keyframe(
        project, keyframe.id, source_id, float(proposal.source.times[index])
    )
    if not load_annotations(project, FieldOfViewCorrection, source_id=source_id):
        EditHistory(project).apply_edit(
            set_field_of_view(project, [source_id], view.camera.field_of_view)
        )
    size, poses = np.tile((default_camera.width, default_camera.height), 2), []
    for observation in proposal.observations:
        body = view.project_box(observation.body.joints)
        body = np.r_[np.minimum(body, observation.box)[:2], np.maximum(body, observation.box)[2:]]
        imported_labels.add_body_boxes(
            project, [(row.video, row.second, observation.body.id, *(body / size).clip(0, 1))]
        )
        # Prefer the predicted box, because the analysis will reproduce it.
        is_match = boxes.find_match(observation.box, observation.prediction["box"]) is not None
        box = boxes.clip_to_image(
            observation.prediction["box"] if is_match else observation.box, *size[:2]
        ).tolist()
        poses.append(
            ImportedPose(
                index,
                box,
                observation.pose.convert_camera(view.camera, default_camera, 1),
                0,
                GROUND_TRUTH_ORIGIN,
            )
        )
        lookup: dict[str, Any] = {"keyframe_id": keyframe.id, "person_id": observation.body.id}
        if not load_annotations(
            project, HeadAssignment, **lookup
        ):  # an explicit assignment replaces head-to-body matching
            assignment = HeadAssignment(
                source_id=source_id, frame=index, box=box, origin=GROUND_TRUTH_ORIGIN, **lookup
            )
            EditHistory(project).apply_edit(Edit("import head", (), (assignment,)))
    store_poses(project, source_id, poses)
