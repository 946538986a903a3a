"""Resolves opened or dropped paths to a project and adds the media files to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.media.discovery import check_media_file, expand_inputs
from eyeline.storage.project import PROJECT_SUFFIX, Project
from eyeline.storage.relinking import list_missing_sources, relink_moved_project
from eyeline.storage.sources import RELINK_HINT
from eyeline.utils.progress import WarningCollector
from eyeline_app.state import project_locations


@dataclass(frozen=True)
class OpenResult:
    project_path: Path
    first_source_id: int | None  # of the first media file in `paths`, if any


def open_paths(
    paths: Sequence[str], current_project: Path | None, on_error: Callable[[str], None]
) -> OpenResult | None:
    """Add media to the project in `paths`, else to its existing one or to `current_project`."""
    project_paths = [Path(path) for path in paths if path.lower().endswith(PROJECT_SUFFIX)]
    media_paths = [path for path in paths if not path.lower().endswith(PROJECT_SUFFIX)]
    for extra_path in project_paths[1:]:
        on_error(f"{extra_path}: not opened, because a window opens only one project")
    files = list(map(Path, expand_inputs(media_paths, collector := WarningCollector())))
    for warning in collector.warnings:
        on_error(str(warning))
    # A project needs one valid media file. The remaining files are validated when displayed.
    while files:
        try:
            check_media_file(files[0])
            break
        except EyelineError as error:
            on_error(str(error))
            del files[0]
    if not files and not project_paths:
        return None
    directories = [Path(path) for path in media_paths if Path(path).is_dir()]
    path = (
        project_paths[0]
        if project_paths
        else _select_project_path([*directories, *files][0], current_project)
    )
    source_ids = []
    with Project.open(
        path, "create" if files else "write", lock=path.resolve() != current_project
    ) as project:
        relink_moved_project(project)
        project.sources.recover_recordings()
        for file in files:
            try:
                source_ids.append(project.sources.add_source(file).id)
            except EyelineError as error:
                on_error(str(error))
        if missing_sources := list_missing_sources(project):
            on_error(
                f"{len(missing_sources):,} video(s) are missing, "
                f"such as {missing_sources[0].name}; {RELINK_HINT}"
            )
    project_locations.add_recent_project(
        path, [Path(name) for name in media_paths if Path(name) in (*directories, *files)]
    )
    return OpenResult(path.resolve(), source_ids[0] if source_ids else None)


def _select_project_path(media_path: Path, current_project: Path | None) -> Path:
    default_path = project_locations.get_project_path(media_path)
    use_separate = default_path.exists() or any(
        map(project_locations.is_demo_project, (current_project, default_path.resolve()))
    )
    return default_path if use_separate or current_project is None else current_project
