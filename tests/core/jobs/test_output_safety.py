"""Commands replace only their own files, and an error fails only its source."""

import os
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

from eyeline.analysis.analyzer import AnalysisRequest
from eyeline.errors import EyelineError, Notice
from eyeline.jobs import analysis_process
from eyeline.jobs.batch_analysis import CACHE_DIRECTORY_NAME, BatchAnalysis
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.media.discovery import open_source
from eyeline.models.specs import ModelPaths
from eyeline.storage.predictions import PredictionStore
from eyeline.training.config import EMBEDDED_START, TrainingConfig, resolve_start_path
from eyeline.training.run_directory import RunDirectory
from eyeline.utils.output_guard import OutputGuard, add_default_suffix
from eyeline.utils.progress import WarningCollector
from support.cli import run_cli
from support.synthetic_video import generate_indexed_frames, write_video


@pytest.fixture
def video(tmp_path):
    (tmp_path / "videos").mkdir()
    return write_video(tmp_path / "videos/clip.mp4", generate_indexed_frames(3))


@pytest.mark.parametrize(
    "route", ["hard.mp4", "soft.mp4", "linked/clip.mp4", "videos/../videos/clip.mp4"]
)
def test_no_route_lets_an_export_replace_a_source(project, video, tmp_path, route):
    os.link(video, tmp_path / "hard.mp4")
    (tmp_path / "soft.mp4").symlink_to(video)
    (tmp_path / "linked").symlink_to(video.parent)
    project.sources.add_source(tmp_path / "soft.mp4")
    with pytest.raises(EyelineError, match="would overwrite"):
        project.check_export_path(tmp_path / route)
    project.check_export_path(video.with_name("other.mp4"))


def test_the_guard_accepts_only_unmodified_files_of_the_same_owner(tmp_path):
    guard, path = OutputGuard(tmp_path), tmp_path / "table.csv"
    with guard.record_writes([path], "owner"):
        path.write_text("output")
        OutputGuard(tmp_path).check_replaceable(path, "owner")  # as after a killed run
    OutputGuard(tmp_path).check_replaceable(path, "owner")
    with pytest.raises(EyelineError, match="would be overwritten"):
        guard.check_replaceable(path, "another owner")
    path.write_text("edited")
    with pytest.raises(EyelineError, match="would be overwritten"):
        guard.check_replaceable(path, "owner", lambda _: True)
    with pytest.raises(EyelineError, match="exists already"):
        add_default_suffix(str(tmp_path / "table"), ".csv")


def test_train_refuses_a_model_that_no_run_wrote(tmp_path):
    training_run = RunDirectory(tmp_path)
    for _ in range(2):  # without a run.json, then with that of a failed run
        training_run.model_path.write_text("another person's model")
        with pytest.raises(EyelineError, match=r"model\.safetensors: would be overwritten"):
            training_run.check_no_foreign_files()
        training_run.model_path.unlink()
        training_run.initialize_run(TrainingConfig(), None, resolve_start_path(EMBEDDED_START))
    training_run.model_path.write_text("own model")
    training_run.report_path.write_text("{}")
    training_run.check_no_foreign_files()


def test_analyze_and_evaluate_keep_files_that_they_did_not_write(video, tmp_path):
    commands = {"pairs.csv": ("analyze", video), "evaluation.json": ("evaluate",)}
    for name, arguments in commands.items():
        (tmp_path / name).write_text("user data")
        result = run_cli(*arguments, "--out", tmp_path)
        assert result.returncode == 1 and f"{name}: would be overwritten" in result.stderr
        assert (tmp_path / name).read_text() == "user data"


def test_an_overlay_replaces_no_other_file(video, tmp_path):
    (tmp_path / "clip.overlay.mp4").write_text("user data")
    Image.new("RGB", (64, 48)).save(single_frame := tmp_path / "single.gif")
    result = run_cli("analyze", video, single_frame, "--video", "--out", tmp_path)
    assert result.stderr.count("overlay.mp4: would be overwritten") == 1
    assert (tmp_path / "clip.overlay.mp4").read_text() == "user data"
    assert len(open_source(tmp_path / "single.overlay.mp4")) == 1


@dataclass(frozen=True)
class FailingOverlay:
    path: Path

    @contextmanager
    def __call__(self, source):
        if source.path.name == "bad.mp4":
            raise TypeError("first line\nsecond line")
        yield lambda *_: None


def test_an_unexpected_error_fails_one_source_and_a_full_disk_is_resumable(
    project, video, tmp_path, monkeypatch
):
    def fail_to_store(*_):
        project.query(f"PRAGMA max_page_count = {project.query_scalar('PRAGMA page_count')}")
        project.set_state(padding="x" * 100_000)

    def run_analysis(*paths):
        collector = WarningCollector()
        job = BatchAnalysis(
            output_directory, ModelPaths(), "cpu", collector, project, worker_count=1
        )
        job.overlay = lambda path: FailingOverlay(output_directory / path.name)
        job.run([str(path) for path in paths])
        return [
            [
                str(warning)
                for warning in collector.warnings
                if isinstance(warning, Notice) == is_notice
            ]
            for is_notice in (False, True)
        ]

    output_directory = tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(PredictionStore, "add_scenes", fail_to_store)
        errors, _ = run_analysis(
            write_video(tmp_path / "bad.mp4", generate_indexed_frames(30)), video
        )
    assert len(errors) == 2 and "the disk is full" in errors[1]
    assert "bad.mp4: unexpected TypeError: first line second line" in errors[0]
    project.query("PRAGMA max_page_count = 100000")
    assert run_analysis(video) == [[], ["Resuming: 1 of 1 were done already"]]
    assert project.query_scalar("SELECT count(*) FROM frames") == 3
    assert not (output_directory / CACHE_DIRECTORY_NAME).exists()


class FailingSource:
    """Raises AttributeError in the analysis process."""

    path = Path("bad.mp4")


def test_the_analysis_process_survives_an_unexpected_error(video):
    with closing(analysis_process.AnalyzerProcess(ModelPaths(), "cpu", 0)) as analyzer:
        with pytest.raises(EyelineError, match=r"bad\.mp4: unexpected (Attribute|Type)Error"):
            list(analyzer.iter_scenes(FailingSource(), AnalysisRequest(0, 3)))
        assert len(list(analyzer.iter_scenes(open_source(video), AnalysisRequest(0, 3)))) == 3


def test_pending_analysis_reports_an_unexpected_error_for_its_source(project, video):
    errors = {}
    analysis = PendingAnalysis(project, None, errors.__setitem__)
    assert not list(
        analysis.catch_source_errors(project.sources.add_source(video).id, map(int, ["text"]))
    )
    assert "clip.mp4: unexpected ValueError" in str(errors[1])
