"""The steps that interval and track imports share: source resolution and reporting."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.jobs.import_results import CreatedPeople, ImportResult
from eyeline.jobs.importing import ImportJob, ImportOptions, import_each_file, report_errors
from eyeline.jobs.source_resolution import SourceResolver
from eyeline.storage.annotations import load_annotations
from eyeline.storage.project import Project
from eyeline.storage.sources import SourceRecord
from eyeline.structures.annotations import Person
from eyeline.structures.imported import MediaReference
from eyeline.utils.progress import ProgressReporter

type FileImporter = Callable[[FileImport], Iterable[ImportResult]]


@dataclass(frozen=True)
class FileImport:
    """The import of one annotation file into an open project."""

    project: Project
    file: Path
    options: ImportOptions
    reporter: ProgressReporter

    def run(self, importer: FileImporter) -> Iterator[ImportResult]:
        """Yield the results of `importer`, and then the people that it created."""
        existing_keys = {(p.source_id, p.person_id) for p in load_annotations(self.project, Person)}
        yield from importer(self)
        if names := [
            person.display_name
            for person in load_annotations(self.project, Person)
            if (person.source_id, person.person_id) not in existing_keys
        ]:
            yield CreatedPeople(names)

    def report_errors(self, *causes: str) -> None:
        report_errors(self.reporter, self.file, causes)

    def create_resolver(self, base_directories: Sequence[Path]) -> SourceResolver:
        return SourceResolver(
            self.project, self.file, base_directories, self.options.video_directory
        )

    def resolve_sources(
        self, references: list[MediaReference], base_directories: Sequence[Path]
    ) -> Iterator[tuple[int, SourceRecord]]:
        """Yield (index, record) for each reference. `options.source` selects one of several."""
        resolver = self.create_resolver(base_directories)
        if source := self.options.source:
            record = resolver.resolve_argument(source)
            indices = resolver.select_reference(references, record) if len(references) > 1 else [0]
            if len(indices) != 1:
                cause = f"describes several videos, and --source {source!r}"
                raise EyelineError(self.file, f"{cause} does not match exactly one of them")
            yield indices[0], record
            return
        for index, reference in enumerate(references):
            other_references = [other for other in references if other.paths != reference.paths]
            try:
                record = resolver.resolve_reference(reference, other_references)
            except EyelineError as error:
                if len(references) == 1:
                    raise
                self.report_errors(error.cause)
            else:
                yield index, record


def import_annotation_files(
    importer: FileImporter, job: ImportJob, reporter: ProgressReporter
) -> list[ImportResult]:
    with job.open_project() as project:
        return import_each_file(
            project,
            job.files,
            reporter,
            lambda file: FileImport(project, file, job.options, reporter).run(importer),
        )
