"""Import of UCO-LAEO. Each frame becomes a keyframe with a label for every pair of heads."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from eyeline.errors import EyelineError
from eyeline.formats.uco import UcoShot, find_shots
from eyeline.geometry import boxes
from eyeline.jobs.import_results import LabelImportResult
from eyeline.jobs.importing import ImportJob, import_each_file
from eyeline.media.frame_sequence import list_frame_files
from eyeline.storage import imported_labels
from eyeline.storage.keyframes import find_keyframes
from eyeline.storage.project import Project
from eyeline.storage.sources import SourceRecord
from eyeline.structures.imported import UCO_ORIGIN, LabelRow
from eyeline.utils.progress import ProgressReporter

# Labels refer to bodies, so each head gets a synthetic body box: its corners plus these head sizes.
BODY_MARGINS = (-0.1, 0, 0.1, 0.4)


def import_uco(job: ImportJob, reporter: ProgressReporter) -> list[LabelImportResult]:
    with job.open_project() as project:

        def import_directory(directory: Path) -> Iterator[LabelImportResult]:
            shots = find_shots(directory)
            for shot_index, shot in enumerate(shots):
                reporter.update("Importing", shot_index, len(shots))
                try:
                    with project.transaction():
                        _import_shot(project, shot, reporter)
                except EyelineError as error:
                    reporter.warn(error)
            imported_labels.enqueue_labels(project)
            label_count = imported_labels.count_labels(project).label_count
            yield LabelImportResult(project.path.name, label_count)

        return import_each_file(project, job.files, reporter, import_directory)


def _import_shot(project: Project, shot: UcoShot, reporter: ProgressReporter) -> None:
    frame_files = list_frame_files(shot.frame_directory)
    indices_by_number = {number: index for index, (number, _) in enumerate(frame_files)}
    frames = shot.read_frames(indices_by_number, reporter)
    record = project.sources.add_source(shot.frame_directory, len(indices_by_number))
    _check_shot_name(project, shot, record)
    source, rows = project.sources.open_media(record.id), list[LabelRow]()
    size = np.tile((source.width, source.height), 2)
    for frame in frames:
        key = shot.name, frame.number
        for a, b in combinations(range(1, len(frame.head_boxes) + 1), 2):
            rows.append(LabelRow(len(rows), *key, a, b, frame.get_answer(a, b)))
        for person_id, box in enumerate(frame.head_boxes, 1):
            body_box = box + boxes.get_extents(box)[[0, 1, 0, 1]] * BODY_MARGINS
            imported_labels.add_head_boxes(project, [(*key, *box / size)])
            imported_labels.add_body_boxes(project, [(*key, person_id, *body_box / size)])
    for row_index in imported_labels.add_labels(project, rows, UCO_ORIGIN):
        cause = f"frame {rows[row_index].second}: a pair keeps its earlier label"
        reporter.warn(EyelineError(shot.pairs_path, cause))
    for keyframe in find_keyframes(project, video=shot.name):
        if keyframe.second in indices_by_number:
            time_s = source.times[indices_by_number[keyframe.second]]
            imported_labels.link_keyframe(project, keyframe.id, record.id, time_s)


def _check_shot_name(project: Project, shot: UcoShot, record: SourceRecord) -> None:
    """Raise if the project has a shot with the same name and other frames."""
    for source_id in {k.source_id for k in find_keyframes(project, video=shot.name) if k.source_id}:
        linked_record = project.sources[source_id]
        if linked_record.fingerprint != record.fingerprint and linked_record.path != record.path:
            cause = f"the project has another shot {shot.name!r}, in {linked_record.name}"
            raise EyelineError(shot.frame_directory, cause)
