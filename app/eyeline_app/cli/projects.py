"""The commands for project maintenance and for collaboration between reviewers."""

from pathlib import Path
from typing import Annotated

import typer

from eyeline.errors import EyelineError
from eyeline_app.cli.console import display_progress, print_table
from eyeline_app.cli.options import ProjectOption


def share_project(
    output_path: Annotated[Path, typer.Argument(metavar="OUT", description="The new project.")],
    project_path: ProjectOption,
    reviewer: Annotated[
        str, typer.Option("--reviewer", metavar="NAME", description="The recipient.")
    ],
    source_names: Annotated[
        list[str] | None, typer.Option("--source", metavar="VIDEO", description="By default, all.")
    ] = None,
    blind: Annotated[
        bool, typer.Option("--blind", description="Hide the model's predictions.")
    ] = False,
) -> None:
    """Create a copy without verdicts for another reviewer."""
    from eyeline.review.sharing import create_reviewer_copy
    from eyeline.storage.project import Project

    with Project.open(project_path, "read") as project:
        sources = project.sources
        records = map(sources.get_by_name, source_names) if source_names else sources.list_records()
        source_ids = list({record.id for record in records})
        typer.echo(create_reviewer_copy(project, output_path, reviewer, source_ids, blind))


def merge_copies(
    copies: Annotated[list[Path], typer.Argument(description="The other reviewers' projects.")],
    project_path: ProjectOption,
) -> None:
    """Add other reviewers' verdicts beside the project's own."""
    from eyeline.jobs.merging import merge_projects

    with display_progress() as reporter:
        summaries = merge_projects(project_path, copies, reporter)
    for summary in summaries:
        typer.echo(summary)
    raise typer.Exit(reporter.has_failures)


def print_agreement(project_path: ProjectOption) -> None:
    """Show Cohen's kappa for each pair of reviewers."""
    from eyeline.review.agreement import compute_agreements
    from eyeline.storage.project import Project
    from eyeline_app.widgets.report_formatting import (
        AGREEMENT_COLUMNS,
        NO_OVERLAP_MESSAGE,
        format_cells,
    )

    with Project.open(project_path, "read") as project:
        if not (results := compute_agreements(project)):
            raise EyelineError(project_path, NO_OVERLAP_MESSAGE)
    print_table(AGREEMENT_COLUMNS, (format_cells(AGREEMENT_COLUMNS, row) for row in results))


def mark_split_screen(
    source_names: Annotated[list[str], typer.Argument(metavar="VIDEO...")],
    project_path: ProjectOption,
    undo: Annotated[bool, typer.Option("--undo", description="Remove the mark.")] = False,
) -> None:
    """Mark videos that show several cameras, which get no LAEO scores and no training pairs."""
    from eyeline.annotation.pose_editor import set_split_screen
    from eyeline.storage.backups import open_for_update
    from eyeline.storage.history import EditHistory

    with open_for_update(project_path) as project:
        source_ids = [project.sources.get_by_name(name).id for name in source_names]
        EditHistory(project).apply_edit(set_split_screen(project, source_ids, not undo))
    typer.echo(f"Marked {len(source_ids):,} video(s) as {'ordinary' if undo else 'split screen'}")


def relink_project(
    directory: Annotated[Path, typer.Argument(description="The directory to search recursively.")],
    project_path: ProjectOption,
) -> None:
    """Find moved or renamed sources by their content."""
    from eyeline.storage import relinking
    from eyeline.storage.backups import open_for_update

    with open_for_update(project_path) as project:
        typer.echo(relinking.relink_sources(project, directory))
        raise typer.Exit(bool(relinking.list_missing_sources(project)))


def restore_project(
    project_path: ProjectOption,
    backup: Annotated[
        str | None, typer.Argument(description="Its date and time, or `newest`.")
    ] = None,
) -> None:
    """List a project's backups, or restore one as a new project."""
    from eyeline.storage import backups

    backup_paths = backups.list_backups(project_path)
    matches = [path for path in backup_paths if backup in (None, "newest", path.stem, path.name)]
    if not matches:
        cause = f"contains no {'such ' * bool(backup_paths)}backup"
        raise EyelineError(backups.get_backup_directory(project_path), cause)
    if backup:
        restored_path = backups.restore_backup(project_path, matches[0])
        typer.echo(f"Restored {matches[0].stem} as {restored_path}")
    else:
        typer.echo("\n".join(map(backups.describe_backup, backup_paths)))
