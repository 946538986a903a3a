"""Executors of analysis tasks: local worker processes and a Dask cluster."""

import os
import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from eyeline.errors import EyelineError
from eyeline.jobs.analysis_driver import AnalyzerUnavailableError
from eyeline.jobs.analysis_task import AnalysisTask
from eyeline.utils.process import RequestInterruptedError, WorkerDiedError, WorkerProcess

# Receives each completed task with its error, or with None on success.
CompletionQueue = queue.SimpleQueue[tuple[AnalysisTask, BaseException | None]]
WORKER_CRASH_MESSAGE = "the worker crashed or ran out of memory on every attempt"
MAX_ATTEMPTS, CONNECT_TIMEOUT_S = 2, 15


def count_usable_cores() -> int:
    get_affinity = getattr(os, "sched_getaffinity", None)  # respects Slurm's allocation
    return int(os.environ.get("OMP_NUM_THREADS") or 0) or (
        len(get_affinity(0)) if get_affinity else os.cpu_count() or 1
    )


class _RestartingWorker:
    """A worker process that is restarted if it dies, so that a crash fails only its task."""

    def __init__(self, device: str, worker_index: int, thread_count: int) -> None:
        self._task_arguments = device, worker_index, thread_count
        self._lock = threading.Lock()
        self._process = WorkerProcess("analysis")

    def run_tasks(self, pending_tasks: Iterator[AnalysisTask], completed: CompletionQueue) -> None:
        with suppress(RequestInterruptedError):
            for task in pending_tasks:
                completed.put((task, self._run_task(task)))

    def _run_task(self, task: AnalysisTask) -> EyelineError | None:
        for _ in range(MAX_ATTEMPTS):
            with suppress(WorkerDiedError):
                return self._process.call(partial(task, *self._task_arguments))
            with self._lock:
                if self._process.interrupt_event.is_set():  # closed meanwhile
                    raise RequestInterruptedError
                self._process.close()
                self._process = WorkerProcess("analysis")
        return EyelineError(task.source_path, WORKER_CRASH_MESSAGE)

    def close(self) -> None:
        with self._lock:
            self._process.close()


@contextmanager
def run_locally(
    tasks: list[AnalysisTask], device: str, worker_count: int
) -> Iterator[CompletionQueue]:
    pending_tasks, completed = iter(tasks), CompletionQueue()
    with ExitStack() as stack:
        thread_count = max(count_usable_cores() // worker_count, 1)
        for worker_index in range(worker_count):
            worker = _RestartingWorker(device, worker_index, thread_count)
            stack.callback(worker.close)
            arguments = pending_tasks, completed
            threading.Thread(target=worker.run_tasks, args=arguments, daemon=True).start()
        yield completed


@contextmanager
def run_on_cluster(
    tasks: list[AnalysisTask], device: str, address: str
) -> Iterator[CompletionQueue]:
    try:
        from distributed import Client, Future, KilledWorker
    except ImportError as error:
        raise EyelineError("--scheduler", "needs Dask, the `cluster` extra") from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EyelineError(address, "no Dask scheduler responds at this address") from error
    completed = CompletionQueue()

    def on_done(future: Future) -> None:
        task = tasks_by_future[future]
        try:
            completed.put((task, future.result()))
        except KilledWorker:
            completed.put((task, EyelineError(task.source_path, WORKER_CRASH_MESSAGE)))
        except BaseException as error:
            scheduler_error = AnalyzerUnavailableError(
                address, "lost the scheduler; run the command again to resume"
            )
            completed.put((task, error if future.status == "error" else scheduler_error))

    with client:
        tasks_by_future = {client.submit(task, device, pure=False): task for task in tasks}
        for future in tasks_by_future:
            future.add_done_callback(on_done)
        yield completed
