"""The implementation of `eyeline train` and `eyeline.train`."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed

import eyeline_resources
from eyeline.datasets.label_analysis import analyze_missing_frames
from eyeline.datasets.label_selection import LabelSelection
from eyeline.errors import EyelineError
from eyeline.evaluation.report import TrainingReport
from eyeline.models.registry import read_model_metadata
from eyeline.models.runtime.devices import select_device
from eyeline.models.specs import ModelPaths
from eyeline.storage.project import Project
from eyeline.storage.project_models import get_adopted_paths
from eyeline.training.config import TrainingConfig
from eyeline.training.event_log import EventReporter, TrainingEvent
from eyeline.training.optimization import get_rank
from eyeline.training.preparation import select_labels
from eyeline.training.run_directory import RunDirectory
from eyeline.training.runner import run_training
from eyeline.utils.progress import ProgressReporter


@dataclass(frozen=True)
class _ProgressOnlyReporter:
    """Forwards progress to `parent` and discards warnings."""

    parent: ProgressReporter

    def update(self, phase: str, completed: int, total: int) -> None:
        self.parent.update(phase, completed, total)

    def warn(self, error: EyelineError) -> None:
        pass


def launch_training(
    project_path: Path | None,
    output_directory: Path,
    config: TrainingConfig,
    device: str,
    on_event: Callable[[TrainingEvent], None],
) -> TrainingReport | None:
    """Start a run in `output_directory`, or resume an unfinished one with the same `config`.

    Under torchrun, ranks other than 0 return None.
    """
    if not (project_path or config.datasets):
        raise EyelineError("train", "requires a project, a dataset, or both")
    run = RunDirectory(output_directory)
    with _init_process_group(device) as torch_device, ExitStack() as stack:
        reporter = EventReporter(on_event) if get_rank() == 0 else EventReporter()
        if get_rank() == 0:
            # No lock is needed: only the validation split is written, which edits never touch.
            project = (
                stack.enter_context(Project.open(project_path, "write", lock=False))
                if project_path
                else None
            )
            stack.enter_context(run.acquire_lock())
            _initialize_or_resume_run(
                run,
                project,
                config.format_paths(lambda path: str(path.resolve())),
                torch_device,
                reporter,
            )
            reporter.listeners.append(run.append_event)
        if distributed.is_initialized():
            distributed.barrier()
        return run_training(run, torch_device, reporter)


def _initialize_or_resume_run(
    run: RunDirectory,
    project: Project | None,
    config: TrainingConfig,
    device: torch.device,
    reporter: EventReporter,
) -> None:
    run.check_no_foreign_files()
    if run.is_resumable and run.checkpoint_path.exists():
        manifest, project_path = run.read_manifest(), str(project.path.resolve()) if project else ""
        if (manifest.config, manifest.project) != (config, project_path):
            cause = "contains an unfinished run with different settings; pass those in its run.json"
            raise EyelineError(run.directory, f"{cause}, or choose another directory")
        run.stop_flag_path.unlink(missing_ok=True)
        reporter.log_message(f"Resuming, with the labels as they were at {manifest.started_at}")
        return
    model_paths = get_adopted_paths(project, reporter.warn) if project else ModelPaths()
    baseline_path, selection = model_paths.model or eyeline_resources.HEAD_NETWORK, None
    if project:
        selection = LabelSelection.from_project(
            project, read_model_metadata(baseline_path).trained_on
        )
        training_labels, validation_labels = select_labels(selection, config)
        # Store the analysis in the project, unless the project is locked. The run analyzes any
        # remaining frames in its snapshot, and reports unreadable sources there.
        with suppress(EyelineError), Project.open(project.path, "write") as writable_project:
            analyze_missing_frames(
                writable_project,
                training_labels + validation_labels,
                model_paths,
                str(device),
                _ProgressOnlyReporter(reporter),
                keep_analyses=True,
            )
        for line in selection.describe_selection(project)[1] if training_labels else ():
            reporter.log_message(line)
    run.initialize_run(config, project, baseline_path, selection)


@contextmanager
def _init_process_group(device_name: str) -> Iterator[torch.device]:
    """Yield the device. Under torchrun, join the process group and use the local rank's GPU."""
    device = select_device(device_name)
    if (
        not distributed.is_available()
        or "WORLD_SIZE" not in os.environ
        or "LOCAL_RANK" not in os.environ
    ):
        yield device
        return
    if device.type == "cuda":
        device = select_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    # The other ranks wait while rank 0 analyzes the project, which can take hours.
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=2)
    )
    try:
        yield device
    finally:
        distributed.destroy_process_group()
