"""The `import` and `export` commands. Their format choices come from the registry."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from eyeline.jobs.format_registry import ImportOption, get_export_specs, get_import_specs
from eyeline_app.cli.console import display_progress, wrap_qt_import_errors
from eyeline_app.cli.options import DeviceOption

ImportFormat = StrEnum("ImportFormat", {name: name for name in get_import_specs()})  # type: ignore[misc]
ExportFormat = StrEnum("ExportFormat", {name: name for name in get_export_specs()})  # type: ignore[misc]


def import_files(
    format: Annotated[ImportFormat, typer.Argument(case_sensitive=False)],
    project: Annotated[Path, typer.Option(description="The project to add to, created if needed.")],
    files: Annotated[
        list[Path] | None, typer.Argument(description="The format's files or directories.")
    ] = None,
    boxes: Annotated[list[Path] | None, typer.Option(description="AVA v2.2's boxes.")] = None,
    videos: Annotated[
        Path | None, typer.Option(description="The directory with the videos.")
    ] = None,
    video_type: Annotated[
        Literal["auto", "full", "cut"],
        typer.Option(
            "--films", description="AVA's videos: full or 15-minute cuts; auto uses their duration."
        ),
    ] = "auto",
    source: Annotated[
        str | None,
        typer.Option(metavar="VIDEO", description="Overrides the video that the file names."),
    ] = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", description="For elan and csv: replace conflicting verdicts."),
    ] = False,
    tier: Annotated[list[str] | None, typer.Option(description="For elan: read this tier.")] = None,
    yes: Annotated[
        list[str] | None, typer.Option(description="For elan: a value that means LAEO.")
    ] = None,
    uv: Annotated[Path | None, typer.Option(description="For densepose: UV_Processed.mat.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Add labels, intervals, tracks, fits or videos to a project."""
    from eyeline.formats.ava_media import AvaVideoType
    from eyeline.jobs.importing import ImportJob, ImportOptions
    from eyeline_app.state.exchange_messages import format_import_results

    options = ImportOptions(
        source=source,
        video_directory=videos,
        overwrite=replace,
        tier_names=tier or (),
        yes_values=yes or (),
        box_files=boxes or (),
        video_type=AvaVideoType(video_type),
        uv_path=uv,
        device=device,
    )
    job = ImportJob(format.value, project, files or [], options)
    accepts_boxes = ImportOption.BODY_BOXES in job.spec.options
    if not (files or (accepts_boxes and (boxes or videos))):
        raise typer.BadParameter("give a file" + ", --boxes or --videos" * accepts_boxes)
    with display_progress() as reporter:
        results = job.run(reporter)
    if results:
        typer.echo(format_import_results(results))
    raise typer.Exit(reporter.has_failures)


def export_project(
    format: Annotated[ExportFormat, typer.Argument(case_sensitive=False)],
    out: Annotated[
        Path, typer.Argument(description="The file to write, or a directory for several videos.")
    ],
    project: Annotated[Path, typer.Option(description="The project to read.")],
    basis: Annotated[
        Literal["model", "reviewer", "consensus"] | None,
        typer.Option(
            description="Whose answers; by default, the last of these that the project has."
        ),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="VIDEO", description="Export only this video.")
    ] = None,
    time: Annotated[
        float, typer.Option(ge=0, description="For snapshot: the time in seconds.")
    ] = 0,
    split: Annotated[
        str,
        typer.Option(description="For ava-laeo: only labels from files with this in their name."),
    ] = "",
) -> None:
    """Write a project's intervals, summary, tracks, overlay, labels or fits."""
    from eyeline.jobs.exporting import ExportJob
    from eyeline.review.source_intervals import IntervalBasis
    from eyeline.storage.project import Project
    from eyeline.storage.relinking import relink_moved_project
    from eyeline_app.state.exchange_messages import format_export_result

    job = ExportJob(format.value, out, IntervalBasis(basis) if basis else None, source, split, time)
    with Project.open(project, "read") as open_project:
        relink_moved_project(open_project)
        if job.spec.data:
            result = job.run(open_project)
        else:
            with wrap_qt_import_errors():
                from eyeline_app.rendering.export import render_export

            with display_progress() as reporter:
                result = render_export(job, open_project, reporter)
    typer.echo(format_export_result(result))
