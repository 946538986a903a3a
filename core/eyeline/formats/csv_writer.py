"""Atomic CSV output, and escaping of cells that a spreadsheet would evaluate as formulas."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

from eyeline.errors import wrap_os_errors
from eyeline.utils.files import write_atomically

type RowWriter = Callable[[Iterable[Sequence[Any]]], None]
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
BATCH_SIZE = 1000  # rows


@contextmanager
def open_csv_writer(path: Path, header: Sequence[str]) -> Iterator[RowWriter]:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)

        def write_rows(rows: Iterable[Sequence[Any]]) -> None:
            with wrap_os_errors(path):
                writer.writerows(rows)

        write_rows([header] if header else [])
        yield write_rows


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """Stream `rows` to `path` and return their count. None is written as an empty cell."""
    row_count = 0
    with open_csv_writer(path, header) as write_rows:
        for batch in batched(rows, BATCH_SIZE, strict=False):
            write_rows(batch)
            row_count += len(batch)
    return row_count


def escape_path_cell(path: str) -> str:
    """Return an equivalent path that does not start with a formula prefix."""
    return f"./{path}" if path.startswith(FORMULA_PREFIXES) else path


def escape_text_cell(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_PREFIXES) else text
