import importlib
import subprocess
import sys
from pkgutil import resolve_name

import pytest
import typer
from typer.testing import CliRunner

from eyeline.errors import EyelineError
from eyeline.jobs.exporting import ExportJob
from eyeline.jobs.format_registry import ExportData, get_export_specs, get_import_specs
from eyeline_app.cli import exchange
from support.annotations import annotate_spans
from support.exchange import register_json_format


def test_registered_format_is_available_in_job_and_command(predictions, tmp_path, monkeypatch):
    project = predictions.project
    annotate_spans(project, (1, 3), (40, 89, "yes"))
    with register_json_format(tmp_path, monkeypatch):
        result = ExportJob("jsonl", tmp_path / "job.jsonl", "reviewer").run(project)
        with pytest.raises(EyelineError, match=r"the suffix for jsonl is \.jsonl, not \.csv"):
            ExportJob("jsonl", tmp_path / "a.csv").run(project)
        with pytest.raises(EyelineError, match=r"not \.jsonl"):
            ExportJob("csv", tmp_path / "a.jsonl").run(project)
        app = typer.Typer()
        app.command()(importlib.reload(exchange).export_project)  # choices are read on import
        arguments = ["jsonl", tmp_path / "cli.jsonl", "--project", project.path]
        output = CliRunner().invoke(app, [*map(str, arguments), "--basis", "reviewer"]).stdout
    importlib.reload(exchange)
    assert result.count == 1 and output.startswith("Wrote 1 row(s)")
    for name in ("job.jsonl", "cli.jsonl"):
        assert (tmp_path / name).read_text() == "[40, 89]\n"


def test_registry_references_resolve():
    references = [*ExportData, *(spec.importer for spec in get_import_specs().values())]
    for spec in get_export_specs().values():
        references += filter(None, [spec.data and spec.writer, spec.file_lister])
    assert all(callable(resolve_name(reference)) for reference in references)


def test_command_line_imports_no_format_module():
    script = "import sys, eyeline_app.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "eyeline.jobs.format_registry" in modules
    assert not {"eyeline.formats", "eyeline.storage", "torch", "av"}.intersection(modules)
