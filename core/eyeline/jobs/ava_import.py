"""Idempotent import of AVA-LAEO labels, boxes and media, together or in separate runs."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.formats import ava, mgtr
from eyeline.formats.ava_media import AvaMediaIndex, AvaVideoType, locate_keyframes
from eyeline.formats.csv_reader import ParseResult
from eyeline.jobs.import_results import LabelImportResult
from eyeline.jobs.importing import ImportJob, report_errors
from eyeline.storage import imported_labels
from eyeline.storage.keyframes import Keyframe, find_keyframes
from eyeline.storage.project import Project
from eyeline.utils.open_projects import check_not_open_project
from eyeline.utils.progress import ProgressReporter


def import_ava(job: ImportJob, reporter: ProgressReporter) -> list[LabelImportResult]:
    """Import pair labels and MGTR .json files. The project is created only if a file is valid."""
    options = job.options
    head_files = [file for file in job.files if file.suffix.lower() in (".json", ".jsonl")]
    labels = _read_files([f for f in job.files if f not in head_files], ava.read_labels, reporter)
    bodies = _read_files(options.box_files, ava.read_body_boxes, reporter)
    heads = _read_files(head_files, mgtr.read_head_boxes, reporter)
    has_rows = labels or bodies or heads
    if not (has_rows or options.video_directory):
        return []
    with Project.open(job.project_path, "create" if has_rows else "write") as project:
        with project.transaction():
            for file, parsed in labels.items():
                for row_index in imported_labels.add_labels(project, parsed.rows, file.name):
                    cause = "the pair keeps its earlier label"
                    reporter.warn(
                        EyelineError(file, f"line {parsed.line_numbers[row_index]}: {cause}")
                    )
            for parsed in bodies.values():
                imported_labels.add_body_boxes(project, parsed.rows)
            for parsed in heads.values():
                imported_labels.add_head_boxes(project, parsed.rows)
            imported_labels.enqueue_labels(project)
        if options.video_directory:
            try:
                _link_media(project, options.video_directory, options.video_type, reporter)
            except EyelineError as error:
                reporter.warn(error)
            imported_labels.enqueue_labels(project)
        counts = imported_labels.count_labels(project)
    missing_counts = counts.missing_video_count, counts.missing_boxes_count
    return [LabelImportResult(job.project_path.name, counts.label_count, *missing_counts)]


def _read_files(
    files: Sequence[Path], read_file: Callable[[Path], ParseResult], reporter: ProgressReporter
) -> dict[Path, ParseResult]:
    parsed_by_file = {}
    for file in files:
        try:
            check_not_open_project(file)
            parsed_by_file[file] = read_file(file)
        except EyelineError as error:
            reporter.warn(error)
        else:
            report_errors(reporter, file, parsed_by_file[file].errors)
    return parsed_by_file


def _link_media(
    project: Project, directory: Path, video_type: AvaVideoType, reporter: ProgressReporter
) -> None:
    """Link keyframes to media. An existing link changes only for an explicit `video_type`."""
    media_index = AvaMediaIndex(directory)
    source_paths = {record.id: record.path for record in project.sources.list_records()}
    for video, group in groupby(find_keyframes(project), lambda keyframe: keyframe.video):
        video_path, keyframes = media_index.video_paths.get(video.casefold()), list(group)
        relinked_path = None if video_type == AvaVideoType.AUTO else video_path
        retained_ids = {
            source_id
            for source_id in {keyframe.source_id for keyframe in keyframes}
            if (path := source_paths.get(source_id))
            and path.exists()
            and not (relinked_path and path.samefile(relinked_path))
        }
        unlinked = [keyframe for keyframe in keyframes if keyframe.source_id not in retained_ids]
        with project.transaction():
            try:
                if video_path and unlinked:
                    media_index.check_unambiguous(video_path)
                    unlinked = _link_video(project, video_path, unlinked, video_type)
            except EyelineError as error:
                reporter.warn(error)
            for keyframe in unlinked:
                try:
                    if path := media_index.keyframe_paths.get((video.casefold(), keyframe.second)):
                        media_index.check_unambiguous(path)
                        with project.transaction():
                            source_id = project.sources.add_source(path, 1).id
                            imported_labels.link_keyframe(project, keyframe.id, source_id, None)
                except EyelineError as error:
                    reporter.warn(error)


def _link_video(
    project: Project, path: Path, keyframes: list[Keyframe], video_type: AvaVideoType
) -> list[Keyframe]:
    """Link the `keyframes` that the video at `path` covers, and return the others."""
    times, frame_count = locate_keyframes(path, [k.second for k in keyframes], video_type)
    if times:
        with project.transaction():
            source_id = project.sources.add_source(path, frame_count).id
            for keyframe in (k for k in keyframes if k.second in times):
                time_s = times[keyframe.second]
                imported_labels.link_keyframe(project, keyframe.id, source_id, time_s)
    return [keyframe for keyframe in keyframes if keyframe.second not in times]
