"""The import job, which runs the importer that the format registry names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

from eyeline.errors import EyelineError
from eyeline.formats.ava_media import AvaVideoType
from eyeline.jobs.format_registry import ImportSpec, get_import_specs
from eyeline.jobs.import_results import ImportResult
from eyeline.storage.backups import open_for_update
from eyeline.storage.project import Project
from eyeline.utils.open_projects import check_not_open_project
from eyeline.utils.progress import ProgressReporter


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    source: str | None = None  # path or name of a video that overrides the file's reference
    video_directory: Path | None = None  # additional directory in which to find media
    overwrite: bool = False  # replace conflicting verdicts
    tier_names: Sequence[str] = ()  # ELAN tiers to read
    yes_values: Sequence[str] = ()  # additional ELAN values that mean LAEO
    box_files: Sequence[Path] = ()  # AVA body boxes
    video_type: AvaVideoType = AvaVideoType.AUTO
    uv_path: Path | None = None  # DensePose's UV_Processed.mat
    device: str = "auto"


@dataclass(frozen=True)
class ImportJob:
    format_name: str
    project_path: Path
    files: Sequence[Path]
    options: ImportOptions = field(default_factory=ImportOptions)

    @property
    def spec(self) -> ImportSpec:
        return get_import_specs()[self.format_name]

    def run(self, reporter: ProgressReporter) -> list[ImportResult]:
        """Import the files. Each skipped file or row is a warning to `reporter`."""
        return list(resolve_name(self.spec.importer)(self, reporter))

    @contextmanager
    def open_project(self) -> Iterator[Project]:
        """Validate the input paths, and open or create the project."""
        check_files_exist(self.files)
        with open_for_update(self.project_path, create=True) as project:
            for file in filter(None, (*self.files, self.options.uv_path)):
                check_not_open_project(file)
            yield project


def check_files_exist(files: Iterable[Path]) -> None:
    if missing_file := next((file for file in files if not file.exists()), None):
        raise EyelineError(missing_file, "no such file or directory")


def import_each_file[Result](
    project: Project,
    files: Sequence[Path],
    reporter: ProgressReporter,
    import_file: Callable[[Path], Iterable[Result]],
) -> list[Result]:
    """Run `import_file` in one transaction per file. A failure is a warning to `reporter`."""
    results: list[Result] = []
    for file_index, file in enumerate(files):
        reporter.update("Importing", file_index, len(files))
        try:
            with project.transaction():
                file_results = list(import_file(file))
            results += file_results
        except EyelineError as error:
            reporter.warn(error)
    return results


def report_errors(reporter: ProgressReporter, file: Path, causes: Iterable[str]) -> None:
    for cause in causes:
        reporter.warn(EyelineError(file, cause))
