"""Console output: errors and progress on standard error, and tables on standard output."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.table import Column, Table

from eyeline.errors import EyelineError, Notice

MAX_TABLE_WIDTH = 10_000  # cells are never wrapped or truncated
_error_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_error(*messages: object) -> None:
    if messages:
        _error_console.out("\n".join(f"eyeline: {message}" for message in messages))


def print_table(
    headers: Iterable[str], rows: Iterable[Sequence[str]], right_align_values: bool = False
) -> None:
    """Print `rows` as plain text. `right_align_values` applies to all columns but the first."""
    table = Table(*headers, box=None, pad_edge=False)
    for column in table.columns[1:] if right_align_values else ():
        column.justify = "right"
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False, width=MAX_TABLE_WIDTH).print(table)


@contextmanager
def wrap_qt_import_errors() -> Iterator[None]:
    """Report an ImportError as Qt's: servers often lack the system libraries that it links to."""
    try:
        yield
    except ImportError as error:
        cause = f"cannot load ({error}); `eyeline analyze` without --video does not need it"
        raise EyelineError("Qt", cause) from error


class ConsoleReporter:
    """A ProgressReporter that updates a progress bar and prints warnings immediately."""

    def __init__(self, bar: progress.Progress) -> None:
        self._bar, self._phase = bar, ""
        self._task_id = bar.add_task("Starting", total=None)
        self.has_failures, self.is_visible = False, not bar.disable

    def update(self, phase: str, completed: int, total: int) -> None:
        if phase != self._phase:
            self._phase = phase
            self._bar.reset(self._task_id, description=phase, completed=completed)
        self._bar.update(self._task_id, completed=completed, total=total)

    def warn(self, error: EyelineError) -> None:
        self.has_failures |= not isinstance(error, Notice)
        print_error(error)


@contextmanager
def display_progress() -> Iterator[ConsoleReporter]:
    name_column = Column(max_width=40, no_wrap=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=name_column),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=_error_console,
        transient=True,
        refresh_per_second=4,
        disable=not _error_console.is_terminal,
    ) as bar:
        yield ConsoleReporter(bar)
