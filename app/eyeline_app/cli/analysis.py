"""`eyeline analyze` and `eyeline prepare`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from eyeline_app.cli.console import display_progress, print_error, wrap_qt_import_errors
from eyeline_app.cli.options import (
    DeviceOption,
    GazeTargetModelOption,
    HeadMeshOption,
    ModelOption,
    parse_model_paths,
)

UPDATES_PER_PROGRESS_REPORT = 20


def analyze_sources(
    inputs: Annotated[list[str], typer.Argument(description="Videos, images and directories.")],
    output_directory: Annotated[
        Path, typer.Option("--out", description="Directory for heads.csv and pairs.csv.")
    ],
    project_path: Annotated[
        Path | None,
        typer.Option("--project", description="Also store the results in this project."),
    ] = None,
    write_overlay: Annotated[
        bool, typer.Option("--video", description="Also write the overlay video.")
    ] = False,
    model: ModelOption = None,
    gaze_target_model: GazeTargetModelOption = None,
    head_mesh: HeadMeshOption = None,
    device: DeviceOption = "auto",
    scheduler: Annotated[
        str | None,
        typer.Option("--scheduler", metavar="ADDRESS", description="Run on this Dask scheduler."),
    ] = None,
    worker_count: Annotated[
        int | None,
        typer.Option("--workers", ge=1, description="Local processes; by default, one per core."),
    ] = None,
) -> None:
    """Write every frame's heads, gazes and LAEO probabilities as CSV."""
    from eyeline.jobs.batch_analysis import BatchAnalysis
    from eyeline.media.discovery import expand_inputs
    from eyeline.storage.backups import open_for_update
    from eyeline.storage.project_models import get_adopted_paths

    model_paths = parse_model_paths(model, gaze_target_model, head_mesh)
    with ExitStack() as stack:
        reporter = stack.enter_context(display_progress())
        input_paths = expand_inputs(inputs, reporter)
        job = BatchAnalysis(output_directory, model_paths, device, reporter)
        job.scheduler, job.worker_count = scheduler, worker_count
        if project_path:
            job.project = stack.enter_context(open_for_update(project_path, create=True))
            adopted_paths = get_adopted_paths(job.project, print_error)
            job.model_paths = model_paths.merge_defaults(adopted_paths)
        if write_overlay:
            with wrap_qt_import_errors():
                from eyeline_app.rendering.overlay_writer import OverlayWriterFactory

            directory = output_directory.absolute() if scheduler else output_directory
            job.overlay = OverlayWriterFactory(directory)
        result = job.run(input_paths)
    if result.frame_count:
        analyzed = f"{result.frame_count} frame(s) on {' and '.join(result.device_names)}"
        typer.echo(f"Analysed {analyzed}; results are in {output_directory}")
    raise typer.Exit(int(reporter.has_failures))


def prepare_project(
    project_path: Annotated[
        Path, typer.Argument(metavar="PROJECT", description="The project file.")
    ],
    model: ModelOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Analyse a project's missing frames, so that its queue can rank every item."""
    from eyeline.jobs.analysis_process import AnalyzerProcess
    from eyeline.jobs.pending_analysis import PendingAnalysis
    from eyeline.review.source_progress import compute_source_progress
    from eyeline.storage.backups import open_for_update
    from eyeline.storage.project_models import get_adopted_paths

    def count_remaining_frames() -> int:
        return sum(source.remaining_frames for source in compute_source_progress(project))

    model_paths, frame_count = parse_model_paths(model), 0
    with open_for_update(project_path) as project, display_progress() as reporter:
        model_paths = model_paths.merge_defaults(get_adopted_paths(project, print_error))
        with closing(AnalyzerProcess(model_paths._replace(attention=None), device, 0)) as process:
            project.sources.recover_recordings()
            analysis = PendingAnalysis(project, process, lambda _, error: reporter.warn(error))
            total = count_remaining_frames()
            for index, update in enumerate(analysis.analyze_all()):
                frame_count += len(update.scenes)
                if index % UPDATES_PER_PROGRESS_REPORT == 0 and reporter.is_visible:
                    reporter.update(project_path.name, total - count_remaining_frames(), total)
    typer.echo(f"Analysed {frame_count} frame(s) of {project_path}")
    raise typer.Exit(int(reporter.has_failures))
