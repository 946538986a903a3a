"""CSV writer with one column per dataclass field."""

from dataclasses import astuple, fields
from pathlib import Path

from eyeline.formats.csv_writer import escape_text_cell, write_csv
from eyeline.structures.exported import RecordTable


def write_records(table: RecordTable, path: Path) -> int:
    rows = (
        [escape_text_cell(value) if isinstance(value, str) else value for value in astuple(record)]
        for record in table.records
    )
    return write_csv(path, [field.name for field in fields(table.record_type)], rows)
