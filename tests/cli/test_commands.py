import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import eyeline
import eyeline_resources
from eyeline.formats.scene_tables import TABLE_HEADERS
from eyeline.media.discovery import open_source
from support.cli import read_csv_rows, run_cli
from support.synthetic_video import generate_indexed_frames, write_video

HEADS_CSV_HEADER = (
    "source,frame,time_s,track,x1,y1,x2,y2,score,eye_x,eye_y,eye_z,head_x,head_y,head_z,"
    "gaze_x,gaze_y,gaze_z,gaze_sigma_deg,target_x,target_y,target_inside,looks_at"
)
HEADLESS_ENVIRONMENT = {
    k: v for k, v in os.environ.items() if "DISPLAY" not in k and "QT_QPA" not in k
}
requires_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="needs Linux's displays and limits"
)


def test_analyze_command_matches_api_and_skips_invalid_files(conversation_video, tmp_path):
    (tmp_path / "[red]bad.mp4").write_text("not a video")
    inputs = ("[red]bad.mp4", "./talk.mp4", "gone.mp4")
    result = run_cli("analyze", *inputs, "--out", "out", "--project", "p.eyeline", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "eyeline: gone.mp4: no such file or directory",
        "eyeline: [red]bad.mp4: not a video, or too damaged to open",
    ]
    scenes = list(eyeline.analyze(conversation_video))
    heads = read_csv_rows(tmp_path / "out/heads.csv")
    assert {row["source"] for row in heads} == {"./talk.mp4"}
    assert [(float(r["time_s"]), float(r["x2"]), float(r["gaze_y"])) for r in heads] == [
        (scene.time_s, head.box[2], head.gaze[1]) for scene in scenes for head in scene.heads
    ]
    pairs = [float(row["laeo"]) for row in read_csv_rows(tmp_path / "out/pairs.csv")]
    assert pairs == [pair.laeo for scene in scenes for pair in scene.pairs]
    assert run_cli("export", "CSV", "i.csv", "--project", "p.eyeline", cwd=tmp_path).returncode == 0
    assert [row["verdict"] for row in read_csv_rows(tmp_path / "i.csv")] == ["", ""]


def test_empty_tables_have_headers(tmp_path):
    video = write_video(tmp_path / "bars.mp4", generate_indexed_frames(3))
    result = run_cli("analyze", video, "--out", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "heads.csv").read_text().startswith(HEADS_CSV_HEADER)
    assert (tmp_path / "pairs.csv").read_text() == "source,frame,time_s,track_a,track_b,laeo\n"


def test_overlay_export_preserves_timestamps_without_display(demo_images, tmp_path):
    times = [0, 0.04, 0.2, 0.23, 0.5]
    for directory in ("a", "b"):
        (tmp_path / directory).mkdir()
        write_video(tmp_path / directory / "clip.mp4", demo_images[60:65], times=times)
    Image.fromarray(demo_images[60][:351, :601]).save(tmp_path / "=1+1.png")
    arguments = ("a", "b", "=1+1.png", "--out", "out", "--video")
    assert run_cli("analyze", *arguments, cwd=tmp_path, env=HEADLESS_ENVIRONMENT).returncode == 0
    for name in ("clip.overlay.mp4", "clip-2.overlay.mp4"):
        overlay = open_source(tmp_path / "out" / name)
        assert overlay.times == pytest.approx(times)
        overlay_mask = (
            np.abs(next(overlay.read_frames()).image - demo_images[60].astype(int)).max(axis=2) > 60
        )
        assert 0.005 < overlay_mask.mean() < 0.2
    assert Image.open(tmp_path / "out/=1+1.overlay.png").size == (601, 351)
    assert read_csv_rows(tmp_path / "out/heads.csv")[-1]["source"] == "./=1+1.png"


@requires_linux
def test_write_failure_prints_one_line_and_preserves_output(conversation_video, tmp_path):
    import resource

    earlier = f"{','.join(TABLE_HEADERS['heads.csv'])}\r\nearlier".encode()
    (tmp_path / "heads.csv").write_bytes(earlier)
    result = run_cli(
        *("analyze", conversation_video, "--out", tmp_path),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert result.returncode == 1
    assert re.fullmatch(r"eyeline: \S+: file too large\n", result.stderr)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["heads.csv", "talk.mp4"]
    assert run_cli("analyze", "mistyped.mp4", "--out", tmp_path).returncode == 1
    assert (tmp_path / "heads.csv").read_bytes() == earlier


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (("--device", "abacus"), "device abacus: not available"),
        (("--model", eyeline_resources.DEMO), "is not an Eyeline head network or a Gaze360"),
        (("--model", eyeline_resources.DETECTOR), "is Eyeline's head detector, not"),
    ],
)
def test_invalid_option_prints_one_error_line(conversation_video, tmp_path, option, cause):
    result = run_cli("analyze", conversation_video, "--out", tmp_path, *option)
    assert result.returncode == 1
    assert [cause in line for line in result.stderr.splitlines()] == [True]


@requires_linux
@pytest.mark.parametrize("display", [{}, {"QT_QPA_PLATFORM": "xcb"}])
def test_gui_without_display_suggests_analyze_command(display):
    result = run_cli(env=HEADLESS_ENVIRONMENT | display)
    assert result.returncode == 1
    assert ["eyeline analyze" in line for line in result.stderr.splitlines()] == [True]


def test_cli_and_main_window_import_without_torch():
    modules = "eyeline_app.cli.main, eyeline_app.window.main_window"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_doctor_reports_status_and_remedies():
    result = run_cli("doctor", env=os.environ | {"QT_QPA_PLATFORM": "none such"})
    states = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()}
    assert (result.returncode, result.stderr) == (0, "")
    assert [states[name] for name in ("Display", "Models", "Codecs")] == ["PROBLEM", "ok", "ok"]
    assert "The commands work without one" in result.stdout
