"""Execution of a run in a low-priority worker process."""

import os
import sys
from functools import partial
from pathlib import Path

from eyeline.errors import convert_error
from eyeline.training.event_log import EventReporter
from eyeline.training.run_directory import RunDirectory
from eyeline.utils.process import WorkerProcess

BELOW_NORMAL_PRIORITY_CLASS = 0x4000


def start_training_process(run: RunDirectory, device: str) -> WorkerProcess:
    """Return a worker that exits after the run. Progress and errors go to the run's log."""
    worker = WorkerProcess("training")
    worker.submit(partial(_train_at_low_priority, run.directory, device))
    worker.shutdown()
    return worker


def _train_at_low_priority(directory: Path, device: str) -> None:
    if sys.platform == "win32":
        from ctypes import c_void_p, windll

        windll.kernel32.SetPriorityClass(c_void_p(-1), BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(8)  # lower priority than analysis, but high enough to avoid starvation
    # Spin-waiting OpenMP threads would slow both training and analysis severalfold.
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    run = RunDirectory(directory)
    reporter = EventReporter(run.append_event)
    try:
        from eyeline.models.runtime.devices import reserve_cores, select_device
        from eyeline.training.runner import run_training

        reserve_cores(1)
        with run.acquire_lock():
            run.stop_flag_path.unlink(missing_ok=True)
            run_training(run, select_device(device), reporter)
    except Exception as error:
        reporter.warn(convert_error(error, directory))
