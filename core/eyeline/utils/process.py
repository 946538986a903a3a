"""The worker process, through which all work in subprocesses is run."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from eyeline.errors import EyelineError, convert_error

POLL_INTERVAL_S = 0.03
_CONTEXT = multiprocessing.get_context("spawn")


class WorkerDiedError(EyelineError):
    """The worker process exited or was killed before it completed the request."""


class RequestInterruptedError(Exception):
    """Raised in the thread that waits for a worker, once `interrupt_event` is set."""


class _Message(Enum):
    REQUEST = auto()
    CANCEL = auto()
    SHUTDOWN = auto()
    ITEM = auto()
    RESULT = auto()
    ERROR = auto()


class WorkerProcess:
    """A spawned process that runs picklable callables, one at a time.

    An exception fails only its own request. The process ignores Ctrl+C and exits with its parent.
    One thread at a time may use an instance, but any thread may call `kill`.
    """

    def __init__(self, name: str) -> None:
        """`name` is the subject of errors that have no other."""
        self._name, self._is_busy = name, False
        self.interrupt_event = threading.Event()
        self._connection, child_connection = _CONTEXT.Pipe()
        with child_connection:  # so that the pipe reports EOF once the child is dead
            self._process = _CONTEXT.Process(
                target=_serve_requests, args=(child_connection,), daemon=True
            )
            self._process.start()

    @property
    def exit_code(self) -> int | None:
        """None while the process runs."""
        return self._process.exitcode

    def submit(self, function: Callable[[], Any]) -> None:
        """Start `function`, after waiting for an unfinished request to stop at its next item."""
        if self._is_busy:
            # Drain first: if both sides wrote to a full pipe, neither would read.
            self._send_message(_Message.CANCEL)
            while self._is_busy:
                self._receive_message(None)
        self._is_busy = True
        self._send_message(_Message.REQUEST, (function, self._name))

    def iter_items(self, timeout_s: float | None = None) -> Generator[Any, None, Any]:
        """Yield the submitted request's items, and return its result or raise its EyelineError.

        Items are those that a generator function yields, or that are passed to `send_item`.
        Raises TimeoutError if the worker is silent for `timeout_s`.
        """
        while True:
            message, value = self._receive_message(timeout_s)
            if message is _Message.ERROR:
                raise value
            if message is _Message.RESULT:
                return value
            yield value

    def wait_for_result(
        self, on_item: Callable[[Any], object] = lambda _: None, timeout_s: float | None = None
    ) -> Any:
        """As `iter_items`, but pass each item to `on_item`."""
        items = self.iter_items(timeout_s)
        try:
            while True:
                on_item(next(items))
        except StopIteration as stop:
            return stop.value

    def call(self, function: Callable[[], Any], timeout_s: float | None = None) -> Any:
        self.submit(function)
        return self.wait_for_result(timeout_s=timeout_s)

    def shutdown(self) -> None:
        """Make the process exit normally after its request. This cancels a generator."""
        self._send_message(_Message.SHUTDOWN)

    def kill(self) -> None:
        self.interrupt_event.set()
        self._process.kill()

    def join(self) -> None:
        self._process.join()
        self._connection.close()

    def close(self) -> None:
        self.kill()
        self.join()

    def _send_message(self, message: _Message, value: Any = None) -> None:
        with suppress(OSError):  # `_receive_message` reports a dead process
            self._connection.send((message, value))

    def _receive_message(self, timeout_s: float | None) -> tuple[_Message, Any]:
        start_time = time.monotonic()
        while not self.interrupt_event.is_set():
            try:
                if self._connection.poll(POLL_INTERVAL_S):
                    message, value = self._connection.recv()
                    self._is_busy = message is _Message.ITEM
                    return message, value
            except (EOFError, OSError) as error:
                if not self.interrupt_event.is_set():
                    raise WorkerDiedError(self._name, "the process exited unexpectedly") from error
            if timeout_s is not None and time.monotonic() - start_time > timeout_s:
                raise TimeoutError(f"{self._name}: no response within {timeout_s:g} s")
        raise RequestInterruptedError


_parent_connection: Any = None  # set in worker processes


def send_item(item: Any) -> None:
    """Send `item` to the parent. Call it from the function that a worker process is running."""
    _parent_connection.send((_Message.ITEM, item))


def _serve_requests(connection: Any) -> None:
    global _parent_connection
    _parent_connection = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The parent still treats this process as a daemon, but it may now start DataLoader workers.
    multiprocessing.current_process().daemon = False
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while (received := connection.recv())[0] is not _Message.SHUTDOWN:
            if received[0] is _Message.REQUEST:
                function, name = received[1]
                try:
                    connection.send((_Message.RESULT, _run_request(function)))
                except Exception as error:
                    connection.send((_Message.ERROR, convert_error(error, name)))


def _run_request(function: Callable[[], Any]) -> Any:
    result = function()
    if not isinstance(result, Generator):
        return result
    try:
        while not _parent_connection.poll():  # any message cancels the generator
            send_item(next(result))
    except StopIteration as stop:
        return stop.value
    result.close()
    return None


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
