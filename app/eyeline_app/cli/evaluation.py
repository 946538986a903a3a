"""`eyeline evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eyeline.datasets.names import SplitName
from eyeline.utils.json_records import write_json
from eyeline.utils.output_guard import OutputGuard
from eyeline_app.cli.console import display_progress
from eyeline_app.cli.options import (
    DeviceOption,
    Gaze360Option,
    GazeCaptureOption,
    GazeFollowOption,
    GazeTargetModelOption,
    ModelOption,
    VideoAttentionTargetOption,
    XGazeOption,
    collect_datasets,
    create_dataset_option,
    parse_model_paths,
)

if TYPE_CHECKING:
    from eyeline.evaluation.evaluator import EvaluationResult, LaeoScore
    from eyeline.evaluation.gaze_target_metrics import GazeTargetScore
    from eyeline.evaluation.label_error import LabelErrorScore
    from eyeline.evaluation.metrics import GazeScore

SCORES_NAME, PLOT_NAME = "evaluation.json", "evaluation.png"
OUTPUT_OWNER = "evaluate"


def evaluate_model(
    model: ModelOption = None,
    gaze_target_model: GazeTargetModelOption = None,
    project_path: Annotated[
        Path | None,
        typer.Option("--project", description="Score LAEO against this project's verdicts."),
    ] = None,
    include_imported: Annotated[
        bool, typer.Option("--imported", description="Also score against its imported labels.")
    ] = False,
    output_directory: Annotated[
        Path | None, typer.Option("--out", description="Directory for the plots and all metrics.")
    ] = None,
    device: DeviceOption = "auto",
    gaze360: Gaze360Option = None,
    xgaze: XGazeOption = None,
    gazecapture: GazeCaptureOption = None,
    video_attention_target: VideoAttentionTargetOption = None,
    gazefollow: GazeFollowOption = None,
    panoptic: Annotated[
        Path | None, create_dataset_option("--panoptic", "For the error of LAEO gaze labels.")
    ] = None,
    split: Annotated[SplitName, create_dataset_option("--split", "The split to score.")] = "test",
) -> None:
    """Measure gaze error, LAEO precision, gaze targets, or the error of LAEO gaze labels."""
    from eyeline.evaluation.evaluator import run_evaluation

    model_paths = parse_model_paths(model, gaze_target_model)
    datasets = collect_datasets(
        gaze360=gaze360,
        ethxgaze=xgaze,
        gazecapture=gazecapture,
        panoptic=panoptic,
        videoattentiontarget=video_attention_target,
        gazefollow=gazefollow,
    )
    if output_directory:
        _check_outputs(output_directory)
    with display_progress() as reporter:
        evaluation = run_evaluation(
            model_paths, project_path, datasets, split, include_imported, device, reporter
        )
    typer.echo("\n".join(_format_evaluation(evaluation)))
    if output_directory:
        _write_evaluation(evaluation, output_directory)
    elif evaluation.gaze:
        typer.echo("--out DIR also writes the plots of error by yaw and of calibration")
    raise typer.Exit(int(reporter.has_failures))


def _check_outputs(output_directory: Path) -> OutputGuard:
    guard = OutputGuard(output_directory)
    for name in (SCORES_NAME, PLOT_NAME):
        guard.check_replaceable(output_directory / name, OUTPUT_OWNER)
    return guard


def _write_evaluation(evaluation: EvaluationResult, output_directory: Path) -> None:
    guard = _check_outputs(output_directory)
    write_json(output_directory / SCORES_NAME, evaluation)
    guard.record_file(output_directory / SCORES_NAME, OUTPUT_OWNER)
    if evaluation.gaze:
        from eyeline.evaluation.plots import plot_scores, save_figure

        save_figure(plot_scores(evaluation.gaze), output_directory / PLOT_NAME)
        guard.record_file(output_directory / PLOT_NAME, OUTPUT_OWNER)
    typer.echo(f"All figures{' and the plots' * bool(evaluation.gaze)} are in {output_directory}")


def _format_evaluation(evaluation: EvaluationResult) -> Iterator[str]:
    for name, score in evaluation.gaze.items():
        yield from _format_gaze_score(name, score)
    if evaluation.laeo:
        yield from _format_laeo_score(evaluation.laeo)
    for name, gaze_target_score in evaluation.attention.items():
        yield from _format_gaze_target_score(name, gaze_target_score)
    if evaluation.labels:
        yield from _format_label_score(evaluation.labels)


def _format_gaze_target_score(name: str, score: GazeTargetScore) -> Iterator[str]:
    yield f"{name}: {score.heads:,} heads, {score.inside:,} looking into the picture"
    metrics = {"AUC": score.auc, "L2": score.l2, "in-frame AP": score.average_precision}
    metrics |= {"least L2": score.min_l2} if name == "gazefollow" else {}
    yield "  " + "; ".join(
        f"{title} {value:.3f}" for title, value in metrics.items() if value is not None
    )


def _format_label_score(score: LabelErrorScore) -> Iterator[str]:
    yield f"panoptic: the error of {score.pairs:,} pairs' gaze labels, beside the paper's"
    yield f"  {score.estimated:.1f}° (14.8°) as fitted; depth error {score.depth_error:.2f} (0.3)"
    yield f"  {score.settled:.1f}° once fine-tuning has settled depth and lens"
    yield f"  {score.true_focal:.1f}° (10.1°) with the true focal length"
    yield f"  {score.true_eyes:.1f}° (8.84°) with the true 2D eyes too"


def _format_gaze_score(name: str, score: GazeScore) -> Iterator[str]:
    yield f"{name}: {score.heads:,} heads"
    yield f"  error {score.error:.1f}°; a constant prediction has {score.constant_error:.1f}°"
    if score.frontal_error is not None:
        yield f"  frontal error {score.frontal_error:.1f}° on {score.frontal_heads:,} heads"
    yield f"  stated error {score.stated_error:.1f}°; calibration gap {score.calibration_gap:.1f}°"


def _format_laeo_score(score: LaeoScore) -> Iterator[str]:
    yield f"project: {score.pairs:,} pairs, {score.mutual:,} of them LAEO"
    if score.average_precision is None:
        yield "  no LAEO average precision: it needs both LAEO and not-LAEO pairs"
    else:
        positive_rate = score.mutual / score.pairs
        precision = score.average_precision
        yield f"  LAEO average precision {precision:.3f}; chance has {positive_rate:.3f}"
    if score.eye_line_error is not None:
        yield f"  angle to the eye line {score.eye_line_error:.1f}°"
    yield (
        f"  left out: {score.trained_videos:,} video(s) that the model trained on,"
        f" and {score.without_heads:,} pair(s) without usable heads"
    )
