"""Helpers that run import jobs and register a format."""

from contextlib import contextmanager

import pytest

from eyeline.formats.ava_media import AvaVideoType
from eyeline.jobs.format_registry import FORMATS, ExportData, ExportSpec, FormatSpec
from eyeline.jobs.importing import ImportJob, ImportOptions
from eyeline.utils.progress import WarningCollector
from eyeline_app.state.exchange_messages import format_import_results


class StrictReporter(WarningCollector):
    """A reporter that fails the test on any warning."""

    def warn(self, error):
        pytest.fail(str(error))


def run_import(format_name, project_path, files, reporter=None, **options):
    """Return the summary text. Without `reporter`, a warning fails the test."""
    job = ImportJob(format_name, project_path, files, ImportOptions(**options))
    return format_import_results(job.run(reporter or StrictReporter()))


def import_ava(
    project_path, files, box_files=(), directory=None, video_type=AvaVideoType.AUTO, reporter=None
):
    options = {"box_files": box_files, "video_directory": directory, "video_type": video_type}
    return run_import("ava-laeo", project_path, files, reporter, **options)


JSON_WRITER_SOURCE = """
import json

def write_lines(intervals, path):
    lines = [json.dumps([interval.first_frame, interval.last_frame]) for interval in intervals]
    path.write_text("".join(f"{line}\\n" for line in lines))
    return len(lines)
"""


@contextmanager
def register_json_format(directory, monkeypatch):
    """Add the export format "jsonl" as one module and one registry entry."""
    (directory / "json_lines.py").write_text(JSON_WRITER_SOURCE)
    monkeypatch.syspath_prepend(directory)
    spec = ExportSpec("JSON Lines", "json_lines:write_lines", ExportData.INTERVALS, (".jsonl",))
    FORMATS.append(FormatSpec("jsonl", export_spec=spec))
    try:
        yield
    finally:
        FORMATS.pop()
