"""Parsing of delimited text in the dialects that spreadsheets save."""

import csv
import json
import re
from _csv import Reader
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import dropwhile, islice, product
from pathlib import Path
from typing import Any

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.formats.csv_writer import FORMULA_PREFIXES
from eyeline.media.discovery import check_readable
from eyeline.structures.annotations import Answer

MAX_FILE_BYTES = 300 * 2**20  # AVA's largest file has 40 MB
ANSWER_WORDS = {
    Answer.YES: ("yes", "y", "1", "true", "laeo", "mutual", "mutual gaze", "eye contact"),
    Answer.NO: ("no", "n", "0", "false", "not laeo"),
    Answer.UNSURE: ("unsure", "9", "?", "ambiguous"),
}
_NUMBER_PATTERN = re.compile(r"\d+([.,]\d+)?")
# An integer, optionally with an all-zero fraction or thousands separators.
_INTEGER_PATTERN = re.compile(
    r"(?P<plain>[0-9]{1,9})(?:[.,]0+)?"
    r"|(?P<grouped>[1-9][0-9]{0,2}(?P<sign>[.,'\s])[0-9]{3}(?:(?P=sign)[0-9]{3})?)"
    r"(?:(?!(?P=sign))[.,]0+)?"
)
# One point or comma before three digits is either a decimal or a thousands separator.
AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
EXTRA_FIELDS_KEY = "extra fields"  # the key of a row that has more fields than its header
MAX_HEADER_LINE = 200


@dataclass
class ParseResult[Row]:
    rows: list[Row] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)  # of each row
    errors: list[str] = field(default_factory=list)
    skipped_count: int = 0  # valid entries that produced no row


def read_lines(path: Path) -> list[str]:
    check_readable(path)
    with wrap_os_errors(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise EyelineError(path, f"file size is over the limit of {MAX_FILE_BYTES // 2**20} MB")
        try:
            return path.read_text(encoding="utf-8-sig").split("\n")
        except UnicodeDecodeError as error:
            raise EyelineError(path, "not UTF-8 text; save it as CSV UTF-8") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads("\n".join(read_lines(path)))
    except (ValueError, RecursionError) as error:
        raise EyelineError(path, f"not JSON ({error})") from error


def parse_entries[Row](
    path: Path,
    entries: Iterable[tuple[Any, Row]],
    parse_entry: Callable[..., list],
    all_skipped_message: str = "all rows are empty or ignored",
) -> ParseResult:
    """Apply `parse_entry`, which returns rows or raises ValueError, to each (location, entry).

    A location is a line number or a description. Raises EyelineError if no row results.
    """
    parsed: ParseResult = ParseResult()
    for location, entry in entries:
        try:
            rows = parse_entry(entry)
        except ValueError as error:
            parsed.errors.append(f"{'line ' * isinstance(location, int)}{location}: {error}")
        else:
            parsed.rows += rows
            parsed.skipped_count += not rows
            parsed.line_numbers += [location] * len(rows)
    if not parsed.rows:
        causes = parsed.errors or [
            all_skipped_message if parsed.skipped_count else "the file has no data rows"
        ]
        raise EyelineError(path, f"no row can be read; {causes[0]}")
    return parsed


def parse_entries_strictly(
    path: Path, entries: Iterable[tuple[int, Any]], parse_entry: Callable[..., list]
) -> list:
    """Raise on the first invalid entry, because omitting it would change a dataset's metrics."""
    parsed = parse_entries(path, entries, parse_entry)
    if parsed.errors:
        raise EyelineError(path, parsed.errors[0])
    return parsed.rows


def read_table_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, fields), skipping empty rows and title rows above the data."""
    lines = read_lines(path)
    # Decimal commas can outnumber the separators, so the comma has the lowest priority.
    separator = next((s for s in ";\t|" if any(line.count(s) >= 5 for line in lines[:200])), ",")
    rows = _read_records(path, lines, separator)
    return dropwhile(lambda row: sum(bool(_NUMBER_PATTERN.fullmatch(f)) for f in row[1]) < 2, rows)


def read_named_rows(
    path: Path, *required_columns: set[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield (line number, cells by column) below a header with one of each `required_columns`."""
    lines = read_lines(path)
    for index, separator in product(range(min(len(lines), MAX_HEADER_LINE)), ",;\t|"):
        try:
            header = next(_make_reader(lines[index:MAX_HEADER_LINE], separator))
        except csv.Error:
            continue
        names = list(map(_normalize_column, header))
        if all(alternatives.intersection(names) for alternatives in required_columns):
            break
    else:
        columns = ", ".join(" or ".join(sorted(alternatives)) for alternatives in required_columns)
        raise EyelineError(path, f"has no header with the columns {columns}")
    for line_number, fields in islice(_read_records(path, lines, separator, index), 1, None):
        row: dict[str, str] = {}
        for name, text in zip(names, fields, strict=False):
            if name and text and row.setdefault(name, text) != text:
                raise EyelineError(
                    path, f"line {line_number}: the two columns named {name[:40]!r} differ"
                )
        if len(fields) > len(names):
            row[EXTRA_FIELDS_KEY] = fields[-1]
        if any(name != _normalize_column(text) for name, text in row.items()):  # not a header
            yield line_number, dict.fromkeys(names, "") | row


def _normalize_column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _make_reader(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)


def _read_records(
    path: Path, lines: list[str], separator: str, start_index: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yield (first line number, fields) of each non-empty record from `lines[start_index]`."""
    # Only an unterminated quoted field extends into the appended empty line.
    reader, line_number = _make_reader([*lines[start_index:], ""], separator), start_index + 1
    try:
        for cells in reader:
            if cells and start_index + reader.line_num > len(lines):
                raise csv.Error("a quotation mark is not closed")
            fields = [cell.strip() for cell in cells]
            while fields and not fields[-1]:
                fields.pop()
            if fields:
                yield line_number, fields
            line_number = start_index + reader.line_num + 1
    except csv.Error as error:
        raise EyelineError(path, f"line {line_number}: {error}") from error


def parse_int(text: str, field_name: str) -> int:
    if AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
        cause = "is ambiguous: its separator may mark decimals or thousands"
        raise ValueError(f"the {field_name} {text!r} {cause}; write it without one")
    if not (match := _INTEGER_PATTERN.fullmatch(text)):
        raise ValueError(f"the {field_name} {text[:30]!r} is not an integer")
    return int(match["plain"] or match["grouped"].replace(match["sign"], ""))


def parse_float(text: str, field_name: str) -> float:
    with suppress(ValueError):
        if abs(value := float(text.replace(",", "."))) < 1e9:
            return value
    raise ValueError(f"the {field_name} {text[:30]!r} is not a number")


def parse_answer(text: str) -> Answer:
    for answer, words in ANSWER_WORDS.items():
        if text.casefold() in words:
            return answer
    raise ValueError(f"{text[:30]!r} is none of yes, no and unsure")


def unescape_cell(text: str, field_name: str) -> str:
    """Invert `escape_text_cell`. Raises ValueError if `text` is a spreadsheet error code."""
    if re.fullmatch(r"#[A-Z/0]+[?!]|#N/A|Err:\d+", text):
        raise ValueError(f"a spreadsheet turned the {field_name} into {text!r}; restore it as text")
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_PREFIXES) else text
