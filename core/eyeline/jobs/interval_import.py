"""Import of ELAN tiers and CSV tables into a project, as verdicts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.interval_import import add_verdicts
from eyeline.formats.csv_reader import ParseResult
from eyeline.formats.elan import EafDocument
from eyeline.formats.frame_lookup import FrameLookup
from eyeline.formats.interval_reader import TableRow, build_intervals, read_interval_table
from eyeline.jobs.annotation_import import FileImport, import_annotation_files
from eyeline.jobs.import_results import (
    ImportResult,
    IntervalImportResult,
    SkippedPredictions,
    SkippedTiers,
)
from eyeline.jobs.name_conflicts import check_row_names
from eyeline.review.source_intervals import load_frame_times
from eyeline.storage.annotations import load_annotations
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.sources import SourceRecord
from eyeline.structures.annotations import Person, Verdict
from eyeline.structures.imported import ImportedInterval, MediaReference, PersonMetadata


def import_elan_file(file_import: FileImport) -> Iterator[ImportResult]:
    project, options = file_import.project, file_import.options
    document = EafDocument(file_import.file)
    resolver = file_import.create_resolver([file_import.file.parent])
    if options.source:
        record = resolver.resolve_argument(options.source)
        references = [linked.reference for linked in document.media]
        media = document.select_media(resolver.select_reference(references, record))
    else:
        media, *other_media = document.media
        references = [linked.reference for linked in other_media if linked.is_video]
        record = resolver.resolve_reference(media.reference, references)
    frame_lookup = _load_frame_lookup(project, record.id)
    known_names = [person.display_name for person in load_annotations(project, Person)]
    selection = document.select_tiers(options.tier_names, options.yes_values, known_names)
    for name in selection.ambiguous_names:
        cause = "may not be a pair of people, and is skipped; import it with --tier"
        file_import.report_errors(f"tier {name[:60]!r} {cause}")
    parsed = document.read_intervals(
        selection.tiers, frame_lookup, media.origin_s, options.yes_values
    )
    people = document.read_person_metadata(media)
    yield _store_intervals(file_import, record, frame_lookup, parsed, people)
    if selection.skipped_names:
        yield SkippedTiers(selection.skipped_names)


def import_table_file(file_import: FileImport) -> Iterator[ImportResult]:
    project, table = file_import.project, read_interval_table(file_import.file)
    file_import.report_errors(*table.errors)
    rows_by_media = _group_by_media(table.rows)
    references, directories = list(rows_by_media), [project.directory, file_import.file.parent]
    rows_by_record = defaultdict[SourceRecord, list[TableRow]](list)
    for index, record in file_import.resolve_sources(references, directories):
        rows_by_record[record] += rows_by_media[references[index]]
    for record, rows in rows_by_record.items():
        frame_lookup = _load_frame_lookup(project, record.id)
        checked = check_row_names(rows, IdentityMap(PredictionStore(project, record.id)))
        file_import.report_errors(*checked.errors)
        parsed, people = build_intervals(checked.rows, frame_lookup)
        result = _store_intervals(file_import, record, frame_lookup, parsed, people)
        yield replace(result, project_names=checked.project_names)
    if table.skipped_count:
        yield SkippedPredictions(table.skipped_count)


def _group_by_media(rows: list[TableRow]) -> dict[MediaReference, list[TableRow]]:
    """Group `rows` by video. A row added to an export inherits the fingerprint of its path."""
    references_by_paths, rows_by_media = defaultdict(set), defaultdict(list)
    for row in rows:
        if row.media.fingerprint:
            references_by_paths[row.media.paths].add(row.media)
    for row in rows:
        matches = references_by_paths[row.media.paths]
        rows_by_media[next(iter(matches)) if len(matches) == 1 else row.media].append(row)
    return rows_by_media


def _load_frame_lookup(project: Project, source_id: int) -> FrameLookup:
    """Raises if the video is unavailable and no analysis or verdict has recorded its times."""
    if PredictionStore(project, source_id).get_method() is None and not any(
        verdict.last_frame for verdict in load_annotations(project, Verdict, source_id=source_id)
    ):
        project.sources.open_media(source_id)
    times = load_frame_times(project, source_id)
    return FrameLookup(times.starts, times.ends)


def _store_intervals(
    file_import: FileImport,
    record: SourceRecord,
    frame_lookup: FrameLookup,
    parsed: ParseResult[ImportedInterval],
    people: PersonMetadata,
) -> IntervalImportResult:
    file_import.report_errors(*parsed.errors)
    new_count, conflicts = add_verdicts(
        PredictionStore(file_import.project, record.id),
        frame_lookup.starts,
        parsed.rows,
        people,
        file_import.options.overwrite,
    )
    for interval, answer in conflicts:
        file_import.report_errors(
            f"{interval.location}: a verdict there says {answer}, and is kept"
        )
    return IntervalImportResult(record.name, len(parsed.rows), new_count, parsed.skipped_count)


import_elan = partial(import_annotation_files, import_elan_file)
import_tables = partial(import_annotation_files, import_table_file)
