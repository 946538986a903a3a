"""`eyeline train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eyeline.training.config import GazeLoss, Loss3D, PseudoLabelMode, TrainingConfig
from eyeline.training.event_log import TrainingEvent
from eyeline_app.cli.console import display_progress, print_error, print_table
from eyeline_app.cli.options import (
    DeviceOption,
    Gaze360Option,
    GazeCaptureOption,
    GazeFollowOption,
    VideoAttentionTargetOption,
    XGazeOption,
    collect_datasets,
)


def _create_method_option(flag: str, help_text: str) -> Any:
    return typer.Option(flag, description=help_text, rich_help_panel="Method")


def train_model(
    output_directory: Annotated[
        Path,
        typer.Option("--out", description="Directory for model.safetensors and the run's files."),
    ],
    project_path: Annotated[
        Path | None,
        typer.Argument(metavar="PROJECT", description="The project with the LAEO pairs."),
    ] = None,
    step_count: Annotated[
        int | None, typer.Option("--steps", description="By default, scaled to the amount of data.")
    ] = None,
    initial_model: Annotated[
        str,
        typer.Option("--start", description="embedded, imagenet, a model file or a ResNet file."),
    ] = TrainingConfig.start,
    temporal: Annotated[
        bool, typer.Option("--temporal", description="Train on 7-frame clips.")
    ] = False,
    seed: Annotated[int, typer.Option("--seed")] = TrainingConfig.seed,
    device: DeviceOption = "auto",
    gaze360: Gaze360Option = None,
    xgaze: XGazeOption = None,
    gazecapture: GazeCaptureOption = None,
    video_attention_target: VideoAttentionTargetOption = None,
    gazefollow: GazeFollowOption = None,
    batch_size: Annotated[
        int | None, _create_method_option("--batch", "Pairs per step and process.")
    ] = None,
    learning_rate: Annotated[
        float | None, _create_method_option("--rate", "Peak learning rate.")
    ] = None,
    crop_size: Annotated[
        int | None, _create_method_option("--crop-size", "In pixels; the paper uses 224.")
    ] = None,
    replay: Annotated[
        bool | None, _create_method_option("--replay/--no-replay", "Distill the initial model.")
    ] = None,
    gaze_loss: Annotated[
        GazeLoss, _create_method_option("--gaze-loss", "For gaze labels and symmetry.")
    ] = TrainingConfig.gaze_loss,
    symmetry: Annotated[
        bool, _create_method_option("--symmetry/--no-symmetry", "The symmetry loss.")
    ] = TrainingConfig.symmetry,
    pseudo_label_mode: Annotated[
        PseudoLabelMode, _create_method_option("--pseudo", "The pseudo gaze loss.")
    ] = TrainingConfig.pseudo,
    loss_2d: Annotated[
        bool, _create_method_option("--loss-2d/--no-loss-2d", "The 2D loss.")
    ] = TrainingConfig.loss_2d,
    loss_3d: Annotated[
        Loss3D, _create_method_option("--loss-3d", "The 3D loss.")
    ] = TrainingConfig.loss_3d,
) -> None:
    """Fine-tune on a project's LAEO pairs, train on datasets, or both. Repeat it to resume."""
    config = TrainingConfig(
        start=initial_model,
        datasets=collect_datasets(
            gaze360=gaze360,
            ethxgaze=xgaze,
            gazecapture=gazecapture,
            videoattentiontarget=video_attention_target,
            gazefollow=gazefollow,
        ),
        temporal=temporal,
        steps=step_count,
        batch=batch_size,
        rate=learning_rate,
        seed=seed,
        crop_size=crop_size,
        replay=replay,
        gaze_loss=gaze_loss,
        symmetry=symmetry,
        pseudo=pseudo_label_mode,
        loss_2d=loss_2d,
        loss_3d=loss_3d,
    )
    from eyeline.evaluation.report import TABLE_HEADERS
    from eyeline.training.launcher import launch_training
    from eyeline.training.run_directory import RunDirectory

    def display_event(event: TrainingEvent) -> None:
        reporter.has_failures |= event.is_error
        if event.message:
            (print_error if event.is_error else print)(event.message)
        else:
            reporter.update(event.phase, event.completed, event.total)

    with display_progress() as reporter:
        report = launch_training(project_path, output_directory, config, device, display_event)
    if report:
        rows = (metric.to_row() for metric in report.figures)
        print_table(TABLE_HEADERS, rows, right_align_values=True)
        model_path = RunDirectory(output_directory).model_path
        typer.echo("\n".join([report.summary, *report.notes, f"The model is {model_path}"]))
    raise typer.Exit(int(reporter.has_failures))
