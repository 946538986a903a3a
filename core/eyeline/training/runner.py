"""Execution of an initialized run: data preparation, training, and the report."""

import torch
from torch import distributed

from eyeline.datasets.project_pairs import PairDataset
from eyeline.errors import EyelineError
from eyeline.evaluation.report import TrainingReport
from eyeline.training.event_log import TRAINING_PHASE, EventReporter, TrainingEvent
from eyeline.training.gaze_target_task import GazeTargetTask
from eyeline.training.gaze_task import GazeTask
from eyeline.training.optimization import all_reduce_mean, get_rank
from eyeline.training.preparation import prepare_pair_dataset
from eyeline.training.run_directory import OUTPUT_OWNER, RunDirectory
from eyeline.utils.json_records import write_json
from eyeline.utils.output_guard import OutputGuard


def run_training(
    run: RunDirectory, device: torch.device, reporter: EventReporter
) -> TrainingReport | None:
    """Run or resume `run`. Only rank 0 prepares the data and returns the report."""
    try:
        return _run_training_phases(run, device, reporter)
    except EyelineError:
        if not run.checkpoint_path.exists():
            run.remove_temporary_files()  # resuming would raise the same error
        raise


def _run_training_phases(
    run: RunDirectory, device: torch.device, reporter: EventReporter
) -> TrainingReport | None:
    manifest = run.read_manifest()
    config = manifest.config
    torch.manual_seed(config.seed)
    task = GazeTargetTask(config) if config.trains_gaze_targets else GazeTask(config)
    if get_rank() == 0 and manifest.project and not run.pairs_path.exists():
        prepare_pair_dataset(
            run, task.config, task.extract_crop, task.teacher_path, device, reporter
        )
    if distributed.is_initialized():
        distributed.barrier()
    pairs = PairDataset.load(run.pairs_path) if manifest.project else PairDataset.create_empty()
    step_count = 0
    for step_count, losses in task.train(pairs.training_subset, device, run.checkpoint_path):
        reporter.emit_event(
            TrainingEvent(TRAINING_PHASE, step_count, task.config.steps or 0, losses)
        )
        if all_reduce_mean(torch.tensor(float(run.stop_flag_path.exists()), device=device)):
            break
    if get_rank():
        return None
    with OutputGuard(run.directory).record_writes([run.model_path], OUTPUT_OWNER):
        report = task.finalize_run(run, pairs, step_count, device, reporter)
    write_json(run.report_path, report)
    run.remove_temporary_files()
    return report
