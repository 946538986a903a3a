"""Requests, errors, cancellation and crashes of a worker process."""

import multiprocessing
import os
import time
from contextlib import closing
from functools import partial
from itertools import count, islice

import pytest

from eyeline.errors import EyelineError
from eyeline.utils.process import RequestInterruptedError, WorkerDiedError, WorkerProcess


@pytest.fixture
def worker():
    with closing(WorkerProcess("worker")) as worker:
        yield worker


def generate_numbers(stop=None):
    yield from islice(count(), stop)
    return "complete"


def start_grandchild():
    process = multiprocessing.get_context("spawn").Process(target=os.getpid)
    process.start()
    process.join()
    return process.exitcode


def test_worker_survives_exception_and_cancellation(worker):
    process_id = worker.call(os.getpid)
    with pytest.raises(EyelineError, match="worker: unexpected ValueError"):
        worker.call(partial(int, "text"))
    worker.submit(generate_numbers)
    assert list(islice(worker.iter_items(), 2)) == [0, 1]
    worker.submit(partial(generate_numbers, 3))
    items = []
    assert (worker.wait_for_result(items.append), items) == ("complete", [0, 1, 2])
    assert worker.call(os.getpid) == process_id != os.getpid()


def test_worker_can_start_processes_and_exits_on_shutdown(worker):
    worker.submit(start_grandchild)
    worker.shutdown()
    assert worker.wait_for_result() == 0
    worker.join()
    assert worker.exit_code == 0


def test_crash_timeout_and_interruption_are_distinct_errors(worker):
    with pytest.raises(TimeoutError):
        worker.call(partial(time.sleep, 0.3), timeout_s=0)
    worker.interrupt_event.set()
    with pytest.raises(RequestInterruptedError):
        worker.wait_for_result()
    worker.interrupt_event.clear()
    with pytest.raises(WorkerDiedError):
        worker.call(partial(os._exit, 1))
