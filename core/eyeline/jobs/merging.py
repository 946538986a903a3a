"""The job that merges the verdicts of reviewers' copies into a project."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from eyeline.jobs.importing import check_files_exist, import_each_file
from eyeline.review.sharing import merge_verdicts
from eyeline.storage.backups import open_for_update
from eyeline.storage.project import Project
from eyeline.utils.progress import ProgressReporter


def merge_projects(
    project_path: Path, copy_paths: Sequence[Path], reporter: ProgressReporter
) -> list[str]:
    """Return one summary for each copy that was merged."""
    check_files_exist(copy_paths)
    with open_for_update(project_path, create=False) as project:

        def merge_copy(path: Path) -> Iterator[str]:
            with Project.open(path, "read") as copy:
                yield merge_verdicts(project, copy, reporter)

        return import_each_file(project, copy_paths, reporter, merge_copy)
