"""Import of CVAT and MOT head tracks into a project."""

from collections.abc import Iterator
from functools import partial

from eyeline.annotation.head_tracks import add_tracks
from eyeline.errors import EyelineError
from eyeline.formats.cvat import CvatDocument, CvatTask
from eyeline.formats.mot import MotSequence
from eyeline.jobs.annotation_import import FileImport, import_annotation_files
from eyeline.jobs.import_results import TrackImportResult
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.sources import SourceRecord


def import_cvat_file(file_import: FileImport) -> Iterator[TrackImportResult]:
    tasks = CvatDocument(file_import.file).tasks
    references = [task.media for task in tasks]
    for index, record in file_import.resolve_sources(references, [file_import.file.parent]):
        try:
            with file_import.project.transaction():
                result = _store_tracks(file_import, record, tasks[index])
        except EyelineError as error:
            if len(tasks) == 1:
                raise
            file_import.report_errors(f"task {references[index].label}: {error.cause}")
        else:
            yield result


def import_mot_file(file_import: FileImport) -> Iterator[TrackImportResult]:
    sequence = MotSequence(file_import.file)
    for _, record in file_import.resolve_sources([sequence.media], sequence.base_directories):
        yield _store_tracks(file_import, record, sequence)


def _store_tracks(
    file_import: FileImport, record: SourceRecord, reader: CvatTask | MotSequence
) -> TrackImportResult:
    source = file_import.project.sources.open_media(record.id)
    tracks, errors = reader.read_tracks(source.camera, len(source))
    file_import.report_errors(*errors)
    box_count = add_tracks(PredictionStore(file_import.project, record.id), source.camera, tracks)
    return TrackImportResult(record.name, len(tracks), box_count)


import_cvat = partial(import_annotation_files, import_cvat_file)
import_mot = partial(import_annotation_files, import_mot_file)
